"""Drawing the fan image in the back end's memory, where the proposer reads it."""

import math

import numpy as np

from edge.core.frame import Frame, Geometry
from edge.core.ground import Ground
from edge.engines import CAPACITY, Backend, DeviceArray
from edge.stages.fan import FAN_SHAPE, Fan, ScanTable, scan_table, thinning


class FanRenderer:
    """Each fan that it draws, and `fan_sums`, last until the next."""

    def __init__(self, backend: Backend) -> None:
        self._kernels, pixels = backend.kernels, math.prod(FAN_SHAPE)
        self._thinned, self._image = backend.buffer(CAPACITY, np.uint8), backend.buffer(pixels, np.uint8)
        self._buffers = (
            backend.buffer(pixels, np.uint32),
            backend.buffer(2 * pixels, np.uint8),
            backend.buffer(4 * FAN_SHAPE[0], np.int32),
            backend.buffer(pixels + sum(FAN_SHAPE) + 1, np.int32),
        )
        self._samples = backend.buffer(CAPACITY, np.uint8)
        self.table: ScanTable | None = None

    def from_host(self, frame: Frame) -> Fan:
        return self(self._samples.upload(frame.samples), frame.geometry)

    def __call__(self, samples: DeviceArray, geometry: Geometry) -> Fan:
        factor, geometry = thinning(geometry, FAN_SHAPE[0])
        if factor > 1:
            fewer = self._thinned.view(geometry.shape)
            self._kernels.thin(samples, factor, fewer)
            samples = fewer
        table = scan_table(geometry, Ground(), FAN_SHAPE)
        if table is not self.table:  # only a new range window costs an upload
            parts = zip(self._buffers, (*table.pixels[:2], table.fan_spans, table.fan_sums), strict=True)
            *self._lookup, self.fan_sums = (buffer.upload(part) for buffer, part in parts)
            self.table = table
        image = self._image.view(FAN_SHAPE)
        self._kernels.scan_convert(samples, *self._lookup, image)
        return table.fan(image, geometry.range_step)
