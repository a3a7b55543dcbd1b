"""A dive heals itself: the map's process, overload, late kernels, and what a restart must remember."""

import math
import os
import resource
import signal
import sys
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import zmq

from bench.harness.processes import map_process
from bench.harness.thin_link import free_endpoint
from edge.client import Client, EditContact, Preview, Proposals, SetProposals, Status
from edge.core.config import Settings
from edge.core.pose import Pose
from edge.core.results import TrackedPose
from edge.live.map_client import MapClient
from edge.mapping.survey_file import NAME, SurveyFile
from edge.messages.messages import SUBSCRIBABLE, End, encode
from edge.outputs.results import write_results
from edge.outputs.run_info import run_info
from edge.pipeline import Pipeline
from edge.simulator.dive import SONARS, Dive
from edge.stream.frames import frame_message
from edge.stream.sockets import publisher
from tests.helpers import COMMAND, ROOT, contact_rows, in_state, until

STAMP = {"run": "a", "index": 0, "time": 0, "arrival": 0}


@pytest.fixture(scope="module")
def long_dive():
    return list(Dive(poses=tuple(Pose(0.05 * at, 0.002 * at, 0.001 * at) for at in range(150)), seed=7))


@pytest.fixture
def loop(start, tmp_path):
    """A `run` that is fed frames one by one."""
    frames, results, gateway = (free_endpoint() for _ in range(3))
    with ExitStack() as stack:
        feeder = stack.enter_context(publisher(frames, False, zmq.XPUB))
        feeder.xpub_verbose = True
        client = stack.enter_context(Client(results, ["proposals", "status"]))
        heard = []

        def boot(*arguments, command=COMMAND):
            before, place = client.map.run, ("--out", tmp_path / "out")
            run = start("run", "--frames", frames, "--publish", results, *place, *arguments, command=command)
            while feeder.poll(120_000) and feeder.recv() != b"\1":
                pass
            until(client, lambda message: message.run != before)
            return run

        def send(message):
            feeder.send_multipart(encode(message))

        def feed(pings):
            for ping in pings:
                send(frame_message(ping.frame, "a", 0, 0.0, "test"))
                heard.extend(until(client, lambda message: isinstance(message, Proposals)))
            return heard[-1].result

        def operator():
            start("gateway", "--frames", frames, "--results", results, "--listen", gateway)
            return stack.enter_context(Client(gateway, ["status", "contacts"], gateway=True))

        yield SimpleNamespace(boot=boot, send=send, feed=feed, client=client, heard=heard, operator=operator)


def status_with(client, wanted):
    return until(client, lambda message: isinstance(message, Status) and wanted(message))[-1]


@pytest.mark.parametrize("mishap", [signal.SIGKILL, signal.SIGSTOP], ids=["dies", "hangs"])
def test_the_maps_process_is_started_again_and_nothing_is_lost(loop, long_dive, tmp_path, mishap):
    run, operator = loop.boot(), loop.operator()
    loop.feed(long_dive[:40])
    until(operator, lambda _: 1 in operator.map.contacts)
    assert operator.command(EditContact(contact=1, label="mine"), 60).refusal is None
    loop.feed(long_dive[40:50])
    os.kill(map_process(run.pid), mishap)
    assert loop.feed(long_dive[50:120]).pose.segment == 0
    told = [each for each in loop.heard if isinstance(each, Status) and each.fault]  # it may be over by now
    assert "have stopped" in (told or [status_with(loop.client, lambda status: status.fault)])[0].fault
    assert status_with(loop.client, lambda status: not (status.fault or status.backlog)).map_restarts == 1
    last = loop.feed(long_dive[120:]).pose
    assert (last.segment, *last.pose) == pytest.approx((0, *long_dive[-1].pose), abs=0.06)
    run.terminate()
    assert "150 of 150 frames in 1 segment" in run.communicate()[0]
    assert run.returncode == 0
    out = tmp_path / "out"
    track = np.loadtxt(out / "trajectory.tum")[:, 1:3]
    np.testing.assert_allclose(track, [ping.pose[:2] for ping in long_dive], atol=0.06)
    mosaic = cv2.imread(str(out / "mosaic.png"), 0)
    assert (mosaic > 0).sum(axis=1)[20:-20].min() > 50, "a strip of the seabed is missing"
    places = [(float(row["x"]), float(row["y"])) for row in contact_rows(out)]
    assert all(sum(math.dist(one, other) < 0.2 for other in places) == 1 for one in places)
    assert contact_rows(out)[0]["label"] == "mine"
    assert "process failed 1 time" in (out / "report.html").read_text()


def test_a_hung_map_does_not_block_sigterm(loop, pings, tmp_path):
    run = loop.boot()
    os.kill(map_process(run.pid), signal.SIGSTOP)
    loop.feed(pings)
    run.terminate()
    assert "40 of 40 frames in 1 segment" in run.communicate(timeout=120)[0]
    assert run.returncode == 0


def test_a_map_that_cannot_be_kept_is_a_fault_and_a_failure_and_what_was_saved_opens(
    loop, pings, tmp_path, monkeypatch
):
    """A limit on the size of files, which each new process inherits, stands in for a full disk."""
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # Python would keep a file that the limit cut short
    run = loop.boot()
    loop.feed(pings[:5])
    until(loop.client, in_state("waiting"))
    for pid in (run.pid, map_process(run.pid)):
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (30_000, resource.RLIM_INFINITY))
    assert loop.feed(pings[5:]).pose
    assert "have stopped" in status_with(loop.client, lambda status: status.fault).fault
    run.terminate()
    assert run.communicate()[1].splitlines()[-1].startswith("aris-edge: error: ")
    assert run.returncode == 1
    assert write_results(tmp_path / "out")["Registered"].startswith("5 frames")


def test_a_frame_that_kills_every_map_process_is_given_up(pings, backend, tmp_path):
    with closing(MapClient(tmp_path)) as map_client:
        map_client.open(tmp_path / NAME, run_info(Pipeline(backend, Settings()), "test", {}, []))
        map_client.start(STAMP)
        map_client.add([(replace(pings[0].frame, samples=np.zeros(5)), TrackedPose(0, 0, 0, 0))], [], STAMP)
        while map_client.fault or not map_client.lost:
            list(map_client.news())
            time.sleep(0.02)
        for ping in pings:
            map_client.add([(ping.frame, TrackedPose(*ping.pose, 0))], [], STAMP)
        list(map_client.last_news())
    assert (map_client.fault, map_client.lost, len(map_client.failures)) == (None, 1, 3)
    with closing(SurveyFile(tmp_path / NAME)) as survey:
        assert [segment.frames for segment in survey.segments()] == [40]


def test_what_the_operator_set_outlives_a_resume_until_the_user_changes_that_setting(loop, pings):
    run, operator = loop.boot(), loop.operator()
    for control in (SetProposals(threshold=0.0), SetProposals(max_proposals=25)):
        assert operator.command(control, 60).refusal is None
    for arguments, expected in (([], (0.0, 25)), ([], (0.0, 25)), (["--max-proposals", 4], (0.0, 4))):
        run.kill()
        run.communicate()
        run = loop.boot("--resume", *arguments)
        assert len(loop.feed(pings[:1]).proposals) == expected[1]
        status = status_with(loop.client, bool)
        assert (status.threshold, status.max_proposals) == expected


def test_once_waits_for_the_end_of_its_own_sender(loop, pings):
    run = loop.boot("--once")
    for ping in pings[:2]:
        loop.send(End(stream="another"))
        assert [status_with(loop.client, bool).state != "stopped" for _ in range(3)] == [True] * 3
        loop.feed([ping])
    loop.send(End(stream="a"))
    assert until(loop.client, in_state("stopped"))[-1].frames == 2
    assert run.wait() == 0


def test_under_steady_overload_a_picture_still_comes_each_second(loop, pings):
    """The loop's own clock is made to step by a tenth of a second a frame, and frames are always waiting."""
    launch = """import sys, time, types, edge.commands.cli, edge.live.inbox as inbox, edge.live.loop as loop
handle, newest, now = loop.Loop._handle, inbox.Inbox.newest, [1000.0]
def overloaded(self, arrival):
    now[0] += 0.1
    waiting, inbox.Inbox.waiting = inbox.Inbox.waiting, True
    loop.time = types.SimpleNamespace(monotonic=lambda: now[0], time=time.time)
    handle(self, arrival)
    loop.time, inbox.Inbox.waiting = time, waiting
loop.Loop._handle = overloaded
edge.commands.cli.main(sys.argv[1:])"""
    loop.boot(command=[sys.executable, "-c", launch])
    loop.client.subscribe(["proposals", "status", "preview"])
    for _ in range(2):
        status_with(loop.client, bool)
    pictured = []
    for ping in pings:
        loop.send(frame_message(ping.frame, "a", 0, 0.0, "test"))
        messages = until(loop.client, lambda message: isinstance(message, Proposals))
        pictured += [each.index for each in messages if isinstance(each, Preview)]
    assert 5 <= np.diff([*pictured, 45]).min() <= np.diff([0, *pictured, 39]).max() <= 10


def test_no_kernel_is_compiled_or_loaded_after_ready(loop, pings, tmp_path, monkeypatch):
    log = tmp_path / "kernels"
    (tmp_path / "sitecustomize.py").write_text(f"""from numba.core.dispatcher import Dispatcher
add = Dispatcher.add_overload
def noted(self, result):
    with open({str(log)!r}, "a") as log:
        print(self.py_func.__name__, result.signature, file=log)
    add(self, result)
Dispatcher.add_overload = noted
""")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, (tmp_path, ROOT))))
    run = loop.boot()
    before = log.read_text()
    assert "scan_convert" in before and "paint" in before
    loop.client.subscribe(SUBSCRIBABLE)
    for _ in range(2):
        status_with(loop.client, bool)
    blind = [each._replace(frame=replace(each.frame, samples=each.frame.samples * 0)) for each in pings[:2]]
    long_window = SONARS[3000]._replace(samples=3000)
    others = [ping for sonar in (*SONARS.values(), long_window) for ping in Dive(8, sonar, seed=3)]
    loop.feed([*pings[:20], *blind, *pings[30:], *pings[:20], *others])
    until(loop.client, in_state("waiting"))
    run.terminate()
    assert run.wait() == 0
    assert log.read_text().removeprefix(before) == ""
