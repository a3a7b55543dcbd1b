"""Carrying the operator's review from one survey of a recording to a new survey of the same recording.

Two surveys share no coordinates, but they share frames. So each reviewed contact is taken into the frame
that saw it best, as a range and a bearing, and from there onto the new map.
"""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from edge.core.frame import Frame
from edge.core.ground import Ground
from edge.core.pose import Pose
from edge.core.results import Contact, contact_uncertainty
from edge.mapping.contact_store import ContactStore
from edge.mapping.contacts.association import GATE
from edge.mapping.edits import Edit
from edge.mapping.patch import VIEW_MIDDLE, Patch
from edge.mapping.recognise import patch_texture
from edge.mapping.survey_file import SurveyFile
from edge.mapping.survey_file.track import Waypoint
from edge.stages.register import refine
from edge.stages.texture import texture

_SAME_FRAME = 0.25  # real frames correlate with their own patches by over 0.45, and with others by under 0.1


class Carried(NamedTuple):
    """How much of a review was carried over."""

    reviewed: int  # contacts of the earlier survey
    carried: int
    not_found: int  # of those carried: the detector's, which the new survey lacked and now keeps as they were


class _Look(NamedTuple):
    """A frame in one of the surveys."""

    frame: Frame
    patch: Patch
    pose: Pose  # in the patch's segment


def carry_over(
    earlier: SurveyFile, new: SurveyFile, frames: Iterable[tuple[Frame, Frame]], mirrored: bool
) -> Carried:
    """`frames` has each frame of the input twice: under the earlier survey's settings, and the new one's.

    `mirrored` says that they differ on which way up the sonar was.
    """
    stored = (each for each in earlier.stored_contacts() if each.sightings or not each.removed)
    reviewed = [each for each in stored if earlier.edits(each) or not each.sightings]
    best = _best_looks(reviewed, earlier, new, frames)
    borne_out = [(reviewed[at], *looks) for at, looks in sorted(best.items()) if _is_in(looks[0], earlier)]
    if 2 * len(borne_out) <= len(best):  # another recording, whose frames only have the same times
        return Carried(len(reviewed), 0, 0)
    store, found, not_found = ContactStore(new), new.contacts(), 0
    edits: dict[Contact, list[Edit]] = defaultdict(list)
    heirs: dict[int, int] = {}  # by the earlier id
    duplicates: dict[Contact, int | None] = {}  # with the earlier id of what each was merged into
    for contact, before, after in borne_out:
        moved = _moved(contact, before, after, mirrored)
        if contact.removed:
            if duplicate := _contact_at(moved, found):
                duplicates[duplicate] = earlier.merged_into(contact.id)
            continue
        if not (contact.sightings and (heir := _contact_at(moved, found))):
            heir = replace(moved, id=next(store.numbers))
            not_found += bool(contact.sightings)
        if not contact.sightings:
            new.put_added(heir, after.patch)
        edits[heir] += earlier.edits(contact)
        heirs |= dict.fromkeys((contact.id, *contact.absorbed), heir.id)
    for heir, own in edits.items():
        store.adopt(heir, own)
    for duplicate, into in duplicates.items():
        if duplicate not in edits:  # otherwise the new survey has made the two one by itself
            store.remove(duplicate, heirs.get(into or 0))
    new.commit()
    return Carried(len(reviewed), len(borne_out), not_found)


def _best_looks(
    contacts: list[Contact], earlier: SurveyFile, new: SurveyFile, frames: Iterable[tuple[Frame, Frame]]
) -> dict[int, tuple[_Look, _Look]]:
    """By each contact's place in the list: the frame of both surveys that has it nearest to its middle."""
    old_poses, new_poses, best = _poses_by_time(earlier), _poses_by_time(new), {}
    rows = [(each.segment, each.x, each.y, *_when_seen(each)) for each in contacts]
    segments, x, y, first, last = np.reshape(rows, (-1, 5)).T
    nearest = np.full(len(contacts), np.inf)
    for old_frame, new_frame in frames:
        if (time := old_frame.time) not in old_poses or new_frame.time not in new_poses:
            continue
        before, after = _look(old_frame, *old_poses[time]), _look(new_frame, *new_poses[new_frame.time])
        middle = before.pose @ Pose(VIEW_MIDDLE * before.patch.far)
        distances = np.hypot(x - middle.x, y - middle.y)
        # Of frames that share a time, the last is the one whose poses were kept.
        better = (
            (segments == before.patch.segment) & (first <= time) & (time <= last) & (distances <= nearest)
        )
        nearest[better] = distances[better]
        best.update(dict.fromkeys(np.flatnonzero(better).tolist(), (before, after)))
    return best


def _when_seen(contact: Contact) -> tuple[float, float]:
    if not contact.sightings:
        return -math.inf, math.inf
    return min(contact.first_time, contact.last_time), max(contact.first_time, contact.last_time)


def _poses_by_time(survey: SurveyFile) -> dict[float, tuple[Patch, Waypoint]]:
    patches = survey.patches()
    waypoints = (each for segment in survey.segments() for each in survey.track(segment.number))
    return {each.time: (patches[each.patch], each) for each in waypoints if patches[each.patch].textured}


def _look(frame: Frame, patch: Patch, waypoint: Waypoint) -> _Look:
    """The frame gets the altitude and tilt that it was mapped with, which may have been estimated."""
    if ground := waypoint.ground:
        frame = dataclasses.replace(frame, altitude=ground.altitude, tilt=ground.tilt, slope=ground.slope)
    return _Look(frame, patch, waypoint.pose)


def _is_in(look: _Look, survey: SurveyFile) -> bool:
    """Whether the survey's picture shows this very frame. Times cannot tell: pictures all start from 0."""
    seen = texture(look.frame)
    coarser = round(seen[0].metres_per_px / (2 * look.patch.grid.metres_per_px))  # over 1 for a wide fan
    painted = patch_texture(look.patch, survey.image(look.patch.number), coarser)
    match = refine(painted, seen, look.patch.pose.inverse() @ look.pose)
    return match.correlation > _SAME_FRAME


def _moved(contact: Contact, before: _Look, after: _Look, mirrored: bool) -> Contact:
    scale, side = after.frame.geometry.range_end / before.frame.geometry.range_end, -1 if mirrored else 1
    place = before.pose.inverse().apply(np.array([contact.x, contact.y]))
    if place[0] > 0:
        slant, bearing = Ground.under(before.frame).looks(place)
        place = Ground.under(after.frame).places(scale * slant, side * bearing)
    else:  # the operator can add a contact where the sonar never looked
        place = scale * place * (1, side)
    x, y = after.pose.apply(place).round(3).tolist()
    lengths = {name: getattr(contact, name) for name in ("size", "length", "width", "height", "chip_span")}
    lengths = {name: length and round(scale * length, 3) for name, length in lengths.items()}
    size = lengths["size"]
    on_earth = {"uncertainty": contact_uncertainty(after.patch.uncertainty, size), "dive": after.patch.dive}
    return replace(contact, segment=after.patch.segment, x=x, y=y, absorbed=(), **lengths, **on_earth)


def _contact_at(place: Contact, contacts: list[Contact]) -> Contact | None:
    def distance(other: Contact) -> float:
        return math.hypot(other.x - place.x, other.y - place.y)

    own = (each for each in contacts if each.segment == place.segment)
    near = (each for each in own if distance(each) <= GATE * max(each.size, place.size))
    return min(near, key=distance, default=None)
