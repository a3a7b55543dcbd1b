"""The watertank recordings, and their landmarks."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge.core.config import PictureSettings
from edge.core.frame import Frame
from edge.sources import open_source


@dataclass
class TankRun:
    """One recording of the water tank, with the places of its labelled objects."""

    frames: list[Frame]
    landmarks: list[dict[int, np.ndarray]]  # for each object, its place by frame


def read_runs(folder: Path, split: str) -> dict[str, TankRun]:
    runs = {}
    for name, run in json.loads((folder / "recordings/sequences.json").read_bytes()).items():
        if run["split"] == split:
            frames = list(open_source(folder / f"recordings/{name}.aris", PictureSettings()))
            marks = [{at["frame"]: np.array([at["x"], at["y"]]) for at in each} for each in run["landmarks"]]
            runs[name] = TankRun(frames, marks)
    return runs
