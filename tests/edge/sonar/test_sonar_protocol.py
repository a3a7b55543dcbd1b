"""Our bytes and settings against the vendor's definitions, examples and vectors, and the frame assembler."""

import struct
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.aris.beams import acquisition_order
from edge.aris.gaps import EVERY_PING, gaps_of
from edge.aris.header import with_fields
from edge.core.config import SonarSettings
from edge.core.frame import Frame
from edge.sonar.acoustics import acoustics_for, sound_speed
from edge.sonar.assembler import Assembler
from edge.sonar.controller import date_time
from edge.sonar.emulator import packets
from edge.sonar.protocol import Beacon, command


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def wire(fields):
    """Protocol buffers by hand, from field numbers, with none of the product's code."""
    encoded = b""
    for number, value in fields.items():
        if isinstance(value, bytes):
            encoded += varint(number << 3 | 2) + varint(len(value)) + value
        elif isinstance(value, float):
            encoded += varint(number << 3 | 5) + struct.pack("<f", value)
        else:
            encoded += varint(number << 3) + varint(value)
    return encoded


def test_commands_have_the_vendors_field_numbers():
    acoustics = {
        "cookie": 3,
        "frame_rate": 15.0,
        "samples": 946,
        "delay_us": 2028,
        "cycle_us": 7118,
        "period_us": 5,
    }
    acoustics |= {
        "pulse_us": 10,
        "ping_mode": 9,
        "transmit": True,
        "high_frequency": 0,
        "high_voltage": True,
        "gain_db": 12.0,
    }
    for ours, theirs in (
        (command("date_time", text="x"), {1: 0, 2: wire({1: b"x"})}),
        (command("receiver", port=50000, address=None), {1: 1, 3: wire({1: 50000})}),
        (command("receiver", port=1, address="239.0.0.1"), {1: 1, 3: wire({1: 1, 2: b"239.0.0.1"})}),
        (command("acoustics", **acoustics), {1: 3, 5: wire(dict(enumerate(acoustics.values(), start=1)))}),
        (command("salinity", parts=35), {1: 4, 6: wire({1: 35})}),
        (command("telephoto", fitted=True), {1: 5, 7: wire({1: 1})}),
        (command("focus", range=3.25), {1: 6, 8: wire({2: 3.25})}),
        (command("ping"), {1: 14, 16: b""}),
    ):
        assert ours == struct.pack(">I", len(wire(theirs))) + wire(theirs)
    assert date_time(time.gmtime(1391212695)) == "2014-Jan-31 23:58:15"


def test_a_beacon_is_read_past_fields_that_we_do_not_use():
    beacon = Beacon.FromString(
        wire({1: 1098, 2: 2, 3: wire({1: 2, 2: 7}), 4: 1, 8: 51.5, 9: 0, 10: 80.0, 12: 0})
    )
    assert [value for _, value in beacon.ListFields()] == [1098, 2, 1, 51.5, 80.0]


@pytest.mark.parametrize(
    ("model", "samples", "expected"),
    [
        (3000, 946, (15, 946, 2028, 7118, 5, 10, 9, True, 12)),
        (1800, 1014, (15, 1014, 2028, 10500, 8, 11, 3, True, 18)),
        (1200, 1082, (10, 1082, 5408, 32818, 25, 24, 1, True, 20)),
    ],
)
def test_the_vendors_example_settings_are_derived(model, samples, expected):
    derived = acoustics_for(SonarSettings(salinity="fresh", water_celsius=19, samples=samples), model)
    assert derived[1:] == pytest.approx(expected[1:], abs=2)
    assert (derived.frame_rate, derived[4:]) == (pytest.approx(expected[0], abs=0.25), expected[4:])


def test_the_speed_of_sound_is_the_tables():
    assert sound_speed(SonarSettings(salinity="salt", water_celsius=10)) == pytest.approx(1489.8, abs=0.3)


@pytest.mark.parametrize(("name", "mode"), [("1_1200", 1), ("1_1800", 1), ("3", 3), ("6", 6), ("9", 9)])
def test_the_vendors_acquired_bytes_become_its_reordered_frame(data, pings, name, mode):
    acquired, expected = (
        (data / f"aris-sdk/reorder/{part}_pingmode_{name}.dat").read_bytes() for part in ("input", "expected")
    )
    rows, assembler = len(acquired) // {1: 48, 3: 96, 6: 64, 9: 128}[mode], Assembler()
    header = with_fields(pings[0].frame.header, PingMode=mode, SamplesPerBeam=rows, ReorderedSamples=0)[:700]
    for start in range(0, len(acquired), 1000):
        first = {3: header} if start == 0 else {5: start}  # a zero is left out, as in proto3
        assembler.add(wire({1: 1, 2: len(acquired), 4: acquired[start : start + 1000], 6: 1234} | first), 0.0)
    (frame,) = assembler.frames(0.0)
    assert frame.samples.tobytes() == expected
    assert acquisition_order(frame.samples).tobytes() == acquired


def sent(ping, index):
    return list(packets(index, with_fields(ping.frame.header, ReorderedSamples=0), ping.frame.samples))


@settings(max_examples=25)
@given(st.integers(0, 2**32 - 1))
def test_repeated_shuffled_and_foreign_packets_do_no_harm(pings, seed):
    rng, assembler, frames, before = np.random.default_rng(seed), Assembler(), [], []
    assembler.serial = 0
    stranger = with_fields(pings[9].frame.header, SonarSerialNumber=7)
    for index in range(1, 5):
        own = sent(pings[index], index)
        noise = [rng.bytes(rng.integers(200)) for _ in range(20)] + [
            next(packets(index + 1, stranger, pings[9].clean))
        ]
        noise += [
            wire({1: int(rng.integers(9)), 2: int(rng.integers(2**31)) >> int(rng.integers(24)), 4: b"x"})
            for _ in range(20)
        ]
        everything = own + own[::3] + before[::5] + noise
        for at in rng.permutation(len(everything)):
            assembler.add(everything[at], index / 15)
        frames, before = frames + assembler.frames(index / 15 + 0.03), own
    np.testing.assert_array_equal(
        [each.samples for each in frames], [each.frame.samples for each in pings[1:5]]
    )
    assert (assembler.incomplete, assembler.lost, gaps_of(frames[0].header)) == (0, 0, [])


@pytest.mark.parametrize("share", [0.02, 0.5, 1])
def test_gaps_are_counted_marked_and_filled_from_neighbouring_beams(pings, share):
    smooth = pings[0]._replace(frame=Frame(0, 0, pings[0].clean, None, header=pings[0].frame.header))
    assembler, rng = Assembler(), np.random.default_rng(1)
    first, *rest = sent(smooth, 1)
    for packet in [
        first,
        *(each for each in rest if rng.random() >= share),
        *sent(smooth, 2)[1:],
        *sent(smooth, 3),
    ]:
        assembler.add(packet, 0.0)
    gappy, whole = assembler.frames(1.0)
    assert (assembler.incomplete, assembler.lost, gaps_of(whole.header)) == (1, 1, [])
    marked = np.zeros(gappy.samples.shape, bool)
    for start, end, ping in gaps_of(gappy.header):
        marked[start:end, slice(None) if ping == EVERY_PING else slice(ping, None, 8)] = True
    error = np.abs(gappy.samples.astype(int) - pings[0].clean)
    assert not error[~marked].any()
    assert gappy.samples.min() > 0
    if share < 0.1:
        assert marked.mean() < 0.08
        assert error[marked].mean() < 3


def test_a_sonar_that_counts_from_one_again_is_followed(pings):
    assembler = Assembler()
    for index, now in ((20, 0.0), (1, 0.1), (1, 5.0)):
        for packet in sent(pings[0], index):
            assembler.add(packet, now)
    assert len(assembler.frames(6.0)) == 2
