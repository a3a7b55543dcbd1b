"""The watertank recordings, and their landmarks."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge.core.config import PictureSettings
from edge.core.frame import Frame
from edge.sources import open_source


@dataclass
class Run:
    frames: list[Frame]
    landmarks: list[dict[int, np.ndarray]]  # for each object, its place by frame


def read_runs(folder: Path, split: str) -> dict[str, Run]:
    return {
        name: Run(
            list(open_source(folder / f"recordings/{name}.aris", PictureSettings())),
            [
                {mark["frame"]: np.array([mark["x"], mark["y"]]) for mark in marks}
                for marks in run["landmarks"]
            ],
        )
        for name, run in json.loads((folder / "recordings/sequences.json").read_bytes()).items()
        if run["split"] == split
    }
