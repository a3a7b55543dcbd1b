import math
from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from bench.altitude import aimed_dive
from bench.scoring.runs import read_runs
from edge.core.pose import Pose
from edge.core.results import TrackedPose
from edge.stages.flow import flow_between
from edge.stages.ground_estimator import GroundEstimator
from edge.stages.track import Tracker

SEED = 31


def blank(frame):
    return replace(frame, altitude=0.0, tilt=0.0)


def with_tilt(frame):
    return replace(frame, altitude=0.0, tilt_basis="measured")


def with_both(frame):
    return replace(frame, altitude_basis="measured", tilt_basis="measured")


def frames_of(dive):
    return [ping.frame for ping in dive]


@pytest.fixture(scope="module")
def level_dive():
    return aimed_dive(2.0, 35, SEED, frames=70)


@pytest.fixture(scope="module")
def level(level_dive):
    return frames_of(level_dive)


@pytest.fixture
def follow(matcher, denoise):
    def run(frames):
        """The estimator, the tracked frames with their poses, and the indices of the revisions."""
        estimator, track, tracked, revisions = GroundEstimator(), Tracker(matcher), [], []
        for frame in frames:
            tracked += (latest := track(estimator.grounded(frame)))
            # As in the pipeline, the tracker has raw frames and the estimator denoised ones.
            if estimator.observe([(denoise(each), pose) for each, pose in latest]):
                track.reground(estimator.grounded)
                revisions.append(frame.index)
        return estimator, tracked, revisions

    return run


def length_error(dive, tracked, first):
    ours, true = [pose.pose for _, pose in tracked], dive.track()
    assert len(ours) == len(true)
    return math.dist(ours[first][:2], ours[-1][:2]) / math.dist(true[first][:2], true[-1][:2]) - 1


def test_altitude_and_tilt_are_found_from_the_images(follow, level_dive, level):
    estimator, tracked, revisions = follow(map(blank, level))
    (first, _), (last, _) = tracked[0], tracked[-1]
    assert (first.altitude, first.altitude_basis, first.tilt_basis) == (0, "assumed", "assumed")
    assert (last.altitude_basis, last.tilt_basis, last.slope) == ("estimated", "estimated", 0)
    assert last.altitude == pytest.approx(2.0, rel=0.04)
    assert math.degrees(last.tilt) == pytest.approx(35, abs=2)
    assert 1 <= len(revisions) <= 4
    assert abs(length_error(level_dive, tracked, revisions[-1])) < 0.01
    assert estimator.history.at(first.time).altitude == pytest.approx(2.0, rel=0.05)


def test_a_measured_altitude_is_kept_and_gives_the_tilt(follow, level):
    _, tracked, _ = follow(replace(frame, altitude_basis="given", tilt=0.0) for frame in level)
    assert {(frame.altitude, frame.altitude_basis) for frame, _ in tracked} == {(2.0, "given")}
    assert math.degrees(tracked[-1][0].tilt) == pytest.approx(35, abs=1.5)


def test_measured_frames_pass_untouched(follow, level):
    frames = list(map(with_both, level[:30]))
    _, tracked, revisions = follow(frames)
    assert all(ours is theirs for ours, (theirs, _) in zip(frames, tracked, strict=True))
    assert not revisions


def test_an_altimeter_that_drops_out_is_carried_on(follow, level_dive, level):
    _, tracked, revisions = follow([*map(with_both, level[:10]), *map(with_tilt, level[10:])])
    assert (tracked[10][0].altitude, tracked[10][0].altitude_basis) == (2.0, "estimated")
    np.testing.assert_allclose([frame.altitude for frame, _ in tracked], 2.0, rtol=0.04)
    assert abs(length_error(level_dive, tracked, 0)) < 0.01
    assert not revisions


def test_a_tilt_sensor_gives_the_slope_and_horizontal_lengths(follow):
    dive = aimed_dive(2.0, 25, SEED, slope_deg=12, frames=90)
    _, tracked, revisions = follow(map(with_tilt, frames_of(dive)))
    assert math.degrees(tracked[-1][0].slope) == pytest.approx(12, abs=2)
    assert abs(length_error(dive, tracked, revisions[-1])) < 0.01


def test_a_changing_altitude_is_followed(follow):
    dive = replace(aimed_dive(2.0, 30, SEED, slope_deg=-5, frames=80, window=(3, 8)), holds_depth=True)
    estimator, tracked, _ = follow(map(blank, frames_of(dive)))
    assert dive.altitudes()[-1] > 2.6
    assert tracked[-1][0].altitude == pytest.approx(dive.altitudes()[-1], rel=0.06)
    assert estimator.history.at(tracked[0][0].time).altitude == pytest.approx(2.0, rel=0.06)


@pytest.mark.parametrize(
    "step", [Pose(), Pose(y=0.06), Pose(yaw=0.015)], ids=["fixed", "sideways", "panning"]
)
def test_nothing_is_guessed_without_travel_ahead(follow, level_dive, step):
    poses = tuple(Pose(*(at * part for part in step)) for at in range(36))
    _, tracked, revisions = follow(map(blank, frames_of(replace(level_dive, poses=poses))))
    assert {(frame.altitude_basis, frame.tilt_basis) for frame, _ in tracked} == {("assumed", "assumed")}
    assert not revisions


def test_nothing_is_guessed_from_poses_that_the_images_do_not_bear_out(level):
    estimator = GroundEstimator()
    for at, frame in enumerate(level[0:1] + level[35:36] + level[69:] + level[10:11]):
        assert not estimator.observe([(replace(blank(frame), time=at), TrackedPose(0.6 * at, 0, 0, 0))])


def test_views_that_share_nothing_have_no_flow(level):
    assert not flow_between(level[0], level[1], Pose(x=50)).weights.any()


def test_pictures_of_assumed_scale_get_no_altitude(follow, level):
    geometry = structs.replace(level[0].geometry, scale_assumed=True)
    _, tracked, _ = follow(replace(blank(frame), geometry=geometry) for frame in level[:40])
    assert {frame.altitude_basis for frame, _ in tracked} == {"assumed"}


def test_real_runs_that_hardly_travel_stay_assumed(follow, data):
    for run in read_runs(data / "watertank", "train").values():
        assert not follow(run.frames)[2]
