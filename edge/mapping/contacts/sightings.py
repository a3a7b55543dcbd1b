"""What one frame's proposals say of objects on the seabed."""

import math
from typing import NamedTuple

from edge.core.frame import Frame
from edge.core.ground import Ground
from edge.core.pose import Pose
from edge.core.results import Proposal

_SAME_OBJECT = 0.5  # the share of the smaller of two boxes that lies in the other
PART_SIZE = 0.6  # of its whole's, at most
_NEARLY_AS_GOOD = 0.9  # of a part's score. A box that scores less may be around several objects.
_CUT_WEIGHT = 0.03


class Sighting(NamedTuple):
    """A proposal, placed on the seabed."""

    proposal: Proposal
    place: Pose  # on the seabed, in the sonar's frame
    size: float  # the box's longer side
    weight: float  # small where the fan's edge cuts the object, and so shifts and shrinks its box
    depth: float | None  # of the seabed there
    is_whole: bool  # whether its box is clear of the fan's edge


def sightings_in(frame: Frame, proposals: list[Proposal]) -> list[Sighting]:
    """One for each object: a part gives way to its whole, and else a box to a better one that it meets."""
    geometry, ground, found = frame.geometry, Ground.under(frame), []
    below = (
        frame.aiding.depth + ground.altitude if frame.aiding.depth is not None and ground.altitude else None
    )
    proposals = [each for each in proposals if not any(_is_part(each, other) for other in proposals)]
    for rank, proposal in enumerate(proposals):
        if any(_shared(proposal, better) > _SAME_OBJECT for better in proposals[:rank]):
            continue
        length, width = _sides(proposal)
        place = Pose(*ground.places(proposal.range, proposal.bearing).tolist())
        along = min(proposal.range - geometry.range_start, geometry.range_end - proposal.range)
        across = min(proposal.bearing - geometry.bearings[0], geometry.bearings[-1] - proposal.bearing)
        cos, sin = math.cos(proposal.bearing), math.sin(proposal.bearing)
        deep, wide = math.hypot(length * cos, width * sin), math.hypot(length * sin, width * cos)
        whole = along > 0.55 * deep and across * proposal.range > 0.55 * wide
        weight = max(proposal.score, 0.01) ** 2 * (1 if whole else _CUT_WEIGHT)
        depth = below and below - place.x * math.tan(frame.slope)
        found.append(Sighting(proposal, place, max(length, width), weight, depth, whole))
    return found


def _sides(proposal: Proposal) -> tuple[float, float]:
    return proposal.box[2] - proposal.box[0], proposal.box[3] - proposal.box[1]


def _is_part(part: Proposal, whole: Proposal) -> bool:
    is_smaller = max(_sides(part)) < PART_SIZE * max(_sides(whole))
    return is_smaller and whole.score >= _NEARLY_AS_GOOD * part.score and _shared(part, whole) > _SAME_OBJECT


def _shared(ours: Proposal, theirs: Proposal) -> float:
    sides = (min(ours.box[at + 2], theirs.box[at + 2]) - max(ours.box[at], theirs.box[at]) for at in (0, 1))
    smaller = min(math.prod(_sides(ours)), math.prod(_sides(theirs)))
    return math.prod(max(side, 0) for side in sides) / max(smaller, 1e-12)
