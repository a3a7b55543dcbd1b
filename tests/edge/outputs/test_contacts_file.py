"""What a spreadsheet, a GIS and a terminal are given."""

import codecs
import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.core.placement import Placement
from edge.messages.controls import AddContact, EditContact
from edge.util.terminal import printable
from edge.util.utc import utc
from tests.edge.outputs.made_up import Strip
from tests.helpers import contact_rows, edit

MEASURED = "size", "confidence", "first_time", "length", "width", "height", "first_utc", "last_utc"


def test_measures_and_times_are_given_and_what_was_not_measured_is_blank(survey_of):
    folder = survey_of(Strip(Placement(1, 2, 3)), length=0.47, width=0.4)
    edit(folder, AddContact(segment=0, x=1, y=0))
    found, added = contact_rows(folder)
    assert list(found)[-6:] == ["dive", "length", "width", "height", "first_utc", "last_utc"]
    assert list(found.values())[-5:] == ["0.470", "0.400", "", "2026-03-01T09:30:00Z", "2026-03-01T09:30:02Z"]
    assert [added[name] for name in MEASURED] == [""] * len(MEASURED) and added["latitude"]
    found, added = (
        each["properties"] for each in json.loads((folder / "contacts.geojson").read_bytes())["features"]
    )
    assert (found["length"], found["height"], found["last_utc"]) == (0.47, None, "2026-03-01T09:30:02Z")
    assert {added[name] for name in MEASURED} == {None}


def test_only_a_table_with_accents_has_a_byte_order_mark(survey_of):
    folder = survey_of(Strip(None))
    assert (folder / "contacts.csv").read_bytes().startswith(b"id,")
    edit(folder, EditContact(contact=1, label="épave"))
    assert (folder / "contacts.csv").read_bytes().startswith(codecs.BOM_UTF8 + b"id,")
    assert contact_rows(folder)[0]["label"] == "épave"


@pytest.mark.parametrize("seconds", [0, 3600.5, -1, 1e18, float("nan")])
def test_a_time_of_no_real_clock_has_no_date(seconds):
    assert utc(seconds) is None


def test_spaces_joiners_and_new_characters_are_printable():
    text = "古\u3000タイヤ\u00a0\u202f\u2009\u200d\u200c\u200f\u00ad\ufe0f\U000e0067\ue000\U0001fae9"
    assert printable(text) == text
    assert printable("a\x1b[2J\x9b\r\n\u202e\udcff") == "a?[2J?????"


@given(st.text(st.characters(max_codepoint=0xFF) | st.characters(categories=["Cs", "Zl", "Zp"])))
def test_no_control_character_is(text):
    assert not {unicodedata.category(each) for each in printable(text)} & {"Cc", "Cs", "Zl", "Zp"}
