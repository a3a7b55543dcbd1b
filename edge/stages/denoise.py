"""Denoising: a self-supervised network, then a guided filter of the raw frame under the network's output."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from edge.config import DenoiseSettings
from edge.engines import Backend
from edge.engines.model import BUNDLED, load_model
from edge.errors import UserError
from edge.frame import BEAM_COUNTS, Frame
from edge.kernels.guided import guided_filter

STRIP_ROWS = 256
# In grey levels squared. Lower values bring back more detail, and with it more correlated speckle.
GUIDE_EPS = 30.0
SALIENT_VARIANCE = 400.0


class Denoiser:
    def __init__(self, backend: Backend, settings: DenoiseSettings) -> None:
        self.model = load_model(Path(settings.model or BUNDLED / "denoiser.onnx"), "denoiser")
        # Every beam count is made ready now, so that a new ping mode never waits for an engine.
        self._engines = {beams: backend.load(self.model, (STRIP_ROWS, beams)) for beams in BEAM_COUNTS}
        if any(engine.output_shape != (1, 1, STRIP_ROWS, beams) for beams, engine in self._engines.items()):
            raise UserError(f"{self.model.name} is no denoiser: its output has not the shape of its input")
        self._strips = {beams: np.empty((STRIP_ROWS, beams), np.float32) for beams in BEAM_COUNTS}

    def __call__(self, frame: Frame) -> Frame:
        # A copy is writable and contiguous whatever the source, so the kernel has one compiled form.
        raw = frame.samples.copy()
        denoised = np.empty_like(raw)
        guided_filter(raw, self.guide(raw), GUIDE_EPS, SALIENT_VARIANCE, denoised)
        return replace(frame, samples=denoised)

    def guide(self, raw: np.ndarray) -> np.ndarray:
        """The network's output, from strips that overlap by its reach and so join without seams."""
        rows, beams = raw.shape
        engine, strip, reach = self._engines[beams], self._strips[beams], self.model.description.reach
        guide = np.empty(raw.shape, np.float32)
        start = done = 0
        while done < rows:
            pixels = raw[start : start + STRIP_ROWS]
            if len(pixels) < STRIP_ROWS:
                pixels = np.pad(pixels, ((0, STRIP_ROWS - len(pixels)), (0, 0)), "reflect")
            engine.run(pixels, strip)
            end = rows if start + STRIP_ROWS >= rows else start + STRIP_ROWS - reach
            np.divide(strip[done - start : end - start], self.model.description.input_scale, guide[done:end])
            start, done = end - reach, end
        return guide
