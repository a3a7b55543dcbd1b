"""The order in which a session sends the map."""

import time
import zlib
from collections import Counter

import msgspec
import pytest

from edge.tether.packets import VERSION, Hello, Packet, PacketItem
from edge.tether.session import Session

SIZES = {"mosaic": 10_000, "coverage": 450}


def sent_counts(topics):
    """By topic, of the first 60 tiles, while both kinds keep changing."""

    def changes(topic, after, _):
        return [PacketItem(topic, after + 1, bytes(SIZES[topic]))]

    session = Session(Hello(VERSION, topics), b"client", changes)
    session.follow("run")
    inflater, counts, packets = zlib.decompressobj(), Counter(), 0
    while counts.total() < 60:
        for packed in session.packets():
            packet, packets = msgspec.msgpack.decode(inflater.decompress(packed), type=Packet), packets + 1
            if packet.piece and not packet.offset:
                counts["mosaic" if packet.size > SIZES["mosaic"] else "coverage"] += 1
            break
        session.window.signed(packets, time.monotonic())
    return counts


@pytest.mark.parametrize("topic", SIZES)
def test_a_client_gets_only_the_tiles_that_it_asked_for(topic):
    assert sent_counts([topic]).keys() == {topic}


def test_coverage_outpaces_the_mosaic_on_a_small_share_of_a_busy_link():
    counts = sent_counts(list(SIZES))
    assert counts["coverage"] > 2 * counts["mosaic"]
    assert counts["coverage"] * SIZES["coverage"] < 0.15 * counts["mosaic"] * SIZES["mosaic"]
