"""Placing a survey of format 1 or 2 on the Earth, from its frames' navigation and its settings."""

from collections.abc import Iterator

from edge.core.navigation import Aiding, Fix, Heading
from edge.mapping.finished_placing import lever_arm, place_segments, stretches_in_order
from edge.mapping.observer import Observer
from edge.mapping.patch import Observation, Patch
from edge.mapping.survey_file import SurveyFile


def place_earlier_survey(file: SurveyFile) -> None:
    """If the file has just been migrated. Its map stays as it is, and each segment is placed as one piece."""
    if not file.awaits_placing:
        return
    patches = file.patches()
    for observation in () if file.assumed_metres_per_px else _observations(file, patches):
        file.put_observation(observation)
    place_segments(file, {patch.segment for patch in patches})
    file.note_placed()


def _observations(file: SurveyFile, patches: list[Patch]) -> Iterator[Observation]:
    start, mounting = file.run_info.settings.georeference, file.run_info.settings.mounting
    observer, fix, vehicle = Observer(start, []), None, lever_arm(mounting)
    for stretch in stretches_in_order(file):
        observer.start_stretch()
        for time, pose, (latitude, longitude, degrees, compass, *_), patch, *_ in stretch:
            if (
                latitude is not None
                and longitude is not None
                and not (fix and fix[2:4] == (latitude, longitude))
            ):
                fix = Fix(time, "headers", latitude, longitude)
            heading = Heading(time, "headers", degrees) if degrees else None
            if compass and not heading:
                heading = Heading(time, "compass", compass + start.declination_deg + mounting.yaw_deg)
            aiding = Aiding(vehicle=vehicle, fix=fix, heading=heading)
            yield from observer.add(time, aiding, pose, patch, patches[patch].pose)
