"""The natural things that are no objects: rocks, weed and fish, over a seabed without end."""

import math
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from edge.core.frame import Geometry
from edge.core.pose import Pose
from edge.simulator import shapes
from edge.simulator.shapes import CLEARANCE, COLUMNS, FISH, LENGTH, ROCK, SHAPE, WEED, YAW, X, Y

_BLOCK = 6.0  # the side of the squares that are filled one at a time, as they come into view
_ROCK_LENGTHS = 0.06, 0.7
_ROCK_EXPONENT = 1.7  # the number of rocks over a length falls by this power of it
_FISH_CIRCLE, _FISH_SPEED = 1.2, 0.3  # each fish swims round a circle of this radius
_FIELD_WAVES, _FIELD_WAVENUMBER = 8, 1.1  # which make rock fields and weed beds a few metres across
_MOST_CROWDING = 4.0  # of a field or bed, over the mean density


class Clutter(NamedTuple):
    """How many of each there are in a square metre, on average. Rocks and weed gather in fields and beds."""

    rocks: float = 0.0
    weed: float = 0.0  # tufts
    fish: float = 0.0


class ClutterField:
    """Places a dive's clutter. The same place has the same rocks and weed, whenever it is seen."""

    def __init__(self, clutter: Clutter, seed: int, scale: float) -> None:
        self._clutter, self._seed, self._scale = clutter, seed, scale
        rng = np.random.default_rng([seed, 7])
        self._wavenumbers = rng.normal(0, _FIELD_WAVENUMBER, (2, 2, _FIELD_WAVES))
        self._phases = rng.uniform(0, math.tau, (2, _FIELD_WAVES))
        self._block = lru_cache(256)(self._filled_block)

    def in_view(self, sonar: Pose, geometry: Geometry, time: float, targets: np.ndarray) -> np.ndarray:
        """Rows for the ray caster, of all that may be in the fan. Nothing lies or grows on a target."""
        if not any(self._clutter):
            return np.empty((0, COLUMNS))
        turns = np.linspace(geometry.bearings[0], geometry.bearings[-1], 9)
        arc = geometry.range_end * np.column_stack([np.cos(turns), np.sin(turns)])
        fan = sonar.apply(np.vstack([arc, (0, 0)])) / self._scale
        margin = _FISH_CIRCLE + _ROCK_LENGTHS[1]
        low, high = ((corner // _BLOCK).astype(int) for corner in (fan.min(0) - margin, fan.max(0) + margin))
        blocks = product(range(low[0], high[0] + 1), range(low[1], high[1] + 1))
        rows = np.vstack([self._block(*block) for block in blocks])
        fish = rows[:, SHAPE] == FISH
        rows[fish, YAW] += _FISH_SPEED / _FISH_CIRCLE * time
        rows[fish, X] += _FISH_CIRCLE * np.sin(rows[fish, YAW])
        rows[fish, Y] -= _FISH_CIRCLE * np.cos(rows[fish, YAW])
        rows[:, [X, Y, LENGTH, shapes.WIDTH, shapes.HEIGHT, CLEARANCE]] *= self._scale
        apart = np.hypot(rows[:, X, None] - targets[:, X], rows[:, Y, None] - targets[:, Y])
        touching = apart < (rows[:, LENGTH, None] + targets[:, LENGTH]) * 0.6
        return rows[fish | ~touching.any(axis=1)]

    def _filled_block(self, column: int, row: int) -> np.ndarray:
        rng = np.random.default_rng([self._seed, 8, column % 2**32, row % 2**32])
        corner = np.array([column, row]) * _BLOCK
        rocks, weed = (self._gathered(rng, corner, kind) for kind in range(2))
        fish = corner + rng.uniform(0, _BLOCK, (rng.poisson(self._clutter.fish * _BLOCK**2), 2))
        shortest, longest = _ROCK_LENGTHS
        shares_longer = rng.uniform((shortest / longest) ** _ROCK_EXPONENT, 1, len(rocks))
        rock_lengths = shortest * shares_longer ** (-1 / _ROCK_EXPONENT)
        weed_lengths, fish_lengths = rng.uniform(0.15, 0.6, len(weed)), rng.uniform(0.12, 0.45, len(fish))
        return np.vstack(
            [
                _rows(rng, ROCK, rocks, rock_lengths, (0.55, 1), (0.2, 0.55), (0, 6), 1.5),
                _rows(rng, WEED, weed, weed_lengths, (0.5, 1), (0.3, 1), (-5, 2), 3.0),
                _rows(rng, FISH, fish, fish_lengths, (0.12, 0.2), (0.18, 0.3), (0, 8), 1.5),
            ]
        )

    def _gathered(self, rng: np.random.Generator, corner: np.ndarray, kind: int) -> np.ndarray:
        """Places in a block, crowded where a smooth random field is high and sparse elsewhere."""
        count = rng.poisson(self._clutter[kind] * _MOST_CROWDING * _BLOCK**2)
        places = corner + rng.uniform(0, _BLOCK, (count, 2))
        waves = np.sin(places @ self._wavenumbers[kind] + self._phases[kind])
        field = waves.sum(axis=1) / math.sqrt(_FIELD_WAVES / 2)
        chances = 0.06 + 0.94 * np.clip(field - 0.4, 0, 1)  # whose mean is one in `_MOST_CROWDING`
        return places[rng.random(count) < chances]


def _rows(
    rng: np.random.Generator,
    shape: int,
    places: np.ndarray,
    lengths: np.ndarray,
    widths: tuple[float, float],
    heights: tuple[float, float],
    strengths_db: tuple[float, float],
    mottle_db: float,
) -> np.ndarray:
    """Bodies whose widths and heights are random shares of their lengths, between these limits."""
    limits = (0, math.tau), widths, heights, strengths_db, (0.08, 0.5) if shape == FISH else (0, 0)
    yaw, width, height, strength, clearance = (rng.uniform(low, high, len(places)) for low, high in limits)
    columns = (
        shape,
        *places.T,
        yaw,
        lengths,
        width * lengths,
        height * lengths,
        strength,
        mottle_db,
        clearance,
    )
    return np.column_stack(np.broadcast_arrays(*columns))
