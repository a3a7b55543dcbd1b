"""Judging a proposer by whether it proposes what FP32 does."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from msgspec.structs import replace

from edge.core.boxes import pairwise_iou
from edge.core.config import Settings
from edge.core.frame import MAX_BEAMS, Frame
from edge.engines import Backend
from edge.engines.model import Model
from edge.engines.roles import DENOISER
from edge.stages.candidates import scaled_sizes
from edge.stages.denoise import Denoiser
from edge.stages.fan import fan_image
from edge.stages.polar import polar_image, polar_widths, with_resolution
from edge.stages.propose import Proposer
from edge.validation.check import UNSOUND, CheckResult, ModelCheck
from edge.validation.samples import Sample

MIN_AGREEMENT = 0.97
_SAME_BOX, _SAME_SCORE = 0.7, 0.05
_ALWAYS = 3  # of a frame's best boxes are compared even under the threshold, so that no check is empty


class _Output(NamedTuple):
    proposed: np.ndarray  # rows of score, left, top, right, bottom, class
    candidates: np.ndarray  # the same, before the threshold and NMS
    sound: bool


class ProposerCheck(ModelCheck):
    """Passes a proposer if enough of its proposals agree with FP32's."""

    @staticmethod
    def stage(backend: Backend, model: Model, settings: Settings) -> Proposer:
        return Proposer(backend, model, settings.proposals)

    def prepare(self, samples: list[Sample]) -> list[Frame]:
        frames = [sample.frame for sample in samples]
        if self.fp32.description.polar_cell:  # so that the engines for wide sonars are judged too
            frames += [with_resolution(frames[0], beams) for beams in polar_widths(MAX_BEAMS)[:-1]]
        if self.fp32.description.sees_raw:
            return frames
        denoise = Denoiser(self.cpu, DENOISER.reference(self.settings))
        return list(map(denoise, frames))

    def step(self, stage: Proposer, item: Frame) -> np.ndarray:
        return stage.select(stage.draw.from_host(item), self.settings.proposals)

    def output(self, stage: Proposer, item: Frame) -> _Output:
        unsound, given = stage.nans.frames, self.settings.proposals
        view = stage.draw.from_host(item)
        best = stage.select(view, replace(given, threshold=0.0))
        proposed = best[(best[:, 0] > given.threshold) | (np.arange(len(best)) < _ALWAYS)]
        candidates = stage.candidates().T
        candidates[:, 1:5] = candidates[:, 1:5].clip(0, view.image.shape[::-1] * 2)
        return _Output(proposed, candidates, stage.nans.frames == unsound)

    def compare(self, outputs: list[_Output]) -> CheckResult:
        """Judge by the share of proposals, ours and FP32's, with which the other side agrees.

        Neighbouring boxes score nearly alike, so NMS may keep either. A proposal of one side therefore agrees
        if the other has any such box that scores nearly as high.
        """
        if not all(output.sound for output in (*outputs, *self.expected)):
            return UNSOUND
        pairs = list(zip(outputs, self.expected, strict=True))
        gaps = np.concatenate([self._shortfall(*sides) for pair in pairs for sides in (pair, pair[::-1])])
        if not len(gaps):
            return CheckResult(True, 0.0, "neither it nor FP32 puts any box in the fan")
        share, mean = float(np.mean(gaps <= _SAME_SCORE)), float(gaps.mean())
        finding = f"{share:.1%} of proposals agree with FP32's; the mean shortfall in score is {mean:.4f}"
        return CheckResult(share >= MIN_AGREEMENT, mean, finding)

    def network_inputs(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        description = self.fp32.description
        for frame in self.inputs:
            if description.polar_cell:
                mask = np.ones_like(image := polar_image(frame).image)
            else:
                image, mask = (fan := fan_image(frame)).image, fan.table.mask
            scales = self.settings.proposals.scales or description.scales
            for size in scaled_sizes(description, scales, frame.samples.shape[1]):
                yield cv2.resize(image, size[::-1])[None], cv2.resize(mask, size[::-1])

    @property
    def telling(self) -> bool:
        return any((each.proposed[:, 0] > self.settings.proposals.threshold).any() for each in self.expected)

    def _shortfall(self, ours: _Output, theirs: _Output) -> np.ndarray:
        """By how much each of our proposals outscores their best box like it."""
        proposed, candidates = ours.proposed, theirs.candidates
        alike = pairwise_iou(proposed[:, 1:5], candidates[:, 1:5]) >= _SAME_BOX
        unseen = proposed[:, 0, None] <= self.settings.proposals.threshold  # so its label is never shown
        alike &= unseen | (proposed[:, 5, None] == candidates[:, 5])
        return (proposed[:, 0] - (alike * candidates[:, 0]).max(axis=1)).clip(min=0)
