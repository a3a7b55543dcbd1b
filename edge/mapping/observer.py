"""Tying fixes and headings to the track: each goes to where the vehicle was at its own time."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from edge.core.config import GeoreferenceSettings
from edge.core.navigation import Aiding, Fix, Heading
from edge.core.pose import Pose
from edge.mapping.patch import Observation

_SPACING = {Fix: 0.19, Heading: 0.45}  # seconds. Readings that come faster say little more.
_REACH = {Fix: 10.0, Heading: 0.3}  # seconds before the stretch began, from which one is still of use
_SPEED = 0.5  # metres a second that the vehicle may have moved meanwhile
_REMEMBERED = 300  # frames
STRAY_FRAMES = 5  # a shorter stretch uses up no reading
# The standard deviations of a given start. A later one gives way, so that it cannot move the earlier map.
_GIVEN, _GIVEN_LATER = 0.05, 2.0


class _Moment(NamedTuple):
    time: float
    sonar: Pose  # by odometry
    vehicle: Pose  # in the sonar's frame


class Observer:
    """Makes an `Observation` of each fix and heading once, and of the start that the settings give."""

    def __init__(self, start: GeoreferenceSettings, earlier: list[Observation]) -> None:
        """`earlier` are the survey's. Neither a frozen fix nor the same start counts again in a later run."""
        readings = [each.reading for each in earlier]
        self._start = start_readings(start, [each for each in readings if each.origin == "settings"])
        self._used: dict[type, Fix | Heading] = {
            type(each): each for each in readings if each.origin != "settings"
        }
        self._used_before = dict(self._used)  # as this stretch began
        self._moments: deque[_Moment] = deque(maxlen=_REMEMBERED)

    def start_stretch(self) -> None:
        if len(self._moments) < STRAY_FRAMES:
            self._used = dict(self._used_before)
        else:
            self._used_before, self._start = dict(self._used), []
        self._moments.clear()

    def add(self, now: float, aiding: Aiding, pose: Pose, patch: int, origin: Pose) -> Iterator[Observation]:
        """`pose` is a frame's by odometry, and `origin` its patch's."""
        given = [] if self._moments else [each._replace(time=now) for each in self._start]
        self._moments.append(_Moment(now, pose, aiding.vehicle))
        for reading in (
            *given,
            *(each for each in (aiding.fix, aiding.heading) if each and self._takes(each)),
        ):
            time, sonar, vehicle = self._at(reading.time)
            if (early := time - reading.time) <= _REACH[type(reading)]:
                yield Observation(patch, origin.inverse() @ sonar, vehicle, reading, _SPEED * max(early, 0.0))

    def _takes(self, reading: Fix | Heading) -> bool:
        if last := self._used.get(kind := type(reading)):
            is_repeated = kind is Fix and reading[2:4] == last[2:4]
            if is_repeated or abs(reading.time - last.time) < _SPACING[kind]:
                return False
        self._used[kind] = reading
        return True

    def _at(self, time: float) -> _Moment:
        moments = self._moments
        if time >= moments[-1].time or time <= moments[0].time:
            return moments[-1 if time >= moments[-1].time else 0]
        at = bisect_left(moments, time, key=lambda moment: moment.time)
        before, after = moments[at - 1], moments[at]
        share = (time - before.time) / (after.time - before.time)
        return _Moment(
            time, _between(before.sonar, after.sonar, share), _between(before.vehicle, after.vehicle, share)
        )


def _between(start: Pose, end: Pose, share: float) -> Pose:
    return start @ Pose(*(share * part for part in start.inverse() @ end))


def start_readings(start: GeoreferenceSettings, used: list[Fix | Heading]) -> list[Fix | Heading]:
    """Their times are yet to be set."""
    readings: list[Fix | Heading] = []
    if start.latitude_deg is not None and start.longitude_deg is not None:
        accuracy = _GIVEN_LATER if any(isinstance(each, Fix) for each in used) else _GIVEN
        readings.append(Fix(math.nan, "settings", start.latitude_deg, start.longitude_deg, accuracy))
    if start.heading_deg is not None:
        readings.append(Heading(math.nan, "settings", start.heading_deg))
    return [] if {each[2:4] for each in readings} <= {each[2:4] for each in used} else readings
