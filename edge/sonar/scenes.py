"""What the emulator shows: a recording as it is, or a simulated seabed under the given settings."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, repeat
from typing import Any

from edge.aris.header import MODEL_OF_SYSTEM_TYPE, read_fields
from edge.core.frame import Frame
from edge.simulator.dive import SONARS, Dive, Ping
from edge.sonar.emulator import Scene
from edge.sources import Source
from edge.util.errors import UserError

_SIMULATED_SECONDS = 3600  # after which the dive starts again
_SHAPING = ("ping_mode", "samples", "delay_us", "period_us")  # the settings that shape a frame


def recorded_model(source: Source) -> int | None:
    if not (header := next(iter(source)).header):
        raise UserError(f"{source.path} is no .aris recording")
    return MODEL_OF_SYSTEM_TYPE.get(int(read_fields(header)["TheSystemType"]))


def recorded_scene(source: Source, loop: bool) -> Scene:
    frames = chain.from_iterable(repeat(source) if loop else [source])
    return lambda _: next(frames, None)


class SimulatedScene:
    """Gives the frames of a simulated dive, each under the settings that the emulator has then."""

    def __init__(self, model: int, seed: int) -> None:
        self._dive = Dive(round(_SIMULATED_SECONDS * SONARS[model].frame_rate), SONARS[model], seed=seed)
        self._track, self._targets = self._dive.track(), self._dive.objects()
        self._pings: Iterator[Ping] = iter(())
        self._sonar, self._step = self._dive.sonar, 0

    def __call__(self, settings: Any) -> Frame:
        sonar = self._sonar._replace(**{name: getattr(settings, name) for name in _SHAPING})
        if sonar != self._sonar or not (ping := next(self._pings, None)):
            self._sonar, self._step = sonar, self._step % len(self._track)
            rest = replace(self._dive, sonar=sonar, poses=self._track[self._step :], targets=self._targets)
            self._pings = iter(rest)
            ping = next(self._pings)
        self._step += 1
        return ping.frame
