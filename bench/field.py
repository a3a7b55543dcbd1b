"""Tracking through `process` on real polar pictures, judged by where their one labelled object lands.

`python -m bench.field approach.json [--polar-fov-deg 130] [--out DIR] [options of process]`
"""

import subprocess
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import msgspec
import numpy as np

from bench.peers.registrars import orb_similarity
from edge.core.config import PictureSettings
from edge.core.results import FrameResult, TrackedPose
from edge.util.errors import UserError
from edge.util.terminal import show_table
from export.labels import LabelledImage, LabelledImages
from export.script import run_script

_GAP = 2  # frames
_TOLERANCE = 0.035  # of the far range


class Pair(NamedTuple):
    """Two frames at one range setting that each have one box."""

    first: LabelledImage
    second: LabelledImage

    def is_kept(self, warp: np.ndarray | None) -> bool:
        """Whether a 2 × 3 map from the first frame's places to the second's carries the object along."""
        if warp is None:
            return False
        error = warp @ [*_centre(self.first), 1] - _centre(self.second)
        return bool(np.linalg.norm(error) < _TOLERANCE * self.second.frame.geometry.range_end)

    def tracked(self, poses: dict[str | None, TrackedPose | None]) -> np.ndarray | None:
        """The map that the poses give, if both frames have one in the same segment."""
        first, second = (poses.get(image.frame.source) for image in self)
        if not (first and second and first.segment == second.segment):
            return None
        return (second.pose.inverse() @ first.pose).matrix()[:2]


def pairs_of(images: Sequence[LabelledImage]) -> list[Pair]:
    """A range setting is told by the number of rows, which is all that a picture says of it."""
    runs = (images[at : at + _GAP + 1] for at in range(len(images) - _GAP))
    return [
        Pair(run[0], run[-1])
        for run in runs
        if len({image.frame.geometry for image in run}) == 1 and len(run[0].boxes) == len(run[-1].boxes) == 1
    ]


def _centre(image: LabelledImage) -> np.ndarray:
    assert image.frame.pixels
    return image.frame.pixels.to_sonar(image.boxes[:, :2] + image.boxes[:, 2:] / 2)[0]


def _processed(folder: Path, out: Path, options: list[str]) -> dict[str | None, TrackedPose | None]:
    command = [sys.executable, "-m", "edge", "process", str(folder), "--out", str(out), *options]
    if subprocess.run(command, stdout=subprocess.DEVNULL).returncode:
        raise UserError(f"process failed on {folder}")
    results = msgspec.json.Decoder(FrameResult).decode_lines((out / "frames.jsonl").read_bytes())
    return {result.source: result.pose for result in results}


def main() -> None:
    parser = ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("labels", type=Path, help="a COCO file, beside a folder of the same name")
    parser.add_argument("--polar-fov-deg", type=float, default=130.0)
    parser.add_argument("--out", type=Path, help="where to keep the results of process")
    options, others = parser.parse_known_args()
    settings = PictureSettings(polar_fov_deg=options.polar_fov_deg)
    if not (pairs := pairs_of(list(LabelledImages(options.labels, settings=settings)))):
        raise UserError(f"{options.labels} has no frames {_GAP} apart at one range that each have one box")
    with TemporaryDirectory() as scratch:
        others += ["--polar-fov-deg", str(options.polar_fov_deg)]
        poses = _processed(options.labels.with_suffix(""), options.out or Path(scratch) / "out", others)
    rows = {}
    for name, warps in (
        ("aris-edge", [pair.tracked(poses) for pair in pairs]),
        ("ORB + RANSAC, scale free", [orb_similarity(*(image.frame for image in pair)) for pair in pairs]),
    ):
        kept, lost = sum(map(Pair.is_kept, pairs, warps)), sum(warp is None for warp in warps)
        rows[name] = f"{kept} of {len(pairs)}, {kept / len(pairs):.1%}; {lost} with no estimate"
    show_table(f"Pairs {_GAP} frames apart that keep the object within {_TOLERANCE:.1%} of the range", rows)


if __name__ == "__main__":
    run_script(main)
