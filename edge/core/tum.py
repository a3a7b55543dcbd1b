"""Trajectories in the TUM format: time, position and quaternion on each line."""

import math
from collections.abc import Iterable
from pathlib import Path

from edge.core.pose import Pose


def write_tum(track: Iterable[tuple[float, Pose]], path: Path) -> None:
    with path.open("w") as file:
        for time, (x, y, yaw) in track:
            file.write(f"{time:.6f} {x:.5f} {y:.5f} 0 0 0 {math.sin(yaw / 2):.8f} {math.cos(yaw / 2):.8f}\n")
