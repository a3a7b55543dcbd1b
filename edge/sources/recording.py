"""Reading `.aris` recordings, whole or damaged."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge.aris.beams import reorder
from edge.aris.frames import frame_time, headed_frame
from edge.aris.header import (
    FILE_HEADER,
    FRAME_SIGNATURE_OFFSET,
    HEADER_SIZE,
    SIGNATURE,
    SIMULATED,
    frame_geometry,
    read_fields,
)
from edge.core.config import PictureSettings
from edge.core.frame import Frame, FramePlace, Geometry
from edge.sources.source import Source
from edge.util.errors import UserError

_SEARCH_CHUNK = 1 << 18


class _Stretch(NamedTuple):
    """The bytes from one frame's start to the next's. If damaged, they may stand for several frames."""

    start: int
    end: int
    first: int  # the frame's index
    places: int
    is_whole: bool


class Recording(Source):
    """One `.aris` file. Damaged frames are skipped, and the others keep their numbers."""

    @staticmethod
    def accepts(path: Path) -> bool:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            start = file.read(len(SIGNATURE))
        if start[:3] == SIGNATURE[:3] and start[3:] < SIGNATURE[3:]:
            raise UserError(
                f"{path} is a DIDSON .ddf recording, which is not read: export it as a video first"
            )
        return start == SIGNATURE

    def __init__(self, path: Path, settings: PictureSettings | None = None) -> None:
        super().__init__(path, settings)
        with path.open("rb") as file:
            self.file_header = file.read(HEADER_SIZE).ljust(HEADER_SIZE, b"\0")
            self._shape = self._find_shape(file.fileno())
        if read_fields(self.file_header, FILE_HEADER)["strHeaderID"] == SIMULATED:
            self.name += " (simulated)"
        self._frame_size = HEADER_SIZE + self._shape[0] * self._shape[1]
        # The file header's own count is unreliable.
        self.expected_frames = self.whole_frames()

    def whole_frames(self) -> int:
        return (self.path.stat().st_size - HEADER_SIZE) // self._frame_size

    def frame_at(self, place: FramePlace) -> Frame | None:
        """It is searched for only if it is not whole and in its slot, as after lost bytes."""
        end = HEADER_SIZE + (place.frame + 1) * self._frame_size
        with self.path.open("rb") as file:
            is_whole = end == (size := self.path.stat().st_size) or (
                end < size and _starts_frame(file.fileno(), end)
            )
            if is_whole and (frame := self._read(file.fileno(), end - self._frame_size, place.frame)):
                return frame
            offset = self._offsets.get(place.frame)
            return None if offset is None else self._read(file.fileno(), offset, place.frame)

    def times(self) -> dict[int, float]:
        with self.path.open("rb") as file:
            headers = (
                (at, os.pread(file.fileno(), HEADER_SIZE, start)) for at, start in self._offsets.items()
            )
            return {index: frame_time(header) for index, header in headers}

    def frame_in_slot(self, index: int) -> Frame | None:
        """The frame that starts where that one should, if any does."""
        with self.path.open("rb") as file:
            return self._read(file.fileno(), HEADER_SIZE + index * self._frame_size, index)

    def _find_shape(self, file: int) -> tuple[int, int]:
        """The shape of the first whole frame that something else in the file bears out."""
        size = os.fstat(file).st_size
        for offset, geometry in _frame_headers(file, HEADER_SIZE):
            samples, beams = geometry.shape
            end = offset + HEADER_SIZE + samples * beams
            stated = read_fields(self.file_header, FILE_HEADER)
            agreed = (stated["SamplesPerChannel"], stated["NumRawBeams"]) == geometry.shape
            if end == size or (end < size and (agreed or _starts_frame(file, end))):
                return geometry.shape
        raise UserError(f"{self.path} is an ARIS recording, but holds no whole, readable frame")

    def _frames(self) -> Iterator[Frame]:
        with self.path.open("rb") as opened:
            file = opened.fileno()
            size, end = os.fstat(file).st_size, HEADER_SIZE
            for stretch in self._stretches(file, size):
                frame = self._read(file, stretch.start, stretch.first) if stretch.is_whole else None
                self.damaged, end = self.damaged + stretch.places - (frame is not None), stretch.end
                if frame is not None:
                    yield frame
            if end < size:
                self.warnings.append(
                    f"{self.path} is cut off: its last {size - end} bytes are not a whole frame"
                )

    @cached_property
    def _offsets(self) -> dict[int, int]:
        """Where each whole frame starts, by its index. No samples are read for this."""
        with self.path.open("rb") as file:
            stretches = self._stretches(file.fileno(), self.path.stat().st_size)
            return {each.first: each.start for each in stretches if each.is_whole}

    def _stretches(self, file: int, size: int) -> Iterator[_Stretch]:
        offset, index = HEADER_SIZE, 0
        while (end := offset + self._frame_size) <= size:
            following = end if end == size or _starts_frame(file, end) else self._resume(file, offset)
            places = (following - offset) / self._frame_size
            places = int(places) if following == size else max(1, round(places))
            start, offset = offset, offset + places * self._frame_size if following == size else following
            # A frame that starts inside this one shows that this one lost bytes.
            yield _Stretch(start, offset, index, places, is_whole=following >= end)
            index += places

    def _resume(self, file: int, offset: int) -> int:
        """Where the first frame after the one at `offset` starts, or else the end of the file."""
        starts = (start for start, found in _frame_headers(file, offset + 1) if found.shape == self._shape)
        return next(starts, os.fstat(file).st_size)

    def _read(self, file: int, offset: int, index: int) -> Frame | None:
        data = os.pread(file, self._frame_size, offset)
        header = data[:HEADER_SIZE]
        try:
            geometry = frame_geometry(header)
        except ValueError:
            return None
        if geometry.shape != self._shape or len(data) < self._frame_size:
            return None
        samples = np.frombuffer(data, np.uint8, offset=HEADER_SIZE).reshape(self._shape)
        if not read_fields(header)["ReorderedSamples"]:
            samples = reorder(samples, self._shape[1])
        return replace(headed_frame(index, header, samples, geometry), place=self._place(index))


def _starts_frame(file: int, offset: int) -> bool:
    return os.pread(file, len(SIGNATURE), offset + FRAME_SIGNATURE_OFFSET) == SIGNATURE


def _frame_headers(file: int, offset: int) -> Iterator[tuple[int, Geometry]]:
    """Every sound frame header from `offset` on, wherever it lies."""
    while chunk := os.pread(file, _SEARCH_CHUNK + HEADER_SIZE, offset):
        start = -1
        while (found := chunk.find(SIGNATURE, start + 1 + FRAME_SIGNATURE_OFFSET)) >= 0:
            start = found - FRAME_SIGNATURE_OFFSET
            if start >= _SEARCH_CHUNK:
                break
            with suppress(ValueError):
                yield offset + start, frame_geometry(chunk[start : start + HEADER_SIZE])
        offset += _SEARCH_CHUNK
