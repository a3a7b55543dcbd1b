"""The manual's way from three recordings to a reviewed report and GIS files, followed as it is written."""

import json
import re
import shlex
import signal
from pathlib import Path

import numpy as np
import pytest
import rasterio
from pyproj import Geod, Transformer

from tests.edge.console.browser import Keys, Page, launched
from tests.helpers import ROOT, contact_rows, in_process


def test_three_dives_reach_the_client(start, tmp_path, monkeypatch):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/review.md").read_text(), re.DOTALL)
    (*before, (_, site)), after = ([shlex.split(line)[1:] for line in each.splitlines()] for each in blocks)
    monkeypatch.chdir(tmp_path)
    for command in before:
        in_process(*command)
    with launched("chromium", tmp_path) as driver:
        (page := Page(driver, tmp_path)).open(console := start("console", tmp_path / site, "--port=0"))
        page.shows("#count", "3 contacts")
        page.press("jl", "épave", Keys.ENTER, "cc")
        for dive in (1, 2, 3):
            page.shows("#passes", f"Dive {dive}")
        page.press("r")
        page.shows("#count", "0 open")
    console.send_signal(signal.SIGINT)
    assert console.wait() == 0
    for command in after:
        in_process(*command)

    rows, report = contact_rows(Path(site)), Path(site, "report.html").read_text()
    assert [(row["label"], row["verdict"]) for row in rows] == [
        ("épave", "confirmed"),
        ("", "confirmed"),
        ("", "rejected"),
    ]
    assert all(words in report for words in ("Oban approach", "Harbour Trust", "épave"))
    objects = json.loads(Path("dive1.truth.json").read_text())["objects"]
    with rasterio.open(Path(site, "mosaic.tif")) as mosaic:
        assert (mosaic.crs.to_epsg(), mosaic.transform.b, mosaic.transform.d) == (27700, 0, 0)
        for row, truth in zip(rows, objects, strict=True):
            position = float(row["longitude"]), float(row["latitude"])
            error = Geod(ellps="WGS84").inv(*position, truth["longitude"], truth["latitude"])[2]
            assert error < float(row["uncertainty"])
            assert float(row["length"]) == pytest.approx(truth["length"], rel=0.25)
            place = Transformer.from_crs(4326, mosaic.crs, always_xy=True).transform(*position)
            assert np.all(next(mosaic.sample([place])))
    for name in ("contacts", "track", "coverage"):
        assert json.loads(Path(site, f"{name}.geojson").read_text())["features"]
