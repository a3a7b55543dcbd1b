"""Patterns that are fixed to the sonar, in simulation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.harness.stages import raw_tracker
from edge.core.pose import Pose
from edge.kernels.levels import remove_components
from edge.simulator.dive import SONARS, Dive
from edge.simulator.seabed import GROUNDS, Target
from tests.patterns import PATTERNS, empty_water, pattern, with_samples


@pytest.fixture
def placed(denoise, matcher):
    def by_index(frames):
        track = raw_tracker(denoise, matcher)
        return {frame.index: tracked for each in frames for frame, tracked in track(each)}

    return by_index


@pytest.fixture(scope="module")
def faint():
    return list(Dive(14, texture=0.45, targets=(), seed=42))


@pytest.fixture(scope="module")
def silt():
    return list(Dive(6, texture=0, targets=(), seed=43))


def under(kind, pings):
    fixed = pattern(kind, pings[0].clean.shape, seed=44)
    return [with_samples(ping.frame, ping.frame.samples + fixed) for ping in pings]


@given(st.integers(0, 999), st.integers(32, 300), st.integers(16, 128))
def test_removing_components_leaves_what_a_singular_value_decomposition_does(seed, rows, beams):
    rng = np.random.default_rng(seed)
    down, across = (np.linalg.qr(rng.normal(size=(side, 3)))[0] for side in (rows, beams))
    levels = (down * [4000, 1000, 250] @ across.T + rng.normal(size=(rows, beams))).astype(np.float32)
    expected = np.linalg.norm(np.linalg.svd(levels, compute_uv=False)[3:])
    remove_components(levels, 3)
    assert np.linalg.norm(levels) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("kind", PATTERNS)
def test_frames_of_empty_water_never_match(placed, kind):
    for seed in range(20, 24):
        assert set(placed(empty_water(kind, seed, 4))) <= {0}  # a first frame is judged alone


@pytest.mark.parametrize("kind", ["rings", "reflections"])
def test_a_first_frame_that_is_plainly_a_pattern_starts_no_track(placed, kind):
    assert placed(empty_water(kind, 4, 1)) == {}


@pytest.mark.parametrize("kind", ["one_ping", "stripes", "several"])
def test_a_pattern_over_silt_is_not_standing_still(placed, silt, kind):
    assert set(placed(under(kind, silt))) <= {0}


@pytest.mark.parametrize("kind", ["spokes", "rings", "stripes", "several"])
def test_faint_ground_is_followed_under_a_pattern(placed, faint, kind):
    poses = [tracked.pose for tracked in placed(under(kind, faint)).values()]
    np.testing.assert_allclose(poses, [ping.pose for ping in faint], atol=0.03)


def test_a_sonar_that_leaves_the_bed_has_no_pose_until_it_is_back(placed, pings):
    water = list(Dive(16, SONARS[3000]._replace(altitude=30), targets=(), seed=45))
    tracked = placed(under("several", pings[:6] + water[6:] + pings[16:22]))
    assert list(tracked) == [*range(6), *range(16, 22)]
    moved = tracked[16].pose.inverse() @ tracked[21].pose
    assert moved == pytest.approx(pings[16].pose.inverse() @ pings[21].pose, abs=0.015)


@pytest.mark.parametrize("ground", GROUNDS)
def test_a_fixed_sonar_stays_fixed_when_dim_or_under_a_pattern(placed, ground):
    pings = list(Dive(poses=(Pose(),) * 8, targets=(), ground=ground, seed=46))
    dim = [with_samples(ping.frame, ping.frame.samples / 2) for ping in pings]
    for frames in dim, under("spokes", pings):
        assert [(tracked.pose, tracked.segment) for tracked in placed(frames).values()] == [(Pose(), 0)] * 8


def test_a_fixed_sonar_under_a_pattern_is_seen_to_set_off(placed):
    poses = tuple(Pose(0.01 * max(index - 8, 0)) for index in range(18))
    tracked = placed(under("stripes", list(Dive(poses=poses, targets=(), seed=47))))
    assert tracked[8].pose == Pose()
    assert tracked[17].pose == pytest.approx(poses[17], abs=0.015)


def test_a_lone_object_on_silt_does_not_hold_a_moving_sonar_still(placed):
    crate = Target("crate", Pose(3.3, 0.1, 0.5), 0.45, 0.3, 0.14)
    poses = tuple(Pose(0.025 * index) for index in range(8))
    tracked = placed(ping.frame for ping in Dive(poses=poses, texture=0, targets=(crate,), seed=48))
    assert set(tracked) <= {0}
