"""Playback, against the simulator's truth and the inputs' own samples."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import cv2
import msgspec
import numpy as np
import pytest

from edge.aris.header import HEADER_SIZE
from edge.console.playback import DiveFrames, Playback
from edge.core.config import PictureSettings
from edge.core.frame import FramePlace
from edge.core.pose import Pose
from edge.mapping.survey_file import NAME, SurveyFile
from edge.sources import open_source
from edge.util.errors import UserError
from tests.helpers import fan_picture, in_process, json_lines, polar_at, released_results, save

PART = 20  # frames in each of the two files that the dive is rolled into


@pytest.fixture(scope="module")
def made(recording, pings, tmp_path_factory):
    """A job of one dive in two files. It has moved since, so nothing is at the survey's own paths."""
    job, data = tmp_path_factory.mktemp("playback") / "job", recording.read_bytes()
    (job / "raw").mkdir(parents=True)
    middle = HEADER_SIZE + PART * (HEADER_SIZE + pings[0].frame.samples.size)
    (job / "raw/1.aris").write_bytes(data[:middle])
    (job / "raw/2.aris").write_bytes(data[:HEADER_SIZE] + data[middle:])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(job)
        in_process("process", "raw", "--out", "results")
    return job.rename(job.with_name("moved"))


@pytest.fixture
def job(made, tmp_path):
    return shutil.copytree(made, tmp_path / "job")


@pytest.fixture
def apart(job):
    """The results, with their recordings taken away to `store/deep/er` under other names."""
    (far := job / "store/deep/er").mkdir(parents=True)
    for old, new in ("1", "b"), ("2", "a"):
        (job / f"raw/{old}.aris").rename(far / f"{new}.aris")
    return job / "results"


def run_sql(results, script):
    with closing(sqlite3.connect(results / NAME)) as connection:
        connection.executescript(script)


def as_format_3(results):
    run_sql(results, "DELETE FROM windows; DELETE FROM digests;")


def error_of(picture, frame):
    """The mean difference in grey levels from the frame's own samples, drawn by plain NumPy."""
    image = cv2.imdecode(np.frombuffer(picture.jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)
    rows, columns = np.indices(image.shape) + 0.5
    side = picture.metres_per_px
    drawn = polar_at(frame, picture.top - rows * side, (image.shape[1] / 2 - columns) * side)
    return np.abs(image - drawn)[drawn > 0].mean()


def shown(playback, number, frames):
    """Which of the frames the raw picture is most like."""
    picture = playback.picture(number, "raw")
    errors = [error_of(picture, frame) for frame in frames]
    assert min(errors) < 5
    return int(np.argmin(errors))


def true_looks(dive, pings, place):
    """The range and bearing of a place on the first frame's map, from each frame."""
    x, y = np.transpose([(ping.pose.inverse() @ pings[0].pose @ Pose(*place))[:2] for ping in pings])
    height, tilt = dive.sonar.altitude, np.radians(dive.sonar.tilt_deg)
    return np.sqrt(x**2 + y**2 + height**2), np.arctan2(y, x * np.cos(tilt) + height * np.sin(tilt))


def test_frames_have_their_final_poses_and_their_boxes(made, pings):
    results = made / "results"
    before = {path: path.read_bytes() for path in results.rglob("*") if path.is_file()}
    with closing(Playback(results)) as playback:
        assert playback.timeline().dives == [DiveFrames(1, 0, len(pings) - 1)]
        frames = [playback.frame(number) for number in range(playback.timeline().frames)]
    lines, track = json_lines(results / "frames.jsonl"), np.loadtxt(results / "trajectory.tum")
    np.testing.assert_allclose([(each.time, *each.pose.pose[:2]) for each in frames], track[:, :3], 0, 1e-4)
    boxes = [[list(proposal.box) for proposal in each.proposals] for each in frames]
    assert any(boxes) and boxes == [[each["box"] for each in line["proposals"]] for line in lines]
    assert [each.interval for each in frames] == pytest.approx([1 / 15] * len(pings), abs=1e-5)
    assert {(each.missing, each.can_locate) for each in frames} == {(None, False)}
    far = pings[0].frame.geometry.range_end
    assert np.max(frames[9].view.footprint) == pytest.approx(np.sqrt(far**2 - 0.9**2), abs=0.01)
    assert msgspec.json.encode(frames)
    assert before == {path: path.read_bytes() for path in results.rglob("*") if path.is_file()}


def test_pictures_are_the_recordings_from_any_thread(made, pings):
    asked = [(number, view) for number in (33, 2, 20, 19) for view in ("raw", "preview")]
    with closing(Playback(made / "results")) as playback, ThreadPoolExecutor(4) as pool:
        pictures = dict(zip(asked, pool.map(lambda each: playback.picture(*each), asked), strict=True))
    for number in (33, 2, 20, 19):
        frame, raw, denoised = pings[number].frame, pictures[number, "raw"], pictures[number, "preview"]
        assert error_of(raw, frame) < 4 < error_of(raw, pings[number + 1].frame) / 2
        clean = replace(frame, samples=pings[number].clean)
        assert error_of(denoised, clean) < 0.6 * error_of(raw, clean) and denoised.note is None


@pytest.mark.parametrize("keeps_windows", [True, False])
def test_passes_and_spots_are_true_without_the_recordings(apart, dive, pings, keeps_windows):
    if not keeps_windows:
        as_format_3(apart)
    playback, geometry, seen = Playback(apart), pings[0].frame.geometry, 0
    for place in np.random.default_rng(1).uniform((-1, -1.5), (6.5, 1.5), (150, 2)).tolist():
        ranges, bearings = true_looks(dive, pings, place)
        # In metres, by how much the place is inside each fan
        ends = ranges - geometry.range_start, geometry.range_end - ranges
        inside = np.min([*ends, (geometry.bearings[-1] - np.abs(bearings)) * ranges], axis=0)
        passes = playback.passes(0, *place)
        found = {number for each in passes for number in range(each.first, each.last + 1)}
        assert set(np.flatnonzero(inside > 0.04)) <= found <= set(np.flatnonzero(inside > -0.04))
        if passes:
            seen, best = seen + 1, passes[0].best
            middle = (geometry.range_start + geometry.range_end) / 2
            off = np.hypot(
                (ranges - middle) / (geometry.range_end - middle), bearings / geometry.bearings[-1]
            )
            assert off[best] < off[sorted(found)].min() + 0.05
            truth = ranges[best] * np.cos(bearings[best]), ranges[best] * np.sin(bearings[best])
            assert playback.spot(best, 0, *place) == pytest.approx(truth, abs=0.03)
        assert all(playback.spot(int(at), 0, *place) is None for at in np.flatnonzero(inside < -0.04)[:2])
    assert seen > 40
    assert playback.passes(5, 3, 0) == [] and playback.spot(0, 5, 3, 0) is None


def test_dives_part_the_time_line_and_the_passes_and_the_map_is_followed(job):
    run_sql(
        job / "results",
        """CREATE TEMP TABLE copy AS SELECT * FROM patches WHERE number = 0;
        UPDATE copy SET number = 1, dive = 2;
        DELETE FROM patches WHERE number > 0;
        INSERT INTO patches SELECT * FROM copy;
        UPDATE poses SET time = time + 3600, patch = 1 WHERE rowid > 20;""",
    )
    playback = Playback(job / "results")
    first, second = playback.timeline().dives
    assert (first.dive, second.dive, first.last + 1, second.last) == (1, 2, second.first, 39)
    assert playback.frame(first.last).interval == pytest.approx(1 / 15, abs=1e-5)
    assert sorted(each.dive for each in playback.passes(0, 4, 0)) == [1, 2]
    x, y, yaw = playback.frame(30).pose.pose
    run_sql(job / "results", "UPDATE patches SET x = 100, yaw = 1.5707963 WHERE dive = 2;")
    assert playback.frame(30).pose.pose == pytest.approx((100 - y, x, yaw + np.pi / 2), abs=1e-4)
    assert [[each.dive for each in playback.passes(0, *place)] for place in ((4, 0), (100, 4))] == [[1], [2]]


def test_moved_recordings_are_asked_for_found_and_remembered(apart, made, pings, monkeypatch):
    playback = Playback(apart)
    frame = playback.frame(25)
    assert frame.missing == f"The recording is no longer at {made.with_name('job')}/raw/2.aris."
    assert frame.can_locate and frame.view is None
    with pytest.raises(UserError, match="no longer at"):
        playback.picture(25, "raw")
    for text, words in ("", "type the path"), ("~nobody-has-this/x", "cannot find"), (str(apart), "none of"):
        with pytest.raises(UserError, match=words):
            playback.locate(text)
    monkeypatch.setenv("HOME", str(apart.parent))
    playback.locate(' "~/store" \n')
    assert playback.frame(25).missing is None
    again = Playback(apart.rename(apart.with_name("renamed")))
    assert [shown(again, at, [ping.frame for ping in pings[18:22]]) for at in (19, 20)] == [1, 2]


def test_one_recording_stands_for_its_neighbours_and_may_go_again(apart):
    playback, folder = Playback(apart), apart.parent / "store/deep/er"
    playback.locate(str(folder / "a.aris"))
    assert playback.frame(0).missing is None
    (folder / "b.aris").unlink()
    assert playback.frame(0).can_locate and playback.frame(39).missing is None


@pytest.mark.parametrize("keeps_digests", [True, False])
def test_a_wrong_recording_with_the_same_name_is_never_shown(job, pings, keeps_digests):
    if not keeps_digests:
        as_format_3(job / "results")
    assert Playback(job / "results").frame(0).missing is None
    first, second = job / "raw/1.aris", job / "raw/2.aris"
    shutil.copy(first, second)  # it has other times
    frames = np.memmap(first, np.uint8, "r+", HEADER_SIZE).reshape(PART, -1)
    frames[:, HEADER_SIZE:] = frames[:, : HEADER_SIZE - 1 : -1].copy()  # and this the same, of other ground
    playback = Playback(job / "results")
    assert playback.frame(0).missing and playback.frame(39).missing
    with pytest.raises(UserError, match="is not a recording that this survey was made from"):
        playback.locate(str(first))


def test_what_is_left_of_a_damaged_job_plays(job, made, pings):
    size, path = HEADER_SIZE + pings[0].frame.samples.size, job / "raw/2.aris"
    data = path.read_bytes()
    path.write_bytes(data[: 12 * size + 5000] + data[12 * size + 6000 : 17 * size])
    lines = job / "results/frames.jsonl"
    lines.write_bytes(b"".join(lines.read_bytes().splitlines(True)[3:30]) + b'{"index":30,"ti\0\0')
    playback = Playback(job / "results")
    assert shown(playback, 34, [ping.frame for ping in pings[33:36]]) == 1
    assert "damaged" in playback.frame(32).missing and not playback.frame(32).can_locate
    assert "ends before" in playback.frame(39).missing and playback.frame(39).can_locate
    kept = [len(line["proposals"]) for line in json_lines(made / "results/frames.jsonl")]
    assert [len(playback.frame(at).proposals) for at in range(40)] == [0] * 3 + kept[3:30] + [0] * 10
    lines.unlink()
    assert playback.frame(9).proposals == Playback(job / "results").frame(9).proposals == []


def test_frames_without_places_are_matched_by_time(apart, pings):
    as_format_3(apart)
    run_sql(apart, "UPDATE poses SET recording = NULL, frame = NULL; DELETE FROM recordings;")
    shutil.copy(apart.parent / "store/deep/er/b.aris", apart / "denoised.aris")
    playback = Playback(apart)
    with pytest.raises(UserError, match="none of"):
        playback.locate(str(apart))
    playback.locate(str(apart.parent))
    for each in (playback, Playback(apart)):
        assert [shown(each, at, [ping.frame for ping in pings[18:22]]) for at in (19, 20)] == [1, 2]


def test_a_released_survey_plays_without_its_recording(tmp_path, recording):
    playback = Playback(results := released_results(tmp_path / "results"))
    lines, frames = json_lines(results / "frames.jsonl"), playback.timeline().frames
    played = [playback.frame(number) for number in range(frames)]
    assert [(each.time, len(each.proposals)) for each in played] == [
        (line["time"], len(line["proposals"])) for line in lines
    ]
    assert {each.pose.segment for each in played} == {0, 1}
    assert "dive.aris" in played[0].missing and played[0].can_locate
    assert playback.passes(0, 3.2, 0)[0].first == 0
    with pytest.raises(UserError, match="is not a recording"):  # though its name and times are the same
        playback.locate(str(recording))


def test_the_surveys_mounting_applies_and_a_lost_model_is_owned_up_to(job, pings):
    with closing(SurveyFile(job / "results" / NAME, "write")) as file:
        info = msgspec.to_builtins(file.run_info)
        info["settings"]["mounting"]["upside_down"] = True
        info["settings"]["denoise"] = {"model": str(job / "mine.onnx"), "precision": "fp16"}
        file.put_note("account", info)
        file.commit()
    with closing(Playback(job / "results")) as playback:
        frame = pings[5].frame
        assert shown(playback, 5, [frame, replace(frame, samples=frame.samples[:, ::-1])]) == 1
        assert "bundled model, as " in (note := playback.picture(5, "preview").note) and "mine.onnx" in note


def write_video(path, pictures, codec):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*codec), 25, pictures[0].shape[::-1])
    for picture in pictures:
        writer.write(cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR))
    writer.release()


@pytest.mark.parametrize("kind", ["polar", "video"])
def test_pictures_play_and_another_clip_of_the_same_ground_does_not(tmp_path, pings, kind):
    def write(path, frames):
        if kind == "video":
            return write_video(path, [fan_picture(frame)[0][:600, :470] for frame in frames], "MJPG")
        path.mkdir()
        for index, frame in enumerate(frames):
            save(path / f"{index}.png", frame.samples[:, ::-1])

    suffix, options = (".avi", ()) if kind == "video" else ("", ("--polar-fov-deg", 30))
    frames, clip = [ping.frame for ping in pings[:6]], tmp_path / f"clip{suffix}"
    write(clip, frames)
    in_process("process", clip, "--far-range", 5, *options, "--out", tmp_path / "results")
    settings = PictureSettings(far_range=5, polar_fov_deg=30 if options else None)
    read = list(open_source(clip, settings))
    (tmp_path / "store").mkdir()
    clip.rename(tmp_path / f"store/renamed{suffix}")
    write(clip, [replace(frame, samples=ping.clean) for frame, ping in zip(frames, pings, strict=False)])
    playback = Playback(tmp_path / "results")
    assert "not the same" in playback.frame(3).missing
    playback.locate(f"file://{tmp_path}")
    assert [shown(playback, at, read) for at in (5, 1, 2)] == [5, 1, 2]
    if kind == "polar":
        (tmp_path / "store/renamed/2.png").unlink()
        assert playback.frame(3).missing and not playback.frame(1).missing


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "mp4v"), ("a.mpg", "mpg2"), ("a.avi", "MJPG")])
def test_a_video_gives_the_same_frames_in_any_order(tmp_path, name, codec):
    rng = np.random.default_rng(0)
    ground = cv2.GaussianBlur(rng.integers(0, 256, (200, 48), np.uint8), (0, 0), 1)
    write_video(tmp_path / name, [ground[at : at + 64] for at in range(130)], codec)
    source = open_source(tmp_path / name, PictureSettings(polar_fov_deg=30))
    frames = list(source)
    for index in [129, *rng.integers(0, 130, 40).tolist(), 0]:
        np.testing.assert_array_equal(source.frame_at(frames[index].place).samples, frames[index].samples)
    assert source.frame_at(FramePlace("", 130)) is None


def test_bad_questions_get_plain_refusals(made, tmp_path):
    playback = Playback(made / "results")
    for ask, words in [
        (lambda: playback.frame(-1), "no frame -1"),
        (lambda: playback.picture(40, "raw"), "no frame 40"),
        (lambda: playback.picture(0, "heat"), "raw or as preview"),
        (lambda: playback.passes(0, float("nan"), 0), "must be numbers"),
        (lambda: playback.locate("a\0b"), "cannot find"),
        (Playback(tmp_path).timeline, "cannot open"),
    ]:
        with pytest.raises(UserError, match=words):
            ask()


def test_a_survey_without_frames_has_an_empty_time_line(job):
    run_sql(job / "results", "DELETE FROM poses; DELETE FROM patches; DELETE FROM windows;")
    playback = Playback(job / "results")
    assert msgspec.to_builtins(playback.timeline()) == {"frames": 0, "dives": []}
    assert playback.passes(0, 3, 0) == []
    with pytest.raises(UserError, match="none of"):
        playback.locate(str(job))
