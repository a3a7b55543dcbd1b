"""What release 0.3.0 stored is still read whole. README.md says how each file was made."""

import csv
import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from html import unescape
from http.client import HTTPConnection

import msgspec
import pytest

from tests.helpers import (
    ROOT,
    as_written_now,
    contact_rows,
    in_process,
    json_lines,
    post_edit,
    released_results,
)
from tests.released.users import Feeder, feed_until, fields_kept, plain_subscriber, recorded_frames


@pytest.fixture
def survey(tmp_path):
    return released_results(tmp_path / "results")


def rows(folder, query):
    with closing(sqlite3.connect(folder / "survey.sqlite")) as database:
        return database.execute(query).fetchall()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def fetched(greeting, path):
    with closing(HTTPConnection(re.search(r"http://([^/]+)", greeting)[1])) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        assert response.status == 200, path
        return response.read()


def stop(process):
    process.terminate()
    assert process.wait() == 0, process.stderr.read()


def as_in(old_rows, new_rows):
    return [fields_kept(old_rows[0], row) for row in new_rows]


def test_the_console_shows_all_of_a_reviewed_survey_and_changes_nothing(survey, start, tmp_path):
    twin, before = released_results(tmp_path / "twin"), contents(survey)
    tiles = rows(twin, 'SELECT segment, row, "column", png FROM tiles WHERE level = 0')
    track = rows(twin, "SELECT patch, segment, points FROM tracks ORDER BY patch")
    contacts = as_written_now(contact_rows(twin))
    assert (len(tiles), len(track), len(contacts)) == (16, 2, 3)

    console = start("console", survey, "--port", 0, "--no-browser")
    greeting, state = console.stdout.readline(), {"tiles": [], "track": [], "contacts": []}
    while len(state["tiles"]) < len(tiles):  # they come last
        state = json.loads(fetched(greeting, "/state/0/"))
    assert sorted(tuple(tile[:3]) for tile in state["tiles"]) == sorted(tile[:3] for tile in tiles)
    for segment, row, column, png in tiles:
        assert fetched(greeting, f"/tile/0/{segment}/{row}/{column}.png") == png
    assert sorted((part["part"], part["segment"], part["points"]) for part in state["track"]) == [
        (part, segment, msgspec.msgpack.decode(points)) for part, segment, points in track
    ]
    assert {number: (each["label"], each["verdict"]) for number, each in state["contacts"]} == {
        1: ("tyre", "confirmed"),
        2: (None, "open"),
        3: ("buoy", "confirmed"),
    }
    exported = csv.DictReader(fetched(greeting, "/contacts.csv").decode().splitlines())
    assert as_in(contacts, exported) == contacts
    for contact in contacts:
        assert fetched(greeting, "/" + contact["chip"]) == (twin / contact["chip"]).read_bytes()
    stop(console)
    assert contents(survey) == before


def test_a_reviewed_survey_takes_an_edit(survey, start):
    contacts = as_written_now(contact_rows(survey))
    tracks = {path: path.read_text() for path in survey.glob("trajectory*.tum")}
    console = start("console", survey, "--port", 0, "--no-browser")
    post_edit(console.stdout.readline(), contact=2, label="anchor", verdict="rejected")
    stop(console)
    contacts[1] |= {"label": "anchor", "verdict": "rejected"}
    assert as_in(contacts, contact_rows(survey)) == contacts
    assert {path: path.read_text() for path in survey.glob("trajectory*.tum")} == tracks
    assert all(label in (survey / "report.html").read_text() for label in ("tyre", "anchor", "buoy"))


def test_run_carries_a_reviewed_survey_on(survey, stored, start, tmp_path):
    """Its frames have only the fields that 0.3.0 required, and the optional altitude and tilt."""
    poses = "SELECT patch, time, x, y, yaw, confidence FROM poses ORDER BY rowid"
    contacts = as_written_now(contact_rows(survey))
    lines, earlier = json_lines(survey / "frames.jsonl"), rows(survey, poses)
    frames, results = f"ipc://{tmp_path}/in", f"ipc://{tmp_path}/out"
    sent = [
        {"geometry": frame["geometry"], "samples": frame["samples"], "altitude": 1.0, "tilt": 0.3}
        for frame in recorded_frames(stored)
    ]
    run = start("run", "--frames", frames, "--publish", results, "--once", "--out", survey, "--resume")
    with closing(Feeder(frames, sent)) as feeder, plain_subscriber(results) as socket:
        feed_until(feeder, socket, lambda heard: len(heard.get("proposals", ())) >= 4)
        feeder.end()
        assert run.wait() == 0, run.stderr.read()
    now = json_lines(survey / "frames.jsonl")
    added = [line for line in now[len(lines) :] if line["pose"]]
    assert now[: len(lines)] == lines
    assert added[0]["pose"]["segment"] == 2
    assert rows(survey, poses)[: len(earlier)] == earlier
    assert {line["time"] for line in added} <= {time for _, time, *_ in rows(survey, poses)[len(earlier) :]}
    assert as_in(contacts, contact_rows(survey))[: len(contacts)] == contacts


@pytest.mark.parametrize(
    "proposer", ["window.fp32", "window.int8", "cells.fp32", "cells.fp16", "boxes.fp32", "boxes.int8"]
)
def test_exported_and_calibrated_models_propose_as_they_did(stored, proposer, tmp_path):
    """Each settings file names a denoiser and a matcher too. Processors round differently in INT8."""
    settings = stored / f"models/{proposer}.toml"
    in_process("process", stored / "recording/gaps.aris", "--config", settings, "--out", tmp_path)
    then, now = json_lines(settings.with_suffix(".jsonl")), json_lines(tmp_path / "frames.jsonl")
    for old, new in zip(then, now, strict=True):
        best = old["proposals"][0]
        assert new["proposals"][0]["score"] == pytest.approx(best["score"], abs=0.02)
        assert any(
            each["box"] == pytest.approx(best["box"], abs=0.05) and each.get("label") == best.get("label")
            for each in new["proposals"]
        )
    kind, precision = proposer.split(".")
    others = "fp32" if precision == "fp32" else "int8"
    assert json.loads((tmp_path / "run.json").read_bytes())["precisions"] == {
        "proposer": precision.replace("fp16", "fp32"),  # which is how a CPU runs it
        "denoiser": others,
        "matcher": others,
    }
    report = (tmp_path / "report.html").read_text()
    assert all(f"Terms of the {name}" in report for name in (kind, "denoiser", "matcher"))


def test_an_exported_model_is_calibrated_and_built(stored, tmp_path):
    recording, model = stored / "recording/gaps.aris", tmp_path / "mine.onnx"
    calibrated = in_process("calibrate", stored / "models/window.fp32.onnx", recording, "--out", model)
    assert "2 of 2 in INT8" in calibrated
    assert "Terms of the window" in calibrated
    assert "Kept" in in_process("build", stored / "models/window.int8.onnx", "--on", recording)


def test_a_recording_keeps_its_frames_and_their_gaps(stored, tmp_path):
    in_process("process", stored / "recording/gaps.aris", "--out", tmp_path)
    then, now = (
        [(line["index"], line["time"], line.get("gaps")) for line in json_lines(folder / "frames.jsonl")]
        for folder in (stored / "recording", tmp_path)
    )
    assert now == then
    assert sum(bool(gaps) for *_, gaps in then) == 4


@pytest.mark.parametrize("role", ["proposer", "denoiser"])
def test_a_frames_index_still_describes_the_same_images(stored, role, tmp_path):
    """Only users' training code reads an index, so today's must say all that the stored one says."""
    in_process("frames", stored / "recording/gaps.aris", "--for", role, "--out", tmp_path)
    then, now = json_lines(stored / f"recording/index-{role}.jsonl"), json_lines(tmp_path / "index.jsonl")
    assert all((tmp_path / entry["file"]).is_file() for entry in then)
    for old, new in zip(then, as_in(then, now), strict=True):
        old_geometry, new_geometry = old.pop("geometry", {}), new.pop("geometry", {})
        assert new == pytest.approx(old, abs=1e-9)
        assert new_geometry == {name: pytest.approx(value) for name, value in old_geometry.items()}


def test_the_simulators_truth_scores_contacts_as_it_did(stored):
    command = [sys.executable, "-m", "bench.contacts", stored / "truth/dive.aris", stored / "truth"]
    tally = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert tally.split() == (stored / "truth/tally.txt").read_text().split()


def test_benchmarks_are_compared_figure_for_figure(stored, tmp_path):
    def table_rows(page):
        cells = (re.findall(r"<t[dh]\b[^>]*>([^<]*)", row) for row in page.read_text().split("<tr")[1:])
        return {tuple(unescape(cell).strip() for cell in row) for row in cells}

    folder, page = stored / "benchmark", tmp_path / "change.html"
    in_process("bench", "--compare", folder / "before.json", folder / "after.json", "--page", page)
    then = table_rows(folder / "compared.html")
    assert len(then) > 100
    assert then <= table_rows(page)
