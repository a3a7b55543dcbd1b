"""Evening out insonification: the arcs and spokes that stay with the sonar as it moves."""

from functools import lru_cache

import cv2
import numpy as np

from edge.core.frame import Frame, Geometry
from edge.kernels.levels import levelled, medians_across, medians_down

SEABED_LEVEL = 90  # the grey to which plain seabed is brought, whatever the sonar's gain
_MEMORY = 0.5  # in far ranges of travel, so that a broad dark patch of seabed is not taken for poor light
_LEAST_SHARE = 0.01  # of each frame in the pattern, for a sonar that stands still
_FEATHER = 0.12  # the share of the beams, and of the range, over which a frame fades toward its edge
_LEVELS_TO_FADE = 20


class Lighting:
    """Learns the pattern of insonification from recent frames, and takes it out of each."""

    def __init__(self) -> None:
        self._geometry: Geometry | None = None
        self._frames = 0
        self._by_row = np.zeros(0, np.float32)
        self._by_beam = np.zeros(0, np.float32)

    def __call__(self, frame: Frame, travel: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The frame's levels under even light, and each row's and each beam's weight in a blend.

        Medians leave objects and their shadows out.
        """
        samples, geometry = frame.samples, frame.geometry
        by_row = _smoothed(medians_across(samples).astype(np.float32), len(samples) // 12)
        overall = np.sort(by_row)[len(by_row) * 3 // 4]  # of the ranges that are lit
        by_beam = medians_down(samples, by_row.round().astype(np.int16), 4).astype(np.float32)
        by_row -= overall
        if not (self._geometry and _same_window(geometry, self._geometry)):
            self._geometry, self._frames, self._by_row, self._by_beam = geometry, 0, by_row, by_beam
        self._frames += 1
        share = min(max(1 / self._frames, travel / (_MEMORY * geometry.range_end), _LEAST_SHARE), 1)
        self._by_row = self._by_row + share * (by_row - self._by_row)
        self._by_beam = self._by_beam + share * (by_beam - self._by_beam)
        levels = levelled(samples, self._by_row + np.float32(overall - SEABED_LEVEL), self._by_beam)
        # Beams widen with range, so a near look is sharper. Ranges that the vertical beam misses are noise.
        ranges = geometry.range_start + geometry.range_step * np.arange(1, len(samples) + 1)
        sharpness = np.maximum(ranges, geometry.range_end / 4) ** -2.0
        lit = np.exp(np.minimum(self._by_row, 0) / _LEVELS_TO_FADE)
        return (
            levels,
            (sharpness * lit * _feather(len(samples))).astype(np.float32),
            _feather(samples.shape[1]),
        )


def _same_window(ours: Geometry, theirs: Geometry) -> bool:
    """The speed of sound changes a little from frame to frame."""
    return ours.shape == theirs.shape and abs(ours.range_end / theirs.range_end - 1) < 0.01


def _smoothed(values: np.ndarray, span: int) -> np.ndarray:
    return cv2.blur(values, (1, span | 1), borderType=cv2.BORDER_REPLICATE).ravel()


@lru_cache(maxsize=8)
def _feather(length: int) -> np.ndarray:
    from_edge = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    return np.minimum(from_edge / (_FEATHER * length), 1, dtype=np.float32) ** 2
