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
from typing import NamedTuple

import numpy as np

from bench.harness.processed import process_alone
from edge.commands.options import positive
from edge.core.config import load_settings
from edge.core.pose import Pose
from edge.simulator.artefacts import USUAL_ARTEFACTS
from edge.simulator.dive import Dive
from edge.simulator.files import truth_paths, write_dive
from edge.simulator.survey import survey_dive
from edge.util.errors import UserError
from edge.util.terminal import show_table
from export.script import run_script

_REACH = 0.45  # metres from an object, where none lies within 1 m of another


class ContactCounts(NamedTuple):
    """How many simulated objects got one contact, several or none, and how many contacts are false."""

    once: int
    several_times: int
    missed: int
    false: int  # contacts at no object


def tally(recording: Path, results: Path) -> ContactCounts:
    """The map drifts, so each contact is first moved by the error of the poses from which it was seen."""
    _, poses_path, objects_path = truth_paths(recording)
    truth, ours = _poses(poses_path), _poses(results / "trajectory.tum")
    poses = [each["pose"] for each in json.loads(objects_path.read_bytes())["objects"]]
    objects = np.array([(pose["x"], pose["y"]) for pose in poses])
    counts, false = np.zeros(len(objects), int), 0
    for row in csv.DictReader((results / "contacts.csv").read_text().splitlines()):
        place = Pose(float(row["x"]), float(row["y"]))
        times = float(row["first_time"]), float(row["last_time"])
        seen = [truth[time] @ ours[time].inverse() @ place for time in times]
        distances = np.linalg.norm(objects - np.mean(seen, axis=0)[:2], axis=1)
        counts[distances.argmin()] += distances.min() <= _REACH
        false += int(distances.min() > _REACH)
    return ContactCounts(int(np.sum(counts == 1)), int(np.sum(counts > 1)), int(np.sum(counts == 0)), false)


def tally_of_dive(dive: Dive, config: Path | None) -> ContactCounts:
    """Through `process`, with those settings."""
    with TemporaryDirectory(prefix="aris-edge-") as folder:
        recording, results = Path(folder, "dive.aris"), Path(folder, "results")
        write_dive(dive, recording)
        process_alone(recording, results, config)
        return tally(recording, results)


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
    own.add_argument("--artefacts", action="store_true", help="as in `aris-edge simulate`")
    own.add_argument("--config", type=Path, metavar="FILE", help="settings for `process`")
    options = parser.parse_args()
    if options.results:
        counts = tally(options.recording, options.results)
    elif options.recording:
        raise UserError("give the folder of results after the recording")
    else:
        load_settings(options.config, {})  # so that a wrong file is refused before the long simulation
        dive = survey_dive(options.objects, options.seed, reef=True)
        counts = tally_of_dive(
            replace(dive, artefacts=USUAL_ARTEFACTS) if options.artefacts else dive, options.config
        )
    names = "Exactly one contact", "Several contacts", "No contact", "False contacts"
    show_table("Simulated objects", dict(zip(names, map(str, counts), strict=True)))


if __name__ == "__main__":
    run_script(main)
