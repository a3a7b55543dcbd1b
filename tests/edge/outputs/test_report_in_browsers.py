"""The report as Chromium and Firefox lay it out, with its maps judged by geodesics."""

import cv2
import numpy as np
import pytest
from pyproj import Geod

from edge.core.placement import Placement
from tests.edge.console.browser import Page, eventually, launched
from tests.edge.outputs.made_up import Strip
from tests.helpers import contact_rows

GEOD = Geod(ellps="WGS84")
OBAN = Placement(56.41, -5.48, 70)
# Of a shape in SVG, without its stroke
MIDDLE = """(({x, y, width, height}) => new DOMPoint(x + width / 2, y + height / 2))(it.getBBox())
    .matrixTransform(it.getScreenCTM()).toJSON()"""


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def shown(request, tmp_path_factory):
    with launched(request.param, downloads := tmp_path_factory.mktemp("downloads")) as driver:
        (page := Page(driver, downloads)).resize(1100, 1200)

        def show(folder):
            driver.get((folder / "report.html").as_uri())
            return page

        yield show


def middles(page, selector):
    return np.array([(each["x"], each["y"]) for each in page.each(selector, MIDDLE)])


@pytest.mark.parametrize("site", [OBAN, Placement(-17.0, 179.99998, 130)])
def test_the_map_is_north_up_to_scale_and_true_to_its_coordinates(survey_of, shown, site):
    page = shown(folder := survey_of(Strip(site, ((0.5, 0.5), (3.5, -0.5)))))
    rings = middles(page, ".find[id] circle.halo")
    first, second = ([float(row[name]) for name in ("longitude", "latitude")] for row in contact_rows(folder))
    azimuth, _, metres = GEOD.inv(*first, *second)
    bar_px = page.each(".scale rect", "it.getBBox().width * it.getScreenCTM().a")[0]
    px_a_metre = bar_px / float(page.each(".scale text")[-1].removesuffix(" m"))
    expected = metres * np.array([np.sin(np.radians(azimuth)), -np.cos(np.radians(azimuth))])
    np.testing.assert_allclose((rings[1] - rings[0]) / px_a_metre, expected, atol=0.01)
    lines = middles(page, ".grid")
    assert len(lines) >= 3
    for line, label in zip(lines, page.each(".grid + text"), strict=True):
        degrees, side = label.split("° ")
        axis, value = int(side in "NS"), float(degrees) * (-1 if side in "SW" else 1)
        on_line = [value, first[1]] if side in "EW" else [first[0], value]
        apart = abs(line[axis] - rings[0, axis]) / px_a_metre
        assert apart == pytest.approx(GEOD.inv(*first, *on_line)[2], abs=0.01)
    picture = cv2.imdecode(np.frombuffer(page.driver.get_screenshot_as_png(), np.uint8), cv2.IMREAD_GRAYSCALE)
    (column, row), (ground_column, ground_row) = rings[0].astype(int), (rings.mean(axis=0) + 20).astype(int)
    assert picture[row, column] > 200 > 120 > picture[ground_row, ground_column]


def test_a_card_leads_to_its_ring_and_back_and_its_picture_enlarges_with_its_scale(survey_of, shown):
    page = shown(survey_of(Strip(OBAN), *[Strip(None)] * 9, chip_span=1.2))
    page.run("location.hash = 'find-10'")
    for link, target in ("#find-10 a", "#at-10"), ("#at-10", "#find-10"):
        page.mouse(link).click().perform()
        eventually(lambda: page.each(":target", "`#${it.id}`"), [target])
        eventually(lambda target=target: 0 < page.box(target)["top"] < 1100)
    widths = []
    for _ in range(3):
        picture, bar = (page.box(f"#find-10 {each}")["width"] for each in ("img", ".bar"))
        assert bar / picture == pytest.approx(0.5 / 1.2, abs=0.005)
        widths.append(picture)
        page.mouse("#find-10 img").click().perform()
    assert widths[1] > 3 * widths[0] == 3 * widths[2] and "0.5 m" in page.each("#find-10 .picture")[0]
