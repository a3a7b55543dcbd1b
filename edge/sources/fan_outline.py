"""Finding the fan in a picture from its edges."""

import math
from typing import NamedTuple

import cv2
import numpy as np

_MIN_EDGE_POINTS = 24
_NARROW = math.radians(60)
_CONTRAST = 6  # grey levels between fan and surround: above a video codec's ringing


class FanOutline(NamedTuple):
    """A fan that opens upward, in pixels counted from the centre of the top left one."""

    apex_column: float
    apex_row: float
    near: float
    far: float
    field_of_view: float

    def corners(self) -> np.ndarray:
        half = self.field_of_view / 2
        radii, angles = np.array([[self.near], [self.far]]), np.array([-half, half])
        return np.stack([self.apex_column + radii * np.sin(angles), self.apex_row - radii * np.cos(angles)])


def find_fan(picture: np.ndarray) -> FanOutline:
    """The fan in a grey picture with a plain surround. Raises ValueError, saying why, if there is none."""
    hull = _fan_hull(picture)
    rows = np.flatnonzero(hull.any(axis=1))
    left = hull[rows].argmax(axis=1)
    right = hull.shape[1] - 1 - hull[rows, ::-1].argmax(axis=1)
    # The straight sides run down from the widest row. Where the picture cuts them, they tell nothing.
    widths = right - left
    sides = np.arange(len(rows)) > np.flatnonzero(widths == widths.max())[-1]
    port_slope, port_column = _fit_side(rows, left, sides & (left > 0))
    starboard_slope, starboard_column = _fit_side(rows, right, sides & (right < hull.shape[1] - 1))
    port, starboard = math.atan(port_slope), math.atan(-starboard_slope)
    if min(port, starboard) < math.radians(2) or abs(port - starboard) > math.radians(2):
        raise ValueError("its sides do not form an upright fan with the sonar at the bottom")
    if hull[0].sum() > 0.9 * widths.max() and not _is_cropped_fan(picture[~hull], port + starboard):
        raise ValueError("it shows no far arc")
    apex_row = (starboard_column - port_column) / (port_slope - starboard_slope)
    apex_column = port_column + port_slope * apex_row
    # The hull bridges the near arc with a chord, so that radius is read at the chord's ends.
    near = math.hypot(apex_row - rows[-1], widths[-1] / 2) if apex_row > rows[-1] else 0.0
    columns = np.flatnonzero(hull.any(axis=0))
    far = np.hypot(apex_row - hull[:, columns].argmax(axis=0), columns - apex_column)
    return FanOutline(apex_column, apex_row, near, float(np.percentile(far, 75)), port + starboard)


def _is_cropped_fan(surround: np.ndarray, field_of_view: float) -> bool:
    """The lit ground in a polar picture can taper as a fan does, up to the picture's edge.

    A crop can take a narrow fan's shallow arc too, but that has a plain surround.
    """
    return field_of_view < _NARROW and bool(np.mean(np.abs(surround - np.median(surround)) > 1) < 0.25)


def _fan_hull(picture: np.ndarray) -> np.ndarray:
    """The filled convex hull of the largest thing that differs from the surround."""
    # An upright fan leaves the lower sides of its picture empty.
    surround = np.median(picture[len(picture) // 2 :, [0, -1]])
    marked = (cv2.absdiff(picture, np.full_like(picture, surround)) > _CONTRAST).astype(np.uint8)
    # A majority vote closes the dark specks of speckle, and drops thin lettering and grid lines.
    # A rounded mean of noughts and ones is that vote.
    marked = cv2.blur(marked, (7, 7), borderType=cv2.BORDER_REPLICATE)
    contours, _ = cv2.findContours(marked, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        raise ValueError("it is blank")
    hull = cv2.convexHull(max(contours, key=cv2.contourArea))
    return cv2.fillConvexPoly(np.zeros_like(marked), hull, 1).view(bool)


def _fit_side(rows: np.ndarray, columns: np.ndarray, usable: np.ndarray) -> tuple[float, float]:
    """Slope and intercept of column against row along one straight side."""
    rows, columns = rows[usable], columns[usable]
    if len(rows) < _MIN_EDGE_POINTS:
        raise ValueError("it shows no straight sides that close toward the bottom")
    points = np.column_stack([columns, rows]).astype(np.float32)
    across, down, column, row = cv2.fitLine(points, cv2.DIST_HUBER, 0, 0.01, 0.001).ravel().tolist()
    slope = across / down
    if np.median(np.abs(column + slope * (rows - row) - columns)) > 1 + len(rows) / 500:
        raise ValueError("its sides are not straight")
    return slope, column - slope * row
