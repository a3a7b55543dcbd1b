"""Labelled frames in YOLO form: the fan images that a detector is shown, black where unreviewed."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from edge.core.frame import Frame
from edge.core.tiles import png
from edge.outputs.training_set.coco import SET_FORMAT
from edge.outputs.training_set.regions import painted
from edge.outputs.training_set.survey import LabelledFrame
from edge.stages.fan import fan_image
from edge.stages.polar import PolarImage
from edge.util.terminal import with_progress


def write_yolo(
    folder: Path, sides: dict[str, list[LabelledFrame]], names: list[str], denoise: Callable[[Frame], Frame]
) -> None:
    for side, frames in sides.items():
        for kind in ("images", "labels"):
            (folder / kind / side).mkdir(parents=True)
        for labelled in with_progress(frames, len(frames), f"YOLO {side}"):
            image, boxes = _masked_fan(denoise(labelled.read()), labelled)
            lines = (
                f"{names.index(each.category)} {' '.join(f'{share:.6f}' for share in box)}\n"
                for each, box in zip(labelled.confirmed, boxes, strict=True)
            )
            (folder / "images" / side / f"{labelled.name}.png").write_bytes(png(image))
            (folder / "labels" / side / f"{labelled.name}.txt").write_text("".join(lines), encoding="ascii")
    entries = [f"aris_edge_format: {SET_FORMAT}", *(f"{side}: images/{side}" for side in sides), "names:"]
    entries += [f"  {number}: {_quoted(name)}" for number, name in enumerate(names)]
    (folder / "data.yaml").write_text("\n".join(entries) + "\n", encoding="ascii")


def _masked_fan(frame: Frame, labelled: LabelledFrame) -> tuple[np.ndarray, np.ndarray]:
    """With each confirmed box's centre and size, as shares of the image. A crop would lose the scale."""
    shape, boxes = frame.samples.shape, list(labelled.confirmed.values())
    kept = ~painted(shape, labelled.unreviewed) | painted(shape, boxes)
    fan, polar = (
        fan_image(replace(frame, samples=frame.samples * kept)),
        PolarImage(frame.samples, frame.geometry),
    )
    bounds = [(each.min(axis=0), each.max(axis=0)) for each in map(polar.outline, boxes)]
    corners = (fan.to_pixels(np.reshape(bounds, (-1, 4))) / (fan.image.shape[::-1] * 2)).clip(0, 1)
    return fan.image, np.hstack([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]])


def _quoted(text: str) -> str:
    """As YAML, which unlike JSON has no surrogate pairs."""
    plain = (each if " " <= each <= "~" and each not in '"\\' else f"\\U{ord(each):08x}" for each in text)
    return f'"{"".join(plain)}"'
