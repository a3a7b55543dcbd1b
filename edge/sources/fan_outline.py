"""Finding the fan in a picture from its edges."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from edge.core.pixels import turned

_MIN_EDGE_POINTS = 24
_NARROW = math.radians(60)
CONTRAST = 6  # grey levels between fan and surround: above a video codec's ringing


class FanOutline(NamedTuple):
    """A fan, in pixels counted from the centre of the top left one."""

    apex_column: float
    apex_row: float
    near: float
    far: float
    field_of_view: float
    quarter_turns: int = 0  # anticlockwise, from opening upward

    def pixels(self, radii: np.ndarray, bearings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The columns and rows of those places, for `cv2.remap`."""
        across, down = turned(radii * np.sin(bearings), radii * np.cos(bearings), self.quarter_turns)
        return (self.apex_column - across).astype(np.float32), (self.apex_row - down).astype(np.float32)

    def turned(self, quarter_turns: int, shape: tuple[int, ...]) -> "FanOutline":
        """This fan, after its picture of that shape is turned anticlockwise."""
        (column, row), (height, width) = self[:2], shape
        for _ in range(quarter_turns):
            column, row, height, width = row, width - 1 - column, width, height
        return self._replace(
            apex_column=column, apex_row=row, quarter_turns=self.quarter_turns + quarter_turns
        )

    def corners(self) -> np.ndarray:
        half = self.field_of_view / 2
        return np.stack(self.pixels(np.array([[self.near], [self.far]]), np.array([-half, half])))


def find_fan(picture: np.ndarray) -> FanOutline:
    """The upright fan in a grey picture with a plain surround. If there is none, a ValueError says why."""
    hull = _fan_hull(picture)
    rows = np.flatnonzero(hull.any(axis=1))
    left = hull[rows].argmax(axis=1)
    right = hull.shape[1] - 1 - hull[rows, ::-1].argmax(axis=1)
    # The straight sides run down from the widest row. Where the picture cuts them, they tell nothing.
    widths = right - left
    sides = np.arange(len(rows)) > np.flatnonzero(widths == widths.max())[-1]
    port = _fit_side(rows, left, sides & (left > 0))
    starboard = _fit_side(rows, right, sides & (right < hull.shape[1] - 1))
    apex_column, apex_row, field_of_view = _meeting(port, starboard)
    if hull[0].sum() > 0.9 * widths.max() and not _is_cropped_fan(picture[~hull], field_of_view):
        raise ValueError("it shows no far arc")
    # The hull bridges the near arc with a chord, so that radius is read at the chord's ends.
    near = math.hypot(apex_row - rows[-1], widths[-1] / 2) if apex_row > rows[-1] else 0.0
    columns = np.flatnonzero(hull.any(axis=0))
    far = np.hypot(apex_row - hull[:, columns].argmax(axis=0), columns - apex_column)
    return FanOutline(apex_column, apex_row, near, float(np.percentile(far, 75)), field_of_view)


def upright_fan(picture: np.ndarray, contrast: int) -> FanOutline:
    """As `find_fan`, but by the longest straight stretch of each side, whatever the rest of the edge does."""
    contour = _largest_contour(picture, contrast)
    shape = cv2.drawContours(np.zeros_like(picture), [contour], 0, 1, cv2.FILLED).view(bool)
    rows = np.flatnonzero(shape.any(axis=1))
    left, right = shape[rows].argmax(axis=1), shape[rows, ::-1].argmax(axis=1)  # each from its own side
    port = _fit_side(rows, left, _straightest(rows, left))
    starboard = _fit_side(rows, shape.shape[1] - 1 - right, _straightest(rows, right))
    apex_column, apex_row, field_of_view = _meeting(port, starboard)
    if shape[0].sum() > 0.9 * shape.sum(axis=1).max():
        raise ValueError("it shows no far arc")
    fan = FanOutline(apex_column, apex_row, 0, 0, field_of_view)
    radii = np.arange(min(math.hypot(apex_row, shape.shape[1]), 2 * sum(shape.shape)))[:, None]
    arcs = cv2.remap(shape.view(np.uint8), *fan.pixels(radii, np.linspace(-0.5, 0.5, 64) * field_of_view), 0)
    if len(lit := np.flatnonzero(arcs.mean(axis=1) > 0.25)) < 2 * _MIN_EDGE_POINTS:
        raise ValueError("it shows no far arc")
    return fan._replace(near=float(lit[0]), far=float(lit[-1]))


def surround_level(picture: np.ndarray) -> float:
    """An upright fan leaves the lower sides of its picture empty."""
    return float(np.median(picture[len(picture) // 2 :, [0, -1]]))


def _meeting(port: tuple[float, float], starboard: tuple[float, float]) -> tuple[float, float, float]:
    """The column and row at which two sides meet, and the angle between them."""
    (port_slope, port_column), (starboard_slope, starboard_column) = port, starboard
    angles = math.atan(port_slope), math.atan(-starboard_slope)
    if min(angles) < math.radians(2) or abs(angles[0] - angles[1]) > math.radians(2):
        raise ValueError("its sides do not form a fan that opens up, down or sideways")
    row = (starboard_column - port_column) / (port_slope - starboard_slope)
    return port_column + port_slope * row, row, angles[0] + angles[1]


def _straightest(rows: np.ndarray, insets: np.ndarray) -> np.ndarray:
    """Which points lie on the best line that closes downward. None do, if it holds under a fifth of them."""
    tried = np.unique(np.linspace(0, len(rows) - 1, 24).astype(int))
    first, second = (tried[each][:, None] for each in np.triu_indices(len(tried), 1))
    slopes = (insets[second] - insets[first]) / (rows[second] - rows[first])
    misses = np.abs(insets[first] + slopes * (rows - rows[first]) - insets)
    on_line = (misses < 1.2 * np.hypot(1, slopes)) & (slopes > 0.03) & (insets > 0)
    best = max(on_line, key=np.count_nonzero, default=np.zeros(len(rows), bool))
    return best & (best.mean() > 0.2)


def _is_cropped_fan(surround: np.ndarray, field_of_view: float) -> bool:
    """The lit ground in a polar picture can taper as a fan does, up to the picture's edge.

    A crop can take a narrow fan's shallow arc too, but that has a plain surround.
    """
    return field_of_view < _NARROW and bool(np.mean(np.abs(surround - np.median(surround)) > 1) < 0.25)


def _fan_hull(picture: np.ndarray) -> np.ndarray:
    """The filled convex hull of the largest thing that differs from the surround."""
    hull = cv2.convexHull(_largest_contour(picture, CONTRAST))
    return cv2.fillConvexPoly(np.zeros_like(picture), hull, 1).view(bool)


def _largest_contour(picture: np.ndarray, contrast: int) -> np.ndarray:
    marked = (cv2.absdiff(picture, np.full_like(picture, surround_level(picture))) > contrast).view(np.uint8)
    # A majority vote closes the dark specks of speckle, and drops thin lettering and grid lines.
    # A rounded mean of noughts and ones is that vote.
    marked = cv2.blur(marked, (7, 7), borderType=cv2.BORDER_REPLICATE)
    contours, _ = cv2.findContours(marked, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        raise ValueError("it is blank")
    return max(contours, key=cv2.contourArea)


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
