"""Tracking: each frame's pose, from registering it with a keyframe.

A pose is in its stretch of unbroken tracking. Closing loops and joining stretches is the survey's work.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from edge.core.frame import Frame
from edge.core.pixels import PolarTransform
from edge.core.pose import Pose
from edge.core.results import TrackedFrames, TrackedPose
from edge.stages.match import Matcher
from edge.stages.pairing import DenoisedSamples, TexturedFrame, comparable
from edge.stages.pattern import PatternCheck, looks_like_a_pattern
from edge.stages.register import Match
from edge.stages.texture import blended, has_texture, texture

# Each new keyframe adds its error to the track, so one is kept for as long as it matches well.
_KEY_OVERLAP, _KEY_FADING = 0.5, 0.8
_KEY_LOOKS = 6  # frames averaged into a keyframe
_LONGEST_GAP = 8  # in frame periods. Over a longer one, the sonar's speed says little.


class Tracker:
    """Gives each frame a pose, and starts a new stretch when it has been lost."""

    def __init__(self, matcher: Matcher | None) -> None:
        self._matcher = matcher
        self._check = PatternCheck()
        self._stretch = -1
        self._key: TexturedFrame | None = None
        self._previous: TexturedFrame | None = None  # the latest frame with a pose
        self._stray: TexturedFrame | None = None  # the latest frame, if it had none
        self._origin: TexturedFrame | None = None  # the first frame of this stretch
        self._step = Pose()
        self._period = 0.0
        self._reckoned: Pose | None = None  # where navigation puts the latest frame
        self._key_correlation, self._key_looks = 0.0, 1

    def __call__(
        self, frame: Frame, guess: Pose | None = None, denoised: DenoisedSamples | None = None
    ) -> TrackedFrames:
        """The frames that now have a pose.

        That is this one, or none when it is lost. A lost frame that the next one matches becomes the origin
        of a new stretch, and is returned along with that next one.

        `guess` is the motion since the frame before, by navigation. It is tried when the sonar's own speed
        leads to no match, so that a failing sensor cannot mislead a track that holds. The ground must then
        agree, since a wrong guess can land on the next of a row of like objects.

        `frame` is raw. `denoised` is called only if the matcher is needed.
        """
        self._reckoned = self._reckoned @ guess if self._reckoned and guess else None
        stray, before = self._stray, self._stray or self._previous
        interval = frame.time - before.frame.time if before else 0.0
        view = TexturedFrame(frame, texture(frame), denoised=denoised, interval=interval)
        textured = has_texture(view.texture)
        if textured and not (self._key or stray or looks_like_a_pattern(view)):
            return self._start_stretch(view, 0.0)
        # A wide search is slow, so a frame gets one at most: from the latest frame that had texture.
        search_from_stray = stray is not None and (self._key is None or has_texture(stray.texture))
        if tracked := self._follow(view, textured, wide=textured and not search_from_stray):
            return tracked
        if textured and not stray and self._may_have_new_range(frame) and not looks_like_a_pattern(view):
            return self._start_stretch(view, 0.0)
        self._stray = view
        if stray and (match := self._match_stray(stray, view, guess, wide=textured and search_from_stray)):
            return self._start_stretch(stray, match.correlation) + self._advance(view, match)
        return []

    def break_off(self, first_stretch: int) -> None:
        """Start a new stretch with the next frame, with at least that number."""
        self._stretch = max(self._stretch, first_stretch - 1)
        self._key = self._previous = self._stray = None

    def reground(self, grounded: Callable[[Frame], Frame]) -> None:
        """Draw the stored frames on the seabed anew, for when the altitude or tilt of those to come leaps.

        The track goes on from the latest pose. The keyframe is given up, since its pose is at the old scale.
        """

        def redrawn(view: TexturedFrame) -> TexturedFrame:
            return replace(view, frame=(frame := grounded(view.frame)), texture=texture(frame))

        self._previous = self._previous and redrawn(self._previous)
        self._stray = self._stray and redrawn(self._stray)
        self._rekey()

    def _may_have_new_range(self, frame: Frame) -> bool:
        """A polar picture of unknown scale does not say when its range changes, and then matches nothing."""
        if not (self._previous and isinstance(frame.pixels, PolarTransform) and frame.geometry.scale_assumed):
            return False
        return self._previous is not self._origin or self._previous.frame.geometry != frame.geometry

    def _start_stretch(self, origin: TexturedFrame, confidence: float) -> TrackedFrames:
        self._stretch += 1
        self._previous = self._origin = origin
        self._stray = None
        self._step = self._reckoned = Pose()
        self._rekey()
        return [(origin.frame, TrackedPose(0.0, 0.0, 0.0, self._stretch, confidence))]

    def _follow(self, view: TexturedFrame, textured: bool, wide: bool) -> TrackedFrames:
        """Place a frame in the present stretch. With `wide`, by a search if nothing else will do."""
        if not (self._key and (previous := self._previous)):
            return []
        if (
            self._reckoned
            and math.dist(self._reckoned[:2], previous.pose[:2]) > view.frame.geometry.range_end
        ):
            return []  # navigation has left that view behind
        periods = self._periods_between(previous.frame, view.frame)
        predicted = previous.pose @ Pose(*((periods or 1.0) * part for part in self._step))
        if not comparable(previous.frame, view.frame):
            return self._bridge(view, previous.pose.inverse() @ predicted) if textured and periods else []
        # After a long gap, the like of what was last seen may lie just where it did.
        regaining = self._stray is not None or periods is None
        match = self._match_keyframe(view, predicted, regaining)
        if self._reckoned:
            match = match or self._match_previous(view, predicted, False, regaining)
            match = match or self._match_previous(view, self._reckoned, False, regaining=True)
        if wide or not self._reckoned:
            match = match or self._match_previous(view, predicted, wide, regaining)
        return self._advance(view, match) if match else []

    def _periods_between(self, previous: Frame, frame: Frame) -> float | None:
        """None if the sonar's speed says nothing over such a gap."""
        periods = (frame.time - previous.time) / self._period if self._period > 0 else 1.0
        return periods if 0 < periods <= _LONGEST_GAP else None

    def _bridge(self, view: TexturedFrame, motion: Pose) -> TrackedFrames:
        """One step of dead reckoning, for when the range window has moved clear of the last."""
        if self._stray or view.frame.pixels:
            return []
        self._rekey()
        return self._advance(view, Match(motion, 0.0, 0.0))

    def _match_keyframe(self, view: TexturedFrame, predicted: Pose, regaining: bool) -> Match | None:
        if self._key and self._key_looks > 1:
            return self._check.register(self._key, view, predicted, None, regaining)
        return None

    def _match_previous(
        self, view: TexturedFrame, predicted: Pose, wide: bool, regaining: bool
    ) -> Match | None:
        """If it matches, the previous frame becomes the keyframe."""
        assert self._previous
        matcher = self._matcher if wide else None
        if match := self._check.register(self._previous, view, predicted, matcher, regaining):
            self._rekey()
        return match

    def _match_stray(
        self, stray: TexturedFrame, view: TexturedFrame, guess: Pose | None, wide: bool
    ) -> Match | None:
        """Rest is tried before the guess, whose noise would set a fixed sonar moving."""
        register = partial(self._check.register, stray, view)
        if guess and (match := register(Pose(), None) or register(guess, None, regaining=True)):
            return match
        return register(Pose(), self._matcher if wide else None) if wide or not guess else None

    def _advance(self, view: TexturedFrame, match: Match) -> TrackedFrames:
        """`match` is with the keyframe."""
        key, previous = self._key, self._previous
        assert key and previous
        pose = self._reckoned = key.pose @ match.motion
        self._step = Pose() if self._stray else previous.pose.inverse() @ pose
        self._period = 0.0 if self._stray else view.frame.time - previous.frame.time
        view.pose, self._previous = pose, view
        self._stray = None
        self._key_correlation = max(self._key_correlation, match.correlation)
        fading = match.overlap < _KEY_OVERLAP or match.correlation < _KEY_FADING * self._key_correlation
        if fading or not key.in_scale(view):
            self._rekey()
        elif self._key_looks < _KEY_LOOKS:
            self._key_looks += 1
            if self._check.patterned:
                key.residual = blended(key.residual, view.residual, match.motion, 1 / self._key_looks)
            else:
                key.texture = blended(key.texture, view.texture, match.motion, 1 / self._key_looks)
        return [(view.frame, TrackedPose(*pose, self._stretch, match.correlation))]

    def _rekey(self) -> None:
        self._key, self._key_correlation, self._key_looks = self._previous, 0.0, 1
