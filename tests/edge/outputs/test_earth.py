"""Mounting and georeferencing through `process`, read back with GDAL and judged by geodesics."""

import json
import math
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod
from rasterio.warp import transform

from edge.core.ground import Ground
from edge.sources import Recording
from tests.helpers import fan_picture, in_process, json_lines, save

GEOD = Geod(ellps="WGS84")


@pytest.fixture
def processed(process_tire, tmp_path):
    return partial(process_tire, tmp_path)


def reached(longitude, latitude, heading, x, y):
    return GEOD.fwd(longitude, latitude, heading - math.degrees(math.atan2(y, x)), math.hypot(x, y))[:2]


def assert_tire_at(folder, expected):
    (feature,) = json.loads((folder / "contacts.geojson").read_bytes())["features"]
    assert GEOD.inv(*feature["geometry"]["coordinates"], *expected)[2] < 0.1
    with rasterio.open(folder / "mosaic.tif") as mosaic:
        assert mosaic.nodata == 0
        east, north = mosaic.xy(*np.argwhere(mosaic.read(1) > 118).mean(axis=0))
        assert GEOD.inv(*np.ravel(transform(mosaic.crs, "EPSG:4326", [east], [north])), *expected)[2] < 0.15


def test_the_settings_place_the_mosaic_and_contacts(processed, tmp_path):
    """The sonar looks to port, from 2 m ahead of the antenna, at the edge of a UTM zone."""
    printed = processed(
        "[georeference]\nlatitude_deg = -63.5\nlongitude_deg = -60.01\nheading_deg = 0\n"
        "[mounting]\nforward = 2\nyaw_deg = 90"
    )
    assert "EPSG:32720, position from the settings" in printed
    assert_tire_at(tmp_path, reached(-60.01, -63.5, 0, 2 + 0.4, 3.3))


@pytest.mark.parametrize(("field", "reading"), [("Heading", 231.0), ("CompassHeading", 224.0)])
def test_the_headers_place_them(processed, tire, tmp_path, field, reading):
    def fields(pose):
        longitude, latitude = reached(179.99999, 52.0, 231, pose.x // 0.1 * 0.1, 0)
        return {"Longitude": longitude, "Latitude": latitude, field: reading}

    processed("[georeference]\ndeclination_deg = 7", fields)
    assert_tire_at(tmp_path, reached(179.99999, 52.0, 231, *tire.pose[:2]))


def test_a_position_without_a_heading_places_nothing_and_says_so(processed, tmp_path):
    assert "NOT PLACED" in processed("[georeference]\nlatitude_deg = 1\nlongitude_deg = 2")
    assert not (tmp_path / "contacts.geojson").exists()


def test_upside_down_with_altitude_from_the_settings(processed, past_a_tire, tmp_path):
    processed(
        "[mounting]\nupside_down = true\naltitude = 0.9",
        lambda pose: {"Altitude": 0, "SonarTilt": 0},
        beams=-1,
    )
    last = json_lines(tmp_path / "frames.jsonl")[-1]
    assert last["pose"]["x"] == pytest.approx(0.33, abs=0.004)  # slant range would give 0.31
    assert last["proposals"][0]["bearing"] == pytest.approx(-0.13, abs=0.02)
    denoised = next(iter(Recording(tmp_path / "denoised.aris"))).samples
    assert np.std(denoised[:, ::-1] - past_a_tire[0].clean.astype(float)) < 5


def test_an_upside_down_pictures_box_stays_on_its_object(past_a_tire, tmp_path):
    frame = past_a_tire[0].frame
    picture, (column, _) = fan_picture(replace(frame, samples=frame.samples[:, ::-1]))
    save(tmp_path / "a.png", picture)
    (tmp_path / "a.toml").write_text("[mounting]\nupside_down = true")
    in_process("process", tmp_path / "a.png", "--out", tmp_path / "out", "--config", tmp_path / "a.toml")
    best = json_lines(tmp_path / "out/frames.jsonl")[0]["proposals"][0]
    assert best["bearing"] < 0
    assert best["box_px"][0] + best["box_px"][2] / 2 == pytest.approx(column - 0.41 / 0.006, abs=15)


@given(st.floats(0.1, 3), st.floats(0, 1.2), st.floats(0.5, 20), st.floats(-0.25, 0.25))
def test_slant_range_agrees_with_a_rotation_in_three_dimensions(altitude, tilt, x, slope):
    y, cos, sin = slope * x, math.cos(tilt), math.sin(tilt)
    ahead, port, up = np.array([[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]]) @ (x, y, -altitude)
    place = Ground(altitude, tilt).places(math.hypot(ahead, port, up), math.atan2(port, ahead))
    assert place == pytest.approx((x, y), abs=1e-6)
