import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.accuracy import read_runs, registered_share
from edge.pose import Pose
from edge.simulator.dive import SONARS, Dive
from edge.stages.track import Tracker

poses = st.builds(Pose, st.floats(-50, 50), st.floats(-50, 50), st.floats(-3.1, 3.1))


@given(poses, poses)
def test_poses_compose_and_invert_as_matrices_do(a, b):
    np.testing.assert_allclose((a @ b.inverse()).matrix(), a.matrix() @ np.linalg.inv(b.matrix()), atol=1e-9)


@pytest.fixture
def follow(denoise):
    def fixes(frames):
        track = Tracker()
        return [placed[-1][1] if (placed := track(denoise(frame))) else None for frame in frames]

    return fixes


def frames_of(dive):
    return [ping.frame for ping in dive]


@pytest.mark.parametrize("speckle", ["white", "correlated"])
@pytest.mark.parametrize("model", SONARS)
def test_a_simulated_track_is_recovered(follow, model, speckle):
    dive = Dive(70, SONARS[model], speckle, seed=11, speed=0.7)
    fixes, end = follow(frames_of(dive)), dive.track()[-1]
    assert {fix.segment for fix in fixes} == {0}
    assert math.dist(fixes[-1].pose[:2], end[:2]) < 0.015 * math.hypot(end.x, end.y)
    assert fixes[-1].yaw == pytest.approx(end.yaw, abs=math.radians(1))


@pytest.mark.parametrize("step", [Pose(-0.03), Pose(y=0.03), Pose(y=-0.03), Pose(yaw=0.02), Pose()], ids=str)
def test_each_kind_of_motion_keeps_its_sign_and_size(follow, step):
    track = tuple(Pose(*(index * part for part in step)) for index in range(25))
    assert follow(frames_of(Dive(poses=track, seed=12)))[-1].pose == pytest.approx(track[-1], abs=0.012)


def test_unrelated_frames_are_not_registered(follow):
    frames = frames_of(
        Dive(poses=tuple(Pose(6.1 * index, 3.7 * index, index) for index in range(12)), seed=13)
    )
    assert follow(frames)[1:] == [None] * 11


def test_featureless_silt_is_lost_and_not_reported_as_standing_still(follow):
    assert follow(frames_of(Dive(10, texture=0, targets=(), seed=14)))[1:] == [None] * 9


def test_the_track_resumes_after_blank_frames(follow, pings):
    blank = replace(pings[0].frame, samples=np.zeros_like(pings[0].clean))
    fixes = follow([blank if 10 <= ping.frame.index < 18 else ping.frame for ping in pings[:25]])
    assert fixes[10:18] == [None] * 8
    assert fixes[-1].segment == 0
    assert fixes[-1].pose == pytest.approx(pings[24].pose, abs=0.01)


def test_a_jump_starts_a_segment_whose_origin_is_its_first_frame(denoise, pings):
    elsewhere, track = list(Dive(3, seed=15)), Tracker()
    placed = [track(denoise(ping.frame)) for ping in pings[:3] + elsewhere]
    assert [[fix.segment for _, fix in each] for each in placed] == [[0], [0], [0], [], [1, 1], [1]]
    assert placed[4][0][1].pose == Pose()
    assert placed[5][0][1].pose == pytest.approx(elsewhere[2].pose, abs=0.01)


def test_a_change_of_range_keeps_the_track(follow, dive, pings):
    longer = frames_of(replace(dive, sonar=dive.sonar._replace(period_us=7), targets=dive.objects()))
    last = follow([ping.frame for ping in pings[:10]] + longer[10:20])[-1]
    assert last.segment == 0
    assert last.pose == pytest.approx(pings[19].pose, abs=0.01)


def test_real_frames_eight_apart_register(data, denoise):
    assert registered_share(read_runs(data / "watertank", "train").values(), denoise, gap=8) > 0.95
