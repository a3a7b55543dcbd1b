import json

import numpy as np
import pytest

from edge.core.pose import Pose
from edge.simulator.dive import SONARS, Dive
from edge.simulator.seabed import Target
from edge.sources import Recording
from tests.helpers import refusal, succeeds


def correlation(a, b):
    return np.corrcoef(a.ravel(), b.ravel())[0, 1]


@pytest.mark.parametrize(("kind", "along", "across"), [("white", 0.14, 0.02), ("correlated", 0.69, 0.27)])
def test_speckle_is_fresh_and_as_correlated_as_real_data(kind, along, across):
    first, second = (p.frame.samples - p.clean.astype(float) for p in Dive(speckle=kind, poses=(Pose(),) * 2))
    assert (first.mean(), first.std()) == pytest.approx((0, 13), abs=0.7)
    assert correlation(first[1:], first[:-1]) == pytest.approx(along, abs=0.02)
    assert correlation(first[:, 1:], first[:, :-1]) == pytest.approx(across, abs=0.02)
    assert abs(correlation(first, second)) < 0.02


def test_a_crate_gives_a_highlight_and_the_shadow_that_its_height_implies():
    crate = Target("crate", Pose(3.0, -0.4), 0.3, 0.3, 0.15)
    (ping,), (bare,) = (Dive(poses=(Pose(),), targets=targets, texture=0) for targets in ((crate,), ()))
    geometry, altitude = ping.frame.geometry, ping.frame.altitude
    change = ping.clean.astype(int) - bare.clean
    ranges = geometry.range_start + geometry.range_step * np.arange(geometry.sample_count)
    beam = np.searchsorted(geometry.bearings, np.arctan2(-0.4, 3))
    assert beam < 64
    assert not change[:, 64:].any()
    front, back = np.hypot(2.85, 0.38), np.hypot(3.15, 0.42)
    assert ranges[change[:, beam] > 25][0] == pytest.approx(np.hypot(front, altitude - 0.15), abs=0.04)
    shadow_end = np.hypot(back * altitude / (altitude - 0.15), altitude)
    assert ranges[change[:, beam] < -25][-1] == pytest.approx(shadow_end, abs=0.08)  # its edges are round


def test_insonification_is_uneven():
    ((_, _, clean),) = Dive(poses=(Pose(),), targets=(), texture=0)
    assert clean[400, 64] > max(clean[0, 64], clean[400, 0], clean[400, -1]) + 10


@pytest.mark.parametrize("model", SONARS)
def test_simulate_writes_a_true_recording_with_its_truth(tmp_path, model):
    arguments = "simulate", "--out", tmp_path / "a.aris", "--seconds", 0.4, "--model", model, "--seed", 3
    succeeds(*arguments)
    dive = Dive(round(0.4 * SONARS[model].frame_rate), SONARS[model], seed=3)
    files = (
        Recording(tmp_path / "a.aris"),
        Recording(tmp_path / "a.clean.aris"),
        np.loadtxt(tmp_path / "a.truth.tum"),
    )
    for ping, frame, clean, row in zip(dive, *files, strict=True):
        np.testing.assert_array_equal([frame.samples, clean.samples], [ping.frame.samples, ping.clean])
        assert (frame.geometry, frame.time) == (ping.frame.geometry, ping.frame.time)
        assert (row[1], row[2], 2 * np.arctan2(row[6], row[7])) == pytest.approx(ping.pose, abs=1e-5)
    assert (
        json.loads((tmp_path / "a.truth.json").read_text())["objects"][0]["pose"]["x"]
        == dive.objects()[0].pose.x
    )
    assert "exists" in refusal(*arguments)
