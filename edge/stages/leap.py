"""Registering frames between which the sonar may have moved and turned by any amount.

No prediction then vouches for a match, and pitch, relief and shadows leave little of the finest texture
alike. So a match is judged on the coarser texture, and by how far it stands above every other alignment.
"""

import math
from collections.abc import Callable

import numpy as np

from edge.core.frame import Geometry
from edge.core.pose import Pose
from edge.stages.register import APART, Match, candidates, displacement, ground_correlation, refine
from edge.stages.texture import Texture, is_wide

_SPARSE = 0.4, 3.0  # seconds between frames. After longer, the sonar may be anywhere.
_YAW_STEP, _LEAST_TURN, _TURN_SHARE = math.radians(4), math.radians(20), 0.4  # the last is of the fan's width
# Unrelated ground gives evidence of up to 0.22. A long shift needs more, for each far range of it.
_LEAST_EVIDENCE, _EVIDENCE_PER_SHIFT = 0.25, 0.5
_OVER_RIVALS = 1.4
_LEAST_OVERLAP, _LEAST_GROUND = 0.4, 0.1


def may_leap(geometry: Geometry, interval: float) -> bool:
    """Whether frames come seconds apart, or are of a wide fan, in which two places seldom look alike.

    A wide fan need not have true times, then. Pictures often have none.
    """
    return is_wide(geometry) or _SPARSE[0] <= interval <= _SPARSE[1]


def find_leap(
    reference: Texture, current: Texture, geometry: Geometry, guess: Pose, matched: Callable[[], Pose | None]
) -> Match | None:
    """The one alignment that stands out, if any does. `matched` is asked only if none does at first."""
    turn = max(_TURN_SHARE * (geometry.bearings[-1] - geometry.bearings[0]), _LEAST_TURN)
    steps = round(turn / _YAW_STEP)
    matches = candidates(reference, current, (_YAW_STEP * np.arange(-steps, steps + 1)).tolist())
    coarser = reference[1:], current[1:]
    matches.append(refine(*coarser, guess))
    best = _outstanding(matches, *coarser)
    if not best and (motion := matched()):
        best = _outstanding([*matches, refine(*coarser, motion)], *coarser)
    return refine(reference[:1], current[:1], best.motion) if best else None


def _outstanding(matches: list[Match], reference: Texture, current: Texture) -> Match | None:
    best, far = max(matches, key=lambda match: match.evidence), current[0].top
    rivals = [each.evidence for each in matches if displacement(best.motion, each.motion, far) > APART]
    needed = _LEAST_EVIDENCE + _EVIDENCE_PER_SHIFT * math.hypot(*best.motion[:2]) / far
    if best.overlap < _LEAST_OVERLAP or best.evidence < max(needed, _OVER_RIVALS * max(rivals, default=0)):
        return None
    return best if ground_correlation(reference, current, best.motion) >= _LEAST_GROUND else None
