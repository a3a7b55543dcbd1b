"""How the sonar's frame lies in the picture that a frame was read from: a fan, or a polar picture.

Pixels are (column, row), counted from the picture's top left corner. Points are (x, y) in the sonar's frame.
"""

import math

import msgspec
import numpy as np

_MAX_METRES = 1000.0


def turned(across: np.ndarray, down: np.ndarray, quarter_turns: int) -> tuple[np.ndarray, np.ndarray]:
    """Offsets in a picture, after it is turned anticlockwise."""
    for _ in range(quarter_turns % 4):
        across, down = down, -across
    return across, down


class _Transform(msgspec.Struct, frozen=True):
    """What both kinds of picture do alike."""

    @property
    def size(self) -> tuple[int, int]:
        raise NotImplementedError

    def to_pixels(self, points: np.ndarray) -> np.ndarray:
        """From N × 2 points. The pixels may lie outside the picture."""
        raise NotImplementedError

    def box_px(self, outline: np.ndarray) -> tuple[float, float, float, float]:
        """The bounds of N × 2 points as (left, top, width, height), cut to the picture."""
        pixels = self.to_pixels(outline).clip(0, self.size)
        (left, top), (right, bottom) = pixels.min(axis=0).tolist(), pixels.max(axis=0).tolist()
        return round(left, 1), round(top, 1), round(right - left, 1), round(bottom - top, 1)


class PixelTransform(_Transform, frozen=True):
    """The transform of a fan picture, which is drawn to scale."""

    apex_column: float  # these two count from the centre of the top left pixel
    apex_row: float
    metres_per_px: float
    width: int
    height: int
    mirrored: bool = False  # whether port is on the right, looking ahead
    quarter_turns: int = 0  # anticlockwise, from a fan that opens upward

    def __post_init__(self) -> None:
        if not (
            1e-6 <= self.metres_per_px <= _MAX_METRES and abs(self.apex_column) + abs(self.apex_row) < 1e6
        ):
            raise ValueError("the picture's apex or scale is impossible")
        if not (0 < self.width < 1e6 and 0 < self.height < 1e6):
            raise ValueError("the picture's size is impossible")

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    def to_pixels(self, points: np.ndarray) -> np.ndarray:
        across, down = (points[:, ::-1] / self._steps).T
        return self._apex - np.column_stack(turned(across, down, self.quarter_turns))

    def to_sonar(self, pixels: np.ndarray) -> np.ndarray:
        """The inverse of `to_pixels`."""
        across, down = (self._apex - pixels).T
        return (np.column_stack(turned(across, down, -self.quarter_turns)) * self._steps)[:, ::-1]

    @property
    def _apex(self) -> np.ndarray:
        return np.array([self.apex_column, self.apex_row]) + 0.5

    @property
    def _steps(self) -> np.ndarray:
        return np.array([-1 if self.mirrored else 1, 1]) * self.metres_per_px


class PolarTransform(_Transform, frozen=True):
    """The transform of a polar picture, which has a row for each range and a column for each beam."""

    near_range: float  # of the nearest row's centre
    metres_per_px: float  # from row to row
    field_of_view: float  # between the centres of the outer columns
    width: int
    height: int
    even_in_sine: bool = True  # or else the beams are evenly spaced in angle
    near_at_bottom: bool = False
    mirrored: bool = False  # whether port is on the picture's right

    def __post_init__(self) -> None:
        if not (1e-6 <= self.metres_per_px <= _MAX_METRES and 0 <= self.near_range <= _MAX_METRES):
            raise ValueError("the picture's range or scale is impossible")
        if not (1 < self.width < 1e6 and 0 < self.height < 1e6 and 1e-5 < self.field_of_view < math.pi):
            raise ValueError("the picture's size or field of view is impossible")

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    def to_pixels(self, points: np.ndarray) -> np.ndarray:
        x, y = points.T
        # Beyond abeam the sine falls again, and would bring a point back into the picture.
        bearings = np.arctan2(y, x).clip(-math.pi / 2, math.pi / 2)
        columns = self.width / 2 + (np.sin(bearings) if self.even_in_sine else bearings) / self._column_step
        rows = (np.hypot(x, y) - self.near_range) / self.metres_per_px + 0.5
        return np.column_stack([columns, self._from_near(rows)])

    def to_sonar(self, pixels: np.ndarray) -> np.ndarray:
        """The inverse of `to_pixels`."""
        columns, rows = pixels.T
        ranges = (self.near_range + (self._from_near(rows) - 0.5) * self.metres_per_px).clip(min=0)
        bearings = self.bearings(columns)
        return np.column_stack([ranges * np.cos(bearings), ranges * np.sin(bearings)])

    def bearings(self, columns: np.ndarray) -> np.ndarray:
        across = (columns - self.width / 2) * self._column_step
        return np.arcsin(across.clip(-1, 1)) if self.even_in_sine else across

    @property
    def _column_step(self) -> float:
        """In the bearing, or in its sine."""
        whole = 2 * math.sin(self.field_of_view / 2) if self.even_in_sine else self.field_of_view
        return (whole if self.mirrored else -whole) / (self.width - 1)

    def _from_near(self, rows: np.ndarray) -> np.ndarray:
        return self.height - rows if self.near_at_bottom else rows


PictureTransform = PixelTransform | PolarTransform
