"""Denoising: a self-supervised network, then a guided filter of the raw frame under the network's output."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edge.core.frame import MAX_SAMPLES, Frame
from edge.engines import CAPACITY, Backend, DeviceArray
from edge.engines.model import Model
from edge.sources import BEAM_COUNTS
from edge.stages.nan_counter import NanCounter
from edge.util.errors import UserError

# In grey levels squared. Lower values bring back more detail, and with it more correlated speckle.
GUIDE_EPS = 1.0
SALIENT_VARIANCE = 2000.0
_MIN_STEP = 32
_TALLER = 2  # strips of free height overlap less, and still fit a core's cache
_ALIGNMENT = 256  # TensorRT's, for the address of each strip


class Resident(NamedTuple):
    """The latest frame's samples in the back end's memory. The next frame replaces them."""

    raw: DeviceArray
    denoised: DeviceArray


class Denoiser:
    """Takes the speckle out of a frame. The network runs on strips that overlap, and so leave no seams."""

    resident: Resident

    def __init__(self, backend: Backend, model: Model) -> None:
        self.model, self._backend = model, backend
        description = model.description
        (rows, columns), multiple = description.strip, description.multiple
        self._step = (rows - 2 * description.reach) // multiple * multiple
        self._overlap = rows - self._step
        self._widths = {beams: columns or math.ceil(beams / multiple) * multiple for beams in BEAM_COUNTS}
        unfit = (width < beams or rows * width % _ALIGNMENT for beams, width in self._widths.items())
        if self._step < _MIN_STEP or any(unfit):
            raise UserError(f"{model.name} describes strips that cannot cover a frame: export it again")
        # Every beam count is made ready now, so that a new ping mode never waits for an engine.
        widths = dict.fromkeys(self._widths.values())
        self._engines = {width: backend.load(model, (rows, width)) for width in widths}
        if any(engine.output_shape != (1, 1, rows, width) for width, engine in self._engines.items()):
            raise UserError(f"{model.name} is no denoiser: its output has not the shape of its input")
        self.engines = list(self._engines.values())
        room = 2 * self._count(MAX_SAMPLES) * rows * max(widths)
        self._strips, self._outputs = backend.buffer(room, np.uint8), backend.buffer(room, np.float32)
        self._raw, self._denoised = (backend.buffer(CAPACITY, np.uint8) for _ in range(2))
        self._guide = backend.buffer(CAPACITY, np.float32)
        self.nans = NanCounter(backend)

    def __call__(self, frame: Frame) -> Frame:
        shape = frame.samples.shape
        raw, denoised = self.resident = Resident(self._raw.upload(frame.samples), self._denoised.view(shape))
        self._backend.kernels.guided_filter(raw, self._infer(raw), GUIDE_EPS, SALIENT_VARIANCE, denoised)
        samples = self._denoised.download(shape)
        self.nans.wait()
        return replace(frame, samples=samples.copy())

    def guide(self, samples: np.ndarray) -> np.ndarray:
        """The network's output alone, in grey levels."""
        self._infer(self._raw.upload(samples))
        guide = self._guide.download(samples.shape)
        self.nans.wait()
        return guide.copy()

    def strips(self, samples: np.ndarray) -> np.ndarray:
        """What an engine of fixed size is shown of a frame."""
        raw = self._raw.upload(samples)
        strips = self._strips.download(self._cut(raw, self._count(len(samples)), self._step).shape)
        self._backend.wait()
        return strips.copy()

    def _count(self, rows: int) -> int:
        """They run past the last row by the network's reach, so that no result depends on where they end."""
        description = self.model.description
        return math.ceil(max(rows + description.reach - description.strip[0], 0) / self._step) + 1

    def _layout(self, rows: int) -> tuple[int, int]:
        """The count of strips and their step. Where their height is free, each worker gets an even share."""
        if self._backend.builds or self.model.description.strip[1]:
            return self._count(rows), self._step
        description, fixed = self.model.description, self._count(rows)
        workers = min(self._backend.workers, 2 * fixed)
        count = math.ceil(fixed / _TALLER / workers) * workers
        step = math.ceil((rows + description.reach - self._overlap) / count / description.multiple)
        return count, max(step, 1) * description.multiple

    def _cut(self, raw: DeviceArray, count: int, step: int) -> DeviceArray:
        strips = self._strips.view((count, step + self._overlap, self._widths[raw.shape[1]]))
        self._backend.kernels.cut_strips(raw, step, strips)
        return strips

    def _infer(self, raw: DeviceArray) -> DeviceArray:
        description, engine = self.model.description, self._engines[self._widths[raw.shape[1]]]
        count, step = self._layout(raw.shape[0])
        strips = self._cut(raw, count, step)
        shape = strips.shape[1:]
        starts = range(0, strips.size, math.prod(shape))
        engine.run_each([(self._strips.view(shape, at), self._outputs.view(shape, at)) for at in starts])
        outputs, guide = self._outputs.view(strips.shape), self._guide.view(raw.shape)
        self._backend.kernels.join_strips(
            outputs, step, description.reach, 1 / description.input_scale, raw, guide, self.nans.flag
        )
        return guide
