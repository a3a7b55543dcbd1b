"""Rocks, weed and fish, artefacts and levels, the wide fan, and where objects' echoes lie."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest

from edge.core.pose import Pose
from edge.simulator import shapes
from edge.simulator.artefacts import Artefacts, Levels
from edge.simulator.clutter import Clutter, ClutterField
from edge.simulator.dive import WIDE_SONAR, Dive
from edge.simulator.footprints import echo_outline
from edge.simulator.seabed import Target, target_rows
from edge.simulator.survey import survey_dive
from edge.simulator.variety import varied_dive
from edge.sources import Recording
from tests.helpers import succeeds

BARE = Dive(poses=(Pose(),), targets=(), texture=0, small_tiles=True)


def ranges_of(geometry):
    return geometry.range_start + geometry.range_step * np.arange(geometry.sample_count)


def change_by(target, dive=BARE):
    """The ping with the object, and what that adds to the clean image."""
    (ping,), (bare,) = replace(dive, targets=(target,)), dive
    return ping, ping.clean.astype(int) - bare.clean


def test_the_default_frames_are_those_of_earlier_releases():
    """Rounding may differ between processors, so these are means of blocks."""
    (ping,) = Dive(1)
    means = ping.frame.samples[:900].reshape(3, 300, 2, 64).mean(axis=(1, 3))
    np.testing.assert_allclose(means, [[103.322, 107.286], [109.681, 105.433], [109.394, 89.268]], atol=0.002)


@pytest.mark.parametrize("kind", [kind for kind in shapes.SHAPES if kind not in ("rock", "weed", "fish")])
def test_an_outline_fits_the_drawn_echo_on_a_slope_while_the_vehicle_rocks(kind):
    rng = np.random.default_rng(shapes.SHAPES.index(kind))
    pose, turn = Pose(*rng.uniform(-3, 3, 3)), rng.uniform(-0.8, 0.8)
    dive = replace(BARE, sonar=WIDE_SONAR, poses=(pose,), rocking_deg=3, relief=0.05, gradient=(0.08, -0.06))
    spot = pose @ Pose(yaw=turn) @ Pose(3.8, 0, rng.uniform(-3, 3))
    clearance = 0.2 * (kind in ("ball", "barrel"))
    (ping, change) = change_by(Target(kind, spot, 0.7, 0.5, 0.12, 30, clearance=clearance), dive)
    geometry = ping.frame.geometry
    rows, beams = np.nonzero(change > 25)
    ranges, bearings = echo_outline(Target(kind, spot, 0.7, 0.5, 0.12, clearance=clearance), pose, ping.frame)
    drawn = ranges_of(geometry)[rows], np.array(geometry.bearings)[beams]
    for outline, echo, blur in zip((ranges, bearings), drawn, (0.035, 0.025), strict=True):
        assert outline.min() - blur < echo.min() < echo.max() < outline.max() + blur
        assert np.ptp(echo) > 0.7 * np.ptp(outline)


def test_a_weak_object_is_told_only_by_its_shadow():
    _, change = change_by(Target("crate", Pose(2.6), 0.2, 0.2, 0.15, strength_db=-15))
    assert change.max() < 10
    assert change.min() < -40


def test_a_fish_throws_its_shadow_where_the_rays_past_it_land():
    ping, change = change_by(Target("fish", Pose(2.2), 0.1, 0.1, 0.06, clearance=0.25))
    ranges, altitude = ranges_of(ping.frame.geometry), ping.frame.altitude
    slant = math.hypot(2.2, altitude - 0.28)
    assert ranges[change[:, 64] > 20].mean() == pytest.approx(slant, abs=0.05)
    assert ranges[change[:, 64] < -30].mean() == pytest.approx(slant * altitude / (altitude - 0.28), abs=0.05)


def test_weed_lets_part_of_the_sound_through():
    shadows = [change_by(Target(kind, Pose(2.4), 0.3, 0.3, 0.2, 0))[1].min() for kind in ("rock", "weed")]
    assert shadows[0] < -50 < -30 < shadows[1] < -6


def test_rocks_and_weed_stay_where_they_are_and_fish_swim():
    def seen(sonar, time):
        field = ClutterField(Clutter(5, 1, 0.5), seed=2, scale=1)
        rows = field.in_view(sonar, BARE.geometry(), time, target_rows(()))
        fish = rows[:, shapes.SHAPE] == shapes.FISH
        return rows[~fish & (np.hypot(rows[:, shapes.X], rows[:, shapes.Y]) < 1)], rows[fish]

    (still, fish), (_, later) = seen(Pose(-3), 0), seen(Pose(-3), 1)
    assert len(still)
    np.testing.assert_array_equal(still, seen(Pose(0, 3, -math.pi / 2), 9)[0])
    np.testing.assert_allclose(np.hypot(*(later - fish)[:, [shapes.X, shapes.Y]].T), 0.3, rtol=0.01)


def test_a_reef_has_many_small_rocks_and_some_as_large_as_the_objects():
    dive = survey_dive(50, 1, reef=True)
    targets = target_rows(dive.objects())
    wide = replace(dive, sonar=WIDE_SONAR._replace(period_us=60)).geometry()
    rows = ClutterField(dive.clutter, dive.seed, 1).in_view(Pose(), wide, 0, targets)
    places = rows[:, [shapes.X, shapes.Y]]
    among = np.all((places > targets[:, 1:3].min(axis=0)) & (places < targets[:, 1:3].max(axis=0)), axis=1)
    lengths = rows[among & (rows[:, shapes.SHAPE] == shapes.ROCK), shapes.LENGTH]
    assert np.sum(among & (rows[:, shapes.SHAPE] == shapes.WEED)) > 50
    assert len(lengths) > 400
    assert 10 <= np.sum(lengths > targets[:, shapes.LENGTH].min()) < 0.1 * len(lengths)


def test_side_lobes_draw_an_arc_and_multipath_a_later_ghost():
    bright = Target("crate", Pose(2.6), 0.2, 0.2, 0.15, 25)
    _, plain = change_by(bright)
    _, arc = change_by(bright, replace(BARE, artefacts=Artefacts(side_lobes=0.1)))
    _, ghost = change_by(bright, replace(BARE, artefacts=Artefacts(multipath=0.1)))
    front = plain[:, 64].argmax()
    assert plain[front, 5] == 0 < 20 < arc[front, 5]
    assert np.flatnonzero(ghost[:, 64] > 25)[-1] > np.flatnonzero(plain[:, 64] > 25)[-1] + 15


def test_the_fixed_pattern_stays_with_the_sonar():
    water = replace(BARE, sonar=BARE.sonar._replace(altitude=30), poses=(Pose(), Pose(1, 2, 3)))
    first, second = (ping.clean for ping in replace(water, artefacts=Artefacts(fixed_pattern_db=1)))
    np.testing.assert_array_equal(first, second)
    assert first[500].std() > 2 < first[:, 64].std()


def test_a_stretch_saturates_the_shares_asked_for():
    (ping,) = replace(BARE, levels=Levels(exponent=0.5, stretch=(2, 95)))
    shares = np.mean(ping.frame.samples == 0), np.mean(ping.frame.samples == 255)
    assert shares == pytest.approx((0.02, 0.05), abs=0.005)


def test_the_wide_fan_is_even_in_sine_and_dark_short_of_the_seabed():
    ((frame, _, clean),) = replace(BARE, sonar=WIDE_SONAR._replace(wide_beams=512))
    bearings = np.array(frame.geometry.bearings)
    assert (frame.header, frame.samples.shape, frame.altitude) == (None, (600, 512), WIDE_SONAR.altitude)
    assert np.degrees(np.ptp(bearings)) == pytest.approx(130)
    assert np.ptp(np.diff(np.sin(bearings))) < 1e-12
    assert clean[ranges_of(frame.geometry) < frame.altitude].max() + 40 < clean[300, 256]


@pytest.mark.parametrize("seed", range(20, 26))
def test_a_varied_dive_has_up_to_four_objects_in_each_view(seed):
    dive = varied_dive(seed, 2)
    assert dive == varied_dive(seed, 2)
    seen = []
    for frame, pose, _ in dive:
        geometry = frame.geometry
        own = [each for each in dive.objects() if math.dist(each.pose[:2], pose[:2]) < geometry.range_end]
        assert len(own) <= 4
        for ranges, bearings in (echo_outline(each, pose, frame) for each in own):
            assert geometry.range_start < ranges.max() > ranges.min() < geometry.range_end
            assert geometry.bearings[0] < bearings.max() > bearings.min() < geometry.bearings[-1]
        seen += own
    assert tuple(seen) == dive.objects()


def test_simulate_writes_a_reef_with_artefacts(tmp_path):
    options = "--seconds", 0.1, "--ground", "reef", "--artefacts", "--stretch"
    succeeds("simulate", "--out", tmp_path / "a.aris", *options)
    assert np.mean(next(iter(Recording(tmp_path / "a.aris"))).samples == 255) == pytest.approx(
        0.01, abs=0.003
    )
    truth = json.loads((tmp_path / "a.truth.json").read_text())
    assert truth["format"] == 1
    assert {"kind", "pose", "length", "width", "height"} <= truth["objects"][0].keys()
