"""Latency at the sensor's pace, and the highest rate. Stacks take turns, to meet the same machine."""

import math
import time
from contextlib import closing

import numpy as np
from msgspec.structs import replace

from bench.harness.clip import Clip
from bench.harness.figures import Trial
from bench.harness.latency_log import TOPICS, LatencyLog
from bench.harness.meter import ResourceMeter
from bench.harness.stack import StackUnderTest
from bench.harness.vehicle import Vehicle
from edge.client import Client
from edge.core.config import Settings
from edge.core.frame import Frame
from edge.mapping.survey_file import NAME, SurveyFile

_TURN = 3.0  # seconds
_RATE_STEPS = 7
_DROPPED_SHARE, _BACKLOG = 0.01, 15  # the most with which a stack has kept up
_FIRST_FRAME = 20.0  # seconds for `sonar` to find the emulator


def paced_trials(stacks: list[StackUnderTest], rate: float, seconds: float) -> dict[str, Trial]:
    """One alone is sent its frames without a break."""
    frames = max(round(seconds * rate), 2)
    meters = {stack: ResourceMeter(stack.pids) for stack in stacks}
    turns = np.array_split(range(frames), min(math.ceil(seconds / _TURN), frames) if stacks[1:] else 1)
    for turn in turns:
        for stack, meter in meters.items():
            with meter.running():
                stack.feed(len(turn), rate)
            stack.rest()
    return {stack.name: meter.added_to(stack.log.trial(rate)) for stack, meter in meters.items()}


def sustained_rates(stacks: list[StackUnderTest], seconds: float) -> dict[str, float]:
    """The highest at which at most 1% of frames are dropped and the map keeps up. 0 if none was found."""
    searches = {each.name: _Search(each, min(seconds, _TURN)) for each in stacks}
    for _ in range(_RATE_STEPS):
        for search in searches.values():
            search.step()
    return {name: round(search.best, 1) for name, search in searches.items()}


class _Search:
    """It goes up or down by a factor, which narrows once it has both kept up and failed to."""

    def __init__(self, stack: StackUnderTest, seconds: float) -> None:
        self._stack, self._seconds = stack, seconds
        stack.client.subscribe(("proposals", "status"))
        stack.log.clear()
        for _ in range(5):
            stack.feed(1, 1.0)
        self._rate = 1e3 / stack.log.trial(1.0).latency["proposals"].p50_ms
        self._factor = 1.3
        self._outcomes: set[bool] = set()
        self.best = 0.0

    def step(self) -> None:
        stack, log = self._stack, self._stack.log
        log.clear()
        stack.feed(max(round(self._seconds * self._rate), 2), self._rate)
        backlog = log.status.backlog if log.status else 0
        stack.rest()
        trial = log.trial(self._rate)
        map_kept_up = backlog <= _BACKLOG and not (trial.shed or trial.fault)
        kept_up = map_kept_up and trial.dropped <= _DROPPED_SHARE * trial.sent
        self.best = max(self.best, self._rate * kept_up)
        self._outcomes.add(kept_up)
        self._factor = max(self._factor**0.5, 1.04) if len(self._outcomes) == 2 else self._factor
        self._rate *= self._factor if kept_up else 1 / self._factor


def sonar_trial(clip: Clip, settings: Settings, seconds: float) -> Trial:
    """From the moment at which the emulator should send a frame's first packet, through `sonar` and `run`."""
    with Vehicle(clip, settings=settings) as vehicle, Client(vehicle.results, TOPICS) as client:
        log = LatencyLog(vehicle, client)
        sent: list[Frame] = []

        def note(frame: Frame) -> None:
            log.note(time.time() - 1e-5, vehicle.emulator.due)  # a header holds whole microseconds
            sent.append(frame)

        vehicle.boot("run")
        log.await_status()
        vehicle.boot("sonar")
        deadline = time.monotonic() + _FIRST_FRAME
        while not (log.status and log.status.frames) and time.monotonic() < deadline:
            log.await_status()
        log.clear()
        meter = ResourceMeter(vehicle.pids)
        vehicle.on_frame = note
        with meter.running():
            log.listen(time.monotonic() + seconds + 2 / clip.rate)
            frames = len(sent)
        log.listen(time.monotonic() + 1 + 1 / clip.rate)
        trial = meter.added_to(log.trial(clip.rate, frames))
        sonar = log.await_status().sonar
        with closing(SurveyFile(next(vehicle.dives.iterdir()) / NAME)) as survey:
            loops = survey.loop_count()
    range_steps = np.diff(np.log([each.geometry.range_end for each in sent]))
    events = {
        "Range changes": int(np.count_nonzero(np.abs(range_steps) > 0.01)),
        "Loops and joins": loops,
        "Frames not recorded": sonar.unrecorded if sonar else frames,
    }
    return replace(trial, events=events)
