"""The commands, settings, messages and Python examples that release 0.3.0 documented still work."""

import json
import runpy
import shlex
import socket
import subprocess
import sys
import zlib
from argparse import ArgumentParser
from contextlib import closing

import msgspec
import pytest
import tifffile
import zmq

from edge.client import AddContact, Client, EditContact, NewMosaic, SetProposals, SetSonar
from tests.helpers import ROOT, contact_rows, in_process, json_lines, released_results, succeeds
from tests.released.users import (
    DOCUMENTED,
    Feeder,
    feed_until,
    fields_kept,
    plain_subscriber,
    recorded_frames,
)

COMMANDS = [line for line in (DOCUMENTED / "commands.txt").read_text().splitlines() if line[:1].isalpha()]
STAMP = "version run index time arrival"
PICTURE = "jpeg metres_per_px top"
MESSAGES = {
    "proposals": "result sequence due stages_ms",
    "contacts": "contact",
    "mosaic": "segment row column metres_per_px png",
    "track": "part segment points",
    "preview": PICTURE,
    "raw": PICTURE,
    "heat": PICTURE,
    "nearby": f"{PICTURE} segment left",
    "status": "state sent steady frames dropped malformed contacts rate latency_ms threshold max_proposals "
    "view joined backlog shedding shed backend precisions precision sonar health fault",
}
COLUMNS = "id segment x y size confidence sightings first_time last_time label chip verdict"


class Parsed(Exception):
    """Ends a command once its arguments have been accepted."""


def has_printed(process):
    return bool(zmq.select([process.stdout], [], [], 0)[0])


def lacking(names, fields):
    return set(names.split()) - set(fields)


@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
@pytest.mark.parametrize("line", [line for line in COMMANDS if "--help" not in line])
def test_a_documented_command_parses(line, monkeypatch):
    def parse_and_stop(*arguments, parse=ArgumentParser.parse_known_args):
        monkeypatch.setattr(ArgumentParser, "parse_known_args", parse)  # a subcommand's parser calls it too
        _, unknown = parse(*arguments)
        assert unknown == []
        raise Parsed

    monkeypatch.setattr(ArgumentParser, "parse_known_args", parse_and_stop)
    program, *arguments = shlex.split(line)
    if "export.recipes" in line:
        pytest.importorskip("torch")
    with pytest.raises(Parsed):
        if program == "aris-edge":
            in_process(*arguments)
        else:
            monkeypatch.setattr(sys, "argv", arguments[1:])
            runpy.run_module(arguments[1], run_name="__main__")


def test_the_help_lists_every_documented_command():
    names = {line.split()[1] for line in COMMANDS if line.startswith("aris-edge ")}
    assert names <= set(succeeds("--help").stdout.split())


@pytest.mark.parametrize(
    "arguments", ["install", "rollback", "uninstall", "bundle aris-edge.tar --jetpack 6"]
)
def test_the_installer_takes_its_documented_arguments(arguments):
    """It refuses an unknown argument before it comes to --help."""
    done = subprocess.run([ROOT / "systemd/install", *arguments.split(), "--help"], capture_output=True)
    assert (done.returncode, done.stdout[:6]) == (0, b"Usage:")


@pytest.mark.parametrize("name", ["example", "scale", "range"])
def test_the_example_settings_load_to_the_same_values(stored, name, monkeypatch):
    monkeypatch.chdir(stored)
    then = msgspec.toml.decode((stored / f"settings/{name}.loaded.toml").read_bytes())
    now = msgspec.toml.decode(in_process("settings", "--config", f"settings/{name}.toml"))
    assert fields_kept(then, now) == then


def test_process_writes_every_documented_file_and_field(tmp_path):
    dive, out = tmp_path / "dive.aris", tmp_path / "out"
    in_process("simulate", "--seconds", 0.6, "--out", dive)
    assert all(dive.with_suffix(each).is_file() for each in (".clean.aris", ".truth.tum", ".truth.json"))
    in_process("process", dive, "--out", out, "--denoised", "--heat-maps")
    files = (
        "frames.jsonl survey.sqlite trajectory.tum mosaic.png mosaic.tif contacts.csv contacts/1.png "
        "denoised.aris heat/000000.png report.html run.json"
    )
    assert not lacking(files, (str(path.relative_to(out)) for path in out.rglob("*")))
    line = json_lines(out / "frames.jsonl")[-1]
    assert not lacking("index time pose proposals", line)
    assert not lacking("x y yaw segment confidence", line["pose"])
    assert not lacking("score box range bearing", line["proposals"][0])
    assert list(contact_rows(out)[0])[:12] == COLUMNS.split()
    with tifffile.TiffFile(out / "mosaic.tif") as mosaic:
        assert not lacking(
            "metres_per_px scale_assumed x_top y_left", json.loads(mosaic.pages[0].description)
        )
    then, now = (
        json.loads((folder / "run.json").read_bytes()) for folder in (released_results(tmp_path / "old"), out)
    )
    assert not lacking("format aris_edge backend precisions settings", now)
    assert now["format"] == then["format"]
    assert set(then["precisions"]) <= set(now["precisions"])
    assert fields_kept(then["settings"], now["settings"]) == then["settings"]


def test_fan_images_give_their_documented_fields(stored, tmp_path):
    images, out = tmp_path / "images", tmp_path / "out"
    in_process("frames", stored / "recording/gaps.aris", "--for", "raw-proposer", "--out", images)
    fan = "--fan-apex-px", 239.5, 857, "--fan-radii-px", 260, 850, "--fan-fov-deg", 29
    in_process("process", images, "--out", out, *fan)
    line = json_lines(out / "frames.jsonl")[0]
    assert (line["source"], line["assumed_metres_per_px"]) == ("000000.png", 0.00375)
    assert len(line["proposals"][0]["box_px"]) == 4


def test_replay_run_and_watch_work_together(stored, start, tmp_path):
    frames, results, out = f"ipc://{tmp_path}/in", f"ipc://{tmp_path}/out", tmp_path / "results"
    watch = start("watch", results, "--json")
    run = start("run", "--frames", frames, "--publish", results, "--out", out)
    while not has_printed(watch):  # it may connect too late for the first replay
        succeeds("replay", stored / "recording/gaps.aris", "--publish", frames)
    run.terminate()
    assert run.wait() == 0
    lines = json_lines(out / "frames.jsonl")
    assert {line["index"] for line in lines} <= set(range(6))
    assert json.loads(watch.stdout.readline()) in lines


def test_the_emulator_and_sonar_give_the_documented_status(start, tmp_path):
    with socket.socket() as one, socket.socket() as other:
        for probe in (one, other):
            probe.bind(("127.0.0.1", 0))
        beacons, commands = (probe.getsockname()[1] for probe in (one, other))
    results, settings = f"ipc://{tmp_path}/out", tmp_path / "settings.toml"
    settings.write_text(
        f"[sonar]\nbeams = 64\nsamples = 256\nbeacon_port = {beacons}\ncommand_port = {commands}\n"
        f"[recording]\nenabled = false\n[stream]\nframes = 'ipc://{tmp_path}/in'\npublish = '{results}'\n"
    )
    start("emulate", "--loss", 0.01, "--config", settings)
    start("sonar", "--address", "127.0.0.1", "--control", "--window", 1.5, 5, "--config", settings)
    run, status = start("run", "--config", settings), {"frames": 0}
    with plain_subscriber(results) as subscriber:
        while not (status["frames"] and status["sonar"] and status["sonar"]["state"] == "streaming"):
            topic, body = subscriber.recv_multipart()
            if topic == b"status":
                status = msgspec.msgpack.decode(body)
    assert not lacking("state notes frames incomplete lost unrecorded foreign", status["sonar"])
    run.terminate()
    assert run.wait() == 0


def test_a_users_programs_work_against_run_and_gateway(stored, start, tmp_path):
    """One `run` serves them all, as it is slow to start. The keys are those of 0.3.0 too."""
    frames, results, tether = (f"ipc://{tmp_path}/{name}" for name in ("in", "out", "tether"))
    key, out = stored / "keys/operator.key", tmp_path / "results"
    run = start("run", "--frames", frames, "--publish", results, "--once", "--out", out)
    start("gateway", "--results", results, "--listen", tether, "--key", stored / "keys/vehicle.key")

    def example(name):
        text = (DOCUMENTED / name).read_text().replace("tcp://127.0.0.1:5601", results)
        text = text.replace("tcp://vehicle:5602", tether).replace("operator.key", str(key))
        return start(text, command=[sys.executable, "-u", "-c"])

    def is_everything(heard):
        in_view = any(status["view"] for status in heard.get("status", ()))
        return set(heard) >= set(MESSAGES) and in_view and all(map(has_printed, aboard))

    aboard, sent = [example("subscriber.py"), example("client.py")], recorded_frames(stored)
    with closing(Feeder(frames, sent)) as feeder, plain_subscriber(results) as subscriber:
        heard = feed_until(feeder, subscriber, is_everything)
        check_messages(heard, json_lines(stored / "recording/frames.jsonl"))
        check_the_gateways_wire_format(tether, key, heard["status"][-1]["run"])

        remote = example("tether_client.py")
        assert remote.stdout.readline() == "None\n"
        feed_until(feeder, subscriber, lambda _: has_printed(remote))
        index, _age, _tiles = remote.stdout.readline().split()
        check_the_client(tether, key, heard["contacts"][0]["contact"]["id"])
        feeder.end()
        assert run.wait() == 0

    indices = {line["index"] for line in json_lines(out / "frames.jsonl")}
    assert int(index) in indices
    printed = [process.stdout.readline() for process in aboard]
    assert all(int(line.split()[0]) in indices and "score" in line for line in printed)
    assert {"tyre", "buoy"} <= {row["label"] for row in contact_rows(out)}
    assert "our own program" in (out / "report.html").read_text()


def check_messages(heard, recorded):
    for topic, names in MESSAGES.items():
        assert not lacking(f"{STAMP} {names}", heard[topic][-1]), topic
        assert heard[topic][-1]["version"] == 1
    assert not lacking(f"{COLUMNS} absorbed", heard["contacts"][-1]["contact"])
    status = next(status for status in reversed(heard["status"]) if status["view"])
    assert not lacking("near far starboard port footprint", status["view"])
    assert not lacking("celsius throttled power_mode free_mb", status["health"])
    assert (status["malformed"], status["fault"]) == (0, None)
    to_and_fro = recorded + recorded[-2:0:-1]
    for result in (message["result"] for message in heard["proposals"]):
        assert result.get("gaps") == to_and_fro[result["index"] % len(to_and_fro)].get("gaps")


def check_the_gateways_wire_format(endpoint, key_file, run):
    key, inflate = json.loads(key_file.read_bytes()), zlib.decompressobj().decompress
    with zmq.Context.instance().socket(zmq.DEALER) as dealer:
        dealer.linger = 0
        dealer.curve_secretkey, dealer.curve_serverkey = key["secret"].encode(), key["peer"].encode()
        dealer.curve_publickey = zmq.curve_public(key["secret"].encode())
        dealer.connect(endpoint)

        def say(**fields):
            dealer.send(msgspec.msgpack.encode(fields))

        say(type="hello", version=1, topics=["status", "contacts"], run="", revisions={})
        bodies, packets, asked = {}, 0, False
        while not {"acknowledgement", "contacts", "chips"} <= set(bodies):
            packet = msgspec.msgpack.decode(inflate(dealer.recv()))
            say(type="receipt", packets=(packets := packets + 1))
            assert not lacking("version steady unix trip items piece offset size", packet)
            if not packet["offset"]:
                large = b""
            large += packet["piece"]
            whole = [msgspec.msgpack.decode(large)] if large and len(large) == packet["size"] else []
            bodies |= {topic: msgspec.msgpack.decode(body) for topic, _, body in packet["items"] + whole}
            if "status" in bodies and not asked:
                say(
                    type="request", number=7, run=run, control={"control": "set_proposals", "threshold": 0.55}
                )
                asked = True
    assert (bodies["acknowledgement"]["number"], bodies["acknowledgement"]["refusal"]) == (7, None)
    assert not lacking("contact png", bodies["chips"])


def check_the_client(endpoint, key, contact):
    with Client(endpoint, ["status"], gateway=True, key=key) as client:
        client.subscribe(["status", "mosaic", "contacts", "track"])
        for control in (
            SetProposals(threshold=0.5, max_proposals=5),
            EditContact(contact=contact, label="tyre", verdict="confirmed"),
            AddContact(segment=0, x=2.0, y=0.0, label="buoy"),
            NewMosaic(),
        ):
            assert client.command(control, 60).refusal is None
        number = client.send(SetSonar(window=(1.5, 5.0), gain_db=12, frequency="high", in_control=True))
        answer = next(message for message in client if getattr(message, "number", None) == number)
        assert answer.refusal  # there is no sonar
        while not (client.map.tiles and client.map.track and contact in client.map.contacts):
            assert client.receive(60)
        assert client.map.picture(0).image.any()
        assert client.map.restarts == 0
