"""The per-frame pipeline that `run` and `process` share. It does no I/O."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from edge.aris.gaps import gaps_of
from edge.config import Settings
from edge.engines import Backend
from edge.engines.model import Model
from edge.frame import BEAM_COUNTS, Frame
from edge.mounting import mounted
from edge.rehearsal import rehearsal_frames
from edge.results import UNCORRECTED, FrameResult, Placed, Placing, Proposal
from edge.roles import DENOISER, MATCHER, PROPOSER, ROLES
from edge.sharing import shared_out
from edge.stages.denoise import Denoiser
from edge.stages.match import Matcher
from edge.stages.propose import Proposer
from edge.stages.track import Tracker
from edge.timing import Timings
from edge.vetting.choice import ready_stage


@dataclass(frozen=True)
class Perception:
    result: FrameResult
    raw: Frame  # as an upright sonar would give it
    denoised: Frame
    placed: Placed  # for the survey
    heat_map: np.ndarray | None


class _Sight(NamedTuple):
    """The stages that keep nothing from frame to frame."""

    denoise: Denoiser
    propose: Proposer


class _Seen(NamedTuple):
    raw: Frame
    denoised: Frame
    proposals: list[Proposal]
    heat_map: np.ndarray | None


class Pipeline:
    frames: int
    proposals: int
    assumed_metres_per_px: float | None

    def __init__(self, backend: Backend, settings: Settings, *spare: Backend) -> None:
        """`perceive_each` works on one more frame at a time for each `spare` back end."""
        self.backend = backend
        self.settings = settings
        for role in ROLES:  # a wrong file is refused before any engine is built
            role.model(settings)
        self._sights = [
            _Sight(ready_stage(each, DENOISER, settings), ready_stage(each, PROPOSER, settings))
            for each in (backend, *spare)
        ]
        self.denoise, self.propose = self._sights[0]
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
            (stages[0].model, sum(stage.alarm.frames for stage in stages))
            for stages in zip(*self._sights, strict=True)
        )
        return "; ".join(f"{model} gave NaN on {count} frames" for model, count in counts if count) or None

    def perceive(self, frame: Frame, placing: Placing = UNCORRECTED) -> Perception:
        """Everything that is published at once. `placing` is the survey's latest correction of the track."""
        return self._perception(*self._seen_and_placed(frame, heat_map=False), placing)

    def perceive_each(
        self, frames: Iterable[Frame], placing: Callable[[], Placing], heat_maps: bool = False
    ) -> Iterator[Perception]:
        """The same results, in order. On a CPU, whole frames keep cores busier than parts of one do."""
        if len(self._sights) == 1:
            for frame in frames:
                yield self._perception(*self._seen_and_placed(frame, heat_maps), placing())
            return
        for seen in shared_out([partial(self._seen, sight, heat_maps) for sight in self._sights], frames):
            yield self._perception(seen, self._placed(seen.denoised), placing())

    def break_track(self, first_stretch: int = 0) -> None:
        self._track.break_off(first_stretch)

    def _seen_and_placed(self, frame: Frame, heat_map: bool) -> tuple[_Seen, Placed]:
        """Proposing and tracking, side by side. A GPU works through its queue while this thread tracks."""
        sight = self._sights[0]
        frame, denoised = self._denoised(sight, frame)
        tracking = self.backend.start(lambda: self._placed(denoised))
        finish = self._queue_proposals(sight, frame, denoised, heat_map)
        placed = tracking.result()
        return finish(), placed

    def _seen(self, sight: _Sight, heat_map: bool, frame: Frame) -> _Seen:
        return self._queue_proposals(sight, *self._denoised(sight, frame), heat_map)()

    def _denoised(self, sight: _Sight, frame: Frame) -> tuple[Frame, Frame]:
        """The frame as an upright sonar would give it, raw and denoised."""
        frame = mounted(frame, self.settings.mounting)
        with self.timings("denoise"):
            return frame, sight.denoise(frame)

    def _queue_proposals(
        self, sight: _Sight, frame: Frame, denoised: Frame, heat_map: bool
    ) -> Callable[[], _Seen]:
        """Their timing is that of the queuing and of the wait, without whatever is done in between."""
        start = time.perf_counter()
        collect = sight.propose.queue(frame, sight.denoise.resident)
        queuing = time.perf_counter() - start

        def finish() -> _Seen:
            start = time.perf_counter()
            proposals = collect()
            self.timings.seconds["propose"].append(queuing + time.perf_counter() - start)
            return _Seen(frame, denoised, proposals, sight.propose.heat_map() if heat_map else None)

        return finish

    def _placed(self, denoised: Frame) -> Placed:
        with self.timings("register"):
            return self._track(denoised)

    def _perception(self, seen: _Seen, placed: Placed, placing: Placing) -> Perception:
        frame, denoised, proposals, heat_map = seen
        self.frames, self.proposals = self.frames + 1, self.proposals + len(proposals)
        self.assumed_metres_per_px = frame.assumed_metres_per_px or self.assumed_metres_per_px
        result = FrameResult(
            index=frame.index,
            time=frame.time,
            source=frame.source,
            pose=placing.on_map(placed[-1][1]) if placed else None,
            proposals=proposals,
            assumed_metres_per_px=frame.assumed_metres_per_px,
            gaps=tuple(gaps_of(frame.header)),
        )
        return Perception(result, frame, denoised, placed, heat_map)

    def _reset(self) -> None:
        self._track, self.timings = Tracker(self._match), Timings("denoise", "propose", "register")
        self.frames = self.proposals = 0
        self.assumed_metres_per_px = None
        self.denoise.alarm.frames = self.propose.alarm.frames = 0

    def _warm_up(self) -> None:
        """Compile or load every kernel and engine now, so that no real frame waits for one."""
        self._reset()
        for frame in (frames := rehearsal_frames()):
            self.perceive(frame)
        # The tracker calls on the matcher only when it is unsure, which depends on the denoiser.
        self._match(*frames[:2])
        # Each beam count has its own denoising engine, and CUDA loads an engine's code at its first run.
        for beams in BEAM_COUNTS:
            self.denoise.guide(frames[0].samples[:, :beams])
        self._reset()
