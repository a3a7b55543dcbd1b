"""Navigation through `process` and `run`, on simulated frames, judged by geodesics."""

import csv
import json
import math
import re
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from itertools import compress

import numpy as np
import pytest
import zmq
from msgspec import msgpack

from edge.aris.header import with_fields
from edge.aris.writer import RecordingWriter
from edge.client import Client, ContactUpdate, Proposals, Status
from edge.core.pose import Pose
from edge.mapping.survey_file import NAME
from edge.messages.controls import AddContact, EditContact
from edge.messages.messages import FRAME_TOPICS, decode
from edge.messages.navigation import decode_reading
from edge.simulator.dive import SONARS, START_TIME, Dive
from edge.simulator.files import write_log
from edge.simulator.seabed import Target
from edge.simulator.sensors import EXACT_SENSORS, sensor_readings
from edge.simulator.site import DiveSite
from edge.stream.sockets import publisher, subscriber
from edge.util.errors import UserError
from tests.helpers import contact_rows, edit, in_process, in_state, json_lines, released_results, until

SITE, STEP, RATE = DiveSite(), 0.16, 5.0
SONAR = SONARS[3000]._replace(ping_mode=6, samples=473, period_us=10, frame_rate=RATE)
TIRES = tuple(Target("tire", Pose(x, y), 0.5, 0.5, 0.13) for x, y in ((4.2, -0.3), (6.0, 0.3), (18.5, 0.1)))
LONG = Dive(0, SONAR, seed=220, poses=tuple(Pose(STEP * at) for at in range(101)), targets=TIRES)
SHORT = 24  # frames, which see the first two tires
GEOREFERENCE = "[georeference]\nlatitude_deg = {}\nlongitude_deg = {}\nheading_deg = {}\n"
AT_THE_SITE = GEOREFERENCE.format(*SITE[:3])


@pytest.fixture(scope="module")
def frames():
    return [ping.frame for ping in LONG]


@pytest.fixture(scope="module")
def silt():
    """Frames with nothing to track."""
    return [ping.frame for ping in replace(LONG, texture=0, targets=(), poses=LONG.poses[:10])]


def position(x, y=0.0):
    latitude, longitude, _ = SITE.on_earth(np.array([x, y], float))[0]
    return {"Latitude": latitude, "Longitude": longitude}


def record(path, frames, fields=lambda at: {}, start=START_TIME):
    with closing(RecordingWriter(path)) as writer:
        for at, frame in enumerate(frames):
            header = with_fields(frame.header, FrameTime=round((start + at / RATE) * 1e6), **fields(at))
            writer.write(header, frame.samples)
    return path


@pytest.fixture
def process(tmp_path):
    """Returns the summary's rows."""

    def process(*arguments, settings=""):
        (config := tmp_path / "a.toml").write_text(settings)
        printed = in_process(
            "process", *arguments, "--out", tmp_path / "out", "--config", config, "--overwrite"
        )
        return " ".join(printed.split("\n", 1)[1].split())

    return process


def errors(folder):
    """Of each contact, from the nearest tire. NaN for one that is not placed."""
    stated = [
        [float(row[name] or "nan") for name in ("latitude", "longitude")] for row in contact_rows(folder)
    ]
    offsets = SITE.places(np.array(stated))[:, None] - [tire.pose[:2] for tire in TIRES]
    return np.linalg.norm(offsets, axis=2).min(axis=1).tolist()


def near(count):
    return pytest.approx([0] * count, abs=0.1)


def test_a_rotators_pan_turns_the_view_and_a_compass_that_disagrees_is_named(frames, process, tmp_path):
    def fields(compass):
        heading = {"SonarPan": 45, "Heading": SITE.heading_deg - 45, "CompassHeading": compass}
        return lambda at: position(STEP * at) | heading | {"Depth": 12}

    summary = process(record(tmp_path / "a.aris", frames[:SHORT], fields(SITE.heading_deg)))
    assert errors(tmp_path / "out") == near(2)
    assert [float(row["depth"]) for row in contact_rows(tmp_path / "out")] == [12.9, 12.9]
    assert "disagrees" not in summary and "Altitude measured, 0.90 m Tilt measured, 19° down" in summary
    summary = process(record(tmp_path / "b.aris", frames[:6], fields(SITE.heading_deg - 90)))
    assert "compass disagrees with the vehicle's heading plus pan by -90°" in summary


@pytest.mark.parametrize("compass", [0, SITE.heading_deg + 20])
def test_exact_fixes_give_the_heading_despite_a_wild_one_and_a_wrong_compass(
    frames, process, tmp_path, compass
):
    def fields(at):
        return position(STEP * at, 60 * (at == 40)) | {"CompassHeading": compass}

    summary = process(record(tmp_path / "a.aris", frames, fields))
    assert errors(tmp_path / "out") == near(3)
    assert "position jumped or strayed: 1 of 101 fixes" in summary and "NOT PLACED" not in summary


def test_a_frozen_fix_places_only_the_segment_that_it_was_true_for(frames, silt, process, tmp_path):
    dive = [*frames[:SHORT], *silt[:2], *frames[-12:]]
    summary = process(
        record(tmp_path / "a.aris", dive, lambda at: position(0) | {"Heading": SITE.heading_deg})
    )
    *placed, unplaced = errors(tmp_path / "out")
    assert placed == near(2) and math.isnan(unplaced)
    assert summary.startswith("NOT PLACED Segment 1, with 1 contact: no position is known")
    features = json.loads((tmp_path / "out/contacts.geojson").read_bytes())["features"]
    assert [bool(each["geometry"]) for each in features] == [True, True, False]


def test_a_fix_from_long_before_the_dive_places_nothing(frames, process, tmp_path):
    def fields(at):
        return position(-50) | {"Heading": SITE.heading_deg, "GpsTimeAge": 300e6 + at * 2e5}

    assert process(record(tmp_path / "a.aris", frames[:8], fields)).startswith("NOT PLACED The whole survey")


def test_a_stray_first_frame_does_not_use_up_the_settings(frames, process, tmp_path):
    process(record(tmp_path / "a.aris", [frames[60], *frames[:SHORT]]), settings=AT_THE_SITE)
    assert errors(tmp_path / "out") == near(2)


@pytest.mark.parametrize(
    ("fields", "words"), [({"CompassPitch": 30}, "looked up"), ({"CompassRoll": 90}, "at a wall")]
)
def test_a_hull_or_a_wall_is_mapped_but_not_placed(frames, process, tmp_path, fields, words):
    def navigated(at):
        return position(STEP * at) | {"Heading": SITE.heading_deg} | (fields if at >= 12 else {})

    summary = process(record(tmp_path / "a.aris", frames[:SHORT], navigated))
    assert summary.startswith("NOT PLACED Segment 1") and words in summary
    assert f"{SHORT} of {SHORT} frames in 2 segments" in summary
    assert {row["segment"]: bool(row["latitude"]) for row in contact_rows(tmp_path / "out")} == {
        "0": True,
        "1": False,
    }


def test_a_view_that_leaps_is_placed_by_its_own_fixes(frames, process, tmp_path):
    """Frames have been cut out, and the times closed up."""
    kept = [*range(SHORT), *range(89, 101)]

    def fields(at):
        return position(STEP * kept[at]) | {"Heading": SITE.heading_deg}

    process(record(tmp_path / "a.aris", [frames[at] for at in kept], fields))
    assert errors(tmp_path / "out") == near(3)


def test_dives_whose_fixes_differ_by_metres_are_tied_by_their_objects(process, tmp_path):
    tires = tuple(Target("tire", Pose(*at), 0.4, 0.4, 0.13) for at in ((4.6, -0.4), (5.6, -0.3), (5.0, 0.5)))
    paths, readings = [], []
    for number, (yaw, shift) in enumerate([(0.0, 0.0), (1.6, 2e-5)]):
        poses = tuple(Pose(5.1, 0, yaw) @ Pose(-5.6 + STEP * at) for at in range(24))
        dive = replace(LONG, poses=poses, targets=tires, start_time=START_TIME + 3600 * number)
        paths.append(
            record(tmp_path / f"{number}.aris", [ping.frame for ping in dive], start=dive.start_time)
        )
        readings += sensor_readings(dive, EXACT_SENSORS, SITE._replace(latitude=SITE.latitude + shift), 0)
    write_log(readings, tmp_path / "log.csv")
    process(*paths, "--navigation", tmp_path / "log.csv")
    rows = contact_rows(tmp_path / "out")
    assert len(rows) == 3
    assert all(1.1 < float(row["uncertainty"]) < 3 for row in rows), "the fixes were 2.2 m apart"


def test_three_dives_at_other_headings_make_one_contact_of_each_object(process, tmp_path):
    paths, readings = [], []
    for number, yaw in enumerate((0.0, 1.6, 3.5)):
        poses = tuple(Pose(5.1, 0, yaw) @ Pose(-5.6 + STEP * at) for at in range(26))
        tires = tuple(Target("tire", Pose(5.1 + side, side), 0.5, 0.5, 0.13) for side in (-0.35, 0.35))
        dive = replace(LONG, poses=poses, targets=tires, start_time=START_TIME + 3600 * number)
        paths.append(
            record(tmp_path / f"{number}.aris", [ping.frame for ping in dive], start=dive.start_time)
        )
        readings += sensor_readings(dive, EXACT_SENSORS, SITE, 0)
    write_log(readings, tmp_path / "log.csv")
    summary = process(*paths, "--navigation", tmp_path / "log.csv")
    rows, lines = contact_rows(tmp_path / "out"), json_lines(tmp_path / "out/frames.jsonl")
    places = SITE.places(np.array([[row["latitude"], row["longitude"]] for row in rows], float))
    np.testing.assert_allclose(places, [tire.pose[:2] for tire in tires], atol=0.1)
    assert "78 of 78 frames in 1 segment" in summary and "Dives 3" in summary
    assert [(line["index"], line.get("dive", 1)) for line in lines] == [
        (at, at // 26 + 1) for at in range(78)
    ]
    edit(
        tmp_path / "out",
        EditContact(contact=int(rows[0]["id"]), label="tyre"),
        AddContact(segment=0, x=3.0, y=0.0),
    )
    assert "carried over for 2 of 2" in process(*paths, "--navigation", tmp_path / "log.csv")
    added = contact_rows(tmp_path / "out")[-1]
    assert SITE.places(np.array([added["latitude"], added["longitude"]], float))[0] == pytest.approx(
        (2.5, 0), abs=0.1
    )
    with pytest.raises(UserError, match="is given twice"):
        process(*paths, paths[0])


def test_a_logs_clock_is_estimated_or_given_and_one_that_shares_no_time_is_refused(process, tmp_path):
    dive = Dive(100, SONAR, seed=221, targets=(Target("tire", Pose(3.6), 0.5, 0.5, 0.13),))
    recording, log = record(tmp_path / "a.aris", [ping.frame for ping in dive]), tmp_path / "log.csv"

    def save(ahead):
        """With semicolons, and in a time zone."""
        readings = sensor_readings(dive, EXACT_SENSORS._replace(clock_offset=ahead), SITE, 0)
        rows = [
            (
                datetime.fromtimestamp(each.time, timezone(timedelta(hours=9))),
                each.latitude,
                each.longitude,
                each.heading_deg,
            )
            for each in readings
        ]
        with log.open("w", newline="") as file:
            csv.writer(file, delimiter=";").writerows([("Time", "Lat", "Lon", "Heading (deg)"), *rows])

    def place():
        (row,) = contact_rows(tmp_path / "out")
        return SITE.places(np.array([row["latitude"], row["longitude"]], float))[0]

    save(2.5)
    found = re.search(r"clock offset (\S+) s, estimated", process(recording, "--navigation", log))
    assert float(found[1]) == pytest.approx(-2.5, abs=0.05)
    assert place() == pytest.approx((3.6, 0), abs=0.1)
    save(3600)
    with pytest.raises(
        UserError, match=r"do not overlap in time: log.csv covers 2023-11-14 23:13:20 to .* -3600 s"
    ):
        process(recording, "--navigation", log)
    assert "clock offset -3600.00 s, given" in process(
        recording, "--navigation", log, "--clock-offset", -3600
    )
    assert place() == pytest.approx((3.6, 0), abs=0.1)


def fly_live(start, tmp_path, recording, *arguments):
    """All that a subscriber hears of a replayed dive."""
    frames, results, navigation = (f"ipc://{tmp_path}/{name}" for name in ("frames", "results", "navigation"))
    run = start(
        "run", "--frames", frames, "--publish", results, "--navigation", navigation, "--once", *arguments
    )
    with Client(results, ["status", "proposals", "contacts"]) as client:
        until(client, in_state("waiting"))
        start("replay", recording, "--publish", frames, "--publish-navigation", navigation)
        heard = until(client, in_state("stopped"))
    assert run.wait() == 0, run.stderr.read()
    return heard


def replayed(start, tmp_path, recording):
    """Each message that `replay` sends to `run`, with the readings that it sends before it."""
    frames, navigation = (f"ipc://{tmp_path}/replayed-{name}" for name in ("frames", "navigation"))
    with subscriber(frames) as frames_inlet, subscriber(navigation) as navigation_inlet:
        replay = start(
            "replay", recording, "--publish", frames, "--publish-navigation", navigation, "--rate", 50
        )
        sent = re.search(r"(\d+) sent.* (\d+) readings sent", replay.communicate()[0], re.DOTALL)
        messages = [frames_inlet.recv_multipart() for _ in range(int(sent[1]) + 1)]
        readings = [navigation_inlet.recv_multipart() for _ in range(int(sent[2]))]
    times = [decode(each, FRAME_TOPICS).time for each in messages[:-1]]
    due = np.searchsorted(times, [decode_reading(each).time for each in readings])
    return [(message, list(compress(readings, due == at))) for at, message in enumerate(messages)]


def fly_in_step(start, tmp_path, recording, *arguments):
    """As `fly_live`, but no frame is dropped and the map is never far behind, however slow the machine."""
    frames, results, navigation = (f"ipc://{tmp_path}/{name}" for name in ("frames", "results", "navigation"))
    run = start(
        "run", "--frames", frames, "--publish", results, "--navigation", navigation, "--once", *arguments
    )
    *steps, (end, _) = replayed(start, tmp_path, recording)
    with (
        publisher(frames, False, zmq.XPUB) as frames_outlet,
        publisher(navigation, False, zmq.XPUB) as navigation_outlet,
        Client(results, ["status", "proposals", "contacts"]) as client,
    ):
        heard = until(client, in_state("waiting"))
        assert frames_outlet.poll(60_000) and navigation_outlet.poll(60_000)
        for at, (frame, readings) in enumerate(steps):
            for reading in readings:
                navigation_outlet.send_multipart(reading)
            frames_outlet.send_multipart(frame)
            heard += until(client, lambda message: isinstance(message, Proposals))
            if at % 4 == 0:
                heard += until(client, lambda message: isinstance(message, Status) and not message.backlog)
        frames_outlet.send_multipart(end)
        heard += until(client, in_state("stopped"))
    assert run.wait() == 0, run.stderr.read()
    return heard


def test_live_poses_and_contacts_are_on_the_earth_across_silt_and_process_repeats_it(
    frames, silt, start, process, tmp_path
):
    dive = replace(LONG, poses=LONG.poses[:40])
    recording = record(tmp_path / "a.aris", [*frames[:SHORT], *silt, *frames[34:40]])
    readings = sensor_readings(dive, EXACT_SENSORS, SITE, 0)
    write_log(
        [each for each in readings if each.depth is None or each.time < START_TIME + 3],
        tmp_path / "a.navigation.csv",
    )
    heard = fly_in_step(start, tmp_path, recording, "--out", tmp_path / "live")
    results = [each.result for each in heard if isinstance(each, Proposals)]
    assert {result.pose.segment for result in results} == {0}
    assert all(result.pose.reckoned for result in results if SHORT <= result.index < 34)
    for result in (each for each in results if each.index > 8):
        pose = result.pose
        assert SITE.places(np.array([pose.latitude, pose.longitude]))[0] == pytest.approx(
            (STEP * result.index, 0), abs=0.15
        )
        assert pose.uncertainty > 0 and pose.heading_deg == pytest.approx(SITE.heading_deg, abs=2)
    contacts = {each.contact.id: each.contact for each in heard if isinstance(each, ContactUpdate)}
    assert [each.depth for each in contacts.values()] == pytest.approx([SITE.depth] * 2, abs=0.02)
    named = [(result, each) for result in results for each in result.proposals if each.contact]
    assert {each.contact for _, each in named} == set(contacts)
    assert all(abs(result.pose.x + each.range - contacts[each.contact].x) < 0.6 for result, each in named)
    status = [each for each in heard if isinstance(each, Status)][-1].navigation
    assert (status.sensors["position"], status.sensors["depth"], status.unplaced) == ("in use", "quiet", None)
    (tmp_path / "a.navigation.csv").unlink()
    process(recording, "--navigation", tmp_path / "live/received.navigation.csv")
    assert errors(tmp_path / "live") == near(2) == errors(tmp_path / "out")


@pytest.mark.parametrize(
    "settings", ["", AT_THE_SITE, GEOREFERENCE.format(SITE.latitude + 0.002, *SITE[1:3])]
)
def test_resuming_leaves_the_earlier_contacts_where_they_were(frames, start, process, tmp_path, settings):
    process(record(tmp_path / "a.aris", frames[:SHORT]), settings=AT_THE_SITE)
    before, out = contact_rows(tmp_path / "out"), tmp_path / "out"
    (tmp_path / "b.toml").write_text(settings)
    later = record(tmp_path / "b.aris", frames[-10:], start=START_TIME + 60)
    fly_live(start, tmp_path, later, "--out", out, "--resume", "--config", tmp_path / "b.toml")
    *earlier, new = contact_rows(out)
    assert [row | {"uncertainty": ""} for row in earlier] == [row | {"uncertainty": ""} for row in before]
    assert new["dive"] == "2"
    assert bool(new["latitude"]) == (settings not in ("", AT_THE_SITE)), "the same start is not true twice"
    assert len(json.loads((out / "contacts.geojson").read_bytes())["features"]) == 3


def test_resuming_over_the_same_ground_from_a_rough_start_moves_nothing(frames, start, process, tmp_path):
    process(record(tmp_path / "a.aris", frames[:SHORT]), settings=AT_THE_SITE)
    (tmp_path / "b.toml").write_text(GEOREFERENCE.format(*position(STEP * 10, 2).values(), SITE.heading_deg))
    later = record(tmp_path / "b.aris", frames[10:30], start=START_TIME + 60)
    fly_live(start, tmp_path, later, "--out", tmp_path / "out", "--resume", "--config", tmp_path / "b.toml")
    assert errors(tmp_path / "out") == near(2)


def test_a_survey_of_format_1_keeps_its_place_on_the_earth(tmp_path):
    """The settings placed its first segment."""
    folder = released_results(tmp_path / "results")
    with closing(sqlite3.connect(folder / NAME)) as database, database:
        account = msgpack.decode(
            database.execute("SELECT value FROM notes WHERE name = 'account'").fetchone()[0]
        )
        account["settings"]["georeference"] |= dict(
            zip(("latitude_deg", "longitude_deg", "heading_deg"), SITE, strict=False)
        )
        database.execute("UPDATE notes SET value = ? WHERE name = 'account'", [msgpack.encode(account)])
    before = contact_rows(folder)
    edit(folder, EditContact(contact=2, label="anchor"))
    for old, new in zip(before, contact_rows(folder), strict=True):
        assert (new["x"], new["y"], bool(new["latitude"])) == (old["x"], old["y"], old["segment"] == "0")
        if new["latitude"]:
            place = SITE.places(np.array([new["latitude"], new["longitude"]], float))[0]
            assert place == pytest.approx((float(old["x"]), float(old["y"])), abs=0.005)
            assert 0.1 < float(new["uncertainty"]) < 1
