import resource
import struct
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.aris.beams import reorder
from edge.aris.header import FILE_HEADER, read_fields, with_fields
from edge.aris.writer import RecordingWriter
from edge.core.config import PictureSettings
from edge.sources import Recording, open_source
from edge.util.errors import UserError
from tests.helpers import fan_picture, save

SIZE = 1024 + 128 * 48
SAMPLES = np.random.default_rng(0).integers(0, 256, (6, 128, 48), np.uint8)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("recordings") / "small.aris"


@pytest.fixture(scope="module")
def whole(pings, path):
    with closing(RecordingWriter(path)) as writer:
        for ping, samples in zip(pings, SAMPLES, strict=False):
            writer.write(with_fields(ping.frame.header, PingMode=1, SamplesPerBeam=128), samples)
    return path.read_bytes()


def read(path, content):
    path.write_bytes(content)
    source = open_source(path, PictureSettings())
    return list(source), source


def edited(content, frame, **fields):
    start = 1024 + frame * SIZE
    return content[:start] + with_fields(content[start : start + 1024], **fields) + content[start + 1024 :]


def assert_intact(frames, indices):
    assert [frame.index for frame in frames] == indices
    np.testing.assert_array_equal([frame.samples for frame in frames], SAMPLES[indices])


def test_what_is_written_reads_back(path, whole):
    frames, source = read(path, whole)
    assert_intact(frames, [0, 1, 2, 3, 4, 5])
    assert (source.damaged, source.warnings) == (0, [])
    assert read_fields(whole, FILE_HEADER)["FrameCount"] == 6


def stated_count(path):
    return struct.unpack_from("<I", path.read_bytes(), 4)[0]


@pytest.mark.parametrize("given_count", [0, 999])
def test_the_frame_count_is_right_after_every_frame(tmp_path, whole, given_count):
    file_header = with_fields(whole[:1024], FILE_HEADER, FrameCount=given_count)
    with closing(RecordingWriter(path := tmp_path / "a.aris", file_header)) as writer:
        for count, samples in enumerate(SAMPLES, start=1):
            writer.write(whole[1024:2048], samples)
            assert (stated_count(path), path.stat().st_size) == (count, 1024 + count * SIZE)


@pytest.mark.parametrize("before", [0, 2])
@pytest.mark.parametrize("room", [0, 500, SIZE - 1])
def test_a_write_that_fails_part_way_is_not_counted_and_leaves_nothing(tmp_path, whole, before, room):
    file_header = with_fields(whole[:1024], FILE_HEADER, FrameCount=999)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with closing(RecordingWriter(path := tmp_path / "a.aris", file_header)) as writer:
        for at, samples in enumerate(SAMPLES):
            header = whole[1024 + at * SIZE :][:1024]
            if at == before:
                resource.setrlimit(resource.RLIMIT_FSIZE, (1024 + before * SIZE + room, limits[1]))
                try:
                    with pytest.raises(OSError, match="too large"):
                        writer.write(header, samples)
                finally:
                    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
                assert (stated_count(path), path.stat().st_size) == (before, 1024 + before * SIZE)
            writer.write(header, samples)
    assert path.read_bytes() == whole


def test_the_file_headers_counts_are_not_believed(path, whole):
    wrong = with_fields(whole[:1024], FILE_HEADER, FrameCount=2, NumRawBeams=0, SamplesPerChannel=9)
    assert_intact(read(path, wrong + whole[1024:])[0], [0, 1, 2, 3, 4, 5])


@given(st.integers(1, 5), st.integers(1, SIZE - 1))
def test_a_cut_off_recording_gives_its_whole_frames_and_one_warning(path, whole, count, extra):
    frames, source = read(path, whole[: 1024 + count * SIZE + extra])
    assert_intact(frames, list(range(count)))
    assert source.damaged == 0
    assert ["cut off" in warning for warning in source.warnings] == [True]


@pytest.mark.parametrize("victim", [0, 3, 5])
@pytest.mark.parametrize(
    "damage",
    [
        {"Version": 0},
        {"PingMode": 77},
        {"PingMode": 3},
        {"SamplesPerBeam": 2**31},
        {"SamplesPerBeam": 100},
        {"SoundSpeed": np.nan},
        {"SamplePeriod": 0},
        {"SampleStartDelay": 2**32 - 1},
    ],
    ids=str,
)
def test_a_damaged_frame_is_skipped_and_counted(path, whole, victim, damage):
    frames, source = read(path, edited(whole, victim, **damage))
    assert_intact(frames, [index for index in range(6) if index != victim])
    assert (source.damaged, len(source.warnings)) == (1, 1)


@given(st.integers(0, 4), st.integers(1, 2000))
def test_a_frame_that_lost_bytes_is_skipped_and_the_rest_are_found(path, whole, victim, lost):
    at = 1024 + victim * SIZE + 3000
    frames, source = read(path, whole[:at] + whole[at + lost :])
    assert_intact(frames, [index for index in range(6) if index != victim])
    assert source.damaged == 1


def test_blank_frames_after_a_power_cut_are_counted(path, whole):
    frames, source = read(path, whole + bytes(3 * SIZE))
    assert (len(frames), source.damaged) == (6, 3)


@given(
    st.lists(st.tuples(st.integers(4, 6 * SIZE), st.integers(0, 3000), st.binary(max_size=40)), max_size=6)
)
def test_no_edit_crashes_the_reader(path, whole, edits):
    for at, removed, inserted in edits:
        whole = whole[:at] + inserted + whole[at + removed :]
    try:
        frames, _ = read(path, whole)
    except UserError as error:
        assert "no whole, readable frame" in str(error)
    else:
        assert all(frame.samples.shape == frame.geometry.shape for frame in frames)
        assert np.all(np.diff([frame.index for frame in frames]) > 0)


def test_geometry_comes_from_each_frames_own_header(path, whole):
    frames, _ = read(path, edited(whole, 2, SampleStartDelay=4000, SamplePeriod=10, SoundSpeed=1500))
    assert (frames[2].geometry.range_start, frames[2].geometry.range_step) == pytest.approx((3.0, 0.0075))
    assert frames[1].geometry == frames[3].geometry != frames[2].geometry


def test_frames_in_the_sonars_own_order_are_reordered(path, whole):
    frames, _ = read(path, edited(whole, 1, ReorderedSamples=0))
    np.testing.assert_array_equal(frames[1].samples, reorder(SAMPLES[1], 48))


def test_a_recording_past_4_gib_is_not_read_to_open_it(tmp_path, whole):
    with (tmp_path / "long.aris").open("wb") as file:
        file.write(whole)
        file.truncate(1024 + 700_000 * SIZE)
    source = Recording(tmp_path / "long.aris")
    assert source.expected_frames == 700_000
    assert_intact([next(iter(source))], [0])


def reshaped(whole, path, shapes):
    """A recording whose frames have those shapes, each filled with its index."""
    with closing(RecordingWriter(path)) as writer:
        for index, (samples, beams) in enumerate(shapes):
            fields = {"FrameIndex": index, "SamplesPerBeam": samples, "PingMode": {48: 1, 96: 3}[beams]}
            writer.write(with_fields(whole[1024:2048], **fields), np.full((samples, beams), index, np.uint8))
    return path


@pytest.mark.parametrize(
    "shapes",
    [
        [(128, 48)] * 2 + [(200, 48)] * 3,
        [(400, 48)] * 2 + [(128, 48)] * 2,
        [(128, 48), (128, 96), (128, 48)],
        [(192, 48), (128, 48), (128, 48), (128, 48), *[(256, 48)] * 2, (128, 48), (512, 48), (192, 48)],
        [(128, 48), (426, 48), (128, 48), (128, 48)],
    ],
)
def test_the_shape_may_change_within_a_file(tmp_path, whole, shapes):
    source = Recording(reshaped(whole, tmp_path / "a.aris", shapes))
    frames = list(source)
    wanted = [(index, index, shape) for index, shape in enumerate(shapes)]
    for each in (frames, [source.frame_at(frame.place) for frame in frames]):
        assert [(frame.index, frame.samples.mean(), frame.geometry.shape) for frame in each] == wanted
    assert (source.damaged, source.warnings, len(source.times())) == (0, [], len(shapes))


def test_a_folder_with_both_kinds_is_read_as_the_kind_with_more_frames(tmp_path, whole, pings):
    (tmp_path / "dive.aris").write_bytes(whole)
    (tmp_path / "notes.aris").mkdir()
    picture = fan_picture(pings[0].frame)[0]
    save(tmp_path / "snapshot.jpg", picture)
    source = open_source(tmp_path, PictureSettings())
    assert_intact(list(source), [0, 1, 2, 3, 4, 5])
    assert ["left out: snapshot.jpg" in warning for warning in source.warnings] == [True]
    for index in range(6):
        save(tmp_path / f"{index}.png", picture)
    assert [frame.header for frame in open_source(tmp_path, PictureSettings())] == [None] * 7
