"""Judging a matcher by how far its poses lie from FP32's."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from edge.core.config import Settings
from edge.core.pose import Pose
from edge.engines import Backend
from edge.engines.model import Model
from edge.engines.roles import DENOISER
from edge.stages.denoise import Denoiser
from edge.stages.fan import Fan
from edge.stages.match import Matcher, matcher_view, rigid_motion
from edge.validation.check import UNSOUND, CheckResult, ModelCheck
from edge.validation.samples import Sample

MIN_AGREEMENT = 0.9
_SAME_POSE_PX = 4.0  # dense refinement pulls in from further than this
LOST_PX = 4 * _SAME_POSE_PX


class _Output(NamedTuple):
    motion: Pose | None
    sound: bool


class MatcherCheck(ModelCheck):
    """Passes a matcher if enough of its poses agree with FP32's."""

    @staticmethod
    def stage(backend: Backend, model: Model, settings: Settings) -> Matcher:
        return Matcher(backend, model)

    def prepare(self, samples: list[Sample]) -> list[tuple[Fan, Fan]]:
        denoise = Denoiser(self.cpu, DENOISER.reference(self.settings))
        return [(matcher_view(denoise(frame)), matcher_view(denoise(later))) for frame, later in samples]

    def step(self, stage: Matcher, item: tuple[Fan, Fan]) -> np.ndarray:
        return stage.matches(*item)

    def output(self, stage: Matcher, item: tuple[Fan, Fan]) -> _Output:
        matches = stage.matches(*item)
        return _Output(rigid_motion(matches, *item), bool(np.isfinite(matches).all()))

    def compare(self, outputs: list[_Output]) -> CheckResult:
        if not all(output.sound for output in (*outputs, *self.expected)):
            return UNSOUND
        errors = [
            pose_error_px(ours.motion, theirs.motion, fan) if ours.motion else LOST_PX
            for ours, theirs, (fan, _) in zip(outputs, self.expected, self.inputs, strict=True)
            if theirs.motion
        ]
        if not errors:
            return CheckResult(True, 0.0, "no pose to compare, as FP32 matches none of the pairs")
        share, median = float(np.mean(np.less_equal(errors, _SAME_POSE_PX))), np.median(errors)
        finding = f"{share:.0%} of {len(errors)} poses agree with FP32's; the median error is {median:.2f} px"
        return CheckResult(share >= MIN_AGREEMENT, float(np.minimum(errors, LOST_PX).mean()), finding)

    def network_inputs(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for ours, theirs in self.inputs:
            yield np.stack([ours.image, theirs.image]), ours.table.mask | theirs.table.mask

    @property
    def telling(self) -> bool:
        return any(output.motion for output in self.expected)


def pose_error_px(ours: Pose, theirs: Pose, fan: Fan) -> float:
    """How far apart two poses are, in the fan image's pixels.

    It is measured where the seabed is seen, since sway and yaw trade against each other at the sonar.
    """
    ahead = np.array([[0.5, 0.0], [0.9, 0.0]]) * fan.top
    return float(np.linalg.norm(ours.apply(ahead) - theirs.apply(ahead), axis=1).max() / fan.metres_per_px)
