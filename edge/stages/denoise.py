"""Denoising: a self-supervised network, then a guided filter of the raw frame under the network's output."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edge.core.frame import MAX_BEAMS, MAX_SAMPLES, Frame
from edge.engines import CAPACITY, Backend, DeviceArray, Engine
from edge.engines.model import Model
from edge.sources import BEAM_COUNTS
from edge.stages.nan_counter import NanCounter
from edge.util.errors import UserError

# In grey levels squared. Lower values bring back more detail, and with it more correlated speckle.
GUIDE_EPS = 1.0
SALIENT_VARIANCE = 2000.0
_MIN_STEP = 32
_WIDE_STEP = 64  # beams. It limits how many engines a CPU can come to hold.
_TALLER = 2  # strips of free height overlap less, and still fit a core's cache
_ALIGNMENT = 256  # TensorRT's, for the address of each strip


class Resident(NamedTuple):
    """The latest frame's samples in the back end's memory. The next frame replaces them."""

    raw: DeviceArray
    denoised: DeviceArray


class Denoiser:
    """Takes the speckle out of a frame. The network runs on strips that overlap, and so leave no seams.

    There is an engine for each of an ARIS's beam counts. For a GPU, a wider frame is cut across its beams
    too, so that no frame waits for an engine to be built. A CPU fits the strips to the frame.
    """

    resident: Resident

    def __init__(self, backend: Backend, model: Model) -> None:
        self.model, self._backend = model, backend
        description = model.description
        (rows, columns), multiple = description.strip, description.multiple
        self._step = (rows - 2 * description.reach) // multiple * multiple
        self._overlap = rows - self._step
        self._fitted = not (backend.builds or columns)
        widths = sorted({self._fixed_width(beams) for beams in BEAM_COUNTS})
        unfit = widths[-1] < BEAM_COUNTS[-1] or any(rows * width % _ALIGNMENT for width in widths)
        if self._step < _MIN_STEP or unfit:
            raise UserError(f"{model.name} describes strips that cannot cover a frame: export it again")
        # These are made ready now, so that a new ping mode never waits for an engine.
        self._engines = {width: backend.load(model, (rows, width)) for width in widths}
        if any(engine.output_shape != (1, 1, rows, width) for width, engine in self._engines.items()):
            raise UserError(f"{model.name} is no denoiser: its output has not the shape of its input")
        self.engines = list(self._engines.values())
        room = 2 * self._count(MAX_SAMPLES) * rows * self._width(MAX_BEAMS)
        self._strips, self._outputs = backend.buffer(room, np.uint8), backend.buffer(room, np.float32)
        self._raw, self._denoised = (backend.buffer(CAPACITY, np.uint8) for _ in range(2))
        self._guide = backend.buffer(CAPACITY, np.float32)
        self.nans = NanCounter(backend)

    def __call__(self, frame: Frame) -> Frame:
        return self.queue(frame)()

    def queue(self, frame: Frame) -> Callable[[], Frame]:
        """Give the back end a frame's work. The function that is returned waits for the denoised frame."""
        shape = frame.samples.shape
        raw, denoised = self.resident = Resident(self._raw.upload(frame.samples), self._denoised.view(shape))
        self._backend.kernels.guided_filter(raw, self._infer(raw), GUIDE_EPS, SALIENT_VARIANCE, denoised)
        samples = self._denoised.download(shape)

        def collect() -> Frame:
            self.nans.wait()
            return replace(frame, samples=samples.copy())

        return collect

    def guide(self, samples: np.ndarray) -> np.ndarray:
        """The network's output alone, in grey levels."""
        self._infer(self._raw.upload(samples))
        guide = self._guide.download(samples.shape)
        self.nans.wait()
        return guide.copy()

    def strips(self, samples: np.ndarray) -> np.ndarray:
        """What an engine of fixed size is shown of a frame."""
        raw, (rows, beams) = self._raw.upload(samples), samples.shape
        width, parts = self._fixed_width(beams), []
        for first_beam, _ in self._across(beams, width):
            cut = self._cut(raw, self._count(rows), self._step, first_beam, width)
            strips = self._strips.download(cut.shape)
            self._backend.wait()
            parts.append(strips.copy())
        return np.concatenate(parts)

    def _padded(self, beams: int) -> int:
        multiple = self.model.description.multiple
        return math.ceil(beams / multiple) * multiple

    def _fixed_width(self, beams: int) -> int:
        """Of the narrowest engine that takes all the beams, or else of the widest."""
        count = next((count for count in BEAM_COUNTS if count >= beams), BEAM_COUNTS[-1])
        return self.model.description.strip[1] or self._padded(count)

    def _width(self, beams: int) -> int:
        if self._fitted and beams > BEAM_COUNTS[-1]:
            return self._padded(math.ceil(beams / _WIDE_STEP) * _WIDE_STEP)
        return self._fixed_width(beams)

    def _engine(self, width: int) -> Engine:
        """Only a CPU is asked for a new width, and it has nothing to build."""
        if width not in self._engines:
            self._engines[width] = self._backend.load(self.model, (self.model.description.strip[0], width))
        return self._engines[width]

    def _across(self, beams: int, width: int) -> list[tuple[int, int]]:
        """Each column of strips' first beam, and how many of its beams are left to the column before."""
        description = self.model.description
        step = (width - 2 * description.reach) // description.multiple * description.multiple
        step = max(step, self._padded(_MIN_STEP))
        later = range(step, beams - width + step, step)
        return [(0, 0), *((first_beam, (width - step) // 2) for first_beam in later)]

    def _count(self, rows: int) -> int:
        """They run past the last row by the network's reach, so that no result depends on where they end."""
        description = self.model.description
        return math.ceil(max(rows + description.reach - description.strip[0], 0) / self._step) + 1

    def _layout(self, rows: int) -> tuple[int, int]:
        """The count of strips and their step. Where their height is free, each worker gets an even share."""
        if not self._fitted:
            return self._count(rows), self._step
        description, fixed = self.model.description, self._count(rows)
        workers = min(self._backend.workers, 2 * fixed)
        count = math.ceil(fixed / _TALLER / workers) * workers
        step = math.ceil((rows + description.reach - self._overlap) / count / description.multiple)
        return count, max(step, 1) * description.multiple

    def _cut(self, raw: DeviceArray, count: int, step: int, first_beam: int, width: int) -> DeviceArray:
        strips = self._strips.view((count, step + self._overlap, width))
        self._backend.kernels.cut_strips(raw, step, first_beam, strips)
        return strips

    def _infer(self, raw: DeviceArray) -> DeviceArray:
        description, (rows, beams) = self.model.description, raw.shape
        (count, step), width = self._layout(rows), self._width(beams)
        engine = self._engine(width)
        guide, gain = self._guide.view(raw.shape), 1 / description.input_scale
        for first_beam, margin in self._across(beams, width):
            strips = self._cut(raw, count, step, first_beam, width)
            shape = strips.shape[1:]
            starts = range(0, strips.size, math.prod(shape))
            engine.run_each([(self._strips.view(shape, at), self._outputs.view(shape, at)) for at in starts])
            outputs = self._outputs.view(strips.shape)
            self._backend.kernels.join_strips(
                outputs, step, description.reach, first_beam, margin, gain, raw, guide, self.nans.flag
            )
        return guide
