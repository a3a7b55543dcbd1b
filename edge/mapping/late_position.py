"""Giving a finished survey the position that it was processed without, or correcting the one that it has."""

from collections.abc import Iterator

from msgspec.structs import replace

from edge.core.config import GeoreferenceSettings
from edge.core.navigation import Fix, Heading
from edge.mapping.earlier_navigation import place_earlier_survey
from edge.mapping.finished_placing import lever_arm, place_segments, stretches_in_order
from edge.mapping.observer import STRAY_FRAMES, start_readings
from edge.mapping.patch import EarthFit, Observation, Patch
from edge.mapping.survey_file import SurveyFile
from edge.mapping.survey_file.track import Waypoint
from edge.util.errors import UserError

_OBSTACLES = {
    "no fix": "no position is known for it: give a latitude and a longitude too",
    "no heading": "no heading is known for it: give the vehicle's heading too",
    "fixes disagree": "its fixes do not follow the sonar's track: process it again without them",
}


def give_position(file: SurveyFile, start: GeoreferenceSettings, segment: int | None = None) -> None:
    """Put a segment on the Earth, from where the vehicle was as its track starts, and commit.

    The segment is by default the one that `process` places by `[georeference]`. What `start` leaves out stays
    as the survey has it. The map and the review are untouched. If it raises `UserError`, nothing has changed.
    """
    place_earlier_survey(file)
    file.commit()
    settings = file.run_info.settings
    if segment is None and _combined(settings.georeference, start) == settings.georeference:
        return
    try:
        _give(file, start, segment)
    except BaseException:
        file.roll_back()
        raise
    file.commit()


def _give(file: SurveyFile, start: GeoreferenceSettings, segment: int | None) -> None:
    settings, patches, stretches = file.run_info.settings, file.patches(), stretches_in_order(file)
    if not stretches:
        raise UserError("this survey cannot be placed, as no frame of it was registered")
    usual = _start_of(stretches, patches)
    own = [each for each in stretches if segment in (None, patches[each[0].patch].segment)]
    if not own:
        raise UserError(f"this survey has no segment {segment}")
    first = _start_of(own, patches)
    segment, stored = patches[first.patch].segment, list(file.observations())
    kept = _combined(settings.georeference, start if first is usual else _only_declination(start))
    changed: set[int] = set()
    if turn := kept.declination_deg - settings.georeference.declination_deg:
        file.turn_compass_headings(turn)
        changed |= {patches[each.patch].segment for each in stored if each.reading.origin == "compass"}
    # `process` gives the start to any stray frames before the track, too.
    strays = first.patch if first is usual else 0
    given = [each for each in stored if each.reading.origin == "settings"]
    given = [each for each in given if patches[each.patch].segment == segment or each.patch < strays]
    readings = [each for each in start_readings(start, []) if not _is_given(each, given, first)]
    if readings:
        _check_placeable(file, patches[first.patch])
    for reading in readings:
        earlier = [each for each in given if type(each.reading) is type(reading)]
        for observation in earlier:
            file.delete_observation(observation)
        for observation in _observations(file, reading, earlier, stored, first, patches):
            file.put_observation(observation)
            changed.add(patches[observation.patch].segment)
    if changed or kept != settings.georeference:
        fits = place_segments(file, sorted(changed))
        if readings:
            _check_outcome(fits.get(segment, EarthFit()), readings, segment)
        file.put_settings(replace(settings, georeference=kept))


def _combined(stored: GeoreferenceSettings, start: GeoreferenceSettings) -> GeoreferenceSettings:
    unset = GeoreferenceSettings()
    names = (name for name in start.__struct_fields__ if getattr(start, name) != getattr(unset, name))
    return replace(stored, **{name: getattr(start, name) for name in names})


def _only_declination(start: GeoreferenceSettings) -> GeoreferenceSettings:
    return GeoreferenceSettings(declination_deg=start.declination_deg)


def _start_of(stretches: list[list[Waypoint]], patches: list[Patch]) -> Waypoint:
    """The first frame over the seabed that is no stray, or failing that the nearest thing to one."""
    return min(
        stretches, key=lambda each: (patches[each[0].patch].surface != "seabed", len(each) < STRAY_FRAMES)
    )[0]


def _is_given(reading: Fix | Heading, given: list[Observation], first: Waypoint) -> bool:
    return any(each.patch == first.patch and each.reading[1:4] == reading[1:4] for each in given)


def _observations(
    file: SurveyFile,
    reading: Fix | Heading,
    earlier: list[Observation],
    stored: list[Observation],
    first: Waypoint,
    patches: list[Patch],
) -> Iterator[Observation]:
    """The reading at the track's first frame, and at any strays that had the `earlier` one."""
    for stray in (each for each in earlier if each.patch < first.patch):
        yield stray._replace(reading=reading._replace(time=stray.reading.time))
    # Only a stored observation knows how the rotator was panned.
    arms = (each.vehicle for each in stored if each.patch == first.patch)
    vehicle = next(arms, lever_arm(file.run_info.settings.mounting))
    sonar = patches[first.patch].pose.inverse() @ first.pose
    yield Observation(first.patch, sonar, vehicle, reading._replace(time=first.time))


def _check_placeable(file: SurveyFile, patch: Patch) -> None:
    if file.assumed_metres_per_px:
        raise UserError(
            "this survey cannot be placed, as its scale was assumed: "
            "process it again with --metres-per-px or --far-range"
        )
    if patch.surface != "seabed":
        raise UserError(f"segment {patch.segment} cannot be placed: it is of a {patch.surface}")
    fit = file.earth_fits().get(patch.segment, EarthFit())
    has_fixes = set(fit.fixes_from) - {"settings"} and fit.doubt != "one fix"
    if has_fixes and fit.headings_from != ["settings"]:
        raise UserError(f"segment {patch.segment} is already placed by the vehicle's own position fixes")


def _check_outcome(fit: EarthFit, readings: list[Fix | Heading], segment: int) -> None:
    if fit.obstacle:
        raise UserError(f"segment {segment} cannot be placed, as {_OBSTACLES[fit.obstacle]}")
    for reading in readings:
        name, origins = (
            ("position", fit.fixes_from) if isinstance(reading, Fix) else ("heading", fit.headings_from)
        )
        if "settings" not in origins:
            raise UserError(f"that {name} contradicts the navigation that segment {segment} has")
