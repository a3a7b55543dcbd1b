"""Registering one frame with another, and the tracker's rules for believing the result."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
from msgspec import structs

from edge.core.frame import MIN_SAMPLES, Frame
from edge.core.pose import Pose
from edge.stages.leap import find_leap, may_leap
from edge.stages.match import Matcher
from edge.stages.register import Match, displacement, ground_correlation, match_at, refine, search
from edge.stages.texture import Texture, has_texture, residual_texture, texture

_MIN_OVERLAP = 0.4
# Unrelated textures correlate by under 0.1. One place with different objects on it can reach 0.48, so the
# further a match lies from where the sonar should be, the better it must be.
_MIN_CORRELATION, _JUMP_CORRELATION = 0.15, 0.53
_JUMP, _SMALL_JUMP = 0.075, 0.03  # as shares of the far range
_SURE_CORRELATION = 0.35
_MIN_GROUND = 0.1
_AT_REST, _GROUND_GAIN = 0.9, 0.07
_MOST_ZOOM = 1.25  # between frames whose textures are compared as they are
_SHARED_WINDOW = 0.3  # of the shorter one

DenoisedSamples = Callable[[], np.ndarray]  # a frame's. Calling it may wait for the denoiser.


@dataclass
class TexturedFrame:
    """A frame that is ready for registration, with its textures and its pose. A keyframe's are averages."""

    frame: Frame
    texture: Texture
    pose: Pose = field(default_factory=Pose)
    denoised: DenoisedSamples | None = None
    interval: float = 0.0  # seconds since the frame before

    @property
    def may_leap(self) -> bool:
        return may_leap(self.frame.geometry, self.interval)

    def for_matcher(self) -> Frame:
        return replace(self.frame, samples=self.denoised()) if self.denoised else self.frame

    @cached_property
    def residual(self) -> Texture:
        return residual_texture(self.frame)

    def in_scale(self, other: "TexturedFrame") -> bool:
        return 1 / _MOST_ZOOM < self.texture[0].metres_per_px / other.texture[0].metres_per_px < _MOST_ZOOM


def comparable(ours: Frame, theirs: Frame) -> bool:
    """Whether two frames' range windows share enough for them to be registered."""
    near, far = _shared_window(ours, theirs)
    geometries = ours.geometry, theirs.geometry
    shorter = min(each.range_end - each.range_start for each in geometries)
    enough = max(_SHARED_WINDOW * shorter, (MIN_SAMPLES + 1) * max(each.range_step for each in geometries))
    return ours.geometry == theirs.geometry or far - near >= enough


def in_one_scale(ours: TexturedFrame, theirs: TexturedFrame) -> tuple[TexturedFrame, TexturedFrame]:
    """Two comparable frames. If the range has changed between them, both are cut to what they share."""
    if ours.in_scale(theirs):
        return ours, theirs
    window = _shared_window(ours.frame, theirs.frame)
    return _cut(ours, *window), _cut(theirs, *window)


def is_at_rest(motion: Pose) -> bool:
    return max(map(abs, motion)) < 1e-9


def register(
    reference: TexturedFrame,
    current: TexturedFrame,
    predicted: Pose,
    matcher: Matcher | None,
    regaining: bool = False,
) -> Match | None:
    """Align `current` with `reference`, starting from `predicted`. None if no match can be believed.

    With a `matcher`, it looks far from `predicted` too. `regaining` says that the track has been lost.
    """
    if not comparable(reference.frame, current.frame):
        return None
    guess = reference.pose.inverse() @ predicted
    reference, current = in_one_scale(reference, current)
    textures = reference.texture, current.texture
    far = current.texture[0].top
    at_rest = is_at_rest(guess)

    def believable(match: Match) -> bool:
        jump = displacement(guess, match.motion, far)
        needed = _MIN_CORRELATION + (_JUMP_CORRELATION - _MIN_CORRELATION) * min(jump / _JUMP, 1)
        if match.overlap < _MIN_OVERLAP or match.correlation < needed:
            return False
        # A track under way may live on a few objects. To start, leap or resume, the ground must agree.
        needs_ground = at_rest or regaining or jump > _SMALL_JUMP
        return not needs_ground or ground_correlation(*textures, match.motion) >= _MIN_GROUND

    match = refine(*textures, guess)
    rest = match_at(*textures, Pose()) if at_rest else None
    is_sure = match.correlation >= _SURE_CORRELATION
    if current.may_leap and not (is_sure and believable(match)) and has_texture(current.texture):
        leap = _leap(reference, current, matcher, match.motion)
        # A pattern of the sonar's own can prevail in the coarser texture.
        if leap and match.correlation > leap.correlation and believable(match):
            leap = match
        return rest if leap and rest and rest.correlation >= _AT_REST * leap.correlation else leap
    if rest and not _has_moved(textures, match, rest):
        if (rest.correlation >= _MIN_CORRELATION and not regaining) or believable(rest):
            return rest
    elif believable(match):
        return match
    if matcher and believable(match := wide_search(reference, current, matcher)):
        return match if not rest or _has_moved(textures, match, rest) else None
    return None


def _leap(
    reference: TexturedFrame, current: TexturedFrame, matcher: Matcher | None, guess: Pose
) -> Match | None:
    geometry, matched = current.frame.geometry, partial(_matched, reference, current, matcher)
    leap = find_leap(reference.texture, current.texture, geometry, guess, matched)
    # Where an unknown range has changed, the scale may have too, and a weak match is then a wrong one.
    is_rescaled = geometry.scale_assumed and geometry != reference.frame.geometry
    return None if leap and is_rescaled and leap.correlation < _SURE_CORRELATION else leap


def _has_moved(textures: tuple[Texture, Texture], match: Match, rest: Match) -> bool:
    """Drifting silt and fish would walk a fixed sonar about, so the ground itself must be seen to move."""
    if rest.correlation >= _AT_REST * match.correlation:
        return False
    return ground_correlation(*textures, match.motion) > ground_correlation(*textures, Pose()) + _GROUND_GAIN


def wide_search(reference: TexturedFrame, current: TexturedFrame, matcher: Matcher) -> Match:
    """The best alignment that is found with no guess. Correlation is quicker, and the matcher surer."""
    match = search(reference.texture, current.texture)
    if match.correlation >= _SURE_CORRELATION:
        return match
    if motion := _matched(reference, current, matcher):
        return max(match, refine(reference.texture, current.texture, motion), key=lambda each: each.evidence)
    return match


def _matched(reference: TexturedFrame, current: TexturedFrame, matcher: Matcher | None) -> Pose | None:
    return matcher(reference.for_matcher(), current.for_matcher()) if matcher else None


def _shared_window(ours: Frame, theirs: Frame) -> tuple[float, float]:
    geometries = ours.geometry, theirs.geometry
    return max(each.range_start for each in geometries), min(each.range_end for each in geometries)


def _cut(view: TexturedFrame, near: float, far: float) -> TexturedFrame:
    old = view.frame.geometry
    first, last = (round((end - old.range_start) / old.range_step) for end in (near, far))
    start = old.range_start + first * old.range_step
    geometry = structs.replace(old, range_start=start, sample_count=last + 1 - first)
    rows = slice(first, last + 1)
    frame = replace(view.frame, samples=view.frame.samples[rows], geometry=geometry)
    return TexturedFrame(
        frame, texture(frame), view.pose, lambda: view.for_matcher().samples[rows], view.interval
    )
