"""What a survey's review says of each of its frames."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from hashlib import sha256
from itertools import combinations, product
from pathlib import Path

import cv2
import numpy as np

from edge.core.boxes import pairwise_cover
from edge.core.frame import Frame
from edge.core.ground import Ground
from edge.mapping.contacts.association import GATE
from edge.mapping.contacts.sightings import Sighting, sightings_in
from edge.mapping.survey_file import NAME
from edge.mapping.visibility import seen_cells
from edge.outputs.survey_frames.frame_lines import FrameLines
from edge.outputs.survey_frames.originals import MissingFrame, Originals
from edge.outputs.survey_frames.sight import Sight
from edge.outputs.survey_frames.track import PlayedTrack
from edge.outputs.training_set.objects import ReviewedObject, read_objects
from edge.outputs.training_set.placing import ContactOutlines, MappedFrame
from edge.outputs.training_set.regions import painted, unreviewed
from edge.outputs.training_set.unproposed import FaintProposer, faint_outline, highlight_outline
from edge.util.errors import UserError
from edge.util.terminal import printable, with_progress

_log = logging.getLogger(__name__)
_LEAST_IN_FRAME = 0.5  # of a box
_LEAST_LIT = 0.3  # of a box, which holds some of its object's own shadow
_SAME_THING = 0.3  # the share of the smaller of two boxes that lies in the other
# The share of a dive's frames of a place that must outline something there: in its own dive, and in another
_LEAST_FOUND, _LEAST_FOUND_AGAIN = 0.25, 0.5
# The operator sees about half a box's side around it. That varies here, so that the margin gives no box away.
_MARGINS = (0.25, 0.25, 0.25, 0.5), (0.75, 0.75, 0.75, 1.5)  # the last holds the shadow

Boxes = dict[ReviewedObject, np.ndarray]


@dataclass(frozen=True)
class LabelledFrame:
    """A frame's boxes, which are (left, top, right, bottom) in its beams and samples."""

    survey: "ReviewedSurvey"
    number: int
    confirmed: Boxes
    rejected: Boxes
    unreviewed: np.ndarray
    shown: list[ReviewedObject]  # all with a verdict, of which any part may be in it

    @property
    def name(self) -> str:
        return f"{self.survey.number:02}_{self.number:06}"

    def read(self) -> Frame:
        return self.survey.originals.frame(self.number)


class ReviewedSurvey:
    """Labels the frames of the survey in a folder, without writing there."""

    def __init__(self, folder: Path, number: int, recordings: Sequence[Path]) -> None:
        if not (folder / NAME).is_file():
            raise UserError(f"{folder} is no folder with a {NAME}: give the --out of `process` or `run`")
        self.folder, self.number, self.objects = folder, number, read_objects(folder, number)
        if all(each.verdict == "open" for each in self.objects):
            raise UserError(f"{folder} has no verdict yet: confirm or reject contacts in `aris-edge console`")
        self.track = PlayedTrack(folder.resolve())
        self._lines, self._untried = FrameLines(self.track), list(recordings)
        self.originals = Originals(self.track, self._lines)
        self.digests: set[bytes] = set()  # of the frames that have been read
        self._owners = {ContactOutlines(contact): each for each in self.objects for contact in each.contacts}
        self._outlines = list(self._owners)
        contacts = [each.contact for each in self._outlines]
        self._places = np.array([(each.x, each.y, each.size, each.segment) for each in contacts])
        self._by_id = {
            number: each for each in self._outlines for number in (each.contact.id, *each.contact.absorbed)
        }

    def labelled_frames(self) -> list[LabelledFrame]:
        """Those that show a confirmed or rejected contact."""
        self._place_by_dive()
        in_view, strays = self._in_view(), {}
        for mapped in self._read(in_view, "finding contacts"):
            self.digests.add(sha256(mapped.frame.samples.tobytes()).digest())
            strays[mapped.number] = self._take_sightings(mapped)
        if damaged := len(in_view) - len(strays):
            _log.warning("%s: %d damaged frames are left out", printable(str(self.folder)), damaged)
        self._outline_unproposed({number: in_view[number] for number in strays})
        frames = (self._labelled(each, strays[each.number]) for each in self._read(strays, "placing boxes"))
        return [each for each in frames if each.confirmed or each.rejected]

    def _place_by_dive(self) -> None:
        """From the proposals to which the run gave a contact's id."""
        track, places = self.track, defaultdict(list)
        for number in range(len(track)):
            for proposal in self._lines.proposals(number):
                own = self._by_id.get(proposal.contact or 0)
                if own and own.contact.segment == track.patch(number).segment:
                    ahead = (track.ground(number) or Ground()).places(proposal.range, proposal.bearing)
                    places[own, int(track.dives[number])].append(track.pose(number).pose.apply(ahead))
        for (own, dive), seen in places.items():
            own.places[dive] = np.median(seen, axis=0)

    def _in_view(self) -> dict[int, list[ContactOutlines]]:
        """By frame: the reviewed contacts whose places it saw."""
        in_view, sight = defaultdict(list), Sight(self.track)
        reviewed = [each for each, owner in self._owners.items() if owner.verdict != "open"]
        for each, dive in product(reviewed, np.unique(self.track.dives).tolist()):
            for run in sight.passes(each.contact.segment, each.place(dive)):
                for number in range(run.first, run.last + 1) if run.dive == dive else ():
                    in_view[number].append(each)
        return in_view

    def _read(self, numbers: Iterable[int], purpose: str) -> Iterator[MappedFrame]:
        for number in with_progress(ordered := sorted(numbers), len(ordered), purpose):
            if frame := self._frame(number):
                yield MappedFrame(number, int(self.track.dives[number]), frame, self.track.pose(number).pose)

    def _frame(self, number: int) -> Frame | None:
        """None if it is damaged."""
        try:
            return self.originals.frame(number)
        except MissingFrame as missing:
            if not missing.can_locate:
                return None
            if not self._untried:
                raise UserError(
                    f"{self.folder}: {missing} Give its file or folder with --recordings"
                ) from None
        with suppress(UserError):  # it may hold another survey's
            self.originals.locate(str(self._untried.pop(0)))
        return self._frame(number)

    def _near(self, mapped: MappedFrame) -> list[ContactOutlines]:
        x, y, sizes, segments = self._places.T
        in_reach = (
            np.hypot(x - mapped.pose.x, y - mapped.pose.y) < mapped.frame.geometry.range_end + 4 * sizes
        )
        in_reach &= segments == self.track.patch(mapped.number).segment
        return [self._outlines[at] for at in np.flatnonzero(in_reach)]

    def _take_sightings(self, mapped: MappedFrame) -> list[np.ndarray]:
        """Give each contact its outline. Returns the boxes of the proposals that are of no contact."""
        near, strays = self._near(mapped), []
        for sighting in sightings_in(mapped.frame, self._lines.proposals(mapped.number)):
            outline = mapped.proposed_outline(sighting.proposal)
            own = self._contact_of(sighting, mapped, near)
            if own and mapped.number not in own.sighted:
                own.add(mapped.number, mapped.dive, outline, sighting.is_whole)
                own.sighted.add(mapped.number)
            else:
                strays.append(mapped.box(outline))
        return strays

    def _contact_of(
        self, sighting: Sighting, mapped: MappedFrame, near: list[ContactOutlines]
    ) -> ContactOutlines | None:
        """By its place, or else as the run named it, since a pass may have drifted beyond the gate."""
        place = (mapped.pose @ sighting.place)[:2]

        def gap(each: ContactOutlines) -> float:
            return math.dist(place, each.place(mapped.dive)) / max(each.contact.size, sighting.size)

        nearest, named = min(near, key=gap, default=None), self._by_id.get(sighting.proposal.contact or 0)
        return nearest if nearest and gap(nearest) <= GATE else named if named in near else None

    def _outline_unproposed(self, in_view: dict[int, list[ContactOutlines]]) -> None:
        """Outline each contact from the frames themselves, in the dives in which it was never proposed."""
        wanted = {
            number: unsighted
            for number, own in in_view.items()
            if (unsighted := [each for each in own if not each.is_outlined_in(self.track.dives[number])])
        }
        if not wanted:
            return
        tried: Counter[tuple[ContactOutlines, int]] = Counter()
        boxed, highlighted = defaultdict(list), defaultdict(list)
        with closing(FaintProposer()) as propose:
            for mapped in self._read(wanted, "outlining"):
                proposals = propose(mapped.frame)
                for each in wanted[mapped.number]:
                    tried[key := (each, mapped.dive)] += 1
                    if (outline := faint_outline(each, mapped, proposals)) is not None:
                        boxed[key].append((mapped.number, outline))
                    if (outline := highlight_outline(each, mapped)) is not None:
                        highlighted[key].append((mapped.number, outline))
        for (each, dive), count in tried.items():
            least = count * (_LEAST_FOUND if dive == each.contact.dive else _LEAST_FOUND_AGAIN)
            ways = boxed[each, dive], highlighted[each, dive]
            if found := next((way for way in ways if len(way) >= least), None):
                for number, outline in found:
                    each.add(number, dive, outline)
                each.sighted.update(number for number, _ in ways[1])  # a faint box may lie on a shadow

    def _labelled(self, mapped: MappedFrame, strays: list[np.ndarray]) -> LabelledFrame:
        shape, boxes, sure = mapped.frame.samples.shape, {}, defaultdict(list)
        lit = cv2.resize(seen_cells(mapped.frame), shape[::-1], interpolation=cv2.INTER_NEAREST)
        for each in self._near(mapped):
            whole = each.box(mapped)
            box = whole.clip(0, shape[::-1] * 2)
            is_ahead = mapped.pose.inverse().apply(each.place(mapped.dive))[0] > 0
            if is_ahead and (box[2:] - box[:2]).min() >= 1:
                boxes[each] = box
                if _area(box) >= _LEAST_IN_FRAME * _area(whole) and self._shows(mapped, each, lit, box):
                    sure[self._owners[each]].append(each)
        known: dict[str, Boxes] = defaultdict(dict)
        for owner, own in sure.items():
            # Duplicates that were both proposed are its parts. Else they are one thing, seen twice.
            parts = np.array(
                [boxes[each] for each in own if mapped.number in each.sighted] or [boxes[own[0]]]
            )
            known[owner.verdict][owner] = np.hstack([parts[:, :2].min(axis=0), parts[:, 2:].max(axis=0)])
        # A contact is often rejected only as the duplicate of another.
        objects = [box for each, box in boxes.items() if self._owners[each].verdict != "rejected"]
        rejected = {each: box for each, box in known["rejected"].items() if not _meets(box, objects)}
        labelled = known["confirmed"] | rejected
        doubtful = [
            box
            for each, box in boxes.items()
            if (owner := self._owners[each]) not in labelled and owner.verdict != "rejected"
        ]
        doubtful += [box for box in strays if not _meets(box, list(labelled.values()))]
        rng = np.random.default_rng(mapped.number)
        reviewed = [
            box + np.tile(box[2:] - box[:2], 2) * rng.uniform(*_MARGINS) * (-1, -1, 1, 1)
            for box in labelled.values()
        ]
        shown = [owner for owner in map(self._owners.__getitem__, boxes) if owner.verdict != "open"]
        rest = unreviewed(shape, reviewed, doubtful)
        return LabelledFrame(self, mapped.number, known["confirmed"], rejected, rest, shown)

    def _shows(self, mapped: MappedFrame, each: ContactOutlines, lit: np.ndarray, box: np.ndarray) -> bool:
        """Whether the contact is known to lie in that box, and in no shadow."""
        if mapped.number in each.sighted:
            return True
        # Navigation alone places neither a frame nor a dive to within a box.
        is_placed = each.contact.dive == mapped.dive or each.is_outlined_in(mapped.dive)
        if not is_placed or self.track.rows["reckoned"][mapped.number]:
            return False
        return bool(lit[painted(lit.shape, [box])].mean() >= _LEAST_LIT)


def labelled_frames(folders: Sequence[Path], recordings: Sequence[Path]) -> list[LabelledFrame]:
    """The labelled frames of them all."""
    if absent := [path for path in recordings if not path.exists()]:
        raise UserError(f"cannot find the recordings at {absent[0]}")
    unique = {
        path.resolve(): path for path in (each.parent if each.name == NAME else each for each in folders)
    }
    surveys = [ReviewedSurvey(path, number, recordings) for number, path in enumerate(unique.values(), 1)]
    frames = [frame for survey in surveys for frame in survey.labelled_frames()]
    for first, second in combinations(surveys, 2):
        if first.digests & second.digests:
            raise UserError(f"{first.folder} and {second.folder} are of the same recording: give one of them")
    if not frames:
        raise UserError(
            "no frame shows a confirmed or rejected contact, clear of shadow and of open contacts"
        )
    return frames


def _area(box: np.ndarray) -> float:
    return float(np.prod(box[2:] - box[:2]))


def _meets(box: np.ndarray, others: list[np.ndarray]) -> bool:
    return bool((pairwise_cover(box[None], np.reshape(others, (-1, 4))) > _SAME_THING).any())
