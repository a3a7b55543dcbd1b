"""`replay`, `run`, `watch` and `demo` as real processes. Nothing here depends on the machine's speed."""

import csv
import json
import os
import re
import signal
import sys
import time
from contextlib import closing

import cv2
import msgspec
import numpy as np
import tifffile
import zmq

from bench.harness.processes import map_process
from bench.harness.thin_link import free_endpoint
from edge.client import Client, ContactUpdate, Nearby, Proposals, Status, Tile
from edge.core.pose import Pose
from edge.core.tiles import decoded
from edge.mapping.survey_file import NAME, SurveyFile
from edge.messages.messages import FRAME_TOPICS, End, decode, encode
from edge.sources import Recording
from edge.stream.frames import frame_message
from edge.stream.sockets import publisher, subscriber
from tests.helpers import ROOT, in_state, json_lines, refusal, succeeds, until


def test_replay_run_and_watch(start, recording, tmp_path):
    frames, results = free_endpoint(), free_endpoint()
    (example,) = re.findall(r"```python\n(import msgspec.*?)```", (ROOT / "docs/stream.md").read_text(), re.S)
    documented = start(example.replace("tcp://127.0.0.1:5601", results), command=[sys.executable, "-u", "-c"])
    watch, table = start("watch", results, "--json", "--once"), start("watch", results, "--once")
    run = start("run", "--frames", frames, "--publish", results, "--out", tmp_path, "--once")
    with Client(results, ["proposals", "contacts", "mosaic", "coverage", "status"]) as client:
        until(client, in_state("waiting"))
        time.sleep(1)
        assert "40 sent" in succeeds("replay", recording, "--publish", frames).stdout
        messages = until(client, in_state("stopped"))
    assert run.wait() == 0
    status, lines = messages[-1], json_lines(tmp_path / "frames.jsonl")
    assert (status.frames + status.dropped, status.malformed, status.precision) == (40, 0, "int8")
    assert status.precisions == {"denoiser": "int8", "proposer": "int8", "matcher": "int8"}
    assert watch.communicate()[0] == (tmp_path / "frames.jsonl").read_text()
    assert f"{len(lines)} frames, 0 missed" in table.communicate()[0]
    assert documented.stdout.readline().startswith(f"{lines[0]['index']} ")
    published = [
        msgspec.json.encode(message.result) for message in messages if isinstance(message, Proposals)
    ]
    assert list(map(json.loads, published)) == lines

    contacts = {}
    for contact in (message.contact for message in messages if isinstance(message, ContactUpdate)):
        contacts = {id: each for id, each in contacts.items() if id not in contact.absorbed} | {
            contact.id: contact
        }
    rows = csv.DictReader((tmp_path / "contacts.csv").read_text().splitlines())
    assert len(contacts) == status.contacts > 0
    assert {(int(row["id"]), float(row["x"]), (tmp_path / row["chip"]).read_bytes()) for row in rows} == {
        (contact.id, contact.x, contact.chip) for contact in contacts.values()
    }

    tiles = {(message.row, message.column): message.png for message in messages if isinstance(message, Tile)}
    saved = tifffile.imread(tmp_path / "mosaic.tif")
    rebuilt = np.zeros_like(saved)
    for key, png in tiles.items():
        top, left = (key - np.min(list(tiles), axis=0)) * 256
        rebuilt[top : top + 256, left : left + 256] = cv2.imdecode(np.frombuffer(png, np.uint8), 0)
    np.testing.assert_array_equal(rebuilt, saved)
    with closing(SurveyFile(tmp_path / NAME)) as survey:
        stored = [row["png"] for _, row in survey.changes("coverage", 0) if decoded(row["png"]).any()]
    assert sorted(tile.png for tile in client.map.coverage.values()) == sorted(stored) != []


def test_malformed_messages_are_counted_and_sigterm_saves_the_map(start, pings, tmp_path):
    frames, results = free_endpoint(), free_endpoint()
    topic, good = encode(frame_message(pings[0].frame, "a", 0, 0.0, "test"))
    fields = msgspec.msgpack.decode(good)
    malformed = [
        [b""],
        [topic],
        [b"other", good],
        [topic, good, b"extra"],
        [topic, good[:-9]],
        [topic, b"\xc1"],
        [topic, b"\x81\xa1x" + b"\x91" * 200_000],
        [topic, bytes(20 << 20)],
        [topic, msgspec.msgpack.encode(fields | {"version": 2})],
        [topic, msgspec.msgpack.encode(fields | {"samples": b"short"})],
        [topic, msgspec.msgpack.encode(fields | {"time": float("nan")})],
    ]
    run = start("run", "--frames", frames, "--publish", results, "--out", tmp_path)
    with publisher(frames, False, zmq.XPUB) as out, Client(results) as client:
        until(client, in_state("waiting"))
        assert out.poll(60_000)
        for parts in [*malformed, [topic, good]]:
            out.send_multipart(parts)
        status = until(client, lambda message: isinstance(message, Status) and message.frames)[-1]
        assert (status.state, status.frames, status.malformed) == ("tracking", 1, len(malformed))
        until(client, in_state("waiting"))
        run.terminate()
        until(client, in_state("stopped"))
    assert run.wait() == 0
    assert f"{len(malformed)} malformed" in (tmp_path / "report.html").read_text()
    assert cv2.imread(str(tmp_path / "mosaic.png")).any()


def received(endpoint, count):
    with subscriber(endpoint) as inlet:
        inlet.rcvtimeo = 120_000
        return [decode(inlet.recv_multipart(), FRAME_TOPICS) for _ in range(count)]


def test_replay_loops_at_the_recorded_pace_with_rising_index_and_time(start, recording, tmp_path):
    (tmp_path / "short.aris").write_bytes(recording.read_bytes()[: 1024 + 3 * (1024 + 946 * 128)])
    endpoint, frames = free_endpoint(), list(Recording(tmp_path / "short.aris"))
    start("replay", tmp_path / "short.aris", "--publish", endpoint, "--loop")
    messages = received(endpoint, 8)
    assert [message.index for message in messages] == list(range(8))
    assert all(message.samples == frames[message.index % 3].samples.tobytes() for message in messages)
    np.testing.assert_allclose(
        np.diff([(message.time, message.due) for message in messages], axis=0), 1 / 15, atol=0.02
    )


def test_replay_waits_for_a_subscriber_to_frames_and_not_for_a_gateway(start, recording):
    with subscriber(endpoint := free_endpoint(), (b"sonar",)):
        assert "waiting for" in start("replay", recording, "--publish", endpoint).stderr.readline()
        assert received(endpoint, 1)[0].index == 0


def test_the_simulator_streams(start):
    endpoint = free_endpoint()
    start("simulate", "--publish", endpoint, "--seconds", 0.2, "--model", 1800)
    *frames, end = received(endpoint, 4)
    assert [frame.geometry.shape for frame in frames] == [(1014, 96)] * 3
    assert isinstance(end, End)


def test_a_port_in_use_is_one_line():
    endpoint = free_endpoint()
    with publisher(endpoint, False):
        assert "already in use" in refusal("run", "--publish", endpoint, "--frames", free_endpoint())


def test_watch_says_when_nothing_comes(start):
    assert "no data from" in start("watch", free_endpoint()).stderr.readline()


def test_the_demo_ends_in_a_report_marked_as_simulated(tmp_path):
    done = succeeds("demo", "--seconds", 1, "--out", tmp_path, "--max-proposals", 2)
    assert "report.html" in done.stdout
    page = (tmp_path / "report.html").read_text()
    assert "simulated" in page
    assert "max_proposals = 2" in page
    assert "--overwrite" in refusal("demo", "--out", tmp_path)


def test_a_map_that_falls_behind_sheds_samples_but_keeps_the_track(start, pings, tmp_path):
    frames, results = free_endpoint(), free_endpoint()
    launch = "import sys, edge.commands.cli, edge.live.map_client as client\n"  # it is never taken for hung
    launch += "client._PATIENCE = client._MOST_PATIENCE = 999; sys.exit(edge.commands.cli.main(sys.argv[1:]))"
    endpoints = "--frames", frames, "--publish", results
    run = start("run", *endpoints, "--out", tmp_path, command=[sys.executable, "-c", launch])
    with publisher(frames, False, zmq.XPUB) as out, Client(results) as client:
        until(client, in_state("waiting"))
        assert out.poll(60_000)
        map_client = map_process(run.pid)
        os.kill(map_client, signal.SIGSTOP)
        for sequence, ping in enumerate(pings + pings[::-1]):
            out.send_multipart(encode(frame_message(ping.frame, "a", sequence, 0.0, "test")))
            assert until(client, lambda message: isinstance(message, Proposals))[-1].result.pose
        os.kill(map_client, signal.SIGCONT)
        run.terminate()
        status = until(client, in_state("stopped"))[-1]
    assert run.wait() == 0
    assert (status.fault, status.shed > 20) == (None, True)
    assert len(np.loadtxt(tmp_path / "trajectory.tum")) == 80


def test_the_maps_process_ends_with_a_killed_run(start, tmp_path):
    run = start("run", "--frames", free_endpoint(), "--publish", free_endpoint(), "--out", tmp_path)
    assert "ready" in run.stderr.readline()
    run.kill()
    run.communicate(timeout=60)  # the pipes close only when every child has ended


def test_each_frame_is_followed_by_the_mosaic_nearby_while_that_is_wanted(start, pings):
    frames, results = free_endpoint(), free_endpoint()
    start("run", "--frames", frames, "--publish", results)
    with publisher(frames, False, zmq.XPUB) as out, Client(results, ["nearby", "status"]) as client:
        until(client, in_state("waiting"))
        assert out.poll(60_000)
        for sequence, ping in enumerate(pings[:20]):
            out.send_multipart(encode(frame_message(ping.frame, "a", sequence, 0.0, "test")))
            nearby = until(client, lambda message: isinstance(message, Nearby))[-1]
            assert (nearby.index, nearby.segment) == (sequence, 0)
    image = cv2.imdecode(np.frombuffer(nearby.jpeg, np.uint8), cv2.IMREAD_UNCHANGED)
    x, y, _ = ping.pose @ Pose(4.7)  # which no frame before the last few has seen
    assert (
        image[int((nearby.top - x) / nearby.metres_per_px), int((nearby.left - y) / nearby.metres_per_px)]
        > 40
    )
