"""Where a sketch's pixels lie. Lengths are shares of the far range."""

import math
from functools import cache

import cv2
import numpy as np

from edge.stages.polar import POLAR_COLUMNS, POLAR_ROWS

SHAPE = POLAR_ROWS, POLAR_COLUMNS
_NOISE_SIDE = 256


class View:
    """A random sonar over level ground: narrow, wide, or half of a wide one at twice the resolution.

    A `distant` view is mostly wide, and from low down, so that its shadows are long.
    """

    def __init__(self, rng: np.random.Generator, distant: bool) -> None:
        self.rng, self.distant = rng, distant
        degrees = rng.choice([30, 60, 130], p=[0.15, 0.65, 0.2] if distant else [0.58, 0.2, 0.22])
        self.near = rng.uniform(0.08, 0.45) if degrees == 30 else self.spread(0.005, 0.2)
        self.altitude = rng.uniform(0.08, 0.42) * (0.65 if distant else 1)
        self.half_sine = math.sin(math.radians(degrees / 2))
        self.row_step = (1 - self.near) / POLAR_ROWS
        self.ranges = (self.near + self.row_step * (np.arange(POLAR_ROWS, dtype="f4") + 0.5))[:, None]
        self.sines = self.half_sine * ((np.arange(POLAR_COLUMNS, dtype="f4") + 0.5) * 2 / POLAR_COLUMNS - 1)
        self.ground_ranges = np.sqrt(np.maximum(self.ranges**2 - self.altitude**2, 1e-4))
        self.x = (self.ground_ranges * np.sqrt(1 - self.sines**2)).astype("f4")
        self.y = (self.ground_ranges * self.sines).astype("f4")
        # Beams are wider than they are apart, so texture looks drawn out across them.
        self._squash = self.spread(1, 1.5) * (degrees / 30) ** 0.6

    def rows(self, ranges: np.ndarray) -> np.ndarray:
        return (ranges - self.near) / self.row_step

    def columns(self, sines: np.ndarray) -> np.ndarray:
        return (sines / self.half_sine + 1) * POLAR_COLUMNS / 2

    def noise(self, grain: float, stretch: float = 1.0) -> np.ndarray:
        """Noise of unit variance that lies on the ground, smooth over `grain`, or more in one direction."""
        turn, (across, down) = self.rng.uniform(0, np.pi), self.rng.uniform(0, _NOISE_SIDE, 2).tolist()
        cos, sin = float(np.cos(turn) * 3 / grain), float(np.sin(turn) * 3 / grain)
        columns = cv2.addWeighted(self.x, cos / stretch * self._squash, self.y, sin / stretch, across)
        rows = cv2.addWeighted(self.y, cos, self.x, -sin * self._squash, down)
        # OpenCV's own wrapping is three times as slow.
        columns, rows = (each - _NOISE_SIDE * np.floor(each / _NOISE_SIDE) for each in (columns, rows))
        return cv2.remap(_noise_tile(), columns, rows, cv2.INTER_LINEAR)

    def waves(self, rows: int, columns: int) -> np.ndarray:
        """Smooth noise that lies on the image, with so many independent values each way."""
        field = self.rng.standard_normal((rows, columns), np.float32)
        return cv2.resize(field, SHAPE[::-1], interpolation=cv2.INTER_CUBIC)

    def spread(self, low: float, high: float) -> float:
        """A random value whose logarithm is uniform."""
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))


def power(decibels: np.ndarray) -> np.ndarray:
    return np.exp(np.float32(0.2303) * decibels)


@cache
def _noise_tile() -> np.ndarray:
    white = np.random.default_rng(0).standard_normal((_NOISE_SIDE,) * 2, np.float32)
    smooth = cv2.GaussianBlur(np.pad(white, 8, mode="wrap"), (0, 0), 1.5)[7:-7, 7:-7]
    return smooth / smooth.std()
