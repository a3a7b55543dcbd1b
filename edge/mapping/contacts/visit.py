"""A visit: the sightings of one object while it stays in view."""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge.core.frame import Frame
from edge.core.ground import Ground
from edge.core.pose import Pose
from edge.core.results import Contact, TrackedPose
from edge.mapping.contacts.chip import ContactChip
from edge.mapping.contacts.measures import LEAST_FRAMES, Measures, measured
from edge.mapping.contacts.outline import Outline, outline_in
from edge.mapping.contacts.sightings import Sighting
from edge.mapping.reprojection import reprojected_places

REMEMBERED_FRAMES = 300  # by which a visit is judged
_ANCHOR_FRAMES = 30  # over which poses are taken to drift too little to matter
# An object is measured again after this share of its visit so far, within these seconds.
_WAIT_SHARE, _LEAST_WAIT, _MOST_WAIT = 0.1, 0.25, 2.0
_MOST_MEASUREMENTS = 20
_SIGHTINGS_EACH = 4  # for each measurement, by which a stored contact is weighed against a new visit

Corrected = Callable[[int], TrackedPose]  # from a place in the track to that frame's new pose
Regrounded = Callable[["Moment"], tuple[Ground, Ground] | None]  # its old and new seabed, if that changes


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


@dataclass(eq=False)
class _Measurement:
    """A sighting that was measured."""

    moment: Moment
    measures: Measures  # in the sonar's frame
    outline: Outline | None = None  # which a stored contact has lost

    def on_map(self) -> Measures:
        if (centre := self.measures.centre) is None:
            return self.measures
        x, y, _ = self.moment.tracked.pose @ Pose(centre.real, centre.imag)
        return self.measures._replace(centre=complex(x, y))


class Visit:
    """Sums one pass's sightings of an object into its place, size, measures, labels and chip."""

    def __init__(self, moment: Moment, place: Pose) -> None:
        self.first = self.last = moment
        self.segment = moment.tracked.segment
        self.recent = in_map(moment.tracked, place)  # where to look for it next, even if it swims
        self.trail: deque[TrailPoint] = deque(maxlen=REMEMBERED_FRAMES)  # until it has a contact
        self.sightings = 0
        self.weight = self.scores = 0.0
        self.depths = np.zeros(2)  # their weighted sum, and their weight
        self.labels: dict[str, float] = defaultdict(float)
        self.chip = ContactChip()
        self._total, self._sizes = np.zeros(2), 0.0
        self._anchors: list[_Anchor] = []
        self._measurements: list[_Measurement] = []
        self._measured_at = moment.time  # a glint is gone before it is measured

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
        visit.chip = ContactChip.recalled(contact)
        visit.labels.update({contact.label: weight} if contact.label else {})
        visit.depths += (0, 0) if contact.depth is None else (weight * contact.depth, weight)
        visit._total, visit._sizes = weight * visit.recent, weight * contact.size
        visit._anchors = [_Anchor(moment, weight * np.array(place[:2]), weight)]
        stored = Measures(complex(*place[:2]), contact.length, contact.width, contact.height)
        copies = min(max(contact.sightings // _SIGHTINGS_EACH, LEAST_FRAMES), _MOST_MEASUREMENTS)
        visit._measurements = [
            _Measurement(moment, stored if contact.width else stored._replace(centre=None))
        ] * copies
        return visit

    @property
    def place(self) -> np.ndarray:
        return self._total / self.weight

    @property
    def size(self) -> float:
        return self._sizes / self.weight

    @property
    def measures(self) -> list[Measures]:
        """From each frame that was measured, on the map."""
        return [each.on_map() for each in self._measurements]

    @property
    def seconds(self) -> float:
        return self.last.time - self.first.time

    @property
    def uncertainty(self) -> float | None:
        """Of the map about it, on the Earth."""
        return self._anchors[-1].moment.tracked.uncertainty

    def add(self, frame: Frame, moment: Moment, sighting: Sighting) -> None:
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
        self.chip = self.chip.or_better(frame, sighting, self.size)
        wait = min(max(_WAIT_SHARE * self.seconds, _LEAST_WAIT), _MOST_WAIT)
        if sighting.is_whole and abs(moment.time - self._measured_at) >= wait:
            self._measure(frame, moment, sighting)

    def reground(self, regrounded: Regrounded) -> None:
        """Place and measure it again, on a better estimate of the seabed. `move` must follow."""
        for anchor in self._anchors:
            if grounds := regrounded(anchor.moment):
                anchor.total = anchor.weight * reprojected_places(anchor.total / anchor.weight, *grounds)
        for each in self._measurements:
            if each.outline and (grounds := regrounded(each.moment)):
                each.measures = measured(each.outline, grounds[1])

    def move(self, corrected: Corrected) -> None:
        """Follow corrected poses."""
        self._total = np.zeros(2)
        for anchor in self._anchors:
            before, tracked = anchor.moment.tracked, corrected(anchor.moment.step)
            anchor.moment = anchor.moment._replace(tracked=tracked)
            self._total += anchor.weight * tracked.pose.apply(anchor.total / anchor.weight)
        self.segment, self.recent = tracked.segment, (tracked.pose @ before.pose.inverse()).apply(self.recent)
        for each in self._measurements:
            each.moment = each.moment._replace(tracked=corrected(each.moment.step))

    def was_seen_from(self, steps: Callable[[int], bool]) -> bool:
        return any(steps(each.moment.step) for kept in (self._anchors, self._measurements) for each in kept)

    def overlaps(self, other: "Visit") -> bool:
        """Whether the two visits overlap in time."""
        return self.first.number <= other.last.number and other.first.number <= self.last.number

    def _measure(self, frame: Frame, moment: Moment, sighting: Sighting) -> None:
        """Of too many measurements, the oldest of those that tell least is forgotten."""
        self._measured_at = moment.time
        if outline := outline_in(frame, sighting):
            self._measurements.append(_Measurement(moment, measured(outline, Ground.under(frame)), outline))
        if len(self._measurements) > _MOST_MEASUREMENTS:
            self._measurements.remove(max(self._measurements, key=lambda each: each.measures.count(None)))


def in_map(tracked: TrackedPose, place: Pose) -> np.ndarray:
    return np.array((tracked.pose @ place)[:2])
