"""The per-frame pipeline that `run` and `process` share. It does no I/O."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from edge.aris.warmup import warmup_frames
from edge.core.config import Settings
from edge.core.frame import Frame
from edge.core.mounting import mounted
from edge.core.results import UNCORRECTED, FrameResult, MapCorrection, Proposal, TrackedFrames
from edge.engines import Backend
from edge.engines.model import Model
from edge.engines.roles import DENOISER, MATCHER, PROPOSER, ROLES
from edge.navigation.navigator import Navigator
from edge.navigation.odometry import Odometry
from edge.sources import BEAM_COUNTS
from edge.stages.denoise import Denoiser
from edge.stages.match import Matcher
from edge.stages.pairing import DenoisedSamples
from edge.stages.polar import with_resolution
from edge.stages.propose import Proposer
from edge.stages.track import Tracker
from edge.util.parallel import once, ordered_map
from edge.util.timing import Timings
from edge.validation.choice import ready_stage

_Outcome = TypeVar("_Outcome")


@dataclass(frozen=True)
class Perception:
    """All that the pipeline has made of one frame."""

    result: FrameResult
    raw: Frame  # as an upright sonar would give it
    denoised: Frame  # with its aiding, and the altitude and tilt that were used, if it has a pose
    tracked: TrackedFrames  # for the survey
    heat_map: np.ndarray | None


class _Stages(NamedTuple):
    """The stages that keep nothing from frame to frame."""

    denoise: Denoiser
    propose: Proposer


class _Proposed(NamedTuple):
    raw: Frame
    denoised: Frame
    proposals: list[Proposal]
    heat_map: np.ndarray | None

    def denoised_samples(self) -> np.ndarray:
        return self.denoised.samples


class Pipeline:
    """Takes each frame through denoising, proposing and tracking."""

    frames: int
    proposals: int

    def __init__(self, backend: Backend, settings: Settings, *spare: Backend) -> None:
        """`perceive_each` works on one more frame at a time for each `spare` back end."""
        self.backend = backend
        self.settings = settings
        for role in ROLES:  # a wrong file is refused before any engine is built
            role.model(settings)
        self._stages = [
            _Stages(ready_stage(each, DENOISER, settings), ready_stage(each, PROPOSER, settings))
            for each in (backend, *spare)
        ]
        self.denoise, self.propose = self._stages[0]
        self._match: Matcher = ready_stage(backend, MATCHER, settings)
        stages = {DENOISER: self.denoise.model, PROPOSER: self.propose.model, MATCHER: self._match.model}
        self.models: dict[str, Model] = {role.name: model for role, model in stages.items()}
        self._warm_up()

    @property
    def precisions(self) -> dict[str, str]:
        return {role: model.description.precision for role, model in self.models.items()}

    @property
    def fault(self) -> str | None:
        """Says so if a network has given NaN. Raw samples then stand in, or its boxes are left out."""
        counts = (
            (stages[0].model, sum(stage.nans.frames for stage in stages))
            for stages in zip(*self._stages, strict=True)
        )
        return "; ".join(f"{model} gave NaN on {count} frames" for model, count in counts if count) or None

    def perceive(self, frame: Frame, correction: MapCorrection = UNCORRECTED) -> Perception:
        """Everything that is published at once. `correction` is the survey's latest, of the track."""
        self.estimate_ground()
        return self._perception(*self._proposed_and_tracked(frame, heat_map=False), correction)

    def perceive_each(
        self, frames: Iterable[Frame], correction: Callable[[], MapCorrection], heat_maps: bool = False
    ) -> Iterator[Perception]:
        """The same results, in order. On a CPU, whole frames keep cores busier than parts of one do."""
        if len(self._stages) == 1:
            for frame in frames:
                yield self._perception(*self._proposed_and_tracked(frame, heat_maps), correction())
                self.estimate_ground()
            return
        for proposed in ordered_map(
            [partial(self._proposed, stages, heat_maps) for stages in self._stages], frames
        ):
            tracked = self._tracked(proposed.raw, proposed.denoised_samples)
            yield self._perception(proposed, tracked, correction())
            self.estimate_ground()

    def estimate_ground(self) -> None:
        """Finish with the latest frame, once it is published. Otherwise the next one waits for this."""
        if self._denoised:
            self._track.estimate_ground(self._denoised[0])

    def break_track(self, first_stretch: int = 0) -> None:
        self._track.break_off(first_stretch)

    def _proposed_and_tracked(self, frame: Frame, heat_map: bool) -> tuple[_Proposed, TrackedFrames]:
        """Tracks beside denoising and proposing. A GPU works through its queue while this thread tracks."""
        stages, frame = self._stages[0], mounted(frame, self.settings.mounting)
        # The tracker wants the denoised frame only for the matcher, and may be the first to ask for it.
        denoising = once(lambda: self._queued("denoise", stages.denoise.queue, frame))
        tracking = self.backend.start(lambda: self._tracked(frame, lambda: denoising()().samples))
        finish = self._queue_proposals(stages, frame, denoising(), heat_map)
        tracked = tracking.result()
        return finish(), tracked

    def _proposed(self, stages: _Stages, heat_map: bool, frame: Frame) -> _Proposed:
        frame = mounted(frame, self.settings.mounting)
        denoised = self._queued("denoise", stages.denoise.queue, frame)
        return self._queue_proposals(stages, frame, denoised, heat_map)()

    def _queue_proposals(
        self, stages: _Stages, frame: Frame, denoised: Callable[[], Frame], heat_map: bool
    ) -> Callable[[], _Proposed]:
        proposals = self._queued("propose", stages.propose.queue, frame, stages.denoise.resident)
        return lambda: _Proposed(
            frame, denoised(), proposals(), stages.propose.heat_map() if heat_map else None
        )

    def _queued(
        self, stage: str, queue: Callable[..., Callable[[], _Outcome]], *inputs: object
    ) -> Callable[[], _Outcome]:
        """Queue a stage's work. Its timing is the queuing and the wait, without what is done in between."""
        start = time.perf_counter()
        collect = queue(*inputs)
        queuing = time.perf_counter() - start

        def finish() -> _Outcome:
            start = time.perf_counter()
            outcome = collect()
            self.timings.seconds[stage].append(queuing + time.perf_counter() - start)
            return outcome

        return once(finish)

    def _tracked(self, frame: Frame, denoised: DenoisedSamples) -> TrackedFrames:
        with self.timings("register"):
            return self._track(frame, denoised)

    def _perception(
        self, proposed: _Proposed, tracked: TrackedFrames, correction: MapCorrection
    ) -> Perception:
        frame, denoised, proposals, heat_map = proposed
        self._denoised.appendleft(denoised.samples)
        # The tracker gives raw frames, the latest last, and the map paints denoised ones.
        tracked = [
            (replace(own, samples=self._denoised[len(tracked) - 1 - at]), pose)
            for at, (own, pose) in enumerate(tracked)
        ]
        self.frames, self.proposals = self.frames + 1, self.proposals + len(proposals)
        pose = None
        if tracked:
            denoised, odometry = tracked[-1]
            pose = correction.on_map(odometry, denoised.aiding.depth)
            proposals = correction.named(proposals, denoised, odometry)
        result = FrameResult(
            index=frame.index,
            time=frame.time,
            source=frame.source,
            pose=pose,
            proposals=proposals,
            assumed_metres_per_px=frame.assumed_metres_per_px,
            gaps=frame.gaps,
            dive=self.navigator.dive,
        )
        return Perception(result, frame, denoised, tracked, heat_map)

    def _reset(self) -> None:
        self.navigator = Navigator(self.settings)
        self._track = Odometry(Tracker(self._match), self.navigator)
        self._denoised: deque[np.ndarray] = deque(maxlen=2)  # the latest frame's samples first
        self.timings = Timings("denoise", "propose", "register")
        self.frames = self.proposals = 0
        self.denoise.nans.frames = self.propose.nans.frames = 0

    def _warm_up(self) -> None:
        """Compile or load every kernel and engine now, so that no real frame waits for one."""
        self._reset()
        for frame in (frames := warmup_frames()):
            self.perceive(frame)
        # The tracker calls on the matcher only when it is unsure.
        self._match(*frames[:2])
        # Each beam count has its own denoising engine, and CUDA loads an engine's code at its first run.
        for beams in BEAM_COUNTS:
            self.denoise.guide(frames[0].samples[:, :beams])
        for beams in self.propose.beam_counts[1:]:  # and a GPU has a proposer for each width of image
            wide = with_resolution(frames[0], beams)
            self.propose.select(self.propose.draw.from_host(wide), self.settings.proposals)
        self._reset()
