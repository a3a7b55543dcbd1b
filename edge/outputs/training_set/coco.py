"""Labelled frames in COCO form: their raw samples as polar pictures, with unreviewed ground as crowds."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from edge.core.frame import Geometry
from edge.core.tiles import png
from edge.outputs.training_set.objects import UNLABELLED
from edge.outputs.training_set.survey import LabelledFrame
from edge.util.terminal import printable, with_progress

SET_FORMAT = 1


def class_names(frames: list[LabelledFrame]) -> list[str]:
    return sorted({each.category for frame in frames for each in frame.confirmed}) or [UNLABELLED]


def write_coco(path: Path, frames: list[LabelledFrame], names: list[str]) -> None:
    """The pictures go in a folder beside the file, and named like it."""
    (folder := path.with_suffix("")).mkdir(parents=True)
    images = []
    annotations: list[dict[str, Any]] = []
    scenes: dict[tuple[int, ...], int] = {}
    categories = {name: number for number, name in enumerate(names, 1)}
    for number, labelled in enumerate(with_progress(frames, len(frames), path.name), 1):
        frame, survey = labelled.read(), labelled.survey
        patch = survey.track.patch(labelled.number)
        (folder / f"{labelled.name}.png").write_bytes(png(frame.samples))
        images.append(
            {
                "id": number,
                "file_name": f"{labelled.name}.png",
                "width": frame.samples.shape[1],
                "height": frame.samples.shape[0],
                "scene": scenes.setdefault((survey.number, patch.dive, patch.segment), len(scenes)),
                "survey": survey.number,
                "dive": patch.dive,
                "time": frame.time,
                "source": frame.source,
                "pictures": _how_to_read(frame.geometry),
                "negatives": [_box(box) | {"object_id": each.id} for each, box in labelled.rejected.items()],
            }
        )
        own = [
            _box(box) | {"category_id": categories[each.category], "iscrowd": 0, "object_id": each.id}
            for each, box in labelled.confirmed.items()
        ]
        # A crowd excuses detections of its own category alone.
        crowds = [_box(box) | {"iscrowd": 1} for box in labelled.unreviewed]
        own += [crowd | {"category_id": category} for category in categories.values() for crowd in crowds]
        annotations += [
            each | {"id": at, "image_id": number} for at, each in enumerate(own, len(annotations) + 1)
        ]
    surveys = dict.fromkeys(each.survey for each in frames)
    titles = (f"{each.number}: {printable(each.track.info.title)}" for each in surveys)
    coco = {
        "info": {"description": "Contacts of reviewed surveys", "surveys": "; ".join(titles)},
        "format": SET_FORMAT,
        "categories": [{"id": number, "name": name} for name, number in categories.items()],
        "images": images,
        "annotations": annotations,
    }
    # As ASCII, since pycocotools reads in the locale's encoding.
    path.write_text(json.dumps(coco), encoding="ascii")


def _box(box: np.ndarray) -> dict[str, Any]:
    left, top, right, bottom = box.round(1).tolist()
    width, height = round(right - left, 1), round(bottom - top, 1)
    return {"bbox": [left, top, width, height], "area": round(width * height, 2)}


def _how_to_read(geometry: Geometry) -> dict[str, Any]:
    """The `[pictures]` settings that come nearest to the frame's geometry."""
    bearings = np.array(geometry.bearings)
    half, even = np.ptp(bearings) / 2, np.linspace(-1, 1, len(bearings))
    by_sine, by_angle = (
        np.abs(each - bearings).max() for each in (np.arcsin(even * np.sin(half)), even * half)
    )
    return {
        "polar_fov_deg": round(math.degrees(2 * half), 3),
        "polar_spacing": "sine" if by_sine <= by_angle else "angle",
        "polar_port": "right",
        "near_range": round(geometry.range_start, 4),
        "metres_per_px": round(geometry.range_step, 7),
    }
