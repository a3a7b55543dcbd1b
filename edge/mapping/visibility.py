"""Telling the ground that a frame shows from acoustic shadow, the water column and unlit ranges."""

import cv2
import numpy as np

from edge.core.frame import Frame

_ROWS, _BEAMS = 128, 48
_SHADOW, _UNLIT = 22, 42  # grey levels under the seabed at that range, and under the best lit seabed


def seen_cells(frame: Frame) -> np.ndarray:
    """1 where the frame shows ground, on a coarse grid of its ranges and beams."""
    levels = cv2.resize(frame.samples, (_BEAMS, _ROWS), interpolation=cv2.INTER_AREA).astype(np.float32)
    by_row = np.median(levels, axis=1, keepdims=True)
    return ((levels > by_row - _SHADOW) & (by_row > np.percentile(by_row, 90) - _UNLIT)).view(np.uint8)
