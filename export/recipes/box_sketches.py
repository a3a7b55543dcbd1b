"""Sketched frames for the box proposer: shapes and grounds that neither the tank nor the simulator has."""

import cv2
import numpy as np

from edge.aris.beams import beam_bearings
from edge.core.frame import Frame, Geometry
from edge.sources import BEAM_COUNTS
from edge.stages.fan import FAN_SHAPE, Fan, fan_image
from export.recipes.box_scenes import LabelledScene, Preprocess, with_margin


def sketched_scene(seed: int, prepare: Preprocess) -> LabelledScene:
    """Up to three echoes of random shape on a patchy, banded, speckled ground. Some scenes are empty."""
    rng = np.random.default_rng(seed)
    rows, beams = int(rng.integers(400, 1400)), int(rng.choice([*BEAM_COUNTS, 128]))
    geometry = Geometry(rng.uniform(0.5, 4), 5 / rows, rows, beam_bearings(beams, telephoto=False))
    levels = _ground(rng, geometry.shape)
    blank = fan_image(Frame(0, 0.0, np.zeros(geometry.shape, np.uint8), geometry))
    places, boxes = _pixels_of_samples(geometry, blank), np.empty((0, 4))
    for _ in range(rng.choice([0, 0, 1, 2, 3, 3])):
        canvas = _shape(rng, places[rng.integers(rows), rng.integers(beams)]) * blank.table.mask
        left, top, width, height = cv2.boundingRect(canvas)
        box = np.array([left, top, left + width, top + height])
        apart = ((boxes[:, :2] > box[2:] + 20) | (boxes[:, 2:] < box[:2] - 20)).any(1).all()
        if min(width, height) < 8 or not apart:
            continue
        echo = cv2.remap(canvas / np.float32(255), places, None, cv2.INTER_LINEAR)
        behind = np.cumsum(echo > 0.1, axis=0)
        length = max(int(rng.uniform(0.2, 1.5) * height * rows / FAN_SHAPE[0]), 1)
        shadow = (behind > np.pad(behind, ((length, 0), (0, 0)))[:rows]) & (echo <= 0.1)
        change = echo * rng.uniform(45, 140) - shadow * levels * max(rng.uniform(-0.3, 0.85), 0)
        levels = levels + cv2.GaussianBlur(change, (0, 0), rng.uniform(0.4, 1.2))
        boxes = np.vstack([boxes, box])
    frame = Frame(0, 0.0, _speckled(rng, levels), geometry)
    return LabelledScene(fan_image(prepare(frame)).image, with_margin(boxes), complete=True)


def _ground(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    def waves(rows: int, columns: int, most: float) -> np.ndarray:
        field = rng.normal(0, rng.uniform(0, most), (rows, columns))
        return cv2.resize(field, shape[::-1], interpolation=cv2.INTER_CUBIC)

    patches = sum(waves(side * 3, side, most) for side, most in ((2, 0.2), (6, 0.1), (20, 0.1), (60, 0.15)))
    bands = waves(6, 1, 0.4) + waves(60, 1, 0.08) + waves(1, shape[1], 0.06)
    return rng.uniform(8, 120) * np.exp(patches * (rng.random() < 0.75) + bands * (rng.random() < 0.75))


def _pixels_of_samples(geometry: Geometry, fan: Fan) -> np.ndarray:
    ranges = geometry.range_start + geometry.range_step * np.arange(geometry.sample_count)[:, None]
    x, y = ranges * np.cos(geometry.bearings), ranges * np.sin(geometry.bearings)
    places = FAN_SHAPE[1] / 2 - y / fan.metres_per_px, (fan.top - x) / fan.metres_per_px
    return np.dstack(places).astype(np.float32)


def _shape(rng: np.random.Generator, centre: np.ndarray) -> np.ndarray:
    """A solid, a few strokes, or a cluster of glints."""
    canvas, kind = np.zeros(FAN_SHAPE, np.uint8), rng.integers(4)
    size, turn = np.exp(rng.uniform(2.9, 4.8)) * rng.uniform((0.8, 0.35), 1.2), rng.uniform(0, 180)
    corners = cv2.boxPoints((centre.tolist(), size.tolist(), turn))
    points = (rng.dirichlet([0.3] * 4, 14) @ corners).astype(np.int32)
    width = max(int(size[0] * rng.uniform(0.04, 0.14)), 2)
    if kind == 0:
        cv2.ellipse(canvas, (centre.tolist(), size.tolist(), turn), 255, -1)
    elif kind == 1:
        outline = corners.astype(np.int32) if rng.random() < 0.5 else cv2.convexHull(points)
        cv2.fillConvexPoly(canvas, outline, 255)
    elif kind == 2:
        cv2.polylines(canvas, [points[: rng.integers(3, 8)]], False, 255, width)
    else:
        for point in points.tolist():
            cv2.circle(canvas, point, width, int(rng.integers(120, 256)), -1)
    return canvas


def _speckled(rng: np.random.Generator, levels: np.ndarray) -> np.ndarray:
    """On a scale of decibels speckle adds to the image. On a linear one it multiplies it."""
    looks = rng.uniform(1, 5)
    power = rng.standard_gamma(looks, levels.shape) / looks
    if rng.random() < 0.5:
        noisy = levels * np.sqrt(power)
    else:
        noisy = levels + rng.uniform(8, 24) * np.log(power + 1e-3)
    return noisy.clip(0, 255).astype(np.uint8)
