"""A position that is given after processing, judged by geodesics and by what `process` makes of the same."""

import math
from contextlib import closing

import pytest
from pyproj import Geod

from edge.core.config import GeoreferenceSettings as Start
from edge.core.config import ReportSettings, Settings
from edge.mapping.late_position import give_position
from edge.mapping.survey_file import NAME, SurveyFile
from edge.messages.controls import AddContact, EditContact
from edge.outputs.earlier import has_further_positions
from edge.outputs.late_settings import apply_settings
from edge.outputs.ownership import are_outdated
from edge.outputs.results import write_results
from edge.util.errors import UserError
from tests.helpers import edit, in_process, released_results

GEOD = Geod(ellps="WGS84")


def opened(folder):
    return closing(SurveyFile(folder / NAME, "write"))


def miss(contact, latitude, longitude, heading, ahead, to_port):
    bearing = heading - math.degrees(math.atan2(to_port, ahead))
    expected = GEOD.fwd(longitude, latitude, bearing, math.hypot(ahead, to_port))[:2]
    return GEOD.inv(contact.longitude, contact.latitude, *expected)[2]


def dump(file):
    return list(file._connection.iterdump())


def test_it_places_the_survey_as_process_would_and_keeps_the_review(unplaced, process_tire, tmp_path):
    edit(unplaced, EditContact(contact=1, label="tyre", verdict="confirmed"), AddContact(segment=0, x=3, y=0))
    start = "[georeference]\nlatitude_deg = -63.5\nlongitude_deg = -60.01\nheading_deg = 30\n"
    process_tire(tmp_path, f"{start}[mounting]\nforward = 2\nyaw_deg = 90")
    with opened(unplaced) as file:
        give_position(file, Start(-63.5, -60.01, 30))
    with opened(unplaced) as file, opened(tmp_path) as processed:
        (found, added), (expected,) = file.contacts(), processed.contacts()
        assert file.run_info.settings.georeference == Start(-63.5, -60.01, 30)
    assert (found.label, found.verdict) == ("tyre", "confirmed")
    assert GEOD.inv(found.longitude, found.latitude, expected.longitude, expected.latitude)[2] < 0.005
    assert found.uncertainty == pytest.approx(expected.uncertainty, rel=0.2)
    assert miss(added, -63.5, -60.01, 30, 2, 3) < 0.005


def test_a_wrong_one_is_corrected_whole_or_in_part_and_the_same_changes_nothing(unplaced):
    with opened(unplaced) as file:
        for start, whole in (
            (Start(10, 20, 30), (10, 20, 30)),
            (Start(heading_deg=210), (10, 20, 210)),
            (Start(10.000004, 20), (10.000004, 20, 210)),
            (Start(-45, 170, 0), (-45, 170, 0)),
        ):
            give_position(file, start)
            (contact,) = file.contacts()
            assert miss(contact, *whole, 2 - contact.y, contact.x) < 0.005
            assert file.run_info.settings.georeference == Start(*whole)
        before = dump(file)
        for start, segment in (Start(-45, 170, 0), None), (Start(-45, 170), 0), (Start(), None):
            give_position(file, start, segment)
        assert dump(file) == before


@pytest.mark.parametrize(
    ("start", "segment", "words"),
    [
        (Start(1, 2), None, "no heading is known"),
        (Start(heading_deg=5), None, "no position is known"),
        (Start(1, 2, 3), 7, "no segment 7"),
    ],
)
def test_what_cannot_apply_is_refused_and_changes_nothing(unplaced, start, segment, words):
    with opened(unplaced) as file:
        before = dump(file)
        with pytest.raises(UserError, match=words):
            give_position(file, start, segment)
        assert dump(file) == before


def test_an_assumed_scale_is_refused(unplaced):
    with opened(unplaced) as file, pytest.raises(UserError, match="scale was assumed"):
        file.put_note("assumed_metres_per_px", 0.01)
        give_position(file, Start(1, 2, 3))


def test_a_compass_gives_the_heading_with_a_declination_that_comes_later(process_tire, tmp_path):
    process_tire(tmp_path, "", lambda pose: {"CompassHeading": 224.0})
    with opened(tmp_path) as file:
        for start, heading in (Start(52, 4), 224), (Start(declination_deg=7), 231), (Start(53, 4), 231):
            give_position(file, start)
            (contact,) = file.contacts()
            assert miss(contact, start.latitude_deg or 52, 4, heading, contact.x, contact.y) < 0.03


def test_real_fixes_take_a_heading_but_no_position(process_tire, tmp_path):
    def fields(pose):
        longitude, latitude, _ = GEOD.fwd(4, 52, 90, pose.x)
        return {"Longitude": longitude, "Latitude": latitude}

    assert "NOT PLACED" in process_tire(tmp_path, "", fields)
    with opened(tmp_path) as file:
        for heading in 80, 90:
            give_position(file, Start(heading_deg=heading))
        (contact,) = file.contacts()
        assert miss(contact, 52, 4, 90, contact.x, contact.y) < 0.1
        with pytest.raises(UserError, match="contradicts"):
            give_position(file, Start(53, 4))


def test_a_segment_that_fixes_and_headings_have_placed_is_refused(process_tire, tmp_path):
    process_tire(tmp_path, "", lambda pose: {"Longitude": 4, "Latitude": 52 + pose.x / 111e3, "Heading": 1})
    with opened(tmp_path) as file, pytest.raises(UserError, match="already placed"):
        give_position(file, Start(53, 4, 0))


def test_each_segment_of_a_survey_of_format_1_can_be_placed(tmp_path):
    with opened(released_results(tmp_path / "old")) as file:
        reviewed = [(each.id, each.label, each.verdict) for each in file.contacts()]
        first, second = sorted(each.number for each in file.segments())
        give_position(file, Start(10, 20, 30))
        give_position(file, Start(11, 21, 31), second)
        assert file.run_info.settings.georeference == Start(10, 20, 30)
        assert [(each.id, each.label, each.verdict) for each in file.contacts()] == reviewed
        for contact in file.contacts():
            start = (10, 20, 30) if contact.segment == first else (11, 21, 31)
            assert miss(contact, *start, contact.x, contact.y) < 0.005


def test_settings_that_are_not_given_stay_and_any_change_outdates_the_files(unplaced):
    with opened(unplaced) as file:
        apply_settings(file, Settings(report=ReportSettings(site="Quay", client="Port")))
        assert are_outdated(unplaced, file)
    write_results(unplaced)
    with opened(unplaced) as file:
        apply_settings(file, Settings(report=ReportSettings(site="Quay")))
        assert not are_outdated(unplaced, file)
        apply_settings(file, Settings(report=ReportSettings(client="")))
        assert file.run_info.settings.report == ReportSettings(site="Quay")
        assert file.run_info.settings.mounting.forward == 2


def test_a_position_that_cannot_be_carried_over_is_set_aside(unplaced, tmp_path):
    with opened(unplaced) as file:
        give_position(file, Start(10, 20, 30))
    assert "give its position or names again" in in_process(
        "process", unplaced / "a.aris", "--out", unplaced, "--overwrite"
    )
    with opened(unplaced / "reviewed-1") as file:
        assert file.run_info.settings.georeference == Start(10, 20, 30) and not has_further_positions(file)
    with opened(released_results(tmp_path / "old")) as file:
        give_position(file, Start(11, 21, 31), max(each.number for each in file.segments()))
        assert has_further_positions(file)
