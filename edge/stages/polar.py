"""The polar image: a frame's samples in a fixed number of rows, for a proposer that needs no fan image.

Its rows run from near to far, and its columns from starboard to port, as the frame's do.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import cv2
import numpy as np

from edge.core.boxes import inscribed_ellipse
from edge.core.frame import Frame, Geometry
from edge.kernels.scan import FRACTION_BITS, scan_convert
from edge.stages.fan import thinned

POLAR_ROWS, POLAR_COLUMNS = 384, 128


def polar_shape(beams: int) -> tuple[int, int]:
    """Every ARIS has the same shape, and so the same engine. Other sonars keep a column for each beam."""
    return POLAR_ROWS, max(POLAR_COLUMNS, 1 << (beams - 1).bit_length())


def polar_widths(columns: int) -> list[int]:
    """A wide image is also seen with half its columns, and half again, for objects that span many."""
    return [columns >> halvings for halvings in range((columns // POLAR_COLUMNS).bit_length())]


class PolarTable:
    """The look-up table that stretches a frame's samples to the polar image, as scan conversion takes it."""

    def __init__(self, samples: tuple[int, int]) -> None:
        self.shape = rows, columns = polar_shape(samples[1])
        (sample, along), (beam, across) = map(_steps, samples, self.shape)
        offsets = np.add.outer(sample * samples[1], beam).astype(np.uint32)
        fractions = np.dstack(np.meshgrid(along, across, indexing="ij")).astype(np.uint8)
        self.pixels = offsets, fractions, np.ones(self.shape, np.uint8)
        self.fan_spans = np.tile(np.array([0, columns, 0, 0], np.int32), (rows, 1))

    @cached_property
    def fan_sums(self) -> np.ndarray:
        return cv2.integral(self.pixels[2])


polar_table = lru_cache(maxsize=8)(PolarTable)


def _steps(count: int, pixels: int) -> tuple[np.ndarray, np.ndarray]:
    """Along one axis: each pixel's first sample, and its fraction of the way to the next."""
    places = ((np.arange(pixels) + 0.5) * count / pixels - 0.5).clip(0, count - 1)
    first = np.minimum(places.astype(int), count - 2)
    return first, np.rint((places - first) * (1 << FRACTION_BITS))


@dataclass(frozen=True)
class PolarImage:
    """A polar image, and how its boxes lie in the sonar's frame. A box stands for the ellipse inside it."""

    image: np.ndarray
    geometry: Geometry

    def outline(self, box: np.ndarray) -> np.ndarray:
        """Points (x, y) around (left, top, right, bottom) in pixels."""
        columns, rows = inscribed_ellipse(box).T
        geometry, (height, width) = self.geometry, self.image.shape
        ranges = geometry.range_start + geometry.range_step * (rows * geometry.sample_count / height - 0.5)
        bearings = np.interp(columns, np.linspace(0, width, len(self._edges)), self._edges)
        return ranges.clip(0)[:, None] * np.column_stack([np.cos(bearings), np.sin(bearings)])

    def box_around(self, ranges: np.ndarray, bearings: np.ndarray) -> np.ndarray:
        """(left, top, right, bottom) in pixels. It may reach out of the image."""
        geometry, (height, width), edges = self.geometry, self.image.shape, self._edges
        rows = ((ranges - geometry.range_start) / geometry.range_step + 0.5) * height / geometry.sample_count
        beyond = (bearings - bearings.clip(edges[0], edges[-1])) * width / (edges[-1] - edges[0])
        columns = np.interp(bearings, edges, np.linspace(0, width, len(edges))) + beyond
        return np.array([columns.min(), rows.min(), columns.max(), rows.max()])

    @cached_property
    def _edges(self) -> np.ndarray:
        return _beam_edges(self.geometry.bearings)


@lru_cache(maxsize=8)
def _beam_edges(bearings: tuple[float, ...]) -> np.ndarray:
    centres = np.pad(bearings, 1, mode="reflect", reflect_type="odd")
    return (centres[:-1] + centres[1:]) / 2


def polar_image(frame: Frame) -> PolarImage:
    frame = thinned(frame, POLAR_ROWS)
    table = polar_table(frame.samples.shape)
    image = np.empty(table.shape, np.uint8)
    scan_convert(frame.samples, *table.pixels[:2], table.fan_spans, image)
    return PolarImage(image, frame.geometry)


def with_resolution(frame: Frame, beams: int, sample_share: float = 1) -> Frame:
    """The same view as a sonar with another number of beams or samples would give it."""
    old = frame.geometry
    rows = round(old.sample_count * sample_share)
    step = old.range_step * old.sample_count / rows
    edges = _beam_edges(old.bearings)
    bearings = np.interp((np.arange(beams) + 0.5) / beams, np.linspace(0, 1, len(edges)), edges)
    geometry = Geometry(old.range_start + (step - old.range_step) / 2, step, rows, tuple(bearings.tolist()))
    return replace(frame, samples=cv2.resize(frame.samples, (beams, rows)), geometry=geometry)
