"""Placing the segments of a finished survey on the Earth. Its map stays as it is."""

import math
from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from edge.core.config import MountingSettings
from edge.core.pose import Pose
from edge.core.results import contact_uncertainty
from edge.mapping.contact_store import ContactStore
from edge.mapping.layout import Layout
from edge.mapping.patch import EarthFit
from edge.mapping.survey_file import SurveyFile
from edge.mapping.survey_file.track import Waypoint


def place_segments(file: SurveyFile, segments: Iterable[int]) -> dict[int, EarthFit]:
    """Each as one piece, by the observations that the file holds, with its contacts. Returns all the fits."""
    patches, scales, store = file.patches(), file.scales(), ContactStore(file)
    layout, contacts = Layout(patches, file), file.stored_contacts()
    for segment in segments:
        layout.fits.pop(segment, None)  # the fit would set out from there, and hold a new heading to be wrong
        layout.place(segment)
        if segment not in layout.fits:
            continue
        members = layout.members(segment)
        for number in members.tolist():
            file.put_patch(patches[number], scales[segment])
        centres = layout.centres()[members]
        for contact in (each for each in contacts if each.segment == segment):
            nearest = patches[members[np.abs(centres - complex(contact.x, contact.y)).argmin()]]
            store.put(replace(contact, uncertainty=contact_uncertainty(nearest.uncertainty, contact.size)))
    return layout.fits


def stretches_in_order(file: SurveyFile) -> list[list[Waypoint]]:
    """Those of all the segments, as they were flown."""
    stretches = (stretch for segment in file.segments() for stretch in file.stretches(segment.number))
    return sorted(stretches, key=lambda each: each[0].patch)


def lever_arm(mounting: MountingSettings) -> Pose:
    """The vehicle in the sonar's frame, when it is level and the sonar is not panned."""
    return Pose(mounting.forward, mounting.port, math.radians(mounting.yaw_deg)).inverse()
