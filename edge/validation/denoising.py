"""A denoiser is judged by its PSNR against FP32."""

from collections.abc import Iterator

import numpy as np

from edge.core.config import Settings
from edge.core.frame import Frame
from edge.engines import Backend
from edge.engines.model import Model
from edge.sources import BEAM_COUNTS
from edge.stages.denoise import Denoiser
from edge.validation.check import UNSOUND, CheckResult, ModelCheck
from edge.validation.samples import Sample

MIN_PSNR = 48.0  # on the worst frame. An error this size costs a denoiser at 31 dB under 0.1 dB.
_PROBE_ROWS = 256


class DenoiserCheck(ModelCheck):
    """Compares a denoiser's engine with its FP32 reference."""

    @staticmethod
    def stage(backend: Backend, model: Model, settings: Settings) -> Denoiser:
        return Denoiser(backend, model)

    def prepare(self, samples: list[Sample]) -> list[Frame]:
        return [sample.frame for sample in samples]

    def step(self, stage: Denoiser, item: Frame) -> Frame:
        return stage(item)

    def output(self, stage: Denoiser, item: Frame) -> np.ndarray:
        """Each beam count has an engine of its own, so part of the frame is also shown at every other."""
        unsound, (rows, beams) = stage.nans.frames, item.samples.shape
        middle = item.samples[max(rows - _PROBE_ROWS, 0) // 2 :][:_PROBE_ROWS]
        others = (middle[:, np.arange(count) * beams // count] for count in BEAM_COUNTS if count != beams)
        guides = np.concatenate([stage.guide(each).ravel() for each in (item.samples, *others)])
        return guides if stage.nans.frames == unsound else guides * np.nan

    def compare(self, outputs: list[np.ndarray]) -> CheckResult:
        errors = [np.mean((ours - theirs) ** 2) for ours, theirs in zip(outputs, self.expected, strict=True)]
        if not np.isfinite(errors).all():
            return UNSOUND
        psnr = float(10 * np.log10(255**2 / max(*errors, 1e-6)))
        finding = f"{psnr:.1f} dB against FP32 on the worst frame"
        return CheckResult(psnr >= MIN_PSNR, float(np.mean(errors)), finding)

    def network_inputs(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        stage = Denoiser(self.cpu, self.fp32)
        for frame in self.inputs:
            for strip in stage.strips(frame.samples):
                yield strip[None], np.ones_like(strip)
