"""Running `aris-edge process` on simulated dives, and reading what it made of them."""

import csv
import json
import math
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from edge.core.readings import Reading
from edge.simulator.files import write_log
from edge.simulator.sensors import Sensors
from edge.util.errors import UserError


class Processed(NamedTuple):
    """What `process` made of some dives."""

    tracks: list[np.ndarray]  # for each segment, rows of time, x, y and yaw
    contacts: list[dict[str, str]]
    unposed: int  # frames with no pose in frames.jsonl
    alarms: frozenset[str]  # the faults that the summary names, such as "heading froze"


def process_alone(recording: Path, out: Path, config: Path | None = None) -> Processed:
    """With no navigation."""
    return _process([recording, "--config", config] if config else [recording], out)


def process_with_log(
    recordings: Sequence[Path], readings: Sequence[Reading], sensors: Sensors, out: Path
) -> Processed:
    """With the lever arms of `sensors`. The log and the settings are left beside the folder `out`."""
    out.parent.mkdir(parents=True, exist_ok=True)
    log, config, mount = out.with_suffix(".csv"), out.with_suffix(".toml"), sensors.sonar_mount
    write_log(readings, log)
    settings = {"mounting": {"forward": mount.x, "port": mount.y, "yaw_deg": math.degrees(mount.yaw)}}
    if dvl := sensors.velocity:
        settings["navigation"] = {"dvl_forward": dvl.forward, "dvl_port": dvl.port}
    config.write_bytes(msgspec.toml.encode(settings))
    return _process([*recordings, "--navigation", log, "--config", config], out)


def read_processed(out: Path, summary: str) -> Processed:
    tracks = []
    for path in sorted(out.glob("trajectory*.tum")):
        rows = np.loadtxt(path, ndmin=2)
        tracks.append(np.column_stack([rows[:, :3], 2 * np.arctan2(rows[:, 6], rows[:, 7])]))
    contacts = list(csv.DictReader((out / "contacts.csv").read_text().splitlines()))
    unposed = sum(
        json.loads(line)["pose"] is None for line in (out / "frames.jsonl").read_text().splitlines()
    )
    alarms = re.findall(r"\w+ (?:froze|jumped|stopped)", " ".join(summary.split()))
    return Processed(tracks, contacts, unposed, frozenset(alarms))


def _process(arguments: Sequence[Path | str], out: Path) -> Processed:
    command = [
        sys.executable,
        "-m",
        "edge",
        "process",
        *map(str, arguments),
        "--out",
        str(out),
        "--overwrite",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        reason = " ".join(done.stderr.splitlines()[-1:])
        raise UserError(f"process ended with status {done.returncode} for {out}: {reason}")
    return read_processed(out, done.stdout)
