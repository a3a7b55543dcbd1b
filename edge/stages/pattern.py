"""Keeping a pattern that is fixed to the sonar from passing for a seabed that stands still."""

from dataclasses import replace

from edge.core.pose import Pose
from edge.stages.match import Matcher
from edge.stages.pairing import TexturedFrame, comparable, in_one_scale, is_at_rest, register
from edge.stages.register import Match, ground_correlation, match_at
from edge.stages.texture import Texture, has_texture, pattern_share

# Of a match's correlation, the shares that no motion gives if a pattern may have pulled it, or made it.
_PULLED, _MADE = 0.5, 0.9
_VISIBLE = 0.1  # the correlation, with no motion, of a pattern that can pull a match
# A pattern takes so many matches to emerge. That spares a slow sonar the check at each new keyframe.
_MAKES_AFTER, _PULLS_AFTER = 2, 15
_AS_GOOD = 0.9  # of the residuals' own best correlation
# Patterns leave the residuals' ground a correlation of 0, give or take 0.025.
_TO_START, _TO_HOLD = 0.08, 0.04
_LEAST_KEPT, _MOSTLY_KEPT = 0.2, 0.5  # of a match's correlation, in the residuals
_FROM_GROUND = 0.65
_STEADY = 1.1  # the faintest seabed multiplies two frames' disagreement by this when it moves
_MOSTLY_PATTERN = 0.79  # of a frame's contrast. Bare seabeds have 0.4 to 0.78.
_BARE_RESIDUAL = 0.045  # a seabed with objects can have more of that, but they show in its residual

_Pair = tuple[TexturedFrame, TexturedFrame]


def looks_like_a_pattern(view: TexturedFrame) -> bool:
    """As far as one frame can tell. It takes two to tell faint seabed from speckle."""
    return pattern_share(view.frame) > _MOSTLY_PATTERN and not has_texture(view.residual, _BARE_RESIDUAL)


class PatternCheck:
    """Registers a track's frames, and checks against their residuals each match that a pattern could give.

    A pattern agrees best with no motion, so a match that is far better than that costs no check.
    """

    def __init__(self) -> None:
        self.patterned = False  # whether a pattern has been caught hiding the seabed's motion
        self._since_clear = _PULLS_AFTER  # matches since one that showed no pattern
        self._passed = False  # the latest check
        self._at_rest: tuple[Texture, float] = [], 0.0  # a reference that passed, and its correlation

    def register(
        self,
        reference: TexturedFrame,
        current: TexturedFrame,
        predicted: Pose,
        matcher: Matcher | None,
        regaining: bool = False,
    ) -> Match | None:
        """As `pairing.register`. While `patterned`, the match is that of the residuals."""
        if not comparable(reference.frame, current.frame):
            return None
        pair = in_one_scale(reference, current)
        unmoved = match_at(*_textures(pair), Pose()).correlation
        self.patterned &= unmoved >= _VISIBLE
        if self.patterned and (match := _register_residuals(pair, predicted, None)):
            return match
        match = register(*pair, predicted, matcher, regaining)
        if not match or self._still_at_rest(reference, match):
            return match
        self._since_clear = 0 if unmoved < _VISIBLE else self._since_clear + 1
        at_rest = is_at_rest(reference.pose.inverse() @ predicted)
        if self._since_clear <= _MAKES_AFTER and not (at_rest or regaining):
            return match
        if unmoved >= (_PULLED if self._since_clear > _PULLS_AFTER else _MADE) * match.correlation:
            other = _register_residuals(pair, predicted, matcher if has_texture(pair[1].residual) else None)
            kept = match_at(*_textures(_residuals(pair)), match.motion)
            if other and kept.correlation < _AS_GOOD * other.correlation:
                self.patterned = True
                return other
        # A pattern also lends the ground between passing fish a correlation, on which a track could set off.
        sets_off = at_rest and (unmoved >= _VISIBLE or not current.may_leap)
        suspect = unmoved >= _MADE * match.correlation or sets_off
        return match if not suspect or self._passes(pair, match) else None

    def _passes(self, pair: _Pair, match: Match) -> bool:
        """Whether the ground bears a match out, both as it is and in the residuals."""
        whole, kept = (
            ground_correlation(*_textures(each), match.motion) for each in (pair, _residuals(pair))
        )
        needed = _TO_HOLD if self._passed else _TO_START
        self._passed = min(whole, kept) >= needed and kept >= _LEAST_KEPT * match.correlation
        if self._passed and match.motion == Pose() and kept > _MOSTLY_KEPT * match.correlation:
            self._at_rest = pair[0].texture, match.correlation
        return self._passed

    def _still_at_rest(self, reference: TexturedFrame, match: Match) -> bool:
        """Spares a fixed sonar the check, for as long as its frames agree as well as one that passed."""
        texture, correlation = self._at_rest
        steady = 1 - match.correlation < _STEADY * (1 - correlation)
        return texture is reference.texture and match.motion == Pose() and steady


def _register_residuals(pair: _Pair, predicted: Pose, matcher: Matcher | None) -> Match | None:
    """The ground must give most of the correlation, since a residual has traces of each fish all about it."""
    residuals = _residuals(pair)
    match = register(*residuals, predicted, matcher, regaining=True)
    if match and ground_correlation(*_textures(residuals), match.motion) >= _FROM_GROUND * match.correlation:
        return match
    return None


def _textures(pair: _Pair) -> tuple[Texture, Texture]:
    return pair[0].texture, pair[1].texture


def _residuals(pair: _Pair) -> _Pair:
    reference, current = (replace(each, texture=each.residual) for each in pair)
    return reference, current
