"""`aris-edge process`, as a user runs it."""

import csv
import math
import shutil
import signal
import subprocess
import time

import cv2
import numpy as np
import pytest

from edge.core.pose import Pose
from edge.simulator.dive import Dive
from edge.simulator.files import write_dive
from edge.simulator.seabed import Target
from edge.sources import Recording
from tests.helpers import COMMAND, ROOT, fan_picture, json_lines, refusal, save, succeeds

FILES = {
    "frames.jsonl",
    "trajectory.tum",
    "mosaic.png",
    "mosaic.tif",
    "contacts.csv",
    "contacts",
    "report.html",
    "run.json",
    "survey.sqlite",
}
TIRE = Target("tire", Pose(3.3, -0.4), 0.5, 0.5, 0.13)
PAST_A_TIRE = Dive(poses=tuple(Pose(0.03 * index) for index in range(12)), targets=(TIRE,), seed=5)


@pytest.fixture(scope="module")
def results(recording, tmp_path_factory):
    out = tmp_path_factory.mktemp("results")
    assert "40 frames in 1 segment" in succeeds("process", recording, "--out", out, "--denoised").stdout
    return out


def test_the_files_and_their_fields(results, pings):
    assert {file.name for file in results.iterdir()} == FILES | {"denoised.aris"}
    lines, track = json_lines(results / "frames.jsonl"), np.loadtxt(results / "trajectory.tum")
    for line, row, ping in zip(lines, track, pings, strict=True):
        assert set(line) == {"index", "time", "pose", "proposals"}
        assert (line["index"], line["time"], row[0]) == (ping.frame.index, ping.frame.time, ping.frame.time)
        assert list(line["pose"].values())[:4] == pytest.approx([*ping.pose, 0], abs=0.01)
        assert 0.5 < line["pose"]["confidence"] <= 1 or line["index"] == 0
        assert (row[1], row[2], 2 * math.atan2(row[6], row[7])) == pytest.approx(ping.pose, abs=0.01)
        scores = [proposal["score"] for proposal in line["proposals"]]
        assert scores == sorted(scores, reverse=True)
    assert "http" not in (results / "report.html").read_text().split("base64")[0]


def test_denoised_aris_has_the_same_headers_over_cleaner_samples(results, pings):
    for frame, ping in zip(Recording(results / "denoised.aris"), pings, strict=True):
        assert frame.header == ping.frame.header
        assert np.std(frame.samples - ping.clean.astype(float)) < 5


def test_a_target_to_starboard_lands_to_starboard(tmp_path):
    write_dive(PAST_A_TIRE, tmp_path / "tire.aris")
    succeeds("process", tmp_path / "tire.aris", "--out", tmp_path)
    best = json_lines(tmp_path / "frames.jsonl")[0]["proposals"][0]
    x_min, y_min, x_max, y_max = best["box"]
    assert x_min < 3.4 < x_max
    assert y_min < -0.4 < y_max < 0
    assert (best["range"], best["bearing"]) == pytest.approx((3.42, -0.12), rel=0.2)
    contacts = csv.DictReader((tmp_path / "contacts.csv").read_text().splitlines())
    assert min(math.dist((float(row["x"]), float(row["y"])), TIRE.pose[:2]) for row in contacts) < 0.15
    mosaic = cv2.imread(str(tmp_path / "mosaic.png"), 0)
    assert np.argwhere(mosaic > 140)[:, 1].mean() > 0.6 * mosaic.shape[1]


def test_images_get_boxes_in_their_own_pixels_and_names_stay_text(tmp_path):
    folder = tmp_path / "<b>[red]fans"
    folder.mkdir()
    picture, (column, row) = fan_picture(next(iter(PAST_A_TIRE)).frame)
    save(folder / "one.png", picture)
    done = succeeds(
        "process", folder, "--out", tmp_path / "[red]out", "--max-proposals", 1, "--threshold", 0.1
    )
    (line,) = json_lines(tmp_path / "[red]out/frames.jsonl")
    ((left, top, width, height),) = (proposal["box_px"] for proposal in line["proposals"])
    assert (left + width / 2, top + height / 2) == pytest.approx(
        (column + 0.41 / 0.006, row - 3.39 / 0.006), abs=25
    )
    assert (line["source"], line["assumed_metres_per_px"]) == ("one.png", 0.00375)
    page = (tmp_path / "[red]out/report.html").read_text()
    assert all("assumed 3.75 mm a pixel" in text for text in (done.stdout, page))
    assert "[red]out" in done.stdout
    assert "&lt;b&gt;[red]fans" in page


def test_unrelated_images_are_reported_and_never_blended(tmp_path):
    for folder, seeds in (("many", range(30, 35)), ("first", [30])):
        (tmp_path / folder).mkdir()
        for seed in seeds:
            save(tmp_path / folder / f"{seed}.png", fan_picture(next(iter(Dive(1, seed=seed))).frame)[0])
        done = succeeds("process", tmp_path / folder, "--out", tmp_path / f"{folder}-out")
        assert f"{len(seeds) - 1} not registered" in done.stdout
    assert [line["pose"] for line in json_lines(tmp_path / "many-out/frames.jsonl")[1:]] == [None] * 4
    assert (tmp_path / "many-out/mosaic.png").read_bytes() == (tmp_path / "first-out/mosaic.png").read_bytes()


def test_a_cut_off_recording_gives_one_warning(recording, tmp_path):
    (tmp_path / "cut.aris").write_bytes(recording.read_bytes()[:400_000])
    (warning,) = succeeds("process", tmp_path / "cut.aris", "--out", tmp_path).stderr.splitlines()
    assert "cut off" in warning
    assert len(json_lines(tmp_path / "frames.jsonl")) == 3


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.aris", None, "does not exist"),
        ("a.aris", b"", "is empty"),
        ("a.aris", b"PK\x03\x04" * 999, "not an ARIS recording"),
        ("a.aris", b"DDF\x03" + bytes(9999), ".ddf"),
        ("a.ddf", b"DDF\x04" + bytes(9999), "DIDSON .ddf"),
        ("a.aris", b"DDF\x05" + bytes(1020), "no whole, readable frame"),
        ("a.aris", b"DDF\x05", "no whole, readable frame"),
        ("a.avi", b"RIFF" * 999, "not a video"),
        ("a.mp4", b"words" * 999, "not a video"),
        ("a.png", b"\x89PNG\r\n\x1a\n" + bytes(99), "not an image"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_line_and_leaves_nothing(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    line = refusal("process", tmp_path / name, "--out", tmp_path / "out")
    assert name in line
    assert cause in line
    assert not (tmp_path / "out").exists()


def test_earlier_results_are_replaced_only_when_asked(results, recording, short_recording, tmp_path):
    out = shutil.copytree(results, tmp_path / "out")
    (out / "notes.txt").write_text("mine")
    before = {file: file.read_bytes() for file in out.rglob("*.*")}
    assert "--overwrite" in refusal("process", recording, "--out", out)
    assert "--overwrite" in refusal("run", "--out", out)
    assert "does not exist" in refusal("process", tmp_path / "typo.aris", "--out", out, "--overwrite")
    assert "replace or mix" in refusal("process", out / "denoised.aris", "--out", out, "--overwrite")
    assert {file: file.read_bytes() for file in out.rglob("*.*")} == before
    succeeds("process", short_recording, "--out", out, "--overwrite")
    assert {file.name for file in out.iterdir()} == FILES | {"notes.txt"}


def test_an_interrupted_run_keeps_its_results(recording, tmp_path):
    content, lines = recording.read_bytes(), tmp_path / "out/frames.jsonl"
    (tmp_path / "long.aris").write_bytes(content + content[1024:] * 15)
    command = [*COMMAND, "process", tmp_path / "long.aris", "--out", tmp_path / "out"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=ROOT) as process:
        while process.poll() is None and not (lines.exists() and lines.stat().st_size):
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    assert 0 < len(json_lines(lines)) < 640
    assert "Interrupted" in (tmp_path / "out/report.html").read_text()


def test_the_number_of_threads_changes_no_result(results, recording, tmp_path):
    for threads in (1, 3):
        succeeds("process", recording, "--out", tmp_path, "--overwrite", "--threads", threads)
        for name in ("frames.jsonl", "trajectory.tum", "contacts.csv", "mosaic.png"):
            assert (tmp_path / name).read_bytes() == (results / name).read_bytes()
