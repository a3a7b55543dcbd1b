"""The gateway and its clients, as real processes over real sockets. Nothing here is timed."""

import csv
import math
import os
import re
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from types import SimpleNamespace

import cv2
import msgspec
import numpy as np
import pytest
import tifffile
import zmq

from bench.harness.processes import map_process
from bench.harness.thin_link import ThinLink, free_endpoint
from bench.tether import pictures, vehicles_map
from edge.client import (
    Acknowledgement,
    AddContact,
    Client,
    ContactUpdate,
    EditContact,
    HeatMap,
    NewMosaic,
    Preview,
    Proposals,
    RawPreview,
    SetProposals,
    Status,
    Tile,
)
from edge.mapping.survey_file import NAME, SurveyFile
from edge.messages.messages import SUBSCRIBABLE, TOPICS, Delivery, encode
from edge.messages.replica import Replica
from edge.stream.frames import frame_message
from edge.stream.keys import make_keys, read_key
from edge.stream.sockets import bound, connect, publisher
from edge.tether.journal import changes
from edge.util.errors import UserError
from tests.helpers import ROOT, in_state, refusal, succeeds, until


@pytest.fixture
def vehicle(start, tmp_path):
    """A gateway with a key, and a `run` that is fed frames one by one."""
    frames, results, gateway = (free_endpoint() for _ in range(3))
    own_key, key = make_keys(tmp_path / "keys")
    with ExitStack() as stack:
        feeder = stack.enter_context(publisher(frames, False, zmq.XPUB))
        feeder.xpub_verbose = True
        aboard = stack.enter_context(Client(results, ["proposals", "status"]))

        def boot(folder):
            run = start("run", "--frames", frames, "--publish", results, "--out", tmp_path / folder)
            while feeder.poll(60_000) and feeder.recv() != b"\1":
                pass
            until(aboard, in_state("waiting"))
            return run

        def feed(pings):
            for ping in pings:
                feeder.send_multipart(encode(frame_message(ping.frame, "a", 0, 0.0, "test")))
                result = until(aboard, of(Proposals))[-1].result
            return result

        def client(topics=SUBSCRIBABLE, endpoint=gateway, key=key):
            return stack.enter_context(Client(endpoint, topics, gateway=True, key=key))

        def serve():
            return start(
                "gateway", "--frames", frames, "--results", results, "--listen", gateway, "--key", own_key
            )

        yield SimpleNamespace(
            serving=serve(),
            run=boot("out"),
            serve=serve,
            boot=boot,
            feed=feed,
            client=client,
            aboard=aboard,
            gateway=gateway,
            key=key,
        )


def of(kind):
    return lambda message: isinstance(message, kind)


def stop(run):
    run.terminate()
    assert run.wait() == 0


def catch_up(client, folder):
    """Returns the messages that it took."""
    truth = pictures(vehicles_map(folder))
    assert truth
    return until(client, lambda _: pictures(client.map) == truth)


def whole_map(folder):
    replica, stamp = Replica(), {"run": "", "index": None, "time": None, "arrival": None}
    with closing(SurveyFile(folder / NAME)) as survey:
        for topic in (name.decode() for name, each in TOPICS.items() if each.delivery is Delivery.MAP):
            for _, message in changes(survey, topic, 0, 10**9, stamp):
                replica.update(message)
    return replica


def contents(replica):
    coverage = {key: tile.png for key, tile in replica.coverage.items()}
    track = {part: list(map(tuple, each.points)) for part, each in replica.track.items()}
    return pictures(replica), coverage, track, replica.contacts


def test_a_late_client_gets_everything_and_notices_a_restart(vehicle, pings, tmp_path):
    vehicle.feed(pings)
    stop(vehicle.run)
    client = vehicle.client()
    messages = catch_up(client, tmp_path / "out")
    assert {(each.run, each.index, each.time) for each in messages} == {
        (client.map.run, 39, pings[39].frame.time)
    }
    with closing(SurveyFile(tmp_path / "out" / NAME)) as survey:
        seen = set(survey.coverage_keys())
    assert seen
    while client.map.coverage.keys() != seen:
        assert client.receive(30)
    whole = client.map.picture(0)
    np.testing.assert_array_equal(whole.image, tifffile.imread(tmp_path / "out/mosaic.tif"))
    rows = list(csv.DictReader((tmp_path / "out/contacts.csv").read_text().splitlines()))
    assert (
        {int(row["id"]): (tmp_path / "out" / row["chip"]).read_bytes() for row in rows}
        == {number: contact.chip for number, contact in client.map.contacts.items()}
        != {}
    )
    assert math.dist(client.map.track[0].points[-1], pings[-1].pose[:2]) < 0.15
    assert "not running" in client.command(NewMosaic()).refusal

    run = vehicle.boot("again")
    vehicle.feed(pings[::-1][:3])
    stop(run)
    catch_up(client, tmp_path / "again")
    assert (client.map.restarts, client.map.contacts, client.malformed) == (1, {}, 0)


def test_after_a_cut_and_a_new_gateway_only_what_is_lacking_comes(vehicle, pings, tmp_path):
    with closing(ThinLink(vehicle.gateway, 2e6, 0.01)) as link, ExitStack() as stack:
        client = vehicle.client(endpoint=link.endpoint)
        vehicle.feed(pings[:10])
        until(client, of(Tile))
        link.cut = True
        vehicle.feed(pings[10:])
        while client.receive(1):
            pass
        link.cut = False
        until(
            client,
            lambda message: (
                isinstance(message, Status) and message.state == "waiting" and not message.backlog
            ),
        )
        # On a slow machine the map may still be drawing, and what it drew next would be lacking.
        os.kill(drawing := map_process(vehicle.run.pid), signal.SIGSTOP)
        stack.callback(os.kill, drawing, signal.SIGCONT)
        until(client, lambda _: contents(client.map) == contents(whole_map(tmp_path / "out")))
        assert client.map.tiles
        vehicle.serving.kill()
        vehicle.serving.wait()
        while client.receive(0.3):
            pass
        vehicle.serve()
        assert {type(each) for _ in range(4) for each in until(client, of(Status))} == {Status}
        assert pictures(client.map) == pictures(vehicles_map(tmp_path / "out"))


def test_controls_are_acknowledged_and_edits_reach_the_report(vehicle, pings, tmp_path):
    client = vehicle.client(["status", "contacts"])
    assert len(vehicle.feed(pings[:20]).proposals) >= 1
    found = until(client, of(ContactUpdate))[-1].contact
    for control in (
        EditContact(contact=found.id, label="<b>=tyre"),
        EditContact(contact=found.id, verdict="rejected"),
        AddContact(segment=0, x=3.0, y=0.25, label="=1+1"),
        SetProposals(threshold=0, max_proposals=25),
    ):
        assert client.command(control, 30).refusal is None
    assert "no contact 999" in client.command(EditContact(contact=999, verdict="confirmed")).refusal
    assert "not on the map" in client.command(AddContact(segment=7, x=0, y=0)).refusal
    with pytest.raises(ValueError, match="threshold"):
        client.send(SetProposals(threshold=1.5))
    assert len(vehicle.feed(pings[20:21]).proposals) == 25
    assert client.command(SetProposals(threshold=0.5)).refusal is None
    vehicle.feed(pings[21:24])
    assert client.command(NewMosaic()).refusal is None
    assert vehicle.feed(pings[24:] + pings[::-1]).pose.segment == 1
    stop(vehicle.run)
    rows = {
        row["label"]: row for row in csv.DictReader((tmp_path / "out/contacts.csv").read_text().splitlines())
    }
    assert (rows["<b>=tyre"]["id"], rows["<b>=tyre"]["verdict"]) == (str(found.id), "rejected")
    assert [rows["'=1+1"][name] for name in ("x", "y", "verdict")] == ["3.000", "0.250", "confirmed"]
    assert cv2.imread(str(tmp_path / "out" / rows["'=1+1"]["chip"]), 0)[48, 48] > 0
    page = (tmp_path / "out/report.html").read_text()
    assert all(
        text in page
        for text in ("rejected on review", "&lt;b&gt;=tyre", "added by the operator", "at most 25")
    )
    assert (tmp_path / "out/mosaic_0.tif").exists()


def test_pictures_come_on_request_and_age_needs_no_agreed_clock(vehicle, pings, monkeypatch):
    client = vehicle.client(["status"])
    until(client, of(Status))
    client.subscribe(["preview", "raw", "heat", "proposals"])
    got = {}
    while len(got) < 4:
        vehicle.feed(pings[:1])
        while message := client.receive(0.2):
            got[type(message)] = message
    x_min, y_min, x_max, y_max = got[Proposals].result.proposals[0].box
    preview, raw, heat = (
        cv2.imdecode(np.frombuffer(got[kind].jpeg, np.uint8), 0) for kind in (Preview, RawPreview, HeatMap)
    )
    row, column = (
        np.array([got[HeatMap].top - (x_min + x_max) / 2, -(y_min + y_max) / 2]) / got[HeatMap].metres_per_px
    )
    assert heat[int(row), int(240 + column)] > 200
    assert raw[450:500, 220:260].std() > 2 * preview[450:500, 220:260].std()
    true_time = time.time
    monkeypatch.setattr(time, "time", lambda: true_time() - 3600)
    client.subscribe(["status"])
    until(client, of(Status))
    assert client.age(got[Proposals]) == pytest.approx(true_time() - got[Proposals].arrival, abs=0.2)


def test_no_key_a_wrong_key_and_rubbish_get_nothing_and_change_nothing(vehicle, pings, tmp_path):
    right, (_, other) = read_key(vehicle.key), make_keys(tmp_path / "other")
    knows_the_vehicle = tmp_path / "guess.key"
    knows_the_vehicle.write_bytes(
        msgspec.json.encode(msgspec.structs.replace(right, secret=read_key(other).secret))
    )
    good = vehicle.client()
    run = until(good, of(Status))[-1].run
    strangers = [vehicle.client(key=key) for key in (None, other, knows_the_vehicle)]
    for stranger in strangers:
        stranger.map.run = run
        stranger.send(SetProposals(threshold=0.01))
    with zmq.Context() as context, context.socket(zmq.DEALER) as careless:
        connect(careless, vehicle.gateway, right)
        request = {
            "type": "request",
            "number": 1,
            "run": run,
            "control": {"control": "set_proposals", "threshold": 7},
        }
        hello = {
            "type": "hello",
            "version": 1,
            "topics": ["status", "x", "chips"],
            "run": run,
            "revisions": {"chips": 2**53},
        }
        for body in (
            b"",
            b"\xc1",
            b"\x91" * 4000,
            *map(msgspec.msgpack.encode, (request, hello, request)),
            bytes(1 << 20),
        ):
            careless.send(body)
        vehicle.feed(pings[:3])
        assert [stranger.receive(0.7) for stranger in strangers] == [None] * 3
    assert (
        until(good, lambda message: isinstance(message, Status) and message.frames == 3)[-1].threshold == 0.5
    )


def test_a_stalled_client_holds_up_no_other_and_gets_the_present_when_it_wakes(vehicle, pings):
    stalled, other = (vehicle.client(["proposals", "status"]) for _ in range(2))
    for client in (stalled, other):
        until(client, of(Status))
    for ping in pings:
        vehicle.feed([ping])
        assert until(other, of(Proposals))[-1].index == ping.frame.index
    assert len(until(stalled, lambda message: message.index == 39)) < 25


def test_an_idle_client_gets_its_answers(vehicle):
    """The gateway forgets a client after 8 s, and a client hangs up on a packet that is 3 s old."""
    rested, forgotten, unused, sleeper = (vehicle.client(["status"]) for _ in range(4))
    for client in (rested, forgotten, sleeper):
        until(client, of(Status))
    while sleeper.receive(0.1):
        pass
    time.sleep(1)
    number = sleeper.send(SetProposals(max_proposals=3))
    time.sleep(5)
    assert rested.command(SetProposals(threshold=0.6), 30).refusal is None
    time.sleep(4)
    for client in (forgotten, unused):
        assert client.command(SetProposals(threshold=0.7), 30).refusal is None
    answers = [each for _ in range(8) for each in until(sleeper, of(Status)) if not isinstance(each, Status)]
    assert [(each.number, each.refusal) for each in answers] == [(number, None)]


def test_an_answer_outlives_a_cut_and_the_control_is_obeyed_once(vehicle, pings):
    vehicle.feed(pings[:3])
    with closing(ThinLink(vehicle.gateway, 2e6, 0.3)) as link:
        client = vehicle.client(["status", "contacts"], link.endpoint)
        until(client, of(Status))
        number = client.send(AddContact(segment=0, x=3.0, y=0.0))
        until(vehicle.aboard, lambda message: isinstance(message, Status) and message.contacts)
        link.cut = True
        time.sleep(4)
        link.cut = False
        assert until(client, of(Acknowledgement))[-1].number == number
        assert until(client, of(Status))[-1].contacts == 1


def test_an_error_in_reading_the_survey_is_a_fault_and_passes(vehicle, pings, tmp_path):
    client = vehicle.client()
    vehicle.feed(pings[:10])
    until(vehicle.aboard, in_state("waiting"))
    with closing(sqlite3.connect(tmp_path / "out/survey.sqlite", timeout=60)) as survey:
        survey.execute("ALTER TABLE chips RENAME COLUMN png TO gone")
        fault = until(client, lambda message: isinstance(message, Status) and message.fault)[-1].fault
        assert fault == "the gateway cannot read the map: no such column: png"
        survey.execute("ALTER TABLE chips RENAME COLUMN gone TO png")
    until(client, lambda message: isinstance(message, Status) and not message.fault)
    vehicle.feed(pings[10:])
    stop(vehicle.run)
    catch_up(client, tmp_path / "out")


def test_the_documented_clients_work(vehicle, start, pings):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/operating.md").read_text(), re.S)
    example = example.replace("tcp://vehicle:5602", vehicle.gateway).replace("operator.key", str(vehicle.key))
    documented = start(example, command=[sys.executable, "-u", "-c"])
    watch = start("watch", vehicle.gateway, "--gateway", "--key", vehicle.key, "--json")
    assert documented.stdout.readline() == "None\n"
    assert until(vehicle.aboard, lambda message: message.threshold == 0.6)
    time.sleep(1)
    vehicle.feed(pings[:1])
    assert documented.stdout.readline().startswith("0 ")
    assert watch.stdout.readline().startswith('{"index":0,')


def test_keys_are_private_never_replaced_and_checked(tmp_path):
    assert "operator.key" in succeeds("keys", tmp_path).stdout
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}
    assert "never replaced" in refusal("keys", tmp_path)
    saved = (tmp_path / "vehicle.key").read_text()
    (tmp_path / "windows.key").write_text(saved, encoding="utf-8-sig", newline="\r\n")
    assert read_key(tmp_path / "windows.key") == read_key(tmp_path / "vehicle.key")
    (tmp_path / "cut.key").write_text(saved[:70])
    assert refusal("gateway", "--key", tmp_path / "cut.key").endswith(
        "is not a key file from `aris-edge keys`"
    )


def test_a_gateway_beyond_loopback_needs_a_key(monkeypatch):
    monkeypatch.delattr(zmq, "Context")  # so that nothing is bound even if the guard fails
    with pytest.raises(UserError, match="--key"), bound("tcp://0.0.0.0:5602", False, zmq.ROUTER, None):
        pass


def test_an_open_gateway_shows_the_dive_but_takes_no_orders(start):
    """Loopback stands in for the network here."""
    results, gateway = free_endpoint(), free_endpoint()
    launch = "import sys, edge.stream.sockets as s, edge.commands.cli\n"
    launch += "s.is_local = lambda _: False; edge.commands.cli.main(sys.argv[1:])"
    start(
        "gateway",
        "--frames",
        free_endpoint(),
        "--results",
        results,
        "--listen",
        gateway,
        "--open-to-network",
        command=[sys.executable, "-c", launch],
    )
    start("run", "--frames", free_endpoint(), "--publish", results)
    with Client(gateway, gateway=True) as client:
        until(client, of(Status))
        assert "need a key" in client.command(SetProposals(threshold=0.1)).refusal


def test_the_client_loads_no_kernel_or_engine():
    code = "import sys, edge.client, edge.tether.gateway\n"
    code += "assert not {'numba', 'onnxruntime', 'onnx'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
