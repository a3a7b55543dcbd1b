"""Composing a sketch: objects and rocks on a bottom, with a box for each object that can be seen."""

import cv2
import numpy as np

from edge.simulator.artefacts import LEVELS_PER_DB
from export.recipes.box_scenes import LabelledScene, with_margin
from export.recipes.sketches import ground
from export.recipes.sketches.echoes import Echo, pasted_echo, solid_echo
from export.recipes.sketches.solids import random_object, rock, upright_object
from export.recipes.sketches.view import SHAPE, View

_BOTTOM_LEVEL = 130  # of well-lit bottom
_PASTED_SHARE = 0.1
_CLEAR_DB = 4.0  # a shadow of less contrast does not show an object by itself


def sketched_scene(seed: int, real_echoes: list[np.ndarray], distant: bool = False) -> LabelledScene:
    """One sketch, without speckle. `real_echoes` are cropped pictures of objects, to paste in.

    In a `distant` one the objects are small and dim, on a natural bottom.
    """
    view = View(rng := np.random.default_rng(seed), distant)
    natural = rng.random() < (0.4 if view.half_sine < 0.3 else 0.8) or distant
    lit, water = ground.insonification(view), ground.water(view)
    bottom = lit * ground.bottom(view, natural) * (rng.random() > 0.05)
    for _ in range(rng.choice([0, 0, 0, 0, 1] if natural else [0, 1, 2])):
        echo, left = ground.wall(view)
        bottom = bottom * left + echo * np.sqrt(lit)
    for _ in range(rng.choice([0, 0, 3, 6]) * natural):
        stone = solid_echo(view, rock(rng), *_place(view), view.spread(3, 14), rng.uniform(-0.25, 0))
        bottom = bottom * (1 - 0.9 * stone.shadow) + _scaled(stone, bottom, rng.uniform(-2, 7))
    echoes, boxes = np.zeros(SHAPE, "f4"), np.empty((0, 4))
    for _ in range(rng.choice([0, 1, 2, 3, 4, 5, 6], p=[0.06, 0.14, 0.2, 0.2, 0.15, 0.15, 0.1])):
        found = _object(view, real_echoes)
        if not (found.power.max() > 0 and _apart(with_margin(found.box[None])[0], boxes)):
            continue
        shadow = found.shadow * (1 - view.spread(0.01, 0.4))
        faint_share = 0.9 if distant else 0.45 if natural else 0.25
        faint = rng.random() < faint_share and _shadow_db(shadow, bottom, water) > _CLEAR_DB
        contrast = rng.uniform(-2, 5) + 3 * distant if faint else rng.triangular(7 if natural else 5, 10, 23)
        echoes += _ringing(view, _scaled(found, bottom + water, contrast), found.box)
        bottom = bottom * (1 - shadow)
        boxes = np.vstack([boxes, with_margin(found.box[None])])
    decibels = 10 * np.log10(ground.received(view, bottom + echoes) + water + 1e-6)
    levels = (decibels * LEVELS_PER_DB + _BOTTOM_LEVEL).clip(0, 255).astype(np.uint8)
    return LabelledScene(levels, boxes, "sketch")


def _place(view: View) -> tuple[float, float]:
    nearest = max(float(view.rows(np.array(1.1 * view.altitude))), 25)
    row = nearest + view.rng.beta(1.3, 1.8) * (SHAPE[0] - 10 - nearest)
    return row, view.rng.beta(1.4, 1.4) * SHAPE[1]


def _object(view: View, real_echoes: list[np.ndarray]) -> Echo:
    rng, place = view.rng, _place(view)
    if view.distant:
        lift = rng.choice([0, 0, rng.uniform(-0.2, 0.4)])
        return solid_echo(view, upright_object(rng), *place, view.spread(5, 32), lift)
    size = view.spread(12, 52) if rng.random() < 0.62 else view.spread(3, 85)
    if real_echoes and rng.random() < _PASTED_SHARE:
        return pasted_echo(view, real_echoes[rng.integers(len(real_echoes))], *place, min(max(size, 6), 50))
    return solid_echo(view, random_object(rng), *place, size, rng.choice([0, 0, 0, rng.uniform(-0.08, 0.8)]))


def _apart(box: np.ndarray, boxes: np.ndarray) -> bool:
    return bool(((boxes[:, :2] > box[2:] - 2) | (boxes[:, 2:] < box[:2] + 2)).any(axis=1).all())


def _scaled(echo: Echo, background: np.ndarray, contrast_db: float) -> np.ndarray:
    """The echo, with its brightest twentieth so far over the background about it."""
    left, top, right, bottom = np.rint(echo.box + np.array([-2, -2, 2, 2])).clip(0).astype(int)
    smooth = cv2.blur(echo.power, (2, 2))
    own, around = smooth[top:bottom, left:right], background[top:bottom, left:right]
    if not own.any():
        return 0 * smooth
    # A glint can be a thousand times the rest, and a sonar's levels would not hold it.
    typical = max(np.percentile(own, 95), own.max() / 30)
    return np.minimum(echo.power / typical, 12) * around.mean() * 10 ** (contrast_db / 10)


def _ringing(view: View, echo: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Hollow objects ring on, and multipath repeats them further off."""
    rng, depth = view.rng, box[3] - box[1] + 4
    taps = np.exp(-np.arange(96) / (depth * view.spread(0.1, 2)))
    taps *= view.spread(0.01, 0.5) / taps.sum() * (rng.random() < 0.6)
    for _ in range(rng.choice([0, 0, 1, 3])):
        taps[min(int(depth * view.spread(0.15, 2.5)), 95)] += view.spread(0.005, 0.12)
    taps[0] += 1
    return cv2.filter2D(echo, -1, taps[::-1, None], anchor=(0, 95), borderType=cv2.BORDER_CONSTANT).clip(0)


def _shadow_db(shadow: np.ndarray, bottom: np.ndarray, water: np.ndarray) -> float:
    hidden = shadow > 0
    if hidden.sum() < 40:
        return 0.0
    return float(10 * np.log10(np.median((bottom + water)[hidden] / (bottom * (1 - shadow) + water)[hidden])))
