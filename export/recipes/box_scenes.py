"""Labelled polar images for the box proposer, from real pictures and from the simulator."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

import cv2
import numpy as np

from edge.simulator.artefacts import USUAL_ARTEFACTS, Levels
from edge.simulator.dive import Dive
from edge.simulator.footprints import echo_outline
from edge.simulator.survey import survey_dive
from edge.simulator.variety import varied_dive
from edge.stages.polar import PolarImage, polar_image, polar_widths, with_resolution
from export.labels import LabelledImage

Origin = Literal["real", "simulated", "sketch"]
_VIEWS = 8  # of each simulated seabed
_REEF_OBJECTS = 14
_OVER_BOX = np.indices((5, 5)).reshape(2, -1).T / 4  # points, as shares of its sides
_REJECTED = 20  # the emphasis on what a review rejected, which is as surely no object as a simulated rock
# People draw boxes about this much larger than the echo, and then some columns and rows more.
_MARGIN, _BORDER = 1.2, (4, 7)


class LabelledScene(NamedTuple):
    """A polar image to train on, with its boxes in pixels."""

    image: np.ndarray
    boxes: np.ndarray  # left, top, right, bottom
    origin: Origin  # a real one may lack boxes, and a sketch lacks speckle
    emphasis: np.ndarray | None = None  # by which a false box at each pixel counts. None is 1 everywhere.


def real_scenes(image: LabelledImage, rng: np.random.Generator) -> Iterator[LabelledScene]:
    """The image as it is, which counts twice, and through a coarser sonar."""
    coarse = with_resolution(image.frame, int(rng.choice([48, 64, 96])), rng.uniform(0.4, 1))
    looks = [(np.hypot(x, y), np.arctan2(y, x)) for x, y in map(np.transpose, image.outlines())]
    for view in map(polar_image, (image.frame, image.frame, coarse)):
        emphasis = _emphasis(image, view) if len(image.unreviewed) or len(image.negatives) else None
        for scene in _at_each_width(view.image, [view.box_around(*each) for each in looks], "real"):
            own = None if emphasis is None else cv2.resize(emphasis, scene.image.shape[::-1])
            yield scene._replace(emphasis=own)


def _emphasis(image: LabelledImage, view: PolarImage) -> np.ndarray:
    """Ground that nobody reviewed may hold objects, so it teaches nothing."""
    emphasis, pixels = np.ones(view.image.shape, np.uint8), image.frame.pixels
    assert pixels is not None
    for boxes, value in (image.unreviewed, 0), (image.negatives, _REJECTED):
        for box in boxes:
            x, y = pixels.to_sonar(box[:2] + box[2:] * _OVER_BOX).T
            left, top, right, bottom = (
                view.box_around(np.hypot(x, y), np.arctan2(y, x)).round().clip(0).astype(int)
            )
            emphasis[top:bottom, left:right] = value
    return emphasis


def simulated_scenes(seed: int, left_out: list[str]) -> Iterator[LabelledScene]:
    """Views of one seabed through one sonar, in decibels: the crops vary the levels."""
    return _views(replace(varied_dive(seed, _VIEWS), levels=Levels()), left_out)


def reef_scenes(seed: int, left_out: list[str]) -> Iterator[LabelledScene]:
    """Views from a survey of a reef. Rocks as large as objects are too rare elsewhere to be learnt."""
    dive = survey_dive(_REEF_OBJECTS, seed, reef=True)
    poses = dive.track()[:: dive.frames // (3 * _VIEWS)]
    dive = replace(dive, poses=poses, small_tiles=True, speckle=("white", "correlated")[seed % 3 == 0])
    return _views(replace(dive, artefacts=USUAL_ARTEFACTS) if seed % 2 else dive, left_out)


def _views(dive: Dive, left_out: list[str]) -> Iterator[LabelledScene]:
    targets = tuple(each for each in dive.objects() if each.kind not in left_out)
    for frame, pose, _ in replace(dive, targets=targets):
        view = polar_image(frame)
        near = (each for each in targets if math.dist(each.pose[:2], pose[:2]) < frame.geometry.range_end)
        near = (each for each in near if (pose.inverse() @ each.pose).x > 0)
        boxes = [view.box_around(*echo_outline(each, pose, frame)) for each in near]
        for scene in _at_each_width(view.image, boxes, "simulated"):
            yield scene._replace(boxes=with_margin(scene.boxes))


def _at_each_width(image: np.ndarray, boxes: list[np.ndarray], origin: Origin) -> Iterator[LabelledScene]:
    """As the proposer sees a wide sonar's image."""
    for columns in polar_widths(image.shape[1]):
        narrowed = np.reshape(boxes, (-1, 4)) * np.tile([columns / image.shape[1], 1], 2)
        yield LabelledScene(cv2.resize(image, (columns, len(image))), narrowed, origin)


def with_margin(boxes: np.ndarray) -> np.ndarray:
    centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]) * _MARGIN + _BORDER
    return np.hstack([centres - sizes / 2, centres + sizes / 2])
