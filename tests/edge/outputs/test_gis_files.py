"""The GIS files, read back with GDAL and judged by geodesics."""

import json
import math

import numpy as np
import pytest
import rasterio
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import Geod
from rasterio.merge import merge
from rasterio.warp import transform
from rasterio.windows import Window

from edge.core.config import ReportSettings, Settings
from edge.core.placement import Placement
from edge.outputs.cloud_tiff import write_cloud_tiff
from edge.outputs.earth import Projection
from edge.outputs.results import write_results
from edge.util.errors import UserError
from tests.edge.outputs.made_up import GROUND, OBJECT, Strip

GEOD = Geod(ellps="WGS84")
OBAN = Placement(56.41, -5.48, 70)


def in_system(crs):
    return Settings(report=ReportSettings(crs=crs))


def reached(placement, x, y):
    bearing = placement.heading - math.degrees(math.atan2(y, x))
    return GEOD.fwd(placement.longitude, placement.latitude, bearing, math.hypot(x, y))[:2]


def moved(placement, azimuth, metres, heading):
    return Placement(*GEOD.fwd(placement.longitude, placement.latitude, azimuth, metres)[1::-1], heading)


def disc_error(path, placement, x, y):
    """Metres from the bright disc in the raster to where it truly is."""
    expected = reached(placement, x, y)
    with rasterio.open(path) as mosaic:
        east, north = np.ravel(transform("EPSG:4326", mosaic.crs, *zip(expected)))
        east += 360 * round((mosaic.bounds.left - east) / 360) * mosaic.crs.is_geographic
        corner = np.subtract(mosaic.index(east, north), 20)
        levels = mosaic.read(1, window=Window(*corner[::-1], 40, 40))
        east, north = mosaic.xy(*corner + np.argwhere(levels > (GROUND + OBJECT) / 2).mean(axis=0))
        return GEOD.inv(*np.ravel(transform(mosaic.crs, "EPSG:4326", [east], [north])), *expected)[2]


@pytest.mark.parametrize(
    ("crs", "epsg", "site"),
    [
        (None, 32630, OBAN),
        ("EPSG:32629", 32629, OBAN),  # the zone next door
        ("4326", 4326, OBAN),
        ("EPSG:3857", 3857, OBAN),
        ("EPSG:7405", 27700, OBAN),  # on another datum, with heights
        ("EPSG:2263", 2263, Placement(40.7, -74.0, 200)),  # in feet
        ("EPSG:6677", 6677, Placement(35.6, 139.8, 310)),  # with the northing first
        ("EPSG:2051", 2051, Placement(-34.0, 25.6, 45)),  # which counts west and south
        ("EPSG:3031", 3031, Placement(-77.8, 166.6, 10)),
        ("EPSG:4326", 4326, Placement(-17.0, 179.99999, 90)),
    ],
)
def test_objects_lie_at_their_true_places_in_one_north_up_mosaic(survey_of, crs, epsg, site):
    other = moved(site, 140, 30, 255)
    folder = survey_of(Strip(site), Strip(other, metres_per_px=0.03), settings=in_system(crs))
    assert [path.name for path in folder.glob("*.tif")] == ["mosaic.tif"]
    with rasterio.open(folder / "mosaic.tif") as mosaic:
        assert (mosaic.crs.to_epsg(), mosaic.nodata) == (epsg, 0)
        assert mosaic.transform.b == mosaic.transform.d == 0 and mosaic.transform.a > 0 > mosaic.transform.e
        assert mosaic.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG" and mosaic.overviews(1)[:2] == [2, 4]
        levels = mosaic.read(1)
    assert levels[levels > 0].min() >= GROUND - 1, "the unseen ground darkens no edge"
    assert max(disc_error(folder / "mosaic.tif", each, 2.0, 0.5) for each in (site, other)) < 0.005


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # rasterio's own
def test_the_mosaics_of_two_surveys_merge(survey_of):
    sites = OBAN, moved(OBAN, 0, 10, 200)
    paths = [survey_of(Strip(site), name=str(at)) / "mosaic.tif" for at, site in enumerate(sites)]
    merged, affine = merge(paths)
    assert np.count_nonzero(merged) * affine.a**2 == pytest.approx(2 * 4 * 2, rel=0.02)


def test_segments_kilometres_apart_make_a_small_file_and_a_farther_one_has_its_own(survey_of):
    near, far = moved(OBAN, 45, 5000, 0), Placement(-33.9, 151.2, 0)
    folder = survey_of(Strip(None), Strip(OBAN), Strip(near), Strip(far))
    assert sorted(path.name for path in folder.glob("*.tif")) == [
        "mosaic.tif",
        "mosaic_0.tif",
        "mosaic_3.tif",
    ]
    assert (folder / "mosaic.tif").stat().st_size < 2e6
    for name, site in ("mosaic.tif", OBAN), ("mosaic.tif", near), ("mosaic_3.tif", far):
        assert disc_error(folder / name, site, 2.0, 0.5) < 0.005
    with tifffile.TiffFile(folder / "mosaic_0.tif") as unplaced:
        assert "x_top" in json.loads(unplaced.pages[0].description)


@pytest.mark.parametrize(
    ("crs", "words"),
    [
        ("EPSG:2263", "another part of the Earth"),
        ("EPSG:32730", "another part of the Earth"),
        ("EPSG:999999", "no known coordinate system"),
        ("EPSG:4978", "does not suit a map"),
        ("EPSG:5701", "does not suit a map"),
        ("+proj=tmerc +lon_0=-5.5", "no EPSG code"),
    ],
)
def test_a_system_that_does_not_suit_is_refused(crs, words):
    with pytest.raises(UserError, match=words):
        Projection(OBAN, crs)


@pytest.mark.parametrize(
    ("crs", "site", "zone"), [("EPSG:2263", OBAN, 32630), ("EPSG:3857", Placement(1, 179.99999, 90), 32660)]
)
def test_a_run_with_such_a_system_still_gets_its_files_and_is_told(survey_of, crs, site, zone):
    folder = survey_of(Strip(site), settings=in_system(crs))
    assert crs in write_results(folder)["CRS NOT USED"]
    with rasterio.open(folder / "mosaic.tif") as mosaic:
        assert mosaic.crs.to_epsg() == zone


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@settings(max_examples=20)
@given(st.integers(1, 200), st.integers(1, 200), st.booleans(), st.booleans())
def test_any_tiff_reads_back_with_its_overviews_first(tmp_path_factory, rows, columns, sparse, big):
    rng, path = np.random.default_rng([rows, columns]), tmp_path_factory.getbasetemp() / "cloud.tif"
    image = np.zeros((256, 256), np.uint8)
    places = {(row, at) for row in range(0, rows, 16) for at in range(0, columns, 16) if rng.random() < 0.6}
    for row, at in places:
        image[:rows, :columns][row : row + 16, at : at + 16] = 1
    image *= rng.integers(1, 256, image.shape, np.uint8)
    tiles = image.reshape(16, 16, 16, 16).swapaxes(1, 2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("edge.outputs.cloud_tiff._MOST_BLANKS", -1 if sparse else 999)
        patch.setattr("edge.outputs.cloud_tiff._CLASSIC_BYTES", 0 if big else 1e9)
        wanted = {(row // 16, at // 16) for row, at in places | {(0, 0)}}
        write_cloud_tiff(path, (rows, columns), 16, wanted, tiles.__getitem__, {})
    with rasterio.open(path) as whole, rasterio.open(path, overview_level=0) as halved:
        np.testing.assert_array_equal(whole.read(1)[:rows, :columns], image[:rows, :columns])
        fours = image[: whole.height, : whole.width].reshape(halved.height, 2, halved.width, 2)
        means = fours.sum(axis=(1, 3)) / np.maximum(np.count_nonzero(fours, axis=(1, 3)), 1)
        np.testing.assert_allclose(halved.read(1), means, atol=0.51)
    with tifffile.TiffFile(path) as tiff:
        offsets = [each for page in list(tiff.pages)[::-1] for each in page.dataoffsets if each]
        assert offsets == sorted(offsets) and tiff.is_bigtiff == big
        assert max(page.offset for page in tiff.pages) < min(offsets, default=math.inf)


def test_the_track_is_a_line_for_each_placed_stretch_parted_at_180_degrees(survey_of):
    fiji = Placement(-17.0, 179.99998, 90)
    folder = survey_of(Strip(OBAN), Strip(None), Strip(fiji))
    whole, west, east = json.loads((folder / "track.geojson").read_bytes())["features"]
    expected = [reached(OBAN, x, 0) for x in range(5)]
    np.testing.assert_allclose(whole["geometry"]["coordinates"], expected, atol=1e-8, rtol=0)
    times = {"first_utc": "2026-03-01T09:30:00Z", "last_utc": "2026-03-01T09:30:04Z"}
    assert whole["properties"] == {"segment": 0, "dive": 1, "frames": 5, "length": 4.0} | times
    signs = [np.sign(each["geometry"]["coordinates"])[:, 0].tolist() for each in (west, east)]
    assert signs == [[1, 1, 1], [-1, -1]]
