from dataclasses import replace

import msgspec
import numpy as np
import pytest

from edge.aris.header import with_fields
from edge.core.config import PictureSettings
from edge.core.frame import MAX_BEAMS, MAX_SAMPLES, Frame, FramePlace
from edge.core.navigation import Navigation
from edge.core.pixels import PixelTransform
from edge.messages.messages import FRAME_TOPICS, decode, encode
from edge.sources.polar import PolarReader
from edge.stream.frames import frame_message, frame_of


def sent(frame):
    return frame_of(decode(encode(frame_message(frame, "a", 0, 0.0, "test")), FRAME_TOPICS))


def test_every_field_of_a_frame_crosses_the_wire(pings):
    filled = {"source": "7.png", "pixels": PixelTransform(1, 2, 0.01, 30, 40), "tilt": 0.3, "altitude": 1.5}
    filled |= {
        "gaps": ((1, 5, 2),),
        "navigation": Navigation(60, -4, 90, None),
        "place": FramePlace("ø.aris", 7),
    }
    seen = pings[3].frame
    frame = Frame(seen.index, seen.time, seen.samples, seen.geometry, **filled)
    back = sent(frame)
    np.testing.assert_array_equal(back.samples, frame.samples)
    assert replace(back, samples=None) == replace(frame, samples=None)


def test_a_sender_that_gives_only_a_header_is_still_placed(pings):
    header = with_fields(pings[0].frame.header, Latitude=60.5, Longitude=-4.25, Heading=90)
    frame = replace(pings[0].frame, header=header, navigation=None)
    assert sent(frame).navigation[:3] == (60.5, -4.25, 90)


@pytest.mark.parametrize(
    "change",
    [
        {"navigation": Navigation(91, 0)},
        {"navigation": Navigation(heading=float("nan"))},
        {"navigation": Navigation(latitude=60)},
        {"place": FramePlace("a", 2**63)},
        {"place": FramePlace("a" * 5000, 0)},
        {"gaps": ((-1, 0, 0),)},
    ],
)
def test_impossible_values_are_refused(pings, change):
    topic, body = encode(frame_message(pings[0].frame, "a", 0, 0.0, "test"))
    with pytest.raises(ValueError, match=r"impossible|gaps"):
        decode([topic, msgspec.msgpack.encode(msgspec.msgpack.decode(body) | change)], FRAME_TOPICS)


@pytest.mark.parametrize("shape", [(500, 100), (MAX_SAMPLES, MAX_BEAMS)])
def test_any_count_of_beams_crosses_the_wire_up_to_the_largest_frame(shape):
    samples = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    frame = PolarReader(shape, PictureSettings(polar_fov_deg=130))(samples, 0, 0.0, "a.png")
    back = sent(frame)
    np.testing.assert_array_equal(back.samples, frame.samples)
    assert (back.geometry, back.pixels) == (frame.geometry, frame.pixels)
    assert frame_message(frame, "a", 0, 0.0, "test").pixels is None
