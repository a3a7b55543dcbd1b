"""Tracking in wide fans and at a frame a second, where no prediction holds."""

import math
from dataclasses import replace
from functools import cache
from itertools import accumulate, pairwise

import numpy as np
import pytest

from bench.field import pairs_of
from edge.core.config import PictureSettings
from edge.core.pose import Pose
from edge.simulator.artefacts import USUAL_ARTEFACTS, Levels
from edge.simulator.clutter import Clutter
from edge.simulator.dive import SONARS, WIDE_SONAR, Dive
from edge.simulator.seabed import Target
from edge.sources.polar import PolarReaders
from edge.stages.texture import texture
from edge.stages.track import Tracker
from export.labels import LabelledImages
from tests.patterns import pattern, with_samples

POLAR = PictureSettings(polar_fov_deg=130)
STRETCHED = {"speckle": "smooth", "levels": Levels(0, 0.5, (1, 99)), "artefacts": USUAL_ARTEFACTS}


def jerky(count, stride, turn_deg, seed):
    steps = np.random.default_rng(seed).uniform([0, -0.3, -1], [1, 0.3, 1], (count - 1, 3))
    steps *= stride, stride, math.radians(turn_deg)
    return tuple(accumulate((Pose(*step) for step in steps.tolist()), Pose.__matmul__, initial=Pose()))


@cache
def wide_pings(beams):
    """Their times say 10 Hz, as those of pictures would, and are wrong."""
    sonar, poses = WIDE_SONAR._replace(wide_beams=beams, samples=300, period_us=32), jerky(6, 1.0, 40, beams)
    scene = {"clutter": Clutter(3, 1.5), "rocking_deg": 5, "small_tiles": True}
    return list(Dive(sonar=sonar, poses=poses, seed=beams, **scene, **STRETCHED))


def follow(frames):
    """The poses that are published, so none for a frame that only later becomes an origin."""
    track = Tracker(None)
    return [placed[-1][1] if (placed := track(frame)) else None for frame in frames]


def worst_step(tracked, pings):
    """How far a step misplaces the seabed half way down the range, as a share of the range."""
    far = pings[0].frame.geometry.range_end
    ours, truth = (
        [(a.pose.inverse() @ b.pose @ Pose(far / 2))[:2] for a, b in pairwise(each)]
        for each in (tracked, pings)
    )
    return max(map(math.dist, ours, truth)) / far


def as_pictures(samples):
    readers = PolarReaders(POLAR)
    pictures = (each[:, ::-1] for each in samples)
    return [readers.for_picture(each, "")(each, at, at / 15, None) for at, each in enumerate(pictures)]


@pytest.mark.parametrize("beams", [256, 512])
def test_a_wide_fan_is_followed_through_leaps_over_rocks_and_weed(beams):
    tracked = follow(ping.frame for ping in wide_pings(beams))
    assert [each.segment for each in tracked] == [0] * 6
    assert worst_step(tracked, wide_pings(beams)) < 0.015


@pytest.mark.parametrize("rings", [0, 1])
def test_faint_ground_is_followed_at_a_frame_a_second_while_the_sonar_pitches(rings):
    sonar, poses = SONARS[3000]._replace(frame_rate=1.0), jerky(6, 0.6, 6, seed=71)
    pings = list(Dive(sonar=sonar, poses=poses, texture=0.6, targets=(), rocking_deg=3, small_tiles=True))
    fixed = rings * pattern("rings", pings[0].clean.shape, seed=44)
    tracked = follow(with_samples(ping.frame, ping.frame.samples + fixed) for ping in pings)
    assert [each.segment for each in tracked] == [0] * 6
    assert worst_step(tracked, pings) < 0.025  # the roll alone shifts the view by up to 0.02


def test_wide_views_of_different_places_do_not_match():
    frames = [ping.frame for ping in wide_pings(256)]
    flipped = [replace(frame, samples=frame.samples[:, ::-1].copy()) for frame in frames]
    assert [follow(pair)[1] for pair in zip(frames, flipped[::-1], strict=True)] == [None] * 6


@pytest.mark.parametrize("altitude", [1.3, 30])
def test_stretched_frames_of_silt_and_open_water_never_match(altitude):
    sonar = WIDE_SONAR._replace(altitude=altitude, samples=300, period_us=32)
    dive = Dive(4, sonar, texture=0, targets=(), speed=3, small_tiles=True, **STRETCHED)
    assert follow(ping.frame for ping in dive)[1:] == [None] * 3


def test_fish_do_not_move_a_fixed_sonar_at_a_frame_a_second():
    fish = tuple(Target("bottle", Pose(x, -0.5 + x / 9, 1.5), 0.5, 0.12, 0.12) for x in (2.2, 2.9, 3.5, 4.2))
    sonar = SONARS[3000]._replace(frame_rate=1.0)
    dive = Dive(sonar=sonar, poses=(Pose(),) * 5, targets=fish, texture=0.45, swim=0.1, small_tiles=True)
    assert {each.pose for each in follow(ping.frame for ping in dive) if each} == {Pose()}


def test_the_water_column_is_left_out_but_not_what_stands_in_it():
    samples = np.random.default_rng(0).integers(0, 20, (400, 256), np.uint8)
    samples[240:] += 100
    empty = texture(as_pictures([samples])[0])[0]
    samples[200:240, 100:150] = 200
    occupied = texture(as_pictures([samples])[0])[0]
    for layer, nearest in (empty, 2.4), (occupied, 2.0):
        assert np.hypot(*layer.points[:2]).min() == pytest.approx(nearest, abs=0.1)


def test_a_picture_at_a_new_unknown_range_starts_a_segment_at_once():
    samples = [ping.frame.samples for ping in wide_pings(256)]
    zoomed = np.repeat(samples[0][:150], 2, axis=0)
    tracked = follow(as_pictures([samples[0], samples[0], zoomed, zoomed]))
    assert [each.segment for each in tracked] == [0, 0, 1, 1]


def test_the_measure_on_real_frames_tells_tracking_from_standing_still(data):
    images = list(LabelledImages(data / "field/hover.json", settings=POLAR))[16:37]
    frames, pairs = [image.frame for image in images], pairs_of(images)
    poses = dict(zip((frame.source for frame in frames), follow(frames), strict=True))
    assert np.mean([pair.is_kept(pair.tracked(poses)) for pair in pairs]) > 0.7
    assert np.mean([pair.is_kept(np.eye(2, 3)) for pair in pairs]) < 0.4
