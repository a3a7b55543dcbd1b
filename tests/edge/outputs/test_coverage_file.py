"""Outlines, gaps and `coverage.geojson`, from coverage tiles that are drawn here."""

import json
from contextlib import closing

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import Geod

from edge.core.placement import Placement
from edge.core.pose import Pose
from edge.core.raster import Grid
from edge.core.tiles import TileKey
from edge.mapping.patch import EarthFit, Patch
from edge.mapping.survey_file import SurveyFile
from edge.outputs.coverage_file import site_coverage, site_total, write_coverage
from edge.outputs.coverage_shapes import gaps_in, outline

SIDE, SITE = 0.125, Placement(56.45, -5.44, 70.0)
LINE = shapely.box(0, 0, 30, 2)


@pytest.fixture
def file(tmp_path):
    with closing(SurveyFile(tmp_path / "survey", "create")) as file:
        yield file


def put_segment(file, segment, placement, *areas):
    """Each area is a shape within 32 m of the origin, and the frames that saw it."""
    file.put_patch(Patch(segment, segment, Pose(), 5.0, grid := Grid(32, 32, SIDE)), SIDE / 8)
    file.put_looks(segment, grid.holding(image := np.zeros((512, 512), np.uint8)))
    file.put_earth_fit(segment, EarthFit(placement))
    for shape, frames in areas:
        image[shapely.contains_xy(shape, *(32 - (np.indices(image.shape) + 0.5) * SIDE))] = frames + 1
    for row, column in np.ndindex(16, 16):
        tile = image.reshape(16, 32, 16, 32)[row, :, column]
        file.put_coverage(TileKey(segment, row - 8, column - 8), SIDE, tile)


@settings(max_examples=20)
@given(st.integers(0, 2**32 - 1), st.floats(0, 1))
def test_an_outline_is_valid_and_holds_just_its_pixels(seed, share):
    rng = np.random.default_rng(seed)
    firsts = np.unique(rng.integers(-2, 2, (7, 2)), axis=0) * 8
    images = np.where(rng.random((len(firsts), 8, 8)) < share, 5, 1).astype(np.uint8)
    tiles = [Grid.in_mosaic(first, 0.3).holding(image) for first, image in zip(firsts, images, strict=True)]
    shape = outline(tiles, 2, 9)
    assert shape.is_valid
    assert shape.area == pytest.approx(np.sum(images == 5) * 0.09)
    for tile in tiles:
        inside = shapely.contains_xy(shape, tile.places(np.argwhere(tile.image)[:, ::-1]))
        np.testing.assert_array_equal(inside, tile.image.ravel() == 5)
    gaps = gaps_in(shape, [], 5.0)
    assert gaps.is_valid
    assert (gaps & shape).area == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("seen", "gap_area"),
    [
        (LINE, 0),
        (LINE - shapely.box(5, 0.5, 6, 1), 0.5),
        (LINE - shapely.box(5, 1, 5.5, 2), 0.5),
        (LINE | shapely.box(0, 2.25, 30, 4), 7.5),
        (LINE | shapely.box(0, 12, 30, 14), 300),
        (LINE | shapely.box(0, 5, 30, 7) | shapely.box(0, 0, 2, 7), 84),
        (LINE | shapely.box(0, 0, 2, 30), 0),
        (LINE | shapely.box(40, 0, 70, 2), 0),
        (shapely.LineString([(x, np.sin(x / 3)) for x in range(40)]).buffer(1), 0),
    ],
    ids=["line", "shadow", "shadow at the edge", "strip", "wide strip", "turn", "corner", "apart", "weave"],
)
def test_a_gap_is_enclosed_or_lined_on_both_sides(seen, gap_area):
    assert gaps_in(seen, [], 5.0).area == pytest.approx(gap_area, rel=0.03)


def test_placed_segments_share_their_ground_and_their_gaps(file):
    filled, left = shapely.box(4, 1.25, 5, 1.75), shapely.box(8, 0.25, 9, 0.75)
    put_segment(file, 0, SITE, (LINE, 20), (filled | left, 0))
    # As the first has them, its lines are from y = 1 to 3, and from 4 to 6.
    lines = (shapely.box(0, 4, 30, 6), 150), (shapely.box(0, 1, 30, 3), 20)
    put_segment(file, 1, SITE @ Pose(30, 7, np.pi), *lines)
    put_segment(file, 2, None, (LINE, 3))
    coverage = site_coverage(file)
    assert [each.seen_area for each in coverage.values()] == [59, 120, 60]
    assert [each.gap_area for each in coverage.values()] == pytest.approx([0.5, 30, 0], abs=0.01)
    assert site_total(coverage) == pytest.approx((89.5 + 60 + 60, 30.5), abs=0.01)
    assert coverage[0].bands[10].area == pytest.approx(29.5, abs=0.01), "the other saw the rest more often"


@pytest.mark.parametrize("placement", [SITE, Placement(-16.8, 179.9999, 80.0)], ids=["site", "180 degrees"])
def test_the_file_has_valid_polygons_whose_areas_are_those_on_the_earth(file, tmp_path, placement):
    areas = (
        (LINE, 9),
        (shapely.box(0, 3, 30, 5), 10),
        (shapely.box(3, 3, 9, 4), 254),
        (shapely.box(4, 1, 5, 1.5), 0),
    )
    put_segment(file, 0, placement, *areas)
    put_segment(file, 1, None, (LINE, 3))
    write_coverage(file, site_coverage(file), tmp_path)
    collection = json.loads((tmp_path / "coverage.geojson").read_bytes())
    assert collection["format"] == 1
    assert sorted(tuple(each["properties"].values()) for each in collection["features"]) == [
        ("gap", 0, 0, 0, 0.5),
        ("gap", 0, 0, 0, 30),
        ("seen", 0, 1, 9, 59.5),
        ("seen", 0, 10, 99, 54),
        ("seen", 0, 100, None, 6),
    ]
    for feature in collection["features"]:
        shape = shapely.geometry.shape(feature["geometry"])
        signed_area, _ = Geod(ellps="WGS84").geometry_area_perimeter(shape)  # by the winding
        assert signed_area == pytest.approx(feature["properties"]["area"], rel=0.003)
        assert all(part.bounds[2] - part.bounds[0] < 1 and part.bounds[2] <= 180 for part in shape.geoms)
        assert shape.is_valid


def test_a_segment_that_saw_nothing_has_no_features(file, tmp_path):
    put_segment(file, 0, SITE, (LINE, 0))
    write_coverage(file, coverage := site_coverage(file), tmp_path)
    assert site_total(coverage) == (0, 0)
    assert json.loads((tmp_path / "coverage.geojson").read_bytes())["features"] == []
