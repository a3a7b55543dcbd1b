"""Recall through `process` when labelled images arrive as other sonars would give them.

`python -m bench.other_sonars test.json [--ignore chain] [options of process]`
"""

import json
import subprocess
import sys
from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bench.scoring.recall import Matching
from bench.scoring.resample import mostly_in_fan, zoomed
from edge.aris.header import HEADER_SIZE, VERSION, frame_geometry, with_fields
from edge.aris.writer import RecordingWriter
from edge.simulator.artefacts import LEVELS_PER_DB
from edge.util.terminal import show_table
from export.labels import LabelledImage, LabelledImages
from export.script import run_script

_SIX_DB = 6 * LEVELS_PER_DB
_METRES_PER_US = 1500 / 2e6
_PERIOD_US = 5

Recorded = tuple[bytes, np.ndarray, np.ndarray]  # a frame's header and samples, and its objects' boxes


def recorded(
    image: LabelledImage,
    objects: np.ndarray,
    *,
    beams: int = 128,
    scale: float = 1,
    zoom: float = 1,
    gain: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> Recorded:
    """The image on an ARIS 3000's own beams.

    `scale` stretches the whole range window, with samples of the same size. `zoom` resizes what lies in the
    window, and objects that it pushes out of the fan are not counted.
    """
    source = image.frame.geometry
    header = with_fields(
        bytes(HEADER_SIZE),
        Version=VERSION,
        PingMode={128: 9, 64: 6}[beams],
        SoundSpeed=1500,
        SamplePeriod=_PERIOD_US,
        SampleStartDelay=round(source.range_start * scale / _METRES_PER_US),
        SamplesPerBeam=int((source.range_end - source.range_start) * scale / _METRES_PER_US / _PERIOD_US),
    )
    geometry = frame_geometry(header)
    samples, boxes = zoomed(image.frame, objects, zoom, geometry, scale)
    samples = gain(samples.astype(float)).round().clip(0, 255).astype(np.uint8)
    return header, samples, boxes[mostly_in_fan(boxes, geometry) | (zoom <= 1)]


VARIANTS: dict[str, Callable[[LabelledImage, np.ndarray], Recorded]] = {
    "As .aris frames": recorded,
    "64 beams": partial(recorded, beams=64),
    "+6 dB": partial(recorded, gain=lambda levels: levels + _SIX_DB),
    "-6 dB": partial(recorded, gain=lambda levels: levels - _SIX_DB),
    "Grey levels doubled": partial(recorded, gain=lambda levels: levels * 2),
    "Grey levels halved": partial(recorded, gain=lambda levels: levels / 2),
    "Half the range and samples": partial(recorded, scale=0.5),
    "Double the range and samples": partial(recorded, scale=2),
    "Objects half the size in the fan": partial(recorded, zoom=0.5),
    "Objects double the size in the fan": partial(recorded, zoom=2),
}


def processed(path: Path, options: list[str]) -> list[dict]:
    """The lines of `frames.jsonl`, with the ten best proposals of each frame."""
    with TemporaryDirectory() as out:
        command = [
            sys.executable,
            "-m",
            "edge",
            "process",
            str(path),
            "--out",
            out,
            "--threshold=0",
            *options,
        ]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return list(map(json.loads, Path(out, "frames.jsonl").read_text().splitlines()))


def _add(matching: Matching, line: dict, objects: np.ndarray) -> None:
    boxes, scores = (np.array([each[key] for each in line["proposals"]]) for key in ("box", "score"))
    matching.add(boxes, scores, objects)


def _as_recordings(frames: list[Recorded], options: list[str]) -> Matching:
    matching, by_shape = Matching(), defaultdict(list)
    for frame in frames:
        by_shape[frame[1].shape].append(frame)
    for alike in by_shape.values():
        with TemporaryDirectory() as folder:
            with closing(RecordingWriter(path := Path(folder, "frames.aris"))) as writer:
                for index, (header, samples, _) in enumerate(alike):
                    writer.write(with_fields(header, FrameIndex=index, FrameTime=index * 66_667), samples)
            for line, (_, _, objects) in zip(processed(path, options), alike, strict=True):
                _add(matching, line, objects)
    return matching


def _in_words(matching: Matching) -> str:
    curve = matching.curve(10)
    return "{:.1%} with 10, {:.1%} with 3; by default {:.1%} with {:.1f}; {} objects".format(
        curve.at_count(10), curve.at_count(3), *matching.at_threshold(0.5), curve.objects
    )


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path, help="a COCO file, beside a folder of its name with the images")
    parser.add_argument("--ignore", nargs="*", default=[], metavar="CATEGORY")
    parsed, options = parser.parse_known_args()
    images = [
        (image, image.sonar_boxes()[~np.isin(np.array(image.categories, str), parsed.ignore)])
        for image in LabelledImages(parsed.labels)
    ]
    lines = {line["source"]: line for line in processed(parsed.labels.with_suffix(""), options)}
    plain = Matching()
    for image, objects in images:
        _add(plain, lines[image.frame.source], objects)
    rows = {"As they are": _in_words(plain)}
    for name, variant in VARIANTS.items():
        rows[name] = _in_words(_as_recordings([variant(*each) for each in images], options))
    show_table("Recall at IoU 0.5", rows)


if __name__ == "__main__":
    run_script(main)
