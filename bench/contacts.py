"""Contacts against a simulated dive's objects: `python -m bench.contacts [dive.aris results]`.

With no recording, it simulates and processes a rocky, weedy survey in a temporary folder.
"""

import csv
import json
import math
from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from bench.harness.processed import process_alone
from edge.commands.options import positive
from edge.core.config import load_settings
from edge.core.pose import Pose
from edge.simulator.artefacts import USUAL_ARTEFACTS
from edge.simulator.files import truth_paths, write_dive
from edge.simulator.survey import survey_dive
from edge.util.errors import UserError
from edge.util.terminal import show_grid, show_table
from export.script import run_script

MEASURES = "length", "width", "height"
_REACH = 0.45  # metres from an object, where none lies within 1 m of another


class ContactCounts(NamedTuple):
    """How many simulated objects got one contact, several or none, and how many contacts are false."""

    once: int
    several_times: int
    missed: int
    false: int  # contacts at no object


class Errors(NamedTuple):
    """Of the contacts that are at an object, for each one that has the measure."""

    contacts: int
    shares: dict[str, np.ndarray]  # by which each of the `MEASURES` is too large
    positions: np.ndarray  # from the object's middle


class _Match(NamedTuple):
    row: dict[str, str]  # of contacts.csv
    nearest: int  # object
    distance: float


def tally(recording: Path, results: Path) -> ContactCounts:
    objects, matches = _matched(recording, results)
    found = [match.nearest for match in matches if match.distance <= _REACH]
    counts = np.bincount(np.array(found, int), minlength=len(objects))
    once, several_times, missed = (int(np.sum(each)) for each in (counts == 1, counts > 1, counts == 0))
    return ContactCounts(once, several_times, missed, len(matches) - len(found))


def errors(recording: Path, results: Path) -> Errors:
    objects, matches = _matched(recording, results)
    found = [match for match in matches if match.distance <= _REACH]
    shares = {
        name: np.array([float(row[name]) / objects[at][name] - 1 for row, at, _ in found if row.get(name)])
        for name in MEASURES
    }
    return Errors(len(found), shares, np.array([match.distance for match in found]))


def _matched(recording: Path, results: Path) -> tuple[list[dict[str, Any]], list[_Match]]:
    """The map drifts, so each contact is first moved by the error of the poses from which it was seen."""
    _, poses_path, objects_path = truth_paths(recording)
    truth, ours = _poses(poses_path), _poses(results / "trajectory.tum")
    objects = json.loads(objects_path.read_bytes())["objects"]
    places, matches = np.array([(each["pose"]["x"], each["pose"]["y"]) for each in objects]), []
    rows = csv.DictReader((results / "contacts.csv").read_text("utf-8-sig").splitlines())
    for row in (each for each in rows if int(each["sightings"])):
        place = Pose(float(row["x"]), float(row["y"]))
        times = float(row["first_time"]), float(row["last_time"])
        seen = [truth[time] @ ours[time].inverse() @ place for time in times]
        distances = np.linalg.norm(places - np.mean(seen, axis=0)[:2], axis=1)
        matches.append(_Match(row, int(distances.argmin()), float(distances.min())))
    return objects, matches


def _show(recording: Path, results: Path) -> None:
    names = "Exactly one contact", "Several contacts", "No contact", "False contacts"
    show_table("Simulated objects", dict(zip(names, map(str, tally(recording, results)), strict=True)))
    contacts, shares, positions = errors(recording, results)
    rows = [
        (name.capitalize(), str(len(each)), *(f"{error:.0%}" for error in np.percentile(abs(each), (50, 90))))
        for name, each in shares.items()
        if len(each)
    ]
    if rows:  # results from before there were measures have none
        rows.append(
            ("Position", str(contacts), *(f"{each:.3f} m" for each in np.percentile(positions, (50, 90))))
        )
        show_grid(f"Errors of their {contacts} contacts", ("", "Measured", "Median", "90th percentile"), rows)


def _poses(path: Path) -> dict[float, Pose]:
    rows = np.loadtxt(path)
    return {round(row[0], 3): Pose(row[1], row[2], 2 * math.atan2(row[6], row[7])) for row in rows}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path, nargs="?", help="from `aris-edge simulate --survey`")
    parser.add_argument("results", type=Path, nargs="?", help="from `aris-edge process`")
    own = parser.add_argument_group("with no recording")
    own.add_argument("--objects", type=positive(int, 1000), default=50, help="(default: 50)")
    own.add_argument("--seed", type=positive(int), default=11, help="(default: 11)")
    own.add_argument("--gravel", action="store_true", help="bare gravel, in place of the reef")
    own.add_argument("--artefacts", action="store_true", help="as in `aris-edge simulate`")
    own.add_argument("--config", type=Path, metavar="FILE", help="settings for `process`")
    options = parser.parse_args()
    if options.results:
        return _show(options.recording, options.results)
    if options.recording:
        raise UserError("give the folder of results after the recording")
    load_settings(options.config, {})  # so that a wrong file is refused before the long simulation
    dive = survey_dive(options.objects, options.seed, reef=not options.gravel)
    with TemporaryDirectory(prefix="aris-edge-") as folder:
        recording, results = Path(folder, "dive.aris"), Path(folder, "results")
        write_dive(replace(dive, artefacts=USUAL_ARTEFACTS) if options.artefacts else dive, recording)
        process_alone(recording, results, options.config)
        return _show(recording, results)


if __name__ == "__main__":
    run_script(main)
