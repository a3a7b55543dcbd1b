"""Tying a dive to earlier ones by the pattern of their contacts, where the seabed could not be recognised.

Shadows change with the heading, and two days' fixes can differ by metres, but objects stay where they are.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from edge.core.pose import Pose
from edge.core.raster import Raster
from edge.core.tiles import UNSEEN
from edge.mapping.contacts.association import Landmark
from edge.mapping.loop_closure import DATUM_SHIFT
from edge.mapping.patch import Constraint, Patch

_SAME_SHIFT = 0.25  # metres
_LEAST_PAIRS, _MARGIN = 3, 2  # that agree on a shift, and more than agree on any other
_CENTRE_SIGMA = (
    0.15  # of an object's size: how far its echo's middle moves with the side that it is seen from
)


class DiveMap(NamedTuple):
    """What some dives made of one segment."""

    landmarks: list[tuple[Landmark, Patch]]
    patches: list[Patch]

    def count_seen(self, places: np.ndarray, looks_of: Callable[[int], Raster | None]) -> int:
        """How many of the places lie on ground that they saw."""
        seen, tree = set(), KDTree(places)
        for patch in self.patches:
            if (near := tree.query_ball_point(patch.centre, patch.far)) and (looks := looks_of(patch.number)):
                pixels = (
                    (looks.top, looks.left) - patch.pose.inverse().apply(places[near])
                ) // looks.metres_per_px
                levels = np.pad(looks.image, 1)[tuple((pixels.clip(-1, looks.image.shape).astype(int) + 1).T)]
                seen.update(np.compress(levels > UNSEEN, near).tolist())
        return len(seen)


def matched_contacts(
    earlier: DiveMap, new: DiveMap, looks_of: Callable[[int], Raster | None]
) -> Iterator[Constraint]:
    """A constraint for each object that both have, if one shift clearly fits."""
    if min(len(earlier.landmarks), len(new.landmarks)) < _LEAST_PAIRS:
        return
    theirs, ours = (np.array([landmark.place for landmark, _ in each.landmarks]) for each in (earlier, new))
    nearby = KDTree(theirs).query_ball_point(ours, DATUM_SHIFT)
    if not (pairs := [(old, at) for at, olds in enumerate(nearby) for old in olds]):
        return
    shifts = np.array([theirs[old] - ours[at] for old, at in pairs])
    agreeing = KDTree(shifts).query_ball_point(shifts, _SAME_SHIFT)
    votes = np.array([len({pairs[each][1] for each in group}) for group in agreeing])
    rivals = votes[np.linalg.norm(shifts - shifts[votes.argmax()], axis=1) > 2 * _SAME_SHIFT]
    if votes.max() < max(_LEAST_PAIRS, rivals.max(initial=0) + _MARGIN, 1.5 * rivals.max(initial=0)):
        return
    # Objects on neighbouring lines can agree by chance. The rest then lie where the other dive saw none.
    shift, matched = shifts[votes.argmax()], [pairs[each] for each in agreeing[votes.argmax()]]
    theirs_left, ours_left = map(np.delete, (theirs, ours), np.transpose(matched), (0, 0))
    if (
        earlier.count_seen(ours_left + shift, looks_of) + new.count_seen(theirs_left - shift, looks_of)
        < votes.max()
    ):
        yield from (_constraint(*earlier.landmarks[old], *new.landmarks[at]) for old, at in matched)


def _constraint(theirs: Landmark, old: Patch, ours: Landmark, new: Patch) -> Constraint:
    """One point says nothing of the turn between them."""
    motion = old.pose.inverse() @ Pose(*(theirs.place - ours.place).tolist()) @ new.pose
    x, y = old.pose.inverse().apply(theirs.place).tolist()
    return Constraint(
        old.number, new.number, motion, (x, y), _CENTRE_SIGMA * ours.size, math.inf, math.inf, "loop"
    )
