"""What a user's own programs do, written from the docs of 0.3.0 with no code of the product."""

import time
from itertools import count
from pathlib import Path

import msgspec
import zmq

from tests.helpers import json_lines

DOCUMENTED = Path(__file__).parent / "documented"
_ARIS_HEADER = 1024  # bytes, of the file and of each frame


def recorded_frames(stored):
    """The fields of a `frame` message that describe each frame of the stored recording."""
    data, start = (stored / "recording/gaps.aris").read_bytes(), _ARIS_HEADER
    frames = []
    for entry in json_lines(stored / "recording/index-denoiser.jsonl"):
        names = "range_start", "range_step", "sample_count", "bearings"
        geometry = {name: entry["geometry"][name] for name in names}
        samples = start + _ARIS_HEADER
        end = samples + geometry["sample_count"] * len(geometry["bearings"])
        frames.append({"geometry": geometry, "samples": data[samples:end], "header": data[start:samples]})
        start = end
    assert start == len(data)
    return frames


class Feeder:
    """Feeds `run` from a PUB socket, going to and fro over some frames."""

    def __init__(self, endpoint, frames):
        self._frames, self._numbers = frames + frames[-2:0:-1], count()
        self._socket = zmq.Context.instance().socket(zmq.PUB)
        self._socket.bind(endpoint)

    def send(self):
        number = next(self._numbers)
        place = {"sequence": number, "index": number, "time": 1000 + number / 15, "due": time.time()}
        self._publish(b"frame", origin="our own program", **place, **self._frames[number % len(self._frames)])

    def end(self):
        self._publish(b"end")

    def close(self):
        self._socket.close(linger=0)

    def _publish(self, topic, **fields):
        self._socket.send_multipart([topic, msgspec.msgpack.encode({"version": 1, "stream": "a", **fields})])


def feed_until(feeder, results, done):
    """Sends frames until `done` accepts what a SUB socket has heard, which is lists of maps by topic."""
    heard = {}
    while not done(heard):
        feeder.send()
        while results.poll(70):
            topic, body = results.recv_multipart()
            heard.setdefault(topic.decode(), []).append(msgspec.msgpack.decode(body))
    return heard


def plain_subscriber(endpoint):
    socket = zmq.Context.instance().socket(zmq.SUB)
    socket.linger = 0
    socket.connect(endpoint)
    for topic in ("proposals", "contacts", "mosaic", "track", "preview", "raw", "heat", "nearby", "status"):
        socket.subscribe(topic)
    return socket


def fields_kept(old, new):
    """`new` cut down to the fields that `old` has, at every depth, since a release may add others."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: fields_kept(old[name], value) for name, value in new.items() if name in old}
    return new
