"""The files that may hold a survey's frames: keeping a few open, and telling whether they are its own."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from cachetools import LRUCache

from edge.core.frame import Frame, FramePlace
from edge.core.mounting import mounted
from edge.outputs.survey_frames.frame_lines import FrameLines
from edge.outputs.survey_frames.mosaic_check import likeness
from edge.outputs.survey_frames.track import PlayedTrack
from edge.sources import open_source
from edge.sources.rolled import Recordings
from edge.sources.source import Source
from edge.util.errors import UserError

_KEPT_OPEN = 4
_PROBES = 5  # frames by which a copy is judged
_SAME_TIME = 5e-7  # seconds: half a tick of the sonar's clock
_LEAST_LIKENESS = 0.25  # on real data, the right input's best is over 0.5, and another's under 0.1


@dataclass(frozen=True)
class InputCopy:
    """A file or a folder of images, as it stood when it was looked at."""

    path: Path
    state: tuple[int, int, int]

    @staticmethod
    def at(path: Path) -> "InputCopy":
        status = path.stat()
        return InputCopy(path, (status.st_ino, status.st_size, status.st_mtime_ns))

    @property
    def is_there(self) -> bool:
        try:
            return InputCopy.at(self.path) == self
        except OSError:
            return False


class CopyReader:
    """Reads copies with a survey's settings. `numbers` are frames of the survey, and `indices` of a copy."""

    def __init__(self, track: PlayedTrack, lines: FrameLines) -> None:
        self._track, self._lines = track, lines
        self._sources: LRUCache[InputCopy, Source] = LRUCache(_KEPT_OPEN)
        self._frames: LRUCache[tuple[InputCopy, int], Frame | None] = LRUCache(_KEPT_OPEN)

    def source(self, copy: InputCopy) -> Source:
        if copy not in self._sources:
            source = open_source(copy.path, self._track.info.settings.pictures)
            if isinstance(source, Recordings):
                raise UserError(f"{copy.path} is a folder of recordings, and places name each by itself")
            self._sources[copy] = source
        return self._sources[copy]

    def frame(self, copy: InputCopy, index: int, number: int) -> Frame | None:
        """As an upright sonar would give it, over the seabed that it was mapped on."""
        if not (frame := self._read(copy, index)):
            return None
        # An image that is added to a folder, or taken out, shifts those after it.
        if frame.source and (result := self._lines.result(number)) and result.source != frame.source:
            return None
        frame, ground = mounted(frame, self._track.info.settings.mounting), self._track.ground(number)
        return replace(frame, **ground._asdict()) if ground else frame

    def by_time(self, copy: InputCopy, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of the numbers whose times the copy has, and their indices."""
        source, wanted = self.source(copy), self._track.times[numbers]
        first, last = self._read(copy, 0), self._read(copy, source.expected_frames - 1)
        # That spares reading every header of other dives' recordings.
        is_apart = first and last and (wanted.max() < first.time or first.time <= last.time < wanted.min())
        if is_apart or not (times := source.times()):
            return numbers[:0], numbers[:0]
        indices, own = np.array(list(times)), np.array(list(times.values()))
        order = np.argsort(own, kind="stable")
        nearest = order[np.searchsorted(own[order], wanted - _SAME_TIME).clip(max=len(own) - 1)]
        found = np.abs(own[nearest] - wanted) <= _SAME_TIME
        return numbers[found], indices[nearest[found]]

    def holds(self, copy: InputCopy, numbers: np.ndarray, indices: np.ndarray, is_vouched_for: bool) -> bool:
        """Whether those frames are the same. A copy that no digest vouches for may need to look alike."""
        first_lap = np.argmax(np.diff(indices, append=-1) <= 0)  # `replay --loop` changes the times of others
        probes = {}
        for at in np.unique(np.linspace(0, first_lap, _PROBES).astype(int)):
            index, number = int(indices[at]), int(numbers[at])
            if frame := self.frame(copy, index, number):
                if abs(frame.time - self._track.times[number]) > _SAME_TIME:
                    return False
                probes[number] = frame
            elif not (is_vouched_for or self._has_a_clock(copy)):
                return False
        return bool(probes) and (is_vouched_for or self._has_a_clock(copy) or self._look_alike(probes))

    def _has_a_clock(self, copy: InputCopy) -> bool:
        """A sonar's microseconds tell recordings apart. Pictures and simulations start on a second."""
        return bool((first := self._read(copy, 0)) and first.time % 1)

    def _look_alike(self, probes: dict[int, Frame]) -> bool:
        """A frame that was only reckoned may have no texture to tell by."""
        track = self._track
        scores = [
            likeness(frame, track.pose_in_patch(number), track.patch(number).grid, image)
            for number, frame in probes.items()
            if not track.rows["reckoned"][number] and (image := track.patch_image(number))
        ]
        return max((score for score in scores if score is not None), default=1) >= _LEAST_LIKENESS

    def _read(self, copy: InputCopy, index: int) -> Frame | None:
        if (copy, index) not in self._frames:
            try:
                self._frames[copy, index] = self.source(copy).frame_at(FramePlace(str(copy.path), index))
            except (UserError, OSError, OverflowError):
                return None
        return self._frames[copy, index]
