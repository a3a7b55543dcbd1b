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
    frame_shape,
    read_fields,
)
from edge.core.config import PictureSettings
from edge.core.frame import Frame, FramePlace, Geometry
from edge.sources.source import Source
from edge.util.errors import UserError

_SEARCH_CHUNK = 1 << 18
_TAIL = 1 << 22  # bytes that hold a whole frame of any shape, wherever the file was cut off


class _Stretch(NamedTuple):
    """The bytes from one frame's start to the next's. If damaged, they may stand for several frames."""

    start: int
    end: int
    first: int  # the frame's index
    places: int
    is_whole: bool
    shape: tuple[int, int]


class Recording(Source):
    """One `.aris` file. Damaged frames are skipped, and the others keep their numbers.

    The number of samples and of beams may change from one frame to the next.
    """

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
            self._frame_size = _frame_size(self._shape)
            self._first_number = _frame_number(file.fileno(), HEADER_SIZE)
            ends_otherwise = self._ends_in_another_shape(file.fileno())
        if read_fields(self.file_header, FILE_HEADER)["strHeaderID"] == SIMULATED:
            self.name += " (simulated)"
        # The file header's own count is unreliable.
        self.expected_frames = max(self._whole, default=0) + 1 if ends_otherwise else self.whole_frames()

    def whole_frames(self) -> int:
        return (self.path.stat().st_size - HEADER_SIZE) // self._frame_size

    def frame_at(self, place: FramePlace) -> Frame | None:
        """It is searched for only if it is not whole and in its slot, as after lost bytes."""
        start = HEADER_SIZE + place.frame * self._frame_size
        with self.path.open("rb") as file:
            in_slot = None
            if _is_boundary(file.fileno(), start + self._frame_size, self.path.stat().st_size):
                in_slot = self._read(file.fileno(), start, place.frame, self._shape)
            # After frames of another size, a different frame may happen to fill the slot.
            if in_slot and _frame_number(file.fileno(), start) == self._first_number + place.frame:
                return in_slot
            found = self._whole.get(place.frame)
            return self._read(file.fileno(), found.start, place.frame, found.shape) if found else in_slot

    def times(self) -> dict[int, float]:
        with self.path.open("rb") as file:
            return {
                index: frame_time(os.pread(file.fileno(), HEADER_SIZE, stretch.start))
                for index, stretch in self._whole.items()
            }

    def frame_in_slot(self, index: int) -> Frame | None:
        """The frame that starts where that one should, if any does."""
        with self.path.open("rb") as file:
            return self._read(file.fileno(), HEADER_SIZE + index * self._frame_size, index, self._shape)

    def _find_shape(self, file: int) -> tuple[int, int]:
        """The shape of the first whole frame that something else in the file bears out."""
        size = os.fstat(file).st_size
        for offset, geometry in _frame_headers(file, HEADER_SIZE):
            end = offset + _frame_size(geometry.shape)
            stated = read_fields(self.file_header, FILE_HEADER)
            agreed = (stated["SamplesPerChannel"], stated["NumRawBeams"]) == geometry.shape
            if _is_boundary(file, end, size) or (end < size and agreed):
                return geometry.shape
        raise UserError(f"{self.path} is an ARIS recording, but holds no whole, readable frame")

    def _ends_in_another_shape(self, file: int) -> bool:
        size = os.fstat(file).st_size
        if (size - HEADER_SIZE) % self._frame_size == 0:
            return False
        headers = _frame_headers(file, max(HEADER_SIZE, size - _TAIL))
        return any(geometry.shape != self._shape for _, geometry in headers)

    def _frames(self) -> Iterator[Frame]:
        with self.path.open("rb") as opened:
            file = opened.fileno()
            size, end = os.fstat(file).st_size, HEADER_SIZE
            for stretch in self._stretches(file, size):
                frame = (
                    self._read(file, stretch.start, stretch.first, stretch.shape)
                    if stretch.is_whole
                    else None
                )
                self.damaged, end = self.damaged + stretch.places - (frame is not None), stretch.end
                if frame is not None:
                    yield frame
            if end < size:
                self.warnings.append(
                    f"{self.path} is cut off: its last {size - end} bytes are not a whole frame"
                )

    @cached_property
    def _whole(self) -> dict[int, _Stretch]:
        """Where each whole frame lies, by its index. No samples are read for this."""
        with self.path.open("rb") as file:
            stretches = self._stretches(file.fileno(), self.path.stat().st_size)
            return {each.first: each for each in stretches if each.is_whole}

    def _stretches(self, file: int, size: int) -> Iterator[_Stretch]:
        offset, index, shape = HEADER_SIZE, 0, self._shape
        while True:
            shape = _shape_at(file, offset, size, shape)
            if (end := offset + (frame_size := _frame_size(shape))) > size:
                return
            following = end if _is_boundary(file, end, size) else self._resume(file, offset, size, shape)
            places = (following - offset) / frame_size
            places = int(places) if following == size else max(1, round(places))
            start, offset = offset, offset + places * frame_size if following == size else following
            # A frame that starts inside this one shows that this one lost bytes.
            yield _Stretch(start, offset, index, places, following >= end, shape)
            index += places

    def _resume(self, file: int, offset: int, size: int, shape: tuple[int, int]) -> int:
        """Where the first frame after the one at `offset` starts, or else the end of the file."""
        headers = _frame_headers(file, offset + 1)
        return next((at for at, found in headers if found.shape == _shape_at(file, at, size, shape)), size)

    def _read(self, file: int, offset: int, index: int, shape: tuple[int, int]) -> Frame | None:
        data = os.pread(file, _frame_size(shape), offset)
        header = data[:HEADER_SIZE]
        try:
            geometry = frame_geometry(header)
        except ValueError:
            return None
        if geometry.shape != shape or len(data) < _frame_size(shape):
            return None
        samples = np.frombuffer(data, np.uint8, offset=HEADER_SIZE).reshape(shape)
        if not read_fields(header)["ReorderedSamples"]:
            samples = reorder(samples, shape[1])
        return replace(headed_frame(index, header, samples, geometry), place=self._place(index))


def _frame_size(shape: tuple[int, int]) -> int:
    return HEADER_SIZE + shape[0] * shape[1]


def _frame_number(file: int, offset: int) -> int:
    """The sonar's own count, with which a header starts."""
    return int.from_bytes(os.pread(file, 4, offset), "little")


def _shape_at(file: int, offset: int, size: int, before: tuple[int, int]) -> tuple[int, int]:
    """The shape of the frame that starts there. A new one is damage, unless the frame ends where it says."""
    with suppress(ValueError):
        shape = frame_shape(os.pread(file, HEADER_SIZE, offset))
        if shape != before and _is_boundary(file, offset + _frame_size(shape), size):
            return shape
    return before


def _is_boundary(file: int, offset: int, size: int) -> bool:
    """Whether a frame starts there, or the file ends."""
    return offset == size or (offset < size and _starts_frame(file, offset))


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
