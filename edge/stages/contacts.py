"""Contacts: proposals gathered by their place in the map, so that an object seen many times is one row."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import product

from edge.frame import Frame
from edge.pose import Pose
from edge.results import Fix, Proposal
from edge.stages.fan import seabed_altitude

MIN_SIGHTINGS = 5  # speckle and glints come and go, and objects stay
_GATE = 0.9  # how far a sighting may lie from its contact, as a share of the contact's size


@dataclass
class Contact:
    segment: int
    x: float
    y: float
    size: float
    confidence: float  # the mean score
    sightings: int
    first_time: float
    last_time: float


class Contacts:
    def __init__(self) -> None:
        # Filed by square of the map, so that a long survey does not slow the search.
        self._squares: dict[tuple[int, int, int], list[Contact]] = defaultdict(list)
        self._square_sides: dict[int, float] = {}

    def add(self, frame: Frame, fix: Fix, proposals: list[Proposal]) -> None:
        seen: list[Contact] = []
        for proposal in proposals:
            ground = math.sqrt(max(proposal.range**2 - seabed_altitude(frame) ** 2, 0))
            x, y, _ = fix.pose @ Pose(yaw=proposal.bearing) @ Pose(ground)
            size = proposal.box[2] - proposal.box[0]
            side = self._square_sides.setdefault(fix.segment, 3 * size)
            row, column = math.floor(x / side), math.floor(y / side)
            squares = product([fix.segment], range(row - 1, row + 2), range(column - 1, column + 2))
            nearby = (contact for square in squares for contact in self._squares.get(square, ()))
            contact = min(nearby, key=lambda near: math.hypot(near.x - x, near.y - y), default=None)
            if contact is None or math.hypot(contact.x - x, contact.y - y) > _GATE * contact.size:
                contact = Contact(fix.segment, x, y, size, 0.0, 0, frame.time, frame.time)
                self._squares[fix.segment, row, column].append(contact)
            if contact not in seen:  # a frame's best proposal speaks for it
                seen.append(contact)
                contact.sightings += 1
                contact.last_time = frame.time
                contact.x += (x - contact.x) / contact.sightings
                contact.y += (y - contact.y) / contact.sightings
                contact.confidence += (proposal.score - contact.confidence) / contact.sightings

    def confirmed(self) -> list[Contact]:
        """In the order of their first sighting."""
        everything = (contact for square in self._squares.values() for contact in square)
        kept = (contact for contact in everything if contact.sightings >= MIN_SIGHTINGS)
        return sorted(kept, key=lambda contact: contact.first_time)
