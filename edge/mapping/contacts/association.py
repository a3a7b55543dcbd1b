"""Data association: deciding which visits were to the same object, and so are one contact."""

import cmath
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain, product
from typing import NamedTuple

import numpy as np

from edge.core.frame import Frame
from edge.core.pose import Pose
from edge.core.results import Contact, ContactInView, Proposal, TrackedPose, contact_uncertainty
from edge.core.tiles import png
from edge.mapping.contacts.evidence import WATCH, RecentViews
from edge.mapping.contacts.measures import combined
from edge.mapping.contacts.sightings import PART_SIZE, Sighting, sightings_in
from edge.mapping.contacts.visit import Corrected, Moment, Regrounded, TrailPoint, Visit, in_map
from edge.mapping.patch import VIEW_MIDDLE

MIN_SIGHTINGS = 5  # speckle and glints come and go, and objects stay
_SPARSE_SIGHTINGS, _SPARSE_SECONDS = 3, 1.8  # so few are enough over so long, as at a frame a second
# Gravel hovers about the threshold, so a visit's mean score must lie this far from there towards 1.
_CLEARLY = 0.2
_PATIENCE = 15  # frames without a sighting that end a visit
GATE = 0.55  # how far apart two looks at an object may lie, as a share of its size
# The gate widens by this share of the travel between them, up to so many sizes.
_DRIFT, _MOST_DRIFT = 0.012, 3.0
_STEP_ERROR = 0.1  # the same share within a visit, where a wrong altitude counts too
_RECENT_VISITS = 8  # of a contact, with which a new one is compared


@dataclass(eq=False)
class _Entry:
    number: int
    visits: list[Visit]
    absorbed: list[int] = field(default_factory=list)
    square: tuple[int, int, int] | None = None


class Landmark(NamedTuple):
    """Where one dive saw an object."""

    place: np.ndarray
    size: float
    step: int  # of a frame that saw it


class ContactAssociator:
    """Groups each frame's sightings into visits, and the visits into contacts."""

    def __init__(self, threshold: float, numbers: Iterator[int]) -> None:
        """`threshold` is the score that proposals had to pass. `numbers` gives rising ids."""
        self.threshold, self._numbers = threshold, numbers
        self._entries: dict[int, _Entry] = {}
        self._entry_of: dict[Visit, _Entry] = {}
        # Filed by square of the map, so that a long survey does not slow the search.
        self._squares: dict[tuple[int, ...], list[_Entry]] = defaultdict(list)
        self._square_sides: dict[int, float] = {}
        self._open: list[Visit] = []
        self._views = RecentViews()
        self._latest: Moment | None = None
        self._view_radius = 1 / 3  # from the middle of the view to its corners, in far ranges
        self._changed: set[int] = set()

    def add(self, frame: Frame, tracked: TrackedPose, step: int, proposals: list[Proposal]) -> None:
        """Take in a frame's proposals. `step` is the frame's place in the track."""
        now = self._moment(frame, tracked, step)
        self._square_sides.setdefault(tracked.segment, frame.geometry.range_end / 2)
        self._view_radius = abs(cmath.rect(1, frame.geometry.bearings[-1]) - VIEW_MIDDLE)
        if not self._views.continues(tracked):
            self.end_track()
        self._end_visits([visit for visit in self._open if self._has_ended(visit, now)])
        self._views.add(frame, now)
        unseen = list(self._open)
        for sighting in sightings_in(frame, proposals):
            place = in_map(tracked, sighting.place)
            visit = min(unseen, key=lambda each: math.dist(each.recent, place), default=None)
            if visit and math.dist(visit.recent, place) <= _reach(visit, sighting, now):
                unseen.remove(visit)
            else:
                self._open.append(visit := Visit(now, sighting.place))
            visit.add(frame, now, sighting)
            if visit in self._entry_of:
                self._associate(visit)
            else:
                visit.trail.append(TrailPoint(now.number, complex(*sighting.place[:2])))
                self._judge(visit, has_ended=False)

    def end_track(self) -> None:
        """No more frames will come, so judge the visits that are still being watched."""
        self._end_visits(self._open)

    def recall(self, contact: Contact, tracked: TrackedPose, step: int, far: float) -> None:
        """Take up a stored contact, so that seeing it again makes no new one."""
        self._square_sides.setdefault(contact.segment, far / 2)
        visit = Visit.recalled(contact, Moment(-1, contact.first_time, tracked, step, 0.0, contact.dive))
        self._enter(_Entry(contact.id, [visit], list(contact.absorbed)))

    def move(
        self,
        corrected: Corrected,
        first_step: int = 0,
        has_changed: Callable[[int], bool] = lambda step: True,
    ) -> None:
        """Follow the poses that have changed, from that step on. Contacts that then meet become one."""
        self._views.move(corrected)
        moved = [visit for visit in self._since(first_step) if visit.was_seen_from(has_changed)]
        for visit in moved:
            visit.move(corrected)
        associated = [visit for visit in moved if visit in self._entry_of]
        for visit in associated:
            self._square_sides.setdefault(visit.segment, max(self._square_sides.values()))
            self._file(self._entry_of[visit])
        for visit in associated:
            self._associate(visit)

    def reground(self, first_step: int, regrounded: Regrounded) -> None:
        """Change where the frames from that step on saw things. `move` must follow."""
        for visit in self._since(first_step):
            visit.reground(regrounded)

    def in_view(self, tracked: TrackedPose, far: float) -> tuple[ContactInView, ...]:
        """The contacts that a sonar there may see, where it last saw each."""
        if tracked.segment not in self._square_sides:
            return ()
        nearby = self._about(
            tracked.segment, in_map(tracked, Pose(VIEW_MIDDLE * far)), self._view_radius * far
        )
        visits = {entry.number: entry.visits[-1] for entry in nearby}
        visits |= {self._entry_of[visit].number: visit for visit in self._open if visit in self._entry_of}
        return tuple(
            ContactInView(number, float(visit.recent[0]), float(visit.recent[1]), GATE * visit.size + 1e-6)
            for number, visit in visits.items()
        )

    def landmarks(self, segment: int, dives: range) -> list[Landmark]:
        """One for each of the segment's contacts that those dives saw, from its best visit."""
        own = (
            [each for each in entry.visits if each.first.dive in dives] for entry in self._entries.values()
        )
        best = (max(visits, key=lambda visit: visit.weight) for visits in own if visits)
        return [Landmark(each.place, each.size, each.first.step) for each in best if each.segment == segment]

    def changes(self) -> list[Contact]:
        """The contacts that have changed since the last call."""
        changed, self._changed = sorted(self._changed & self._entries.keys()), set()
        return [_summed(self._entries[number]) for number in changed]

    def _since(self, step: int) -> list[Visit]:
        return list(
            dict.fromkeys(visit for visit in chain(self._entry_of, self._open) if visit.last.step >= step)
        )

    def _moment(self, frame: Frame, tracked: TrackedPose, step: int) -> Moment:
        number, travel, before = 0, 0.0, self._latest
        if before:
            number, travel = before.number + 1, before.travel
            if before.tracked.segment == tracked.segment:
                # Turning on the spot sweeps seabed, and drifts, too.
                ahead = Pose(frame.geometry.range_end * VIEW_MIDDLE)
                travel += math.dist(in_map(before.tracked, ahead), in_map(tracked, ahead))
        self._latest = Moment(number, frame.time, tracked, step, travel, frame.aiding.dive)
        return self._latest

    def _has_ended(self, visit: Visit, now: Moment) -> bool:
        """One that may yet make a contact lasts while its place is in view, so that all its misses count."""
        if now.number - visit.last.number <= _PATIENCE:
            return False
        return visit in self._entry_of or not (self._is_clear(visit) and self._views.still_shows(visit))

    def _end_visits(self, ended: list[Visit]) -> None:
        self._open = [visit for visit in self._open if visit not in ended]
        for visit in ended:
            if visit not in self._entry_of:
                self._judge(visit, has_ended=True)

    def _is_clear(self, visit: Visit) -> bool:
        """Whether it has enough sightings, and good enough scores."""
        least_score = self.threshold + _CLEARLY * (1 - self.threshold)
        enough = _SPARSE_SIGHTINGS if visit.seconds >= _SPARSE_SECONDS else MIN_SIGHTINGS
        return visit.sightings >= enough and visit.scores >= least_score * visit.sightings

    def _judge(self, visit: Visit, *, has_ended: bool) -> None:
        """Let a visit join a contact, or make one. A contact is never taken back, so a new one must wait."""
        if not self._is_clear(visit):
            return
        is_due, known = has_ended or visit.seconds >= WATCH, self._best_fit(visit)
        if not (is_due or known):
            return
        if not self._views.lies_still(visit):
            if is_due and not has_ended:  # a fish may have led it to an object, so start afresh
                self._open.remove(visit)
            return
        if known:
            self._join(visit, known)
        elif self._views.is_usually_proposed(visit, has_ended=has_ended):
            self._enter(_Entry(next(self._numbers), [visit]))
        else:
            return
        visit.trail.clear()
        self._associate(visit)

    def _best_fit(self, visit: Visit, below: float = math.inf) -> _Entry | None:
        """The contact that it may be a visit to, among those whose numbers are below that."""
        nearby = self._about(visit.segment, visit.place, (GATE + _MOST_DRIFT) * visit.size)
        gaps = {each: _gap(visit, each) for each in nearby if each.number < below}
        return min((each for each in gaps if gaps[each] <= 1), key=lambda each: gaps[each], default=None)

    def _associate(self, visit: Visit) -> None:
        """File a visit's contact anew. Its place improves as it goes on, so a new one may yet join an old."""
        own = self._entry_of[visit]
        if visit is own.visits[0] and (older := self._best_fit(visit, below=own.number)):
            self._join(visit, older)
        self._absorb_parts(visit)
        self._file(self._entry_of[visit])

    def _absorb_parts(self, whole: Visit) -> None:
        """Parts that were seen before their whole may each have become a contact."""
        for entry in self._about(whole.segment, whole.place, GATE * whole.size):
            own = self._entry_of[whole]
            if entry is not own and all(_is_part(each, whole) for each in entry.visits):
                self._merge(*sorted((own, entry), key=lambda each: each.number))

    def _join(self, visit: Visit, entry: _Entry) -> None:
        for rival in _rivals(visit, entry):  # it was the nearest then, but is another object
            entry.visits.remove(rival)
            self._enter(_Entry(next(self._numbers), [rival]))
        if own := self._entry_of.get(visit):
            self._merge(entry, own)
        else:
            entry.visits.append(visit)
            self._entry_of[visit] = entry

    def _merge(self, older: _Entry, newer: _Entry) -> None:
        del self._entries[newer.number]
        self._unfile(newer)
        older.absorbed += [newer.number, *newer.absorbed]
        older.visits += newer.visits
        self._entry_of.update(dict.fromkeys(newer.visits, older))

    def _enter(self, entry: _Entry) -> None:
        """Take in a new contact, of one visit."""
        self._entries[entry.number] = self._entry_of[entry.visits[0]] = entry
        self._file(entry)

    def _file(self, entry: _Entry) -> None:
        self._unfile(entry)
        entry.square = self._square(entry.visits[-1].segment, entry.visits[-1].place)
        self._squares[entry.square].append(entry)
        self._changed.add(entry.number)

    def _unfile(self, entry: _Entry) -> None:
        if entry.square:
            self._squares[entry.square].remove(entry)

    def _square(self, segment: int, place: np.ndarray) -> tuple[int, int, int]:
        row, column = np.floor(place / self._square_sides[segment]).astype(int).tolist()
        return segment, row, column

    def _about(self, segment: int, place: np.ndarray, radius: float) -> list[_Entry]:
        """The contacts within that radius, and some more."""
        _, row, column = self._square(segment, place)
        reach = math.ceil(radius / self._square_sides[segment])
        squares = product([segment], *(range(middle - reach, middle + reach + 1) for middle in (row, column)))
        return [entry for square in squares for entry in self._squares.get(square, ())]


def _reach(visit: Visit, sighting: Sighting, now: Moment) -> float:
    """How far from where it was last seen a visit's object may be sighted."""
    gate = GATE * max(visit.size, sighting.size)
    return gate + min(_STEP_ERROR * (now.travel - visit.last.travel), gate / 2)


def _is_part(part: Visit, whole: Visit) -> bool:
    return part.size < PART_SIZE * whole.size and math.dist(part.place, whole.place) < GATE * whole.size


def _apart(ours: Visit, theirs: Visit) -> float:
    """Their distance, as a share of the most that two visits to one object may have."""
    size = max(ours.size, theirs.size)
    travel = max(ours.first.travel - theirs.last.travel, theirs.first.travel - ours.last.travel, 0)
    drift = _DRIFT * travel
    if (
        ours.uncertainty and theirs.uncertainty
    ):  # which bounds the drift, and between dives is all that is known
        by_fixes = math.hypot(ours.uncertainty, theirs.uncertainty)
        drift = min(drift, by_fixes) if ours.first.dive == theirs.first.dive else by_fixes
    return math.dist(ours.place, theirs.place) / (GATE * size + min(drift, _MOST_DRIFT * size))


def _rivals(visit: Visit, entry: _Entry) -> list[Visit]:
    """The contact's visits that were in view along with this one, and on another object."""
    recent = entry.visits[-_RECENT_VISITS:]
    elsewhere = [other for other in recent if other.overlaps(visit) and _apart(visit, other) > 1]
    wholes = [each for each in entry.visits if _is_part(visit, each)] if elsewhere else []
    return [other for other in elsewhere if not any(_is_part(other, whole) for whole in wholes)]


def _gap(visit: Visit, entry: _Entry) -> float:
    """At most 1 if the visit may be to this contact's object, and fits it better than any rival does."""
    rivals = _rivals(visit, entry)
    others = [other for other in entry.visits[-_RECENT_VISITS:] if other not in rivals]
    if not others or entry.visits[0] in rivals:
        return math.inf
    own, *theirs = (min(_apart(each, other) for other in others) for each in (visit, *rivals))
    return own if own < min(theirs, default=math.inf) else math.inf


def _summed(entry: _Entry) -> Contact:
    visits = entry.visits
    weights, sightings = [visit.weight for visit in visits], sum(visit.sightings for visit in visits)
    x, y, size = np.average([(*visit.place, visit.size) for visit in visits], 0, weights).round(3).tolist()
    depths, weight = np.sum([visit.depths for visit in visits], axis=0).tolist()
    uncertainty = float(np.average([visit.uncertainty or 0.0 for visit in visits], weights=weights))
    labels: Counter[str] = Counter()
    for visit in visits:
        labels.update(visit.labels)
    largest = max(visit.size for visit in visits)
    wholes = [visit for visit in visits if visit.size >= PART_SIZE * largest]
    centre, length, width, height = combined([each for visit in wholes for each in visit.measures])
    chip = max((visit.chip for visit in wholes), key=lambda chip: chip.merit(size))
    return Contact(
        id=entry.number,
        segment=visits[0].segment,
        x=x if centre is None else round(centre.real, 3),
        y=y if centre is None else round(centre.imag, 3),
        size=size,
        confidence=round(sum(visit.scores for visit in visits) / sightings, 3),
        sightings=sightings,
        first_time=min(visits, key=lambda visit: visit.first.number).first.time,
        last_time=max(visits, key=lambda visit: visit.last.number).last.time,
        label=labels.most_common(1)[0][0] if labels else None,
        chip=png(chip.image),
        absorbed=tuple(entry.absorbed),
        uncertainty=contact_uncertainty(uncertainty or None, size),
        depth=round(depths / weight, 2) if weight else None,
        dive=min(visit.first.dive for visit in visits),
        length=length,
        width=width,
        height=height,
        chip_span=chip.span,
    )
