"""Which ground a frame shows, against the simulator's true shadows and in real frames."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from edge.core.config import PictureSettings
from edge.core.pose import Pose
from edge.mapping.visibility import seen_cells
from edge.simulator.artefacts import LEVELS_PER_DB, USUAL_ARTEFACTS, Artefacts, Levels
from edge.simulator.dive import SONARS, WIDE_SONAR, Dive
from edge.simulator.seabed import Target
from edge.sources import open_source

VIEW = Dive(poses=(Pose(),), targets=(Target("crate", Pose(2.8, 0.1, 0.4), 0.4, 0.3, 0.2),), small_tiles=True)


@pytest.fixture
def seen(denoise):
    """For each sample."""

    def of(frame):
        cells = seen_cells(denoise(frame))
        return cv2.resize(cells, frame.samples.shape[::-1], interpolation=cv2.INTER_NEAREST) > 0

    return of


def echo_db(dive):
    """Of the ground alone, where level seabed gives 35."""
    (ping,) = replace(dive, artefacts=Artefacts(noise_floor_db=-60), levels=Levels())
    return cv2.medianBlur(ping.clean, 5) / LEVELS_PER_DB


@pytest.mark.parametrize(
    ("changes", "most_dark"),
    [
        ({}, 0.02),
        ({"levels": Levels(gain_db=-12)}, 0.02),
        ({"texture": 0}, 0.02),
        ({"artefacts": USUAL_ARTEFACTS}, 0.3),
        ({"sonar": SONARS[3000]._replace(tilt_deg=42)}, 0.02),
        ({"sonar": SONARS[3000]._replace(altitude=2.2, tilt_deg=35), "altimeter": False}, 0.02),
        ({"sonar": WIDE_SONAR, "altimeter": False}, 0.02),
    ],
    ids=["gravel", "low gain", "silt", "artefacts", "unlit ranges", "water column", "wide fan"],
)
def test_lit_ground_is_seen_and_ground_with_no_echo_is_not(seen, changes, most_dark):
    (ping,), echo = (dive := replace(VIEW, **changes)), echo_db(dive)
    dark, shown = cv2.erode((echo < 5).view(np.uint8), np.ones((9, 3))) > 0, seen(ping.frame)
    assert dark.mean() > 0.02
    assert shown[dark].mean() < most_dark
    assert shown[echo > 25].mean() > 0.9


@pytest.mark.parametrize("place", [np.s_[400:600], np.s_[400:600, 40:80]], ids=["band", "patch"])
def test_silt_that_is_8_db_darker_than_the_gravel_around_it_is_seen(seen, place):
    (gravel,), (silt,) = replace(VIEW, targets=()), replace(VIEW, targets=(), texture=0, levels=Levels(-8))
    gravel.frame.samples[place] = silt.frame.samples[place]
    assert seen(gravel.frame)[place].mean() > 0.9


@pytest.mark.parametrize("artefacts", [Artefacts(), USUAL_ARTEFACTS], ids=["clean", "artefacts"])
def test_open_water_shows_nothing(seen, artefacts):
    (ping,) = replace(VIEW, sonar=SONARS[3000]._replace(altitude=9), artefacts=artefacts)
    assert not seen(ping.frame).any()


def test_a_real_recording_with_only_a_pattern_of_stripes_shows_next_to_nothing(seen, data):
    frames = list(open_source(data / "aris-sdk/no-scene.aris", PictureSettings()))
    assert max(seen(each).mean() for each in frames[::9]) < 0.01


def test_a_real_wide_fans_water_column_is_not_seen_and_the_seabed_beyond_it_is(seen, data):
    shown = seen(next(iter(open_source(data / "field/hover", PictureSettings(polar_fov_deg=130)))))
    assert not shown[:200].any()
    assert shown[280:, :70].mean() > 0.8


def test_a_real_shadow_is_not_seen_and_the_floor_in_front_of_it_is(seen, data):
    shown = seen(next(iter(open_source(data / "watertank/recordings/seq08.aris", PictureSettings()))))
    assert shown[320:420, 95:101].mean() < 0.1
    assert shown[20:220, 20:110].mean() > 0.95
