"""Painting, tiles and the survey file, from frames whose poses are given."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.core.pose import Pose
from edge.core.raster import Grid
from edge.core.results import TrackedPose
from edge.core.tiles import ZOOM_LEVELS, TileKey
from edge.mapping.lighting import SEABED_LEVEL
from edge.mapping.mosaic import Mosaic
from edge.mapping.patch import Patch, PatchImage
from edge.mapping.survey import Survey
from edge.mapping.survey_file import SurveyFile
from edge.outputs.mosaic_files import PREVIEW_SIDE, overview, write_tiff
from edge.simulator.dive import Dive
from edge.util.errors import UserError
from tests.helpers import polar_at


@pytest.fixture(scope="module")
def surveyed(tmp_path_factory):
    def survey_of(looks):
        path = tmp_path_factory.mktemp("survey") / "survey.sqlite"
        survey = Survey(path, 0.5)
        for frame, pose in looks:
            survey.add([(frame, TrackedPose(*pose, 0))], [])
        survey.close()
        file = SurveyFile(path)
        return file, file.segments()[0]

    return survey_of


@pytest.fixture(scope="module")
def plain(pings):
    return replace(pings[0].frame, altitude=0.0, samples=np.full_like(pings[0].clean, SEABED_LEVEL))


def with_spots(frame, level=200, rows=slice(300, 680)):
    """Few enough that they do not count as uneven light."""
    samples, spots = (
        frame.samples.copy(),
        np.indices(frame.samples.shape) // np.array([30, 8])[:, None, None] % 4,
    )
    samples[rows][~spots.any(axis=0)[rows]] = level
    return replace(frame, samples=cv2.GaussianBlur(samples, (0, 0), sigmaX=1.5, sigmaY=6))


def level_at(mosaic, x, y):
    return mosaic.image[
        int((mosaic.top - x) / mosaic.metres_per_px), int((mosaic.left - y) / mosaic.metres_per_px)
    ]


@settings(max_examples=10)
@given(st.builds(Pose, st.floats(-300, 300), st.floats(-300, 300), st.floats(-3.2, 3.2)))
def test_a_frame_is_painted_whole_at_its_pose_in_any_direction(surveyed, plain, tmp_path_factory, pose):
    frame, path = with_spots(plain), tmp_path_factory.getbasetemp() / "mosaic.tif"
    write_tiff(*surveyed([(frame, pose)]), path, scale_assumed=False)
    painted = np.pad(cv2.imread(str(path), cv2.IMREAD_UNCHANGED), 50)
    with tifffile.TiffFile(path) as tiff:
        correction = json.loads(tiff.pages[0].description)
    offsets = (np.moveaxis(np.indices(painted.shape), 0, -1) - 49.5) * correction["metres_per_px"]
    points = pose.inverse().apply((correction["x_top"], correction["y_left"]) - offsets)
    expected = polar_at(frame, points[..., 0], points[..., 1])
    assert np.count_nonzero((painted > 0) != (expected > 0)) < 0.005 * np.count_nonzero(expected)
    assert np.abs(painted - expected)[cv2.erode(painted, np.ones((5, 5))) > 0].max() < 4


def test_uneven_light_and_a_change_of_gain_leave_no_seam(surveyed):
    poses = tuple(Pose(0, 0.1 * index) for index in range(40))
    pings = list(Dive(poses=poses, texture=0, targets=()))
    assert np.ptp(pings[0].clean) > 40
    looks = [
        (replace(each.frame, samples=each.clean + 30 * (at > 20)), each.pose) for at, each in enumerate(pings)
    ]
    image = overview(
        *surveyed((replace(frame, samples=frame.samples.astype(np.uint8)), pose) for frame, pose in looks)
    ).image
    assert np.abs(np.percentile(image[image > 0], (1, 99)) - SEABED_LEVEL).max() <= 4


def test_the_nearer_look_prevails(surveyed, plain):
    """Two looks at one spot, from 2 m and from 4 m, disagree."""
    samples = plain.samples.copy()
    samples[115:155, 54:74] = 190
    far, near = (plain, Pose()), (replace(plain, samples=samples), Pose(2))
    for looks in ((far, near), (near, far)):
        assert level_at(overview(*surveyed(looks)), 4, 0) > 175


@pytest.mark.parametrize("zooms", [(1, 8), (8, 1), (1, 0.4)], ids=str)
def test_a_change_of_range_keeps_the_detail_and_a_sane_number_of_tiles(surveyed, plain, zooms):
    old, looks = plain.geometry, []
    for zoom in zooms:
        geometry = type(old)(old.range_start * zoom, old.range_step * zoom, old.sample_count, old.bearings)
        looks.append((replace(plain, geometry=geometry), Pose()))
    file, segment = surveyed(looks)
    assert segment.metres_per_px == pytest.approx(0.0058 * max(min(zooms), max(zooms) / 4), rel=0.05)
    mosaic = overview(file, segment)
    assert mosaic.top == pytest.approx(old.range_end * max(zooms), rel=0.01)
    assert [level_at(mosaic, 3 * zoom, 0) for zoom in zooms] == [SEABED_LEVEL] * 2


def test_a_spot_seen_once_outlasts_a_long_inspection_beside_it(surveyed, plain):
    once = [(with_spots(plain), Pose(0, 0.9))]
    before, after = (
        overview(*surveyed(once + [(plain, Pose(-2 * (at % 2))) for at in range(count)])) for count in (0, 60)
    )
    line = [(x, 1.3) for x in np.arange(2.7, 3.8, 0.02)]
    assert max(level_at(before, *place) for place in line) > 120
    assert [level_at(after, *place) for place in line] == [level_at(before, *place) for place in line]


def test_a_long_diagonal_track_costs_its_length_and_not_its_bounding_box(surveyed, plain, tmp_path):
    file, segment = surveyed((plain, Pose(-metres, metres)) for metres in range(0, 200, 10))
    counts = [len(file.tile_keys(level, 0)) for level in range(ZOOM_LEVELS)]
    assert 20 * 12 >= counts[0] > counts[2] > counts[-1] > 0
    image = overview(file, segment).image
    assert PREVIEW_SIDE / 2.2 < max(image.shape) <= PREVIEW_SIDE
    assert set(np.unique(image)) == {0, SEABED_LEVEL}
    write_tiff(file, segment, tmp_path / "long.tif", scale_assumed=False)
    assert (tmp_path / "long.tif").stat().st_size < 8e6


def test_a_foreign_or_newer_file_is_named(tmp_path):
    (tmp_path / "text").write_text("words" * 99)
    SurveyFile(tmp_path / "newer", "create").close()
    for name, statement in (("other", "CREATE TABLE a(b)"), ("newer", "PRAGMA user_version = 99")):
        with closing(sqlite3.connect(tmp_path / name)) as database:
            database.execute(statement)
    for name, cause in (
        ("text", "cannot open"),
        ("other", "not an aris-edge survey"),
        ("newer", "format 99"),
    ):
        with pytest.raises(UserError, match=cause):
            SurveyFile(tmp_path / name)


@pytest.mark.parametrize("zoom", [1, 3.5])
def test_the_mosaic_nearby_is_the_stored_one_with_its_frame_in(plain, tmp_path, zoom):
    old, survey, shown = plain.geometry, Survey(tmp_path / "survey", 0.5), []
    wide = type(old)(old.range_start * zoom, old.range_step * zoom, old.sample_count, old.bearings)
    poses = [Pose(0.8 * at, 0.3 * at, 0.1 * at) for at in range(6)]
    for at, pose in enumerate(poses):
        frame = with_spots(replace(plain, geometry=wide if at > 3 else old), 140 + 20 * at)
        survey.add([(frame, TrackedPose(*pose, 0))], [], lambda _, window: shown.append(window))
        survey.painter.draw_all()
    survey.close()
    with closing(SurveyFile(tmp_path / "survey")) as file:
        stored = overview(file, file.segments()[0])
    image, top, left, scale = (getattr(shown[-1], name) for name in ("image", "top", "left", "metres_per_px"))
    assert (len(shown), max(image.shape) <= 1026) == (6, True)
    points = (top, left) - (np.argwhere(cv2.erode(image, np.ones((9, 9))))[::97] + 0.5) * scale
    errors = [int(level_at(shown[-1], *point)) - level_at(stored, *point).item() for point in points]
    assert np.mean(np.abs(errors)) < 1
    assert image.max() > SEABED_LEVEL + 60


def test_every_tile_in_view_is_drawn_in_each_round_however_fine_the_mosaic(plain, tmp_path):
    old, survey = plain.geometry, Survey(tmp_path / "survey", 0.5)
    wide = type(old)(old.range_start * 4, old.range_step * 4, old.sample_count, old.bearings)
    survey.add([(plain, TrackedPose(0, 0, 0, 0))], [])
    survey.painter.draw_all()
    survey.add([(replace(plain, geometry=wide), TrackedPose(0, 0, 0.7, 0))], [])
    assert sum(map(bool, survey.painter.drawing())) > 50
    assert not survey.painter.mosaic.stale
    survey.close()


def test_a_crowded_tile_is_the_same_whatever_was_drawn_before_and_is_seldom_blended_anew():
    rng, patches, images, key = np.random.default_rng(0), [], [], TileKey(0, 0, 0)
    fetched = []
    mosaic = Mosaic(patches, lambda number: fetched.append(number) or images[number], {})
    for number in range(60):
        patches.append(Patch(number, 0, Pose(*rng.normal(0, 0.05, 3)), 5.0, Grid(0, 0, 0.01), 256, 256))
        levels, weights = rng.integers(1, 255, (256, 256)), np.full((256, 256), rng.integers(190, 200))
        images.append(PatchImage(levels.astype(np.uint8), weights.astype(np.uint8)))
        mosaic.place(patches[-1])
        fresh = Mosaic(patches, images.__getitem__, {})
        for patch in patches:
            fresh.place(patch)
        np.testing.assert_array_equal(mosaic.drawn(key), fresh.drawn(key))
    assert mosaic.drawn(key).mean() > 100
    assert len(fetched) < 5 * len(patches), "each is blended as the latest, as finished, and when ranked"
