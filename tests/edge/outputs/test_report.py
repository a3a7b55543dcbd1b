"""The report as a client gets it: what it says, and what `report` does to it."""

import os
import re
import sqlite3
from contextlib import closing
from html import unescape
from itertools import combinations

import numpy as np
import pytest
import rasterio

from edge.core.config import (
    GeoreferenceSettings,
    PictureSettings,
    ProposalSettings,
    ReportSettings,
    Settings,
    SonarSettings,
    StreamSettings,
)
from edge.core.placement import Placement
from edge.mapping.survey_file import NAME
from edge.messages.controls import AddContact, EditContact
from edge.outputs.lock import FolderLock
from edge.util.errors import UserError
from tests.edge.outputs.made_up import Strip
from tests.helpers import contact_rows, edit, in_process, released_results

OBAN = Placement(56.41, -5.48, 70)
POSITION = "--latitude-deg", 56.41, "--longitude-deg", -5.48, "--heading-deg", 70


def source(folder):
    return (folder / "report.html").read_text("utf-8")


def words(folder):
    """The text before the appendix, and in it."""
    parts = source(folder).split("</style>")[1].split('<section id="appendix"')
    return [unescape(re.sub(r"[ \n]+", " ", re.sub(r"<[^>]*>", " ", part))) for part in parts]


def test_the_first_page_and_the_cards_tell_a_client_what_was_found(survey_of):
    names = ReportSettings(site="北岸\u3000<i>quay", client="Port", contractor="Firth")
    strip = Strip(OBAN, ((1.0, 0.5), (2.0, 0.5), (3.0, -0.5)))
    folder = survey_of(strip, settings=Settings(report=names), length=0.47, width=0.4)
    edit(
        folder,
        EditContact(contact=2, label="古\u3000タイヤ\u00a0A", verdict="confirmed"),
        EditContact(contact=3, label="rock", verdict="rejected"),
        AddContact(segment=0, x=0.5, y=0),
    )
    front, appendix = words(folder)
    assert "北岸\u3000<i>quay" in front and "<i>" not in source(folder) and "<script" not in source(folder)
    assert "Client Port Surveyed by Firth Date 1 Mar 2026, 09:30 UTC" in front
    assert "Finds 2 confirmed, 1 not reviewed" in front and "Contacts 3, 2 confirmed;" in appendix
    row = contact_rows(folder)[1]
    place = f"{float(row['latitude']):.7f}, {float(row['longitude']):.7f}"
    assert (
        f"2 古\u3000タイヤ\u00a0A Map 1 {place} 2026-03-01 09:30:00 UTC Length 0.47 m Width 0.40 m Height —"
        in front
    )
    assert "Length — Width — Height — Confirmed; added by the operator" in front
    assert re.findall(r'<figure class="card (\w+)" id="find-(\d+)', source(folder)) == [
        ("confirmed", "2"),
        ("confirmed", "4"),
        ("open", "1"),
    ]
    assert "rock" not in front and "#find-3" not in source(folder) and "3 rock" in appendix
    assert not re.search("Not placed|Simulated|Cut short|assumed", front)


def test_only_the_settings_that_applied_are_listed(survey_of):
    settings = Settings(
        sonar=SonarSettings(address="10.1.2.3"),
        stream=StreamSettings(key="/home/me/vehicle.key"),
        pictures=PictureSettings(far_range=9),
        georeference=GeoreferenceSettings(1, 2),
        proposals=ProposalSettings(model="/home/me/mine.onnx", threshold=0.7),
    )
    _, appendix = words(survey_of(Strip(None), settings=settings))
    assert re.findall(r"\[(\w+)\] \w+ =", appendix) == ["engine", "denoise", "proposals", "register"]
    assert "threshold = 0.7" in appendix and '"mine.onnx"' in appendix and "/home" not in appendix


def test_what_a_client_must_beware_of_is_said_first(survey_of, unplaced, tmp_path):
    front, _ = words(survey_of(Strip(None), Strip(OBAN), ended=False))
    assert "Cut short." in front and "1 of its 2 segments, with 1 find" in front
    assert re.search(r"Area covered [\d.]+ m².*Not placed on the Earth\.", words(unplaced)[0])
    assert 'class="north"' not in source(unplaced)
    in_process("report", old := released_results(tmp_path / "old"))
    assert "Simulated." in words(old)[0] and "Area covered Not recorded" in words(old)[0]


def test_every_find_has_a_legible_number_on_the_map_that_its_card_leads_to(survey_of):
    rng = np.random.default_rng(3)
    crowd = (*map(tuple, rng.uniform((1, -4), (19, 4), (150, 2)).tolist()), *[(5.0, 0.0)] * 20)
    far = Placement(56.42, -5.47, 0)
    page = source(survey_of(Strip(OBAN, crowd, 20, 5, 0.05), Strip(far), *[Strip(None)] * 11))
    cards = dict(re.findall(r'<a href="#at-(\d+)">Map (\d+)', page))
    assert len(cards) == 182
    for number, drawing in re.findall(r'(?s)<figure class="map[^>]*id="map-(\d+)">(.*?)</figure>', page):
        labels = re.findall(
            r'<rect x="(\S+)" y="(\S+)" width="(\S+)" height="(\S+)" rx[^>]*><text[^>]*>(\d+)', drawing
        )
        own = {find for find, map_number in cards.items() if map_number == number}
        assert own == set(re.findall(r'id="at-(\d+)', drawing)) and own <= {each[4] for each in labels}
        for a, b in combinations(np.array([each[:4] for each in labels], float), 2):
            assert np.any(np.minimum(a[:2] + a[2:], b[:2] + b[2:]) - np.maximum(a[:2], b[:2]) < 0.2)


def test_report_gives_a_position_names_and_a_system_which_outlive_processing_again(unplaced, tmp_path):
    edit(unplaced, EditContact(contact=1, label="tyre", verdict="confirmed"))
    for name in "track.geojson", "coverage.geojson":
        (unplaced / name).write_text("mine")
    assert "EPSG:27700" in in_process("report", unplaced, *POSITION, "--crs", "EPSG:27700")
    (tmp_path / "b.toml").write_text("[report]\nsite = 'Quay'")
    in_process("report", unplaced, "--config", tmp_path / "b.toml")
    assert [path.read_text() for path in unplaced.glob("*.yours.geojson")] == ["mine"] * 2
    (before,) = contact_rows(unplaced)
    in_process(
        "process", unplaced / "a.aris", "--config", unplaced / "a.toml", "--out", unplaced, "--overwrite"
    )
    assert contact_rows(unplaced) == [before] and before["label"] == "tyre" and before["latitude"]
    assert "<h1>Quay" in source(unplaced) and "latitude_deg = 56.41" in source(unplaced)
    assert all("Feature" in (unplaced / f"{each}.geojson").read_text() for each in ("track", "coverage"))
    with rasterio.open(unplaced / "mosaic.tif") as mosaic:
        assert mosaic.crs.to_epsg() == 27700


@pytest.mark.parametrize(
    ("arguments", "refusal"),
    [
        ((*POSITION, "--crs", "EPSG:2263"), "does not suit a site at 56.4100, -5.4800"),
        (("--crs", "nonsense", "--site", "Quay"), "no known coordinate system"),
        (("--latitude-deg", 5), "give both"),
        (("--latitude-deg", 95, "--longitude-deg", 0), "latitude_deg"),
        (("--segment", 0), "needs a position"),
    ],
)
def test_report_refuses_what_cannot_be_and_changes_nothing(unplaced, arguments, refusal):
    def stored():
        with closing(sqlite3.connect(unplaced / NAME)) as database:
            return list(database.iterdump()), source(unplaced)

    before = stored()
    with pytest.raises(UserError, match=refusal):
        in_process("report", unplaced, *arguments)
    assert stored() == before


def test_report_refuses_a_folder_that_is_no_survey_in_use_or_read_only(unplaced, tmp_path, monkeypatch):
    with pytest.raises(UserError, match="is no folder with"):
        in_process("report", tmp_path)
    with closing(FolderLock(unplaced)), pytest.raises(UserError, match="is in use"):
        in_process("report", unplaced)
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may write anywhere
    with pytest.raises(UserError, match="is read-only"):
        in_process("report", unplaced)
