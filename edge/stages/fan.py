"""The fan image: a polar frame drawn to scale in a fixed number of pixels, ahead up and port to the left."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import cv2
import numpy as np

from edge.core.boxes import inscribed_ellipse
from edge.core.frame import MIN_SAMPLES, Frame, Geometry
from edge.core.ground import Ground
from edge.core.raster import Raster
from edge.kernels.scan import fill_table, polar_form, scan_convert, thin

FAN_SHAPE = (608, 480)
_NARROW_FAN, _FEW_BEAMS = math.radians(40), 128  # within both, as an ARIS is, FAN_SHAPE shows every beam
_LARGEST_SHAPE = (1280, 2048)
# Finer steps would only rebuild tables. Altitude's are a share of the far range.
_ALTITUDE_STEP, _TILT_STEP, _SLOPE_STEP = 0.001, math.radians(1), math.radians(0.1)


class ScanTable:
    """The look-up table for one geometry. It is in range steps, so a new sound speed needs no new table."""

    def __init__(
        self,
        start: float,
        sample_count: int,
        bearings: tuple[float, ...],
        ground: Ground,
        shape: tuple[int, int],
    ) -> None:
        self.polar = polar_form(start, sample_count, bearings, ground)
        self._shape = shape
        end = start + sample_count - 1
        rim = ground.places(np.array([[start], [end]]), np.array([*bearings[::8], bearings[-1]]))
        self.outline = np.vstack([rim[0], rim[1, ::-1]])
        self.top = float(ground.places(end, 0.0)[0])
        height, width = self.top - rim[..., 0].min(), 2 * np.abs(rim[..., 1]).max()
        self.steps_per_px = float(max(height / shape[0], width / shape[1]))

    def fan(self, image: np.ndarray, range_step: float) -> "Fan":
        """An image that was drawn with this table."""
        side = self.steps_per_px * range_step
        return Fan(self.top * range_step, self._shape[1] / 2 * side, side, image, self)

    @cached_property
    def pixels(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each pixel's offset, fractions and mask. The mosaic needs none, so they are made on demand."""
        shape = self._shape
        parts = np.empty(shape, np.uint32), np.empty((*shape, 2), np.uint8), np.empty(shape, np.uint8)
        fill_table(self.polar, self.top, self.steps_per_px, *parts)
        return parts

    @property
    def mask(self) -> np.ndarray:
        return self.pixels[2]

    @cached_property
    def fan_spans(self) -> np.ndarray:
        return _spans(self.mask)

    @cached_property
    def whole_spans(self) -> np.ndarray:
        rows, columns = self._shape
        return np.tile(np.array([0, columns, 0, 0], np.int32), (rows, 1))

    @cached_property
    def fan_sums(self) -> np.ndarray:
        """The mask's integral image."""
        return cv2.integral(self.mask)


@dataclass(frozen=True)
class Fan(Raster):
    """A fan image, in the sonar's frame. y is 0 down its middle."""

    table: ScanTable

    def to_sonar(self, box: np.ndarray) -> tuple[float, float, float, float]:
        """(left, top, right, bottom) in pixels as (x_min, y_min, x_max, y_max) in the sonar's frame."""
        left, top, right, bottom = (box.astype(float) * self.metres_per_px).tolist()
        return self.top - bottom, self.left - right, self.top - top, self.left - left

    def outline(self, box: np.ndarray) -> np.ndarray:
        """Points (x, y) around the ellipse in a box of pixels."""
        return inscribed_ellipse(self.to_sonar(box))

    def to_pixels(self, boxes: np.ndarray) -> np.ndarray:
        """The inverse of `to_sonar`, for a row per box."""
        return (np.tile([self.left, self.top], 2) - boxes[:, ::-1]) / self.metres_per_px


def fan_image(
    frame: Frame, shape: tuple[int, int] = FAN_SHAPE, *, on_seabed: bool = False, masked: bool = True
) -> Fan:
    """Scan-convert a frame.

    `on_seabed` draws ground range in place of slant range. Without `masked`, the fan's outer samples
    extend to the borders, so that filters see no edge.
    """
    frame = thinned(frame, shape[0])
    table = scan_table(frame.geometry, Ground.under(frame) if on_seabed else Ground(), shape)
    image = np.empty(shape, np.uint8)
    scan_convert(frame.samples, *table.pixels[:2], table.fan_spans if masked else table.whole_spans, image)
    return table.fan(image, frame.geometry.range_step)


@lru_cache(maxsize=8)
def detailed_shape(geometry: Geometry) -> tuple[int, int]:
    """The size of a fan image that keeps the sonar's resolution, for the mosaic and for people to look at.

    A wide fan gets a pixel for each sample in range, until those are far finer than its beams.
    """
    beams, (starboard, *_, port) = len(geometry.bearings), geometry.bearings
    if beams <= _FEW_BEAMS and port - starboard <= _NARROW_FAN:
        return FAN_SHAPE
    near, far, widest = geometry.range_start, geometry.range_end, max(port, -starboard)
    sides = np.array([far - near * math.cos(widest), 2 * far * math.sin(widest)])
    side = max(geometry.range_step, (far - near) / max(FAN_SHAPE[0], 2 * beams))
    side = np.clip(side, (sides / _LARGEST_SHAPE).max(), (sides / FAN_SHAPE).max())
    rows, columns = (sides / side).round().clip(min=2).astype(int).tolist()
    return rows, columns


def seabed_table(frame: Frame) -> ScanTable:
    return scan_table(frame.geometry, Ground.under(frame), detailed_shape(frame.geometry))


def thinned(frame: Frame, rows: int) -> Frame:
    """Average samples in range down to `rows` or a few more, so that none is skipped when they are drawn."""
    factor, geometry = thinning(frame.geometry, rows)
    if factor < 2:
        return frame
    samples = np.empty(geometry.shape, np.uint8)
    thin(frame.samples, factor, samples)
    return replace(frame, samples=samples, geometry=geometry)


@lru_cache(maxsize=8)
def thinning(geometry: Geometry, rows: int) -> tuple[int, Geometry]:
    """How many samples `thinned` averages, and where the averages lie."""
    factor = max(geometry.sample_count // max(rows, MIN_SAMPLES), 1)
    start = geometry.range_start + geometry.range_step * (factor - 1) / 2
    step, count = geometry.range_step * factor, geometry.sample_count // factor
    return factor, Geometry(start, step, count, geometry.bearings, geometry.scale_assumed)


_cached_table = lru_cache(maxsize=24)(ScanTable)


def scan_table(geometry: Geometry, ground: Ground, shape: tuple[int, int]) -> ScanTable:
    start = round(geometry.range_start / geometry.range_step, 3)
    share = round(ground.altitude / geometry.range_end / _ALTITUDE_STEP) * _ALTITUDE_STEP
    tilt, slope = (
        round(ground.tilt / _TILT_STEP) * _TILT_STEP,
        round(ground.slope / _SLOPE_STEP) * _SLOPE_STEP,
    )
    ground = Ground(share * (start + geometry.sample_count - 1), tilt, slope)
    return _cached_table(start, geometry.sample_count, geometry.bearings, ground, shape)


def _spans(mask: np.ndarray) -> np.ndarray:
    """The first and end column of each row's stretches of the fan. The near arc parts a row in two."""
    rows, columns = np.nonzero(np.diff(mask.view(bool), axis=1, prepend=False, append=False))
    spans = np.zeros((len(mask), 4), np.int32)
    spans[rows, np.arange(len(rows)) - np.searchsorted(rows, rows)] = columns
    return spans
