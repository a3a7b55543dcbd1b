"""Kills, power cuts, hung stages and damaged input."""

import csv
import os
import resource
import socket
import subprocess
import sys

import numpy as np
import pytest
import zmq

from bench.harness.thin_link import free_endpoint
from edge.client import Client, Proposals
from edge.live import health
from edge.mapping.survey_file import NAME
from edge.messages.messages import encode
from edge.outputs.dives import dive_folders
from edge.outputs.results import write_results
from edge.stream.frames import frame_message
from edge.stream.sockets import publisher
from tests.helpers import ROOT, in_state, json_lines, until


def test_a_survey_carries_on_after_a_power_cut(start, dive, pings, tmp_path):
    frames, results = free_endpoint(), free_endpoint()
    with (
        publisher(frames, False, zmq.XPUB) as feeder,
        Client(results, ["status", "proposals", "contacts"]) as client,
    ):
        feeder.xpub_verbose = True

        def fly(some):
            run = start("run", "--frames", frames, "--publish", results, "--dives", tmp_path)
            while feeder.poll(60_000) and feeder.recv() != b"\1":
                pass
            before = client.map.run
            until(client, lambda message: message.run != before)
            for ping in some:
                feeder.send_multipart(encode(frame_message(ping.frame, "a", 0, 0.0, "test")))
                until(client, lambda message: isinstance(message, Proposals))
            until(client, in_state("waiting"))
            return run

        run = fly(pings[:20])
        until(client, lambda _: 1 in client.map.contacts)  # the last frames make it, and the map may lag
        first = client.map.contacts[1]
        run.kill()
        run.communicate()
        (out,) = tmp_path.iterdir()
        with (out / "frames.jsonl").open("ab") as lines, (out / f"{NAME}-wal").open("ab") as log:
            lines.write(b'{"index":20,"ti' + bytes(300))
            log.write(bytes(5000))
        assert write_results(out)["Registered"].startswith("20 frames")
        assert "cut short" in (out / "report.html").read_text()
        run = fly(pings[22:])
        run.terminate()
        assert "38 of 38 frames in 1 segment" in run.communicate()[0]
    assert [line["index"] for line in json_lines(out / "frames.jsonl")] == [*range(20), *range(22, 40)]
    np.testing.assert_allclose(np.loadtxt(out / "trajectory.tum")[-1, 1:3], pings[-1].pose[:2], atol=0.02)
    near = [
        row
        for row in csv.DictReader((out / "contacts.csv").read_text().splitlines())
        if abs(float(row["x"]) - first.x) < 0.4
    ]
    assert [(row["id"], int(row["sightings"]) > first.sightings) for row in near] == [("1", True)]
    assert float(near[0]["length"]) == pytest.approx(dive.objects()[0].length, rel=0.15)
    assert first.length
    assert first.chip_span
    assert dive_folders(tmp_path)[0].name.startswith("000002_")


def test_a_vehicle_that_cannot_keep_results_still_sees_and_says_so(start, tmp_path):
    (tmp_path / "dives").write_text("a file in the way")
    start(
        "run",
        "--frames",
        free_endpoint(),
        "--publish",
        results := free_endpoint(),
        "--dives",
        tmp_path / "dives",
    )
    with Client(results) as client:
        assert "results cannot be kept" in until(client, in_state("waiting"))[-1].fault


@pytest.fixture
def systemd(tmp_path, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as receiver:
        receiver.bind(f"\0{tmp_path}"[:100])
        receiver.settimeout(60)
        monkeypatch.setenv("NOTIFY_SOCKET", f"@{tmp_path}"[:100])
        yield receiver


@pytest.mark.parametrize("command", ["sonar", "gateway"])
def test_a_silent_sonar_or_loop_is_a_status_and_the_watchdog_is_fed(start, systemd, tmp_path, command):
    lines = [
        "[sonar]",
        "address = '127.0.0.1'",
        f"beacon_port = {free_endpoint().rpartition(':')[2]}",
        "[stream]",
    ]
    (tmp_path / "a.toml").write_text(
        "\n".join(lines + [f"{name} = '{free_endpoint()}'" for name in ("frames", "publish", "gateway")])
    )
    start(command, "--config", tmp_path / "a.toml")
    alive = b"WATCHDOG=1\nSTATUS=" + {"sonar": b"searching", "gateway": b"0 clients"}[command]
    assert [systemd.recv(999) for _ in range(3)] == [b"READY=1", alive, alive]


def test_the_loop_is_ready_after_warming_up_and_a_hung_stage_starves_the_watchdog(start, systemd, pings):
    launch = "import sys, time, edge.commands.cli, edge.live.loop as loop\n"
    launch += "loop.Loop._handle = lambda *_: time.sleep(999)\nedge.commands.cli.main(sys.argv[1:])"
    with publisher(frames := free_endpoint(), False, zmq.XPUB) as feeder:
        start("run", "--frames", frames, "--publish", free_endpoint(), command=[sys.executable, "-c", launch])
        assert [systemd.recv(999) for _ in range(2)] == [b"READY=1", b"WATCHDOG=1\nSTATUS=waiting"]
        assert feeder.poll(10_000)
        feeder.send_multipart(encode(frame_message(pings[0].frame, "a", 0, 0.0, "test")))
        systemd.settimeout(2)
        with pytest.raises(TimeoutError):
            for _ in range(6):
                systemd.recv(999)


def test_health_is_read_as_a_jetson_offers_it(tmp_path, monkeypatch):
    files = {
        "thermal_zone0": {"type": "cpu-thermal\n", "temp": "61406\n"},
        "thermal_zone1": {"type": "cv0-thermal\n", "temp": ""},
        "cooling_device0": {"type": "pwm-fan\n", "cur_state": "3\n"},
        "cooling_device1": {"type": "cpufreq-cpu0\n", "cur_state": "0\n"},
    }
    monkeypatch.setattr(health, "THERMAL", tmp_path)
    assert health.health(tmp_path, None).throttled is None
    for device, contents in files.items():
        (tmp_path / device).mkdir()
        for name, content in contents.items():
            (tmp_path / device / name).write_text(content)
    read = health.health(tmp_path, "15W")
    assert (read.celsius, read.throttled, read.power_mode, read.free_mb > 0) == (
        {"cpu-thermal": 61},
        False,
        "15W",
        True,
    )
    (tmp_path / "cooling_device1/cur_state").write_text("2")
    assert health.health(tmp_path, None).throttled


def test_fuzzing_finds_no_crash_or_hang_under_caps_on_memory_and_time(tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (120, 120))

    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, "-m", "tests.fuzz", tmp_path, "1500"],
        cwd=ROOT,
        env=one_thread,
        preexec_fn=cap,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert all(int(count) > 50 for count in done.stdout.split()), "each reader must both accept and refuse"
