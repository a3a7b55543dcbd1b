"""A visit: the sightings of one object while it stays in view."""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge.core.frame import Frame
from edge.core.pose import Pose
from edge.core.results import Contact, TrackedPose
from edge.core.tiles import decoded
from edge.mapping.contacts.sightings import Sighting, chip

REMEMBERED_FRAMES = 300  # by which a visit is judged
_ANCHOR_FRAMES = 30  # over which poses are taken to drift too little to matter
_BETTER_CHIP = 1.02

Corrected = Callable[[int], TrackedPose]  # from a place in the track to that frame's new pose


class Moment(NamedTuple):
    """When and where a frame was taken."""

    number: int  # of frames so far
    time: float
    tracked: TrackedPose
    step: int  # its place in the track
    travel: float  # how far the view has moved over the seabed so far
    dive: int = 1


class TrailPoint(NamedTuple):
    """Where one frame saw the object."""

    number: int
    place: complex  # x + iy in the sonar's frame


@dataclass
class _Anchor:
    """Sightings summed in one frame's own coordinates, so that they follow any correction of its pose."""

    moment: Moment
    total: np.ndarray
    weight: float = 0.0


class Visit:
    """Sums one pass's sightings of an object into its place, size, labels and chip."""

    def __init__(self, moment: Moment, place: Pose) -> None:
        self.first = self.last = moment
        self.segment = moment.tracked.segment
        self.recent = in_map(moment.tracked, place)  # where to look for it next, even if it swims
        self.trail: deque[TrailPoint] = deque(maxlen=REMEMBERED_FRAMES)  # until it has a contact
        self.sightings = 0
        self.weight = self.scores = self.chip_weight = 0.0
        self.depths = np.zeros(2)  # their weighted sum, and their weight
        self.labels: dict[str, float] = defaultdict(float)
        self.chip = np.empty((0, 0), np.uint8)
        self._total, self._sizes = np.zeros(2), 0.0
        self._anchors: list[_Anchor] = []

    @classmethod
    def recalled(cls, contact: Contact, moment: Moment) -> "Visit":
        """One visit that stands for all of a stored contact's sightings.

        `moment` has a pose near it, for it to move along with.
        """
        place = moment.tracked.pose.inverse() @ Pose(contact.x, contact.y)
        visit, weight = cls(moment, place), contact.sightings * contact.confidence**2 + 1e-9
        visit.first = moment._replace(time=contact.first_time)
        visit.last = moment._replace(time=contact.last_time)
        visit.sightings, visit.scores = contact.sightings, contact.sightings * contact.confidence
        visit.weight = weight
        visit.chip, visit.chip_weight = decoded(contact.chip), contact.confidence**2
        visit.labels.update({contact.label: weight} if contact.label else {})
        visit.depths += (0, 0) if contact.depth is None else (weight * contact.depth, weight)
        visit._total, visit._sizes = weight * visit.recent, weight * contact.size
        visit._anchors = [_Anchor(moment, weight * np.array(place[:2]), weight)]
        return visit

    @property
    def place(self) -> np.ndarray:
        return self._total / self.weight

    @property
    def size(self) -> float:
        return self._sizes / self.weight

    @property
    def seconds(self) -> float:
        return self.last.time - self.first.time

    @property
    def uncertainty(self) -> float | None:
        """Of the map about it, on the Earth."""
        return self._anchors[-1].moment.tracked.uncertainty

    def add(self, frame: Frame, moment: Moment, sighting: Sighting, *, with_chip: bool) -> None:
        place, weight, proposal = in_map(moment.tracked, sighting.place), sighting.weight, sighting.proposal
        if not self._anchors or moment.number - self._anchors[-1].moment.number >= _ANCHOR_FRAMES:
            self._anchors.append(_Anchor(moment, np.zeros(2)))
        anchor = self._anchors[-1]
        anchor.total += weight * anchor.moment.tracked.pose.inverse().apply(place)
        anchor.weight += weight
        self._total += weight * place
        self._sizes += weight * sighting.size
        self.weight += weight
        self.scores += proposal.score
        self.sightings += 1
        self.last, self.recent = moment, (self.recent + place) / 2
        if sighting.depth is not None:
            self.depths += weight * sighting.depth, weight
        if proposal.label is not None:
            self.labels[proposal.label] += weight
        if with_chip and weight > _BETTER_CHIP * self.chip_weight:
            self.chip, self.chip_weight = chip(frame, sighting), weight

    def reground(self, change: Callable[[Moment, np.ndarray], np.ndarray]) -> None:
        """`change` takes a place, as the sonar saw it at a moment, to where it lies. `move` must follow."""
        for anchor in self._anchors:
            anchor.total = anchor.weight * change(anchor.moment, anchor.total / anchor.weight)

    def move(self, corrected: Corrected) -> None:
        """Follow corrected poses."""
        self._total = np.zeros(2)
        for anchor in self._anchors:
            before, tracked = anchor.moment.tracked, corrected(anchor.moment.step)
            anchor.moment = anchor.moment._replace(tracked=tracked)
            self._total += anchor.weight * tracked.pose.apply(anchor.total / anchor.weight)
        self.segment, self.recent = tracked.segment, (tracked.pose @ before.pose.inverse()).apply(self.recent)

    def was_seen_from(self, steps: Callable[[int], bool]) -> bool:
        return any(steps(anchor.moment.step) for anchor in self._anchors)

    def overlaps(self, other: "Visit") -> bool:
        """Whether the two visits overlap in time."""
        return self.first.number <= other.last.number and other.first.number <= self.last.number


def in_map(tracked: TrackedPose, place: Pose) -> np.ndarray:
    return np.array((tracked.pose @ place)[:2])
