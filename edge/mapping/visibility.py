"""Telling the ground that a frame shows from acoustic shadow, the water column and unlit ranges.

Levels are grey levels, of which an ARIS has 3.2 to a decibel. All are judged against the frame's own, as the
gain is unknown.
"""

import cv2
import numpy as np

from edge.core.frame import Frame
from edge.core.ground import Ground
from edge.kernels.shadows import clear_shadows
from edge.stages.fan import thinned

_ROWS, _BEAMS = 128, 64
_RINGING = 10  # rows, which the transmitter's ring-down may brighten
_FLAT = 10  # noise alone varies by less. Even on silt, the outer beams and ranges are dimmer by more.
# The darkest part of a frame may be silt. It is the noise floor only if it is this far under the lit seabed:
_ROW_DEPTH, _CELL_DEPTH = 16, 38  # right across the fan, or in one place
_EDGE_LOSS = 16  # the most by which outer beams are weaker
_OVER_FLOOR, _ONSET = 0.15, 0.5  # of the way from the floor to the lit seabed
_LEAST_ROUGHNESS = 5.0


def seen_cells(frame: Frame) -> np.ndarray:
    """1 where the frame shows ground, on a coarse grid of its ranges and beams."""
    levels = cv2.resize(thinned(frame, _ROWS).samples, (_BEAMS, _ROWS)).astype(np.float32)
    by_row = _quantile(levels, 0.75, axis=1)  # so that a shadow may take up most of a range
    ranked = np.sort(levels[::2, ::2], axis=None)
    floor, dim = ranked[len(ranked) // 100], ranked[len(ranked) // 10]
    lit = _quantile(by_row[_RINGING:], 0.95)
    if lit - dim < _FLAT:
        return np.zeros(levels.shape, np.uint8)
    faint = floor + _OVER_FLOOR * (lit - floor)
    lit_rows = by_row > max(min(faint, lit - _CELL_DEPTH), min(floor + _FLAT, lit - _ROW_DEPTH))
    gains = _beam_gains((levels - by_row[:, None])[lit_rows])
    least = np.minimum(faint, lit - _CELL_DEPTH + gains.clip(-_EDGE_LOSS, 0))
    seen = ((levels > least) & lit_rows[:, None]).view(np.uint8)
    if not Ground.under(frame).altitude:  # so the water column is mapped, with its haze of side lobes
        onset = min(floor + _ONSET * (lit - floor), lit - _ROW_DEPTH)
        seen[: np.argmax(cv2.blur(by_row, (1, 5)) > onset)] = 0
    excess = levels - gains
    excess -= _quantile(excess, 0.55, axis=1)[:, None]
    roughness = float(_quantile(np.abs(excess[lit_rows][::2, ::2]).ravel(), 0.5))
    clear_shadows(excess, max(roughness, _LEAST_ROUGHNESS), seen)
    return cv2.medianBlur(seen, 3)


def _beam_gains(levels: np.ndarray) -> np.ndarray:
    """They only fall toward the fan's edges, so that a long shadow is not taken for a weak beam."""
    gains = cv2.blur(_quantile(levels[::2], 0.6), (1, 7)).ravel()
    return np.minimum(np.maximum.accumulate(gains), np.maximum.accumulate(gains[::-1])[::-1])


def _quantile(values: np.ndarray, share: float, axis: int = 0) -> np.ndarray:
    """NumPy's own takes several times as long."""
    return np.sort(values, axis).take(int(share * values.shape[axis]), axis)
