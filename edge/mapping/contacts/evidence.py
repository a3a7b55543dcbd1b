"""Whether a visit shows an object: one that lies still, and is proposed when it is in view."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from edge.core.frame import Frame, Geometry
from edge.core.ground import BEAM_SIGMA, Ground
from edge.core.pose import Pose, carried, rotated
from edge.core.results import TrackedPose
from edge.mapping.contacts.visit import REMEMBERED_FRAMES, Corrected, Moment, Visit

WATCH = 1.15  # seconds for which a visit is followed before it is judged, unless it ends sooner
_LEAST_SHARE = 0.2  # of the frames that should have shown it
_EARLY_SHARE = 0.5  # more is asked after one watch, and half that after two, since misses may yet follow
_LEAST_BEAMS = 4  # across an object that should be proposed
# How far a still object's later sightings may lie from its earlier ones, as a share of its size: in a
# glimpse, and over a whole watch. Errors of pose and altitude add a share of the view's travel.
_GLIMPSE_SHIFT, _WATCH_SHIFT, _TRAVEL_SHIFT = 0.1, 0.2, 0.05
_UNNOTICED_SHIFT = 0.05  # below which the sonar has not moved enough to tell what moves with it


class _View(NamedTuple):
    number: int
    pose: Pose  # in a frame of reference that corrections to the map leave alone


class RecentViews:
    """Remembers where the sonar has lately looked, and judges visits by that."""

    def __init__(self) -> None:
        self._views: deque[_View] = deque(maxlen=REMEMBERED_FRAMES)
        self._to_map = Pose()
        self._step = self._segment = -1
        self._ground = Ground()
        self._geometry: Geometry

    def continues(self, tracked: TrackedPose) -> bool:
        return tracked.segment == self._segment

    def add(self, frame: Frame, moment: Moment) -> None:
        if not self.continues(moment.tracked):
            self._views.clear()
        self._views.append(_View(moment.number, self._to_map.inverse() @ moment.tracked.pose))
        self._step, self._segment = moment.step, moment.tracked.segment
        self._ground, self._geometry = Ground.under(frame), frame.geometry

    def move(self, corrected: Corrected) -> None:
        """Follow the latest pose's correction, which holds well enough for all so recent."""
        if self._views:
            tracked = corrected(self._step)
            self._to_map, self._segment = tracked.pose @ self._views[-1].pose.inverse(), tracked.segment

    def lies_still(self, visit: Visit) -> bool:
        """False for what swims, and for what moves with the sonar, such as its own echo or a tether."""
        first = self._views[0].number
        trail = [each for each in visit.trail if each.number >= first]
        poses = np.array([self._views[each.number - first].pose for each in trail])
        from_sonar = np.array([each.place for each in trail])
        shift = _shift(carried(poses, from_sonar))
        if shift > max(_UNNOTICED_SHIFT * visit.size, 3 * _shift(from_sonar)):
            return False
        share = min(max(_WATCH_SHIFT * visit.seconds / WATCH, _GLIMPSE_SHIFT), _WATCH_SHIFT)
        return shift <= share * visit.size + _TRAVEL_SHIFT * (visit.last.travel - visit.first.travel)

    def is_usually_proposed(self, visit: Visit, *, has_ended: bool) -> bool:
        """Among the frames of the visit, and those before and since that had its place in view."""
        numbers, poses = (np.array(each) for each in zip(*self._views, strict=True))
        place = self._to_map.inverse().apply(visit.place)
        visibility = self._visibility(rotated(place - poses[:, :2], -poses[:, 2]), visit.size)
        chances = np.where((visit.first.number <= numbers) & (numbers <= visit.last.number), 1, visibility)
        sightings = sum(each.number >= numbers[0] for each in visit.trail)
        if not has_ended:
            return sightings >= (_LEAST_SHARE + _EARLY_SHARE * WATCH / visit.seconds) * chances.sum()
        if visit.seconds < WATCH and not visibility[-1]:  # it crossed the view, and is known from a glimpse
            return 1 in visibility and sightings >= (_LEAST_SHARE + _EARLY_SHARE) * chances.sum()
        return sightings >= _LEAST_SHARE * chances.sum()

    def still_shows(self, visit: Visit) -> bool:
        """Whether its place is in the latest view, and its last sighting is remembered."""
        if visit.last.number <= self._views[0].number:
            return False
        place = (self._to_map @ self._views[-1].pose).inverse().apply(visit.place)
        return bool(self._visibility(place[None], visit.size)[0])

    def _visibility(self, places: np.ndarray, size: float) -> np.ndarray:
        """1 where an object is whole, with room for its shadow, and a half nearer to the fan's edge.

        It is 0 outside the fan or the vertical beam, and where the object is too small to be resolved.
        """
        geometry, ground = self._geometry, self._ground
        ranges, bearings = ground.looks(places)
        starboard, port = geometry.bearings[0], geometry.bearings[-1]
        along = np.minimum(ranges - geometry.range_start, (geometry.range_end - ranges) / 2)
        inside = np.minimum(along, np.minimum(bearings - starboard, port - bearings) * ranges)
        resolved = size > _LEAST_BEAMS * ranges * (port - starboard) / len(geometry.bearings)
        drops = ground.altitude - places[:, 0] * math.tan(ground.slope)
        above_axis = places[:, 0] * math.sin(ground.tilt) - drops * math.cos(ground.tilt)
        lit = np.abs(above_axis) < 1.5 * BEAM_SIGMA * ranges
        return np.where(inside > size / 2, 1.0, 0.5) * ((inside > 0) & resolved & lit)


def _shift(places: np.ndarray) -> float:
    """The distance between the means of the earlier and the later half, in which jitter averages out."""
    half = max(len(places) // 2, 1)
    return abs(places[-half:].mean() - places[:half].mean())
