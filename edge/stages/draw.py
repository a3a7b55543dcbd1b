"""Drawing a frame in the back end's memory, where the proposer reads it: as a fan, or as a polar image."""

import math

import numpy as np

from edge.core.frame import MAX_BEAMS, Frame, Geometry
from edge.core.ground import Ground
from edge.engines import CAPACITY, Backend, DeviceArray
from edge.stages.fan import FAN_SHAPE, Fan, ScanTable, scan_table, thinning
from edge.stages.polar import PolarImage, PolarTable, polar_shape, polar_table


class Renderer:
    """Draws a proposer's input. Each image, its frame's `geometry` and `mask_sums` last until the next."""

    def __init__(self, backend: Backend, polar: bool = False) -> None:
        self._kernels, self._polar = backend.kernels, polar
        largest = polar_shape(MAX_BEAMS) if polar else FAN_SHAPE
        self._rows, pixels = largest[0], math.prod(largest)
        self._thinned, self._image = backend.buffer(CAPACITY, np.uint8), backend.buffer(pixels, np.uint8)
        self._buffers = (
            backend.buffer(pixels, np.uint32),
            backend.buffer(2 * pixels, np.uint8),
            backend.buffer(4 * self._rows, np.int32),
            backend.buffer(pixels + sum(largest) + 1, np.int32),
        )
        self._samples = backend.buffer(CAPACITY, np.uint8)
        self._table: ScanTable | PolarTable | None = None

    def from_host(self, frame: Frame) -> Fan | PolarImage:
        return self(self._samples.upload(frame.samples), frame.geometry)

    def __call__(self, samples: DeviceArray, geometry: Geometry) -> Fan | PolarImage:
        self.geometry = geometry
        factor, geometry = thinning(geometry, self._rows)
        if factor > 1:
            fewer = self._thinned.view(geometry.shape)
            self._kernels.thin(samples, factor, fewer)
            samples = fewer
        if self._polar:
            return PolarImage(self._resampled(samples, polar_table(geometry.shape)), geometry)
        table = scan_table(geometry, Ground(), FAN_SHAPE)
        return table.fan(self._resampled(samples, table), geometry.range_step)

    def _resampled(self, samples: DeviceArray, table: ScanTable | PolarTable) -> DeviceArray:
        if table is not self._table:  # only a new range window costs an upload
            parts = zip(self._buffers, (*table.pixels[:2], table.fan_spans, table.fan_sums), strict=True)
            *self._lookup, self.mask_sums = (buffer.upload(part) for buffer, part in parts)
            self._table = table
        image = self._image.view(table.pixels[2].shape)
        self._kernels.scan_convert(samples, *self._lookup, image)
        return image
