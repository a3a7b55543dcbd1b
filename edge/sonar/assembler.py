"""Putting frames together from packets, which may be lost, repeated, out of order, or someone else's."""

import math
import time
from dataclasses import dataclass

import numpy as np
from google.protobuf.message import DecodeError

from edge.aris.beams import reorder
from edge.aris.frames import headed_frame
from edge.aris.gaps import filled, with_gaps
from edge.aris.header import HEADER_SIZE, frame_geometry, read_fields, with_fields
from edge.core.frame import Frame, Geometry
from edge.sonar.acoustics import SAMPLES
from edge.sonar.protocol import FramePart

PATIENCE = 0.025  # seconds after a frame's latest packet, which is under half of the shortest frame period
_LARGEST = 128 * SAMPLES[1]
_MOST_OPEN = 8
_MEMORY, _STRAGGLERS = 1.0, 32  # seconds and frames within which a lower index is late, and no new start


@dataclass
class _Partial:
    data: np.ndarray
    missing: np.ndarray
    lacking: int
    heard: float = 0.0
    header: bytes = b""
    geometry: Geometry | None = None

    @property
    def worth(self) -> tuple[bool, float]:
        """Strays make way before any frame that has a header, and the emptiest first."""
        return bool(self.header), -self.lacking / len(self.data)


class Assembler:
    """Puts a sonar's packets together into frames, and counts what is lost."""

    def __init__(self) -> None:
        self.serial: int | None = None  # if it is known, other sonars' frames are foreign
        self.incomplete = self.lost = self.foreign = 0
        self._open: dict[tuple[int, int], _Partial] = {}  # by index and size
        self._done: list[Frame] = []
        self._count = 0
        self.restart()

    def restart(self) -> None:
        """On a new connection the sonar may count from 1 again."""
        self._open.clear()
        self._latest, self._latest_time = 0, -math.inf

    def add(self, packet: bytes, now: float) -> None:
        try:
            part = FramePart.FromString(packet)
        except DecodeError:
            self.foreign += 1
            return
        data, size, index, start = part.data, part.size, part.frame_index, part.offset
        header = part.header and part.header[:HEADER_SIZE].ljust(HEADER_SIZE, b"\0")
        geometry = self._geometry(header, size) if header else None
        fits = size and 0 <= start <= start + len(data) <= size <= _LARGEST
        if not fits or (header and not geometry):
            self.foreign += 1
            return
        if self._is_late(index, now):
            return
        if (index, size) not in self._open:
            if len(self._open) == _MOST_OPEN:
                del self._open[min(self._open, key=lambda key: self._open[key].worth)]
            self._open[index, size] = _Partial(np.zeros(size, np.uint8), np.ones(size, bool), size)
        partial, span = self._open[index, size], slice(start, start + len(data))
        if geometry and not partial.header:
            partial.header, partial.geometry = header, geometry
        if new := int(np.count_nonzero(partial.missing[span])):
            np.copyto(partial.data[span], np.frombuffer(data, np.uint8), where=partial.missing[span])
            partial.missing[span], partial.lacking, partial.heard = False, partial.lacking - new, now
        if partial.header and not partial.lacking:
            for key in sorted(key for key, each in self._open.items() if each.header and key[0] <= index):
                self._finish(key, now)

    def frames(self, now: float) -> list[Frame]:
        """Those that are whole, or have been waited for long enough. Call it once no packet is waiting."""
        for key in sorted(key for key, each in self._open.items() if now - each.heard > PATIENCE):
            self._finish(key, now)
        done, self._done = self._done, []
        return done

    @property
    def busy(self) -> bool:
        return bool(self._open)

    def _is_late(self, index: int, now: float) -> bool:
        return now - self._latest_time < _MEMORY and 0 <= self._latest - index < _STRAGGLERS

    def _geometry(self, header: bytes, size: int) -> Geometry | None:
        try:
            geometry = frame_geometry(header)
        except ValueError:
            return None
        ours = self.serial in (None, read_fields(header)["SonarSerialNumber"])
        return geometry if ours and math.prod(geometry.shape) == size else None

    def _finish(self, key: tuple[int, int], now: float) -> None:
        partial, step = self._open.pop(key), key[0] - self._latest
        if not partial.geometry or self._is_late(key[0], now):
            return  # without its header nothing can be made of it. The gap in the indices counts it.
        if self._latest and 0 < step < 10_000:
            self.lost += step - 1
        self._latest, self._latest_time = key[0], now
        fields, shape, header = read_fields(partial.header), partial.geometry.shape, partial.header

        def ordered(values: np.ndarray) -> np.ndarray:
            return values.reshape(shape) if fields["ReorderedSamples"] else reorder(values, shape[1])

        samples = ordered(partial.data)
        if partial.lacking:
            missing, self.incomplete = ordered(partial.missing), self.incomplete + 1
            samples, header = filled(samples, missing), with_gaps(header, missing)
        header = with_fields(header, ReorderedSamples=1, FrameTime=fields["FrameTime"] or time.time() * 1e6)
        self._done.append(headed_frame(self._count, header, samples, partial.geometry))
        self._count += 1
