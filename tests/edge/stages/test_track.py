import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.harness.stages import raw_tracker
from bench.peers.registrars import ORB, registrars
from bench.plate import registered
from bench.scoring.registration import false_match_rate, landed
from bench.scoring.runs import read_runs
from edge.core.pose import Pose
from edge.simulator.dive import SONARS, Dive
from edge.simulator.seabed import Target
from edge.simulator.structures import plate_dive
from edge.stages.track import Tracker
from export.labels import LabelledImages

poses = st.builds(Pose, st.floats(-50, 50), st.floats(-50, 50), st.floats(-3.1, 3.1))


@given(poses, poses)
def test_poses_compose_and_invert_as_matrices_do(a, b):
    np.testing.assert_allclose((a @ b.inverse()).matrix(), a.matrix() @ np.linalg.inv(b.matrix()), atol=1e-9)


@pytest.fixture
def follow(denoise, matcher):
    def fixes(frames):
        track = raw_tracker(denoise, matcher)
        return [placed[-1][1] if (placed := track(frame)) else None for frame in frames]

    return fixes


def frames_of(dive):
    return [ping.frame for ping in dive]


@pytest.mark.parametrize("speckle", ["white", "correlated"])
@pytest.mark.parametrize("model", SONARS)
def test_a_simulated_track_is_recovered(follow, model, speckle):
    dive = Dive(70, SONARS[model], speckle, seed=11, speed=0.7)
    fixes, end = follow(frames_of(dive)), dive.track()[-1]
    assert {tracked.segment for tracked in fixes} == {0}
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


@pytest.mark.parametrize("speckle", ["white", "correlated"])
@pytest.mark.parametrize("altitude", [0.9, 30])
def test_silt_and_open_water_are_lost_and_not_reported_as_standing_still(follow, speckle, altitude):
    dive = Dive(10, SONARS[3000]._replace(altitude=altitude), speckle, texture=0, targets=(), seed=14)
    assert follow(frames_of(dive)) == [None] * 10


@pytest.mark.parametrize("texture", [0, 1])
def test_passing_fish_do_not_move_a_fixed_sonar(follow, texture):
    fish = tuple(Target("bottle", Pose(x, -0.5 + x / 9, 1.5), 0.5, 0.12, 0.12) for x in (2.2, 2.9, 3.5, 4.2))
    fixes = follow(frames_of(Dive(poses=(Pose(),) * 25, targets=fish, texture=texture, swim=0.4, seed=16)))
    assert all(fixes) or not texture
    assert {tracked.pose for tracked in fixes if tracked} == {Pose()}


def test_confidence_falls_with_the_texture(follow):
    rich, poor = (follow(frames_of(Dive(8, texture=each, targets=(), seed=17)))[-1] for each in (1.2, 0.4))
    assert 0.15 < poor.confidence < rich.confidence - 0.2 < 0.8


def test_dropped_frames_keep_the_track(follow, pings):
    fixes = follow([pings[at].frame for at in (0, 1, 2, 9, 10, 17, 35)])
    assert (*fixes[-1].pose, fixes[-1].segment) == pytest.approx((*pings[35].pose, 0), abs=0.01)


def test_the_track_resumes_after_blank_frames(follow, pings):
    blank = replace(pings[0].frame, samples=np.zeros_like(pings[0].clean))
    fixes = follow([blank if 10 <= ping.frame.index < 18 else ping.frame for ping in pings[:25]])
    assert fixes[10:18] == [None] * 8
    assert fixes[-1].segment == 0
    assert fixes[-1].pose == pytest.approx(pings[24].pose, abs=0.01)


def test_a_jump_starts_a_segment_whose_origin_is_its_first_frame(denoise, matcher, pings):
    elsewhere, track = list(Dive(3, seed=15)), raw_tracker(denoise, matcher)
    placed = [track(ping.frame) for ping in pings[:3] + elsewhere]
    assert [[tracked.segment for _, tracked in each] for each in placed] == [[0], [0], [0], [], [1, 1], [1]]
    assert placed[4][0][1].pose == Pose()
    assert placed[5][0][1].pose == pytest.approx(elsewhere[2].pose, abs=0.01)


@pytest.mark.parametrize(
    "window",
    [{"period_us": 7}, {"period_us": 24}, {"samples": 330}, {"delay_us": 6900, "samples": 500}],
    ids=str,
)
def test_a_change_of_range_and_back_keeps_the_track(follow, dive, pings, window):
    other = frames_of(replace(dive, frames=16, sonar=dive.sonar._replace(**window), targets=dive.objects()))
    own = [ping.frame for ping in pings]
    fixes = follow(own[:8] + other[8:] + own[16:24])
    assert {tracked.segment for tracked in fixes} == {0}
    assert fixes[-1].pose == pytest.approx(pings[23].pose, abs=0.03)


@pytest.mark.parametrize("blanks", [0, 2])
@pytest.mark.parametrize("speed", [0, 0.5, 3])
def test_the_track_goes_on_unbroken_once_the_altitude_is_known(matcher, speed, blanks):
    sonar = SONARS[3000]._replace(altitude=2.2, tilt_deg=42, delay_us=3400, samples=500)  # 33% short
    poses = tuple(Pose(speed * index / 15) for index in range(12))
    frames = frames_of(Dive(sonar=sonar, poses=poses, targets=(), seed=19))
    track = Tracker(matcher)
    before = [track(replace(frame, altitude=0.0)) for frame in frames[:6]][-1][-1][1]
    for frame in frames[6 : 6 + blanks]:
        track(replace(frame, altitude=0.0, samples=np.zeros_like(frame.samples)))
    track.reground(lambda frame: replace(frame, altitude=sonar.altitude))
    for frame, truth in zip(frames[6 + blanks :], poses[6 + blanks :], strict=True):
        ((_, tracked),) = track(frame)
        assert tracked.segment == 0
        assert before.pose.inverse() @ tracked.pose == pytest.approx(poses[5].inverse() @ truth, abs=0.01)


def test_the_matcher_registers_the_plate_where_orb_cannot(denoise, matcher):
    dive = plate_dive(0.6, seed=18)
    frames, ours = [denoise(frame) for frame in frames_of(dive)], registrars(matcher)["Matcher"]
    assert registered(frames, dive.track(), ours, 8) > 0.8 > registered(frames, dive.track(), ORB, 8)


def test_real_frames_eight_apart_register(data, denoise, matcher):
    runs = read_runs(data / "watertank", "train").values()
    clear = [replace(run, frames=[denoise(frame) for frame in run.frames]) for run in runs]
    assert np.mean(landed(clear, registrars(matcher)["aris-edge"], gap=8)) > 0.96


def test_real_frames_of_different_scenes_do_not_register(data, denoise, matcher):
    images = list(LabelledImages(data / "watertank/test.json"))[::3]
    assert false_match_rate(images, denoise, matcher, 150) < 0.01
