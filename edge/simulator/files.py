"""Writing a simulated dive: the recording, and beside it the truth."""

from contextlib import closing
from pathlib import Path

import msgspec

from edge.aris.header import FILE_HEADER, HEADER_SIZE, SIMULATED, with_fields
from edge.aris.writer import RecordingWriter
from edge.core.tum import write_tum
from edge.simulator.dive import Dive
from edge.util.terminal import with_progress

_FILE_HEADER = with_fields(bytes(HEADER_SIZE), FILE_HEADER, strHeaderID=SIMULATED)


def truth_paths(recording: Path) -> tuple[Path, Path, Path]:
    """Where the clean frames, the poses and the objects go."""
    clean, poses, objects = map(recording.with_suffix, (".clean.aris", ".truth.tum", ".truth.json"))
    return clean, poses, objects


def write_dive(dive: Dive, recording: Path) -> None:
    """Write the recording and its truth. Any files of these names are replaced."""
    clean_path, poses_path, objects_path = truth_paths(recording)
    recording.unlink(missing_ok=True)
    clean_path.unlink(missing_ok=True)
    track = []
    with (
        closing(RecordingWriter(recording, _FILE_HEADER)) as noisy,
        closing(RecordingWriter(clean_path, _FILE_HEADER)) as clean,
    ):
        for frame, pose, samples in with_progress(dive, len(dive.track()), "simulating"):
            assert frame.header
            noisy.write(frame.header, frame.samples)
            clean.write(frame.header, samples)
            track.append((frame.time, pose))
    write_tum(track, poses_path)
    objects = [msgspec.structs.asdict(target) | {"pose": target.pose._asdict()} for target in dive.objects()]
    truth = {"format": 1, "simulated": True, "objects": objects}
    objects_path.write_bytes(msgspec.json.format(msgspec.json.encode(truth)))
