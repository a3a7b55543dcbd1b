"""The format's tables against the vendor's own."""

import csv
from collections import defaultdict

import numpy as np
import pytest

from edge.aris.beams import beam_bearings, reorder
from edge.aris.header import FILE_HEADER, FRAME_HEADER, frame_geometry, with_fields
from edge.sources import Recording


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_fields_lie_where_the_vendor_says(data):
    vendor = {(row["header"], row["field"]): row for row in rows(data / "aris-sdk/header-fields.csv")}
    for kind, layout in (("file", FILE_HEADER), ("frame", FRAME_HEADER)):
        for name, (dtype, offset) in layout.fields.items():
            row = vendor[kind, name]
            theirs = np.dtype(row["dtype"])
            assert (offset, dtype.kind) == (int(row["offset"]), theirs.kind)
            assert dtype.itemsize == theirs.itemsize * int(row["count"])


def test_all_six_lenses_match_the_vendor(data):
    lenses = defaultdict(list)
    for row in rows(data / "aris-sdk/beam-angles.csv"):
        lenses[int(row["beams"]), row["lens"] == "telephoto"].append(float(row["centre_deg"]))
    assert len(lenses) == 6
    for lens, degrees in lenses.items():
        np.testing.assert_allclose(np.degrees(beam_bearings(*lens)), degrees)


@pytest.mark.parametrize(
    ("name", "beams"), [("1_1200", 48), ("1_1800", 48), ("3", 96), ("6", 64), ("9", 128)]
)
def test_reordering_matches_the_vendors_vectors(data, name, beams):
    acquired, expected = (
        np.fromfile(data / f"aris-sdk/reorder/{part}_pingmode_{name}.dat", np.uint8)
        for part in ("input", "expected")
    )
    np.testing.assert_array_equal(reorder(acquired, beams).ravel(), expected)


def test_the_vendors_sample(data):
    frames = list(Recording(data / "aris-sdk/sample.aris"))
    geometry = frames[0].geometry
    assert (len(frames), geometry.shape) == (6, (2000, 48))
    assert geometry.range_start == pytest.approx(3.30, abs=0.005)
    assert geometry.range_step * 2000 == pytest.approx(20.10, abs=0.005)
    assert np.degrees(geometry.bearings[0]) == pytest.approx(-7.339)
    np.testing.assert_allclose(np.diff([frame.time for frame in frames]), 0.153, atol=0.002)


@pytest.mark.parametrize(
    ("mode", "beams"), list(enumerate([48] * 2 + [96] * 3 + [64] * 3 + [128] * 4, start=1))
)
@pytest.mark.parametrize("telephoto", [0, 1])
def test_every_ping_mode_and_lens(pings, mode, beams, telephoto):
    bearings = frame_geometry(with_fields(pings[0].frame.header, PingMode=mode, LargeLens=telephoto)).bearings
    assert len(bearings) == beams
    assert (np.degrees(bearings[-1]) < 8) == (telephoto and beams in (48, 96))
