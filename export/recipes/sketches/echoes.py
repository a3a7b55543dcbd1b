"""The echo and the shadow of one object in a sketch."""

from typing import NamedTuple

import cv2
import numpy as np

from export.recipes.sketches.solids import Part, surface
from export.recipes.sketches.view import SHAPE, View

_LONGEST = 0.45  # of the far range


class Echo(NamedTuple):
    """What one object adds to a sketch, and takes from it."""

    power: np.ndarray  # at any scale
    shadow: np.ndarray  # the share of the sound that it blocks
    box: np.ndarray  # left, top, right, bottom, around the object alone


def solid_echo(view: View, parts: list[Part], row: float, column: float, size: float, lift: float) -> Echo:
    """An object so many columns across, and `lift` of its size off the ground. Below 0 it is part buried."""
    rng, altitude = view.rng, view.altitude
    slant, sine = view.near + row * view.row_step, view.half_sine * (2 * column / SHAPE[1] - 1)
    length = min(size * slant * 2 * view.half_sine / SHAPE[1], _LONGEST)
    count = int(np.clip(2 * size * length / view.row_step, 500, 9000) / len(parts) ** 0.7)
    points, normals, on_edge = _placed(parts, count)
    # A wide fan's rows would otherwise be far finer than its beams.
    points[0] *= view.spread(0.7, 1.1) * (0.26 / view.half_sine) ** rng.uniform(0, 0.6)
    points[2] += lift - points[2].min()
    points *= min(length, 0.85 * altitude / max(points[2].max(), 0.01))
    ahead = np.sqrt(max(slant**2 - (altitude - points[2].mean()) ** 2, (0.3 * slant) ** 2))
    x, y, z = points[0] + ahead * np.sqrt(1 - sine**2), points[1] + ahead * sine, points[2]
    level = np.hypot(x, y)
    columns = view.columns(y / level)
    direct, mirrored = np.hypot(level, altitude - z), np.hypot(level, altitude + z)
    area = np.linalg.norm(normals, axis=0) * (z >= 0) * rng.lognormal(0, rng.uniform(0, 1.2), len(z))
    normals = normals / np.maximum(np.linalg.norm(normals, axis=0), 1e-9)
    gloss, glint, rim, see_through = (
        view.spread(*each) for each in ((0.01, 0.3), (0.1, 60), (0.1, 8), (0.001, 0.7))
    )

    def scattered(rise: np.ndarray, ranges: np.ndarray) -> np.ndarray:
        facing = -(normals[0] * x + normals[1] * y + normals[2] * rise) / np.hypot(level, rise)
        strength = facing**2 + glint * np.exp((np.abs(facing) - 1) / gloss) + rim * on_edge
        return _splat(view.rows(ranges), columns, area * strength * np.where(facing > 0, 1, see_through))

    echo = scattered(z - altitude, direct)
    if rng.random() < 0.6:  # by way of a hard bottom, once and twice
        bounce = view.spread(0.03, 1)
        echo += bounce * scattered(0 * z, (direct + mirrored) / 2) + bounce**2 * scattered(
            z + altitude, mirrored
        )
    rows = view.rows(direct)[z >= 0]
    box = np.array([columns[z >= 0].min(), rows.min(), columns[z >= 0].max(), rows.max()])
    behind = view.rows(direct * altitude / (altitude - z.clip(0)))
    return Echo(echo, _shadow(behind.reshape(len(parts), -1), columns.reshape(len(parts), -1)), box)


def pasted_echo(view: View, crop: np.ndarray, row: float, column: float, size: float) -> Echo:
    """A real object's echo, from a picture that is cropped around it."""
    rng = view.rng
    aspect = np.clip(crop.shape[0] / crop.shape[1], 0.5, 2) * view.spread(0.8, 2.2)
    extent = np.array([size, size * aspect])
    taper = np.outer(*(np.minimum(4 - 4 * np.abs(np.linspace(-1, 1, side)), 1) for side in crop.shape))
    amplitude = (crop - np.percentile(crop, 35)).clip(0) * taper
    scale = extent / crop.shape[::-1] * rng.choice([-1, 1], 2)
    placing = np.column_stack([np.diag(scale), (column, row) - scale * crop.shape[::-1] / 2])
    echo = cv2.warpAffine(np.square(amplitude, dtype="f4"), placing, SHAPE[::-1])
    rows, columns = np.nonzero(echo >= 0.15 * echo.max())
    behind = np.concatenate([rows, rows + extent[1] * rng.uniform(0.3, 2)])
    shadow = _shadow(behind[None], np.tile(columns, 2)[None]) * (rng.random() < 0.6 and echo.max() > 0)
    return Echo(echo, shadow, np.concatenate([(column, row) - 0.42 * extent, (column, row) + 0.42 * extent]))


def _placed(parts: list[Part], count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    placed = []
    for solid, axes, centre in parts:
        points, normals, on_edge = (each[..., :count] for each in surface(solid))
        for_normals = np.linalg.inv(axes).T * abs(np.linalg.det(axes))
        placed.append((axes @ points + centre[:, None], for_normals @ normals, on_edge))
    points, normals, on_edge = (np.concatenate(each, axis=-1) for each in zip(*placed, strict=True))
    return points.astype("f4"), normals.astype("f4"), on_edge


def _splat(rows: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    inside = (rows >= 0) & (rows < SHAPE[0]) & (columns >= 0) & (columns < SHAPE[1])
    places = rows[inside].astype(int) * SHAPE[1] + columns[inside].astype(int)
    return np.bincount(places, weights[inside], SHAPE[0] * SHAPE[1]).reshape(SHAPE).astype("f4")


def _shadow(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """In each beam, each part hides the ground from its first row to its last. A part is a row of these."""
    beams = np.floor(columns).clip(-1, SHAPE[1]).astype(int) + 1
    places = (beams + np.arange(len(rows))[:, None] * (SHAPE[1] + 2)).ravel()
    first, last = np.full((2, len(rows) * (SHAPE[1] + 2)), [[np.inf], [-np.inf]])
    np.minimum.at(first, places, rows.ravel().astype(float))
    np.maximum.at(last, places, rows.ravel().astype(float))
    first, last = (each.reshape(len(rows), 1, -1)[..., 1:-1].astype("f4") for each in (first, last))
    down = np.arange(SHAPE[0], dtype="f4")[:, None]
    return ((down >= first) & (down <= last)).any(axis=0).astype("f4")
