"""Seeded fuzzing of all that reads bytes from outside: `python -m tests.fuzz SCRATCH_FOLDER ROUNDS`."""

import sys
import warnings
from collections import Counter
from pathlib import Path

import msgspec
import numpy as np

from edge.aris.header import with_fields
from edge.core.config import PictureSettings
from edge.core.tiles import png
from edge.messages.controls import EditContact, Request
from edge.messages.messages import FRAME_TOPICS, RESULT_TOPICS, Tile, Track, decode, encode
from edge.messages.replica import Replica
from edge.simulator.dive import SONARS, Dive
from edge.sonar.assembler import Assembler
from edge.sonar.emulator import packets
from edge.sources import open_source
from edge.stream.frames import frame_message
from edge.tether.packets import Hello, upward
from edge.util.errors import UserError

rng = np.random.default_rng(0)
EXTREMES = [
    b"\xff\xff\xff\xff",
    b"\xff\xff\xff\x7f",
    b"\0\0\0\0",
    b"\0\0\xc0\x7f",
    b"\0\0\x80\x7f",
    b"\1\0\0\0",
    b"\xdd\xff\xff\xff\xff",
]


def spoilt(data, places=None):
    data = bytearray(data)
    for _ in range(rng.integers(1, 5)):
        at = int(rng.choice(places) if places and rng.random() < 0.8 else rng.integers(len(data) + 1))
        new = EXTREMES[rng.integers(len(EXTREMES))] if rng.random() < 0.4 else rng.bytes(rng.integers(0, 5))
        data[at : at + (len(new) if rng.random() < 0.85 else int(rng.integers(3000)))] = new
    return bytes(data)


def main(folder, rounds):
    (frame, _, _), tally = next(iter(Dive(1, SONARS[1200]._replace(samples=128)))), Counter()
    recording = b"DDF\5".ljust(1024, b"\0") + (frame.header + frame.samples.tobytes()) * 2
    fields = [
        0,
        16,
        24,
        *(
            start + at
            for start in (1024, 8192)
            for at in (4, 12, 132, 172, 248, 436, 452, 464, 468, 476, 516)
        ),
    ]
    parts = list(packets(1, with_fields(frame.header, ReorderedSamples=0), frame.samples))
    tile = Tile(
        run="a", segment=0, row=0, column=0, metres_per_px=0.01, png=png(np.zeros((256, 256), np.uint8))
    )
    messages = [
        frame_message(frame, "a", 0, 0.0, "a"),
        tile,
        Track(run="a", part=0, segment=0, points=[(0, 0)]),
    ]
    said = [Hello(1, ["status"]), Request(1, "a", EditContact(contact=1, label="a"))]
    assembler, replica = Assembler(), Replica()

    def read():
        (folder / "a.aris").write_bytes(spoilt(recording, fields)[: rng.integers(4 * len(recording))])
        return [(each.gaps, each.navigation) for each in open_source(folder / "a.aris", PictureSettings())]

    def assemble():
        for part in parts:
            assembler.add(
                spoilt(part, [*range(12), *range(440, 530)]) if rng.random() < 0.3 else part, 2.0 * turn
            )
        return assembler.frames(2.0 * turn + 1)

    def receive():
        topic, body = encode(messages[turn % 3])
        message = decode([topic, spoilt(body, range(200))], FRAME_TOPICS | RESULT_TOPICS)
        return replica.update(message) if topic != b"frame" else message

    def obey():
        return upward(spoilt(msgspec.msgpack.encode(said[turn % 2])))

    for turn in range(rounds):  # noqa: B007, as the readers above use it
        for reader, refusal in ((read, UserError), (assemble, ()), (receive, ValueError), (obey, ())):
            try:
                tally[reader, bool(reader())] += 1
            except refusal:
                tally[reader, False] += 1
    print(
        *(tally[reader, outcome] for reader in (read, assemble, receive, obey) for outcome in (True, False))
    )


if __name__ == "__main__":
    warnings.simplefilter("error")
    main(Path(sys.argv[1]), int(sys.argv[2]))
