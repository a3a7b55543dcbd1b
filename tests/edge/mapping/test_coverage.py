"""Counting looks, and keeping the coverage in step with the map, from frames whose poses are given."""

import math
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.scoring.coverage import coverage_score, mapped_coverage, true_coverage
from edge.core.ground import Ground, GroundHistory
from edge.core.navigation import Aiding
from edge.core.pose import Pose
from edge.core.results import TrackedPose
from edge.core.tiles import decoded
from edge.mapping.patch_builder import footprint
from edge.mapping.survey import Survey
from edge.mapping.survey_file import NAME, SurveyFile
from edge.messages.replica import Replica
from edge.outputs.coverage_file import site_coverage
from edge.simulator.dive import Dive
from edge.simulator.seabed import Target
from edge.tether.journal import changes
from tests.helpers import released_results

CRATE = Target("crate", Pose(3.0), 0.4, 0.4, 0.2)
BEHIND_CRATE, OPEN_GROUND = (3.6, 0.0), (2.4, 0.2)


@pytest.fixture(scope="module")
def views():
    """Of bare silt, and of a crate on it."""
    dives = (Dive(poses=(Pose(),), targets=each, texture=0, small_tiles=True) for each in ((), (CRATE,)))
    return [replace(ping.frame, samples=ping.clean) for (ping,) in dives]


def fly(survey, looks, stretch=0):
    for frame, pose in looks:
        survey.add([(frame, TrackedPose(*pose, stretch))], [])
    return survey


def replica_of(path):
    replica = Replica()
    with closing(SurveyFile(path)) as file:
        for topic in ("coverage", "mosaic"):
            for _, message in changes(file, topic, 0, -1, {"run": "a"}):
                replica.update(message)
    return replica


def value_at(replica, place, segment=0):
    side = next(tile for key, tile in replica.coverage.items() if key.segment == segment).metres_per_px
    keys, pixel = np.divmod(np.floor(np.negative(place) / side).astype(int), 32)
    tile = replica.coverage.get((segment, *keys.tolist()))
    return decoded(tile.png)[tuple(pixel)] if tile else 0


def assert_lies_on_mosaic(replica):
    assert replica.coverage
    differing = painted = 0
    for key in replica.tiles.keys() | replica.coverage.keys():
        mosaic, coverage = (
            decoded(each[key].png)[at] > 0 if key in each else np.zeros((32, 32), bool)
            for each, at in ((replica.tiles, np.s_[4::8, 4::8]), (replica.coverage, np.s_[:]))
        )
        differing, painted = differing + np.sum(mosaic != coverage), painted + mosaic.sum()
    assert differing < 0.04 * painted


@settings(max_examples=6)
@given(st.builds(Pose, st.floats(-300, 300), st.floats(-300, 300), st.floats(-3.2, 3.2)), st.integers(1, 5))
def test_each_frame_counts_once_on_what_it_shows(views, tmp_path_factory, pose, count):
    path = tmp_path_factory.mktemp("survey") / NAME
    fly(Survey(path, 0.5), [(views[1], pose)] * count).close()
    replica, places = replica_of(path), pose.apply(np.array([(2.4, 1.5), BEHIND_CRATE, OPEN_GROUND]))
    assert [value_at(replica, place) for place in places] == [0, 1, count + 1]
    assert_lies_on_mosaic(replica)


def test_a_long_look_is_capped_and_its_few_mistakes_leave_a_shadow_unseen(views, tmp_path):
    fly(Survey(tmp_path / NAME, 0.5), [(views[at % 10 > 0], Pose()) for at in range(270)]).close()
    assert [value_at(replica_of(tmp_path / NAME), each) for each in (BEHIND_CRATE, OPEN_GROUND)] == [1, 255]


def test_a_look_from_the_other_side_fills_a_shadow_and_adds_to_the_count(views, tmp_path):
    survey = fly(Survey(tmp_path / NAME, 0.5), [(views[1], Pose())] * 3)
    survey.painter.draw_all()
    fly(survey, [(views[1], Pose(6, 0, math.pi))] * 2).close()
    replica = replica_of(tmp_path / NAME)
    assert [value_at(replica, each) for each in (BEHIND_CRATE, (2.4, 0), (3.0, 0.45))] == [3, 4, 6]


def test_a_simulated_dive_sees_the_ground_that_its_sound_reached(denoise):
    dive = Dive(frames=25, speed=2.0, seed=12, small_tiles=True)
    score = coverage_score(mapped_coverage((denoise(f), pose) for f, pose, _ in dive), true_coverage(dive))
    assert score.area_ratio == pytest.approx(1, abs=0.03)
    assert score.dark_area > 0.2
    assert score.dark_seen < 0.05


def test_a_strip_between_two_lines_is_a_gap_of_its_true_area(views):
    poses, strip = [Pose(0.2 * step, y) for y in (0, 3.5) for step in range(40)], shapely.box(5, 0, 12, 3.5)
    coverage = mapped_coverage((views[0], pose) for pose in poses)
    swept = shapely.union_all(shapely.polygons([pose.apply(footprint(views[0])) for pose in poses]))
    assert (coverage.gaps & strip).area == pytest.approx((strip - swept).area, rel=0.05)
    assert shapely.box(0, 0, 13, 3.5).contains(coverage.gaps)


def test_coverage_follows_a_join_and_outlasts_a_kill(views, tmp_path):
    survey = fly(Survey(tmp_path / NAME, 0.5), [(views[1], Pose())] * 2)
    fly(survey, [(views[0], Pose())] * 3, stretch=1).painter.draw_all()
    assert value_at(replica_of(tmp_path / NAME), OPEN_GROUND, segment=1) == 4
    survey.layout.merge(0, 1, Pose(1.0))
    survey.end_track()
    list(survey.painter.drawing())
    survey.file.close()  # with the mosaic redrawn, and the coverage not
    Survey(tmp_path / NAME, 0.5).close()
    replica = replica_of(tmp_path / NAME)
    assert {key.segment for key in replica.coverage} == {0}
    assert [value_at(replica, each) for each in ((2.0, 0), (4.5, 0.6), BEHIND_CRATE, (5.5, 0))] == [
        3,
        6,
        4,
        4,
    ]
    assert_lies_on_mosaic(replica)


def test_coverage_moves_onto_the_seabed_once_the_altitude_is_found(views, tmp_path):
    frame, ground = views[1], Ground.under(views[1])
    survey = fly(Survey(tmp_path / NAME, 0.5), [(replace(frame, altitude=0.0), Pose())])
    fly(survey, [(replace(frame, altitude=0.0), Pose(0, 20))]).painter.draw_all()
    found = replace(
        frame, samples=np.empty(0, np.uint8), aiding=Aiding(history=GroundHistory((0.0,), (ground,)))
    )
    fly(survey, [(found, Pose(0, 20))]).close()
    with closing(SurveyFile(tmp_path / NAME)) as file:
        seen = site_coverage(file)[0].seen & shapely.box(-9, -5, 9, 5)
    expected = mapped_coverage([(frame, Pose())]).seen
    in_slant_range = mapped_coverage([(replace(frame, altitude=0.0), Pose())]).seen
    assert [(each ^ expected).buffer(-0.04).is_empty for each in (in_slant_range, seen)] == [False, True]


def test_a_survey_that_kept_no_looks_claims_no_coverage_even_when_it_is_carried_on(views, tmp_path):
    path = released_results(tmp_path / "results") / NAME
    with closing(SurveyFile(path)) as file:
        assert (site_coverage(file), replica_of(path).coverage) == ({}, {})
    fly(Survey(path, 0.5), [(views[0], Pose())], stretch=9).close()
    with closing(SurveyFile(path)) as file:
        assert set(site_coverage(file)) == {key.segment for key in replica_of(path).coverage} == {9}
