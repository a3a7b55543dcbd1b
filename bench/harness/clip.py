"""The frames that a benchmark sends. They are held in memory, so that no disk is in the measure."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice, pairwise, repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge.core.config import PictureSettings
from edge.core.frame import ARIS_FRAME_RATE, Frame
from edge.simulator.dive import SONARS, WIDE_SONAR, Dive, Ping, Sonar
from edge.simulator.survey import survey_dive
from edge.sonar.acoustics import PERIOD_US
from edge.sources import open_source
from edge.stream.sender import MAX_PAUSE
from edge.util.errors import UserError
from edge.util.terminal import with_progress

_MOST_SIMULATED, _MOST_EVENTFUL = 300, 150  # frames
_MOST_BYTES = 500 << 20
_SONAR_OF_BEAMS = {
    512: WIDE_SONAR._replace(wide_beams=512),
    256: WIDE_SONAR,
    128: SONARS[3000],
    96: SONARS[1800],
    64: SONARS[3000]._replace(ping_mode=6),
    48: SONARS[1200],
}
_EVENTFUL_SPEED = 0.7
_LONGER = 1.4  # the factor by which the range changes


class Clip(NamedTuple):
    """Frames for a benchmark to send, and the rate at which to send them."""

    name: str
    frames: list[Frame]
    rate: float

    def __str__(self) -> str:
        samples, beams = self.frames[0].samples.shape
        return f"{self.name}, {beams} beams × {samples} samples at {self.rate:.3g} Hz"

    def back_and_forth(self) -> Iterator[Frame]:
        """Its frames without end, so that the track never jumps."""
        return chain.from_iterable(repeat(self.frames + self.frames[::-1]))


def recorded_clip(path: Path, settings: PictureSettings, seconds: float, rate: float | None) -> Clip:
    source = open_source(path, settings)
    frames, room = [], _MOST_BYTES
    if len(first := list(islice(source, 16))) < 2:
        raise UserError(f"{path} has too few frames to time")
    rate = rate or _rate_of(first)
    for frame in islice(source, max(round(seconds * rate), 2)):
        frames.append(frame)
        if (room := room - frame.samples.size) < 0:
            break
    return Clip(source.name, frames, rate)


def simulated_sonar(beams: int, samples: int | None, rate: float) -> Sonar:
    """With more samples than its window can have, the window and the altitude grow alike."""
    sonar = _SONAR_OF_BEAMS[beams]
    samples, length = samples or sonar.samples, sonar.samples * sonar.period_us
    period = max(round(length / samples), PERIOD_US[0])
    stretch = period * samples / length
    return sonar._replace(
        samples=samples,
        period_us=period,
        delay_us=round(sonar.delay_us * stretch),
        altitude=sonar.altitude * stretch,
        frame_rate=min(rate, ARIS_FRAME_RATE),
    )


def simulated_clip(sonar: Sonar, seconds: float, rate: float) -> Clip:
    dive = Dive(min(max(round(seconds * rate), 2), _MOST_SIMULATED), sonar, seed=2)
    return _clip_of(with_progress(dive, dive.frames, "simulating"), rate)


def eventful_clip(sonar: Sonar, seconds: float, rate: float) -> Clip:
    """It goes far enough to close loops on its way back, and its middle third has a longer range."""
    dive = Dive(min(max(round(seconds * rate), 3), _MOST_EVENTFUL), sonar, seed=3, speed=_EVENTFUL_SPEED)
    track = dive.track()
    longer = sonar._replace(period_us=round(sonar.period_us * _LONGER))
    cuts = pairwise(len(track) * at // 3 for at in range(4))
    thirds = (
        replace(dive, sonar=each, poses=track[first:end], targets=dive.objects())
        for each, (first, end) in zip((sonar, longer, sonar), cuts, strict=True)
    )
    return _clip_of(with_progress(chain.from_iterable(thirds), dive.frames, "simulating"), rate)


def plain_clip(frames: int) -> Clip:
    return _clip_of(Dive(frames, seed=91), ARIS_FRAME_RATE)


def rough_survey(objects: int, seed: int) -> Dive:
    """A survey over 2 cm of relief, by a vehicle that rocks by 2°."""
    return replace(survey_dive(objects, seed, 2.0), relief=0.02)


def _clip_of(pings: Iterable[Ping], rate: float) -> Clip:
    return Clip("a simulated dive", [ping.frame for ping in pings], rate)


def _rate_of(frames: list[Frame]) -> float:
    period = float(np.median(np.diff([frame.time for frame in frames])))
    return 1 / period if 1e-3 <= period <= MAX_PAUSE else ARIS_FRAME_RATE
