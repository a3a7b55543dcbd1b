"""What every source in the table promises."""

import os
import re
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

from edge.aris.gaps import with_gaps
from edge.aris.header import with_fields
from edge.aris.writer import RecordingWriter
from edge.core.config import PictureSettings
from edge.core.frame import FramePlace
from edge.sources import SOURCES, open_source
from tests.helpers import ROOT, fan_picture, in_process, json_lines, save


def record(path, frames):
    writer = RecordingWriter(path)
    for frame in frames:
        writer.write(frame.header, frame.samples)
    writer.close()
    return path


@pytest.fixture(params=SOURCES, ids=lambda kind: kind.__name__)
def source(request, pings, tmp_path):
    frames, path = [ping.frame for ping in pings[:6]], tmp_path / "input"
    pictures = [fan_picture(frame)[0] for frame in frames]
    path.mkdir()
    match request.param.__name__:
        case "Recording":
            path = record(path / "one.aris", frames)
        case "Recordings":
            record(path / "1.aris", frames[:2])
            record(path / os.fsdecode(b"2 caf\xe9.aris"), frames[2:])
        case "Images":
            for index, picture in enumerate(pictures):
                save(path / f"{index}.png", picture)
        case "Video":
            path, size = path / "clip.avi", pictures[0].shape[::-1]
            video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 10, size, isColor=False)
            for picture in pictures:
                video.write(picture)
            video.release()
    opened = open_source(path, PictureSettings())
    assert type(opened) is request.param
    return opened


def test_each_gives_any_frame_again_even_after_a_move(source, tmp_path):
    frames = list(source)
    assert len({frame.place for frame in frames}) == 6
    shutil.move(tmp_path / "input", moved := tmp_path / "moved")
    again = open_source(moved / source.path.relative_to(tmp_path / "input"), PictureSettings())
    for frame in reversed(frames):
        np.testing.assert_array_equal(again.frame_at(frame.place).samples, frame.samples)
    assert again.frame_at(frames[-1].place._replace(frame=99)) is None


def test_a_frame_is_found_again_after_lost_bytes_and_a_damaged_one_is_not(pings, tmp_path):
    content = (path := record(tmp_path / "cut.aris", [ping.frame for ping in pings[:6]])).read_bytes()
    middle = 1024 + round(2.5 * (len(content) - 1024) / 6)
    path.write_bytes(content[:middle] + content[middle + 700 :])
    source = open_source(path, PictureSettings())
    assert [frame.place.frame for frame in source] == [0, 1, 3, 4, 5]
    found = [source.frame_at(FramePlace(str(path), index)) for index in range(6)]
    assert [each and each.time for each in found] == [
        None if ping.frame.index == 2 else ping.frame.time for ping in pings[:6]
    ]


def test_a_recording_fills_in_gaps_and_navigation(pings, tmp_path):
    frame = pings[0].frame
    missing = np.zeros(frame.samples.shape, bool)
    missing[40:60, 3::8] = True
    header = with_fields(frame.header, Latitude=60.5, Longitude=-4.25, Heading=90, CompassHeading=np.nan)
    (read,) = open_source(
        record(tmp_path / "a.aris", [replace(frame, header=with_gaps(header, missing))]), None
    )
    assert (read.gaps, read.navigation[:4]) == (((40, 60, 3),), (60.5, -4.25, 90, None))


def test_the_manuals_example_of_a_new_source_works(tmp_path, monkeypatch):
    example = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.S)[1], example)
    monkeypatch.setattr("edge.sources.SOURCES", (*SOURCES, example["Stack"]))
    np.save(tmp_path / "a.npy", np.random.default_rng(0).integers(0, 255, (3, 500, 96), np.uint8))
    in_process("process", tmp_path / "a.npy", "--out", tmp_path / "out")
    assert [line["time"] for line in json_lines(tmp_path / "out/frames.jsonl")] == [0, 0.1, 0.2]
