"""Writing `.aris` recordings."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from edge.aris.header import FILE_HEADER, HEADER_SIZE, VERSION, read_fields, with_fields


class RecordingWriter:
    """Appends frames of one shape to a new file. It never replaces a file.

    The file header's `FrameCount` rises after each frame is whole, as the vendor's tools expect.
    """

    def __init__(self, path: Path, file_header: bytes = bytes(HEADER_SIZE)) -> None:
        self._file = path.open("xb", buffering=0)  # a buffer would keep what a failed write left over
        self._file_header = file_header
        self.frame_count = 0
        self.size = HEADER_SIZE  # of the file, up to its last whole frame

    def write(self, header: bytes, samples: np.ndarray) -> None:
        """Append a frame. If that fails, the file keeps its whole frames and no part of this one."""
        if self.frame_count == 0:
            self._file_header = with_fields(
                self._file_header,
                FILE_HEADER,
                Version=VERSION,
                SamplesPerChannel=samples.shape[0],
                NumRawBeams=samples.shape[1],
                SN=read_fields(header)["SonarSerialNumber"],
            )
            self._write_file_header()
        frame = with_fields(header, ReorderedSamples=1) + samples.tobytes()
        try:
            self._write_at(self.size, frame)
        except BaseException:
            with suppress(OSError):
                self._file.truncate(self.size)
            raise
        self.size += len(frame)
        self.frame_count += 1
        self._write_file_header()

    def sync(self) -> None:
        os.fdatasync(self._file.fileno())

    def close(self) -> None:
        with self._file:
            self._write_file_header()
            self.sync()

    def _write_file_header(self) -> None:
        self._write_at(0, with_fields(self._file_header, FILE_HEADER, FrameCount=self.frame_count))

    def _write_at(self, offset: int, data: bytes) -> None:
        while data:  # a disk that is filling up takes only a part
            written = os.pwrite(self._file.fileno(), data, offset)
            offset, data = offset + written, data[written:]
