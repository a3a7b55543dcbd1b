"""Odometry: each frame's pose by the sonar where that tracks, and by dead reckoning where it does not."""

from dataclasses import replace

import cv2
import numpy as np

from edge.core.frame import Frame
from edge.core.ground import Ground, GroundHistory
from edge.core.pose import Pose
from edge.core.results import TrackedFrames, TrackedPose
from edge.navigation.navigator import Navigator
from edge.navigation.weak_matches import Fallback, WeakMatchCheck
from edge.stages.ground_estimator import GroundEstimator
from edge.stages.pairing import DenoisedSamples
from edge.stages.track import Tracker

_BRIEF_LOSS = 0.5  # seconds, after which a track that is regained no longer undoes the dead reckoning
_CLEAR = 0.43  # a match's confidence. At the edge of silt it fades well below this.
_SILT_LEVELS = 25  # the most by which silt is darker than other ground. Open water is darker still.


class Odometry:
    """Joins the tracker's stretches, and the gaps between them, for as long as navigation can carry on."""

    def __init__(self, tracker: Tracker, navigator: Navigator) -> None:
        self._tracker, self.navigator = tracker, navigator
        self._ground, self._weak = GroundEstimator(), WeakMatchCheck()
        self._history: GroundHistory | None = None  # until the map has been told
        self._pose: Pose | None = None  # the latest frame's
        self._joined: int | None = None  # the tracker's stretch that is part of ours, at `_offset`
        self._stretch = -1
        self._scene = navigator.dive, "seabed"
        self._time = self._reckoned = 0.0
        self._was_tracked = False
        self._unobserved: tuple[Frame, TrackedPose] | None = None  # until the ground estimator has had it
        self.break_off(0)

    def __call__(self, frame: Frame, denoised: DenoisedSamples | None = None) -> TrackedFrames:
        """The frames that now have a pose, as the `Tracker` gives them, with their aiding."""
        frame = self._prepared(frame)
        seconds, self._time = frame.time - self._time, frame.time
        before, was_tracked = self._pose, self._was_tracked
        tracked = self._tracker(frame, self.navigator.motion, denoised)
        self._unobserved = tracked[-1] if tracked else None
        self._was_tracked = bool(tracked)
        motion = self.navigator.motion if self.navigator.can_carry else None
        carried = before @ motion if before and motion else None
        if fallback := self._overruled(frame, tracked, seconds):
            self._tracker.break_off(0)
            tracked, carried, seconds, self._joined = [], fallback.pose, fallback.seconds, None
        measured = bool(tracked) and tracked[-1][1].segment == self._joined
        posed = (
            self._by_sonar(tracked, carried, seconds) if tracked else self._reckon(frame, carried, seconds)
        )
        self._pose = posed[-1][1].pose if posed else None
        step = before.inverse() @ self._pose if measured and was_tracked and before and self._pose else None
        self.navigator.follow(frame, step, is_clear=self._confidence > _CLEAR)
        return [(self._marked(frame, pose), pose) for frame, pose in posed]

    def estimate_ground(self, denoised: np.ndarray) -> None:
        """Learn the altitude and tilt from the latest frame's samples. Its results need not wait for this."""
        latest, self._unobserved = self._unobserved, None
        if not latest or self._scene[1] != "seabed":
            return
        if self._ground.observe([(replace(latest[0], samples=denoised), latest[1])]):
            self._tracker.reground(self._ground.grounded)
            self._history = self._ground.history

    def break_off(self, first_stretch: int) -> None:
        """Start a new stretch with the next frame, with at least that number."""
        self._stretch = max(self._stretch, first_stretch - 1)
        self._tracker.break_off(0)
        self._pose = None
        self._joined, self._offset = None, Pose()
        self._seabed: Frame | None = None  # the latest that the sonar tracked
        self._reckoned_before, self._confidence = self._reckoned, 0.0  # as of that frame

    def _prepared(self, frame: Frame) -> Frame:
        frame = self.navigator.aided(frame)
        if (scene := (frame.aiding.dive, frame.aiding.surface)) != self._scene:
            self._scene, self._ground, self._history = scene, GroundEstimator(), None
            self.break_off(0)
        return self._ground.grounded(frame) if frame.aiding.surface == "seabed" else frame

    def _overruled(self, frame: Frame, tracked: TrackedFrames, seconds: float) -> Fallback | None:
        navigator, latest = self.navigator, tracked[-1][1] if tracked else None
        is_weak = not latest or (latest.segment == self._joined and latest.confidence < _CLEAR)
        if (
            is_weak
            and self._pose
            and navigator.motion
            and navigator.can_carry
            and frame.aiding.velocity is not None
        ):
            matched = self._offset @ latest.pose if latest else None
            return self._weak(self._pose, navigator.motion, seconds, matched, navigator.heading_noise)
        self._weak.clear()
        return None

    def _by_sonar(self, tracked: TrackedFrames, carried: Pose | None, seconds: float) -> TrackedFrames:
        self._seabed, latest = tracked[-1]
        if latest.segment == self._joined:
            if self._reckoned - self._reckoned_before < _BRIEF_LOSS:
                self._reckoned = self._reckoned_before
        elif self._has_leapt(tracked):
            tracked = tracked[-1:] if self._pose else tracked
            self._stretch, self._offset = self._stretch + 1, tracked[0][1].pose.inverse()
        elif carried:  # any frame before this one has had its pose already
            self._offset, tracked = carried @ latest.pose.inverse(), tracked[-1:]
            self._reckoned += seconds
        elif len(tracked) > 1 and self._pose:
            self._offset, tracked = self._pose, tracked[-1:]
        else:
            self._stretch, self._offset = self._stretch + 1, tracked[0][1].pose.inverse()
        self._joined, self._reckoned_before = latest.segment, self._reckoned
        self._confidence = latest.confidence
        return [
            (frame, TrackedPose(*self._offset @ own.pose, self._stretch, own.confidence))
            for frame, own in tracked
        ]

    def _has_leapt(self, tracked: TrackedFrames) -> bool:
        """Whether one clear view has given way at once to another, as where frames were cut out.

        No vehicle moves like that, so fresh fixes place the new view better than dead reckoning can.
        """
        is_brief = self._reckoned - self._reckoned_before < _BRIEF_LOSS
        is_clear = min(self._confidence, tracked[-1][1].confidence) > _CLEAR
        return is_brief and is_clear and self.navigator.sensors.has_fresh_fixes

    def _reckon(self, frame: Frame, carried: Pose | None, seconds: float) -> TrackedFrames:
        if carried:
            self._reckoned += seconds
        elif self.navigator.can_carry:
            self._stretch, self._joined = self._stretch + 1, None
        else:
            return []
        return [(frame, TrackedPose(*(carried or Pose()), self._stretch, reckoned=True))]

    def _marked(self, frame: Frame, pose: TrackedPose) -> Frame:
        history, self._history = self._history, None
        in_open_water = pose.reckoned and not self._shows_silt(frame)
        aiding = self.navigator.with_doubts(frame.aiding)
        aiding = aiding._replace(reckoned=self._reckoned, in_open_water=in_open_water, history=history)
        return replace(frame, aiding=aiding)

    def _shows_silt(self, frame: Frame) -> bool:
        """Whether a frame with no texture has the seabed in view."""
        if frame.altitude_basis == "measured":
            return Ground.under(frame).altitude > 0
        return bool(self._seabed and _level(frame) > _level(self._seabed) - _SILT_LEVELS)


def _level(frame: Frame) -> float:
    return cv2.mean(frame.samples)[0]
