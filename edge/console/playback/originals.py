"""Reading a survey's frames again, from recordings that have been shown to be its own."""

import hashlib
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from cachetools import LRUCache

from edge.console.playback.frame_lines import FrameLines
from edge.console.playback.mosaic_check import likeness
from edge.console.playback.search import EarlierFinds, inputs_under, obvious_paths, typed_path
from edge.console.playback.track import PlayedTrack
from edge.core.frame import Frame, FramePlace
from edge.core.mounting import mounted
from edge.mapping.survey_file import NAME
from edge.outputs.earlier import DENOISED
from edge.sources import open_source
from edge.sources.pictures import Images
from edge.sources.rolled import Recordings
from edge.sources.source import Source
from edge.util.errors import UserError
from edge.util.terminal import printable

_KEPT_OPEN = 4
_PROBES = 5  # frames by which a recording is judged
_SAME_TIME = 5e-7  # seconds: half a tick of the sonar's clock
_LEAST_LIKENESS = 0.4
_LONGEST_SEARCH = 20.0  # seconds


class MissingFrame(UserError):
    """Says why a frame cannot be shown."""


@dataclass(frozen=True)
class _Copy:
    """A file or a folder of images, as it stood when it was looked at."""

    path: Path
    state: tuple[int, int, int]

    @staticmethod
    def at(path: Path) -> "_Copy":
        status = path.stat()
        return _Copy(path, (status.st_ino, status.st_size, status.st_mtime_ns))

    @property
    def is_there(self) -> bool:
        try:
            return _Copy.at(self.path) == self
        except OSError:
            return False


@dataclass(eq=False)
class _Part:
    """The frames that one dive took from one recording."""

    old: str  # its path at the time. Empty where none was kept, as in format 1.
    numbers: np.ndarray
    is_sought: bool = False  # whether the obvious places have been tried


class Originals:
    """Finds each frame's recording, and keeps a few open. Any thread may use it."""

    def __init__(self, track: PlayedTrack, lines: FrameLines) -> None:
        self._track, self._lines, self._lock = track, lines, threading.Lock()
        keys = track.rows["recording"] * (track.dives.max(initial=0) + 1) + track.dives
        _, firsts, self._part_of, counts = np.unique(keys, True, True, True)
        runs = np.split(np.argsort(keys, kind="stable"), counts.cumsum())
        olds = (track.recordings.get(each, "") for each in track.rows["recording"][firsts].tolist())
        self._parts = list(map(_Part, olds, runs))
        self._copies = np.full(len(track), None)  # that holds each frame
        self._indices = track.rows["frame"].copy()  # in that
        self._sources: LRUCache[_Copy, Source] = LRUCache(_KEPT_OPEN)
        self._frames: LRUCache[tuple[_Copy, int], Frame | None] = LRUCache(_KEPT_OPEN)
        identity = track.times.tobytes() + repr(track.recordings).encode()
        self._earlier = EarlierFinds(hashlib.sha256(identity).hexdigest()[:32])

    def frame(self, number: int) -> Frame:
        """As an upright sonar would give it, over the seabed that it was mapped on."""
        with self._lock:
            part = self._parts[self._part_of[number]]
            if (copy := self._copies[number]) and not copy.is_there:
                self._copies[part.numbers], part.is_sought = None, False
            if not (self._copies[number] or part.is_sought):
                self._seek(part)
            if not (copy := self._copies[number]):
                raise MissingFrame(printable(self._absence(part)))
            frame = self._read(copy, int(self._indices[number]))
            if not (frame and self._has_its_name(frame, number)):
                raise MissingFrame(printable(f"This frame is damaged or missing in {copy.path}."))
            return self._as_mapped(frame, number)

    def locate(self, text: str) -> None:
        top, deadline = typed_path(text), time.monotonic() + _LONGEST_SEARCH
        names = {self._old_path(part).name for part in self._parts}
        # One file stands for its neighbours too: the other recordings, or the folder's other images.
        paths = list(inputs_under(top) if top.is_dir() else inputs_under(top.parent, most_folders=1))
        paths.sort(key=lambda path: (path.name not in names, len(path.name)))
        wanted = list(self._parts)
        finds: list[tuple[str, Path]] = []
        for path in dict.fromkeys([top, *paths]):
            if time.monotonic() > deadline:
                break
            with self._lock:
                served = [part for part in wanted if self._adopt(part, path)]
            finds += ((part.old, path) for part in served)
            wanted = [part for part in wanted if not (part.old and part in served)]
            if not finds and path == top and top.is_file() and not Images.accepts(top):
                raise UserError(printable(f"{top} is not a recording that this survey was made from"))
        if not finds:
            advice = "If they lie deep inside it, give a folder nearer to them"
            raise UserError(printable(f"none of this survey's recordings was found in {top}. {advice}"))
        with self._lock:
            self._earlier.add(finds)

    def _old_path(self, part: _Part) -> Path:
        return Path(part.old or self._track.info.title.removesuffix(" (simulated)"))

    def _absence(self, part: _Part) -> str:
        if not part.old:
            return f"The survey does not say where this frame was recorded. It is of {self._old_path(part)}."
        with suppress(OSError):
            if Path(part.old).exists():
                return f"The recording was at {part.old}, but what is there now is not the same."
        return f"The recording is no longer at {part.old}."

    def _seek(self, part: _Part) -> None:
        part.is_sought = True
        paths = obvious_paths(self._old_path(part), self._track.folder)
        paths += [path for old, path in self._earlier.paths if old == part.old]
        for path in paths:
            if self._adopt(part, path) and part.old:
                return
            for each in () if part.old else inputs_under(path, most_folders=1):
                self._adopt(part, each)

    def _adopt(self, part: _Part, path: Path) -> bool:
        """Read the part's frames from that path from now on, if it holds them."""
        try:
            # `process --denoised` keeps the recording's times.
            if path.name == DENOISED != self._old_path(part).name and (path.parent / NAME).exists():
                return False
            source = self._source(copy := _Copy.at(path))
        except (UserError, OSError, ValueError):
            return False
        numbers, indices = (
            (part.numbers, self._indices[part.numbers]) if part.old else self._timed(part, source)
        )
        if not (len(numbers) and self._holds(copy, numbers, indices)):
            return False
        free = ~self._copies[numbers].astype(bool) | bool(part.old)  # an earlier find has the likelier name
        self._copies[numbers[free]], self._indices[numbers[free]] = copy, indices[free]
        return True

    def _timed(self, part: _Part, source: Source) -> tuple[np.ndarray, np.ndarray]:
        """The part's frames whose times a source has, and their indices in it."""
        by_time = {round(seconds, 6): index for index, seconds in source.times().items()}
        indices = np.array(
            [by_time.get(round(each, 6), -1) for each in self._track.times[part.numbers].tolist()]
        )
        return part.numbers[indices >= 0], indices[indices >= 0]

    def _holds(self, copy: _Copy, numbers: np.ndarray, indices: np.ndarray) -> bool:
        """Whether those frames of the survey are those of the copy."""
        first_lap = int(np.argmax(np.diff(indices, append=-1) <= 0))  # `replay --loop` changes later times
        probes = []
        for at in np.unique(np.linspace(0, first_lap, _PROBES).astype(int)):
            if frame := self._read(copy, int(indices[at])):
                number = int(numbers[at])
                if abs(frame.time - self._track.times[number]) > _SAME_TIME or not self._has_its_name(
                    frame, number
                ):
                    return False
                probes.append((frame, number))
        if not probes:
            return False
        scores = [score for probe in probes if (score := self._likeness(*probe)) is not None]
        return not scores or max(scores) >= _LEAST_LIKENESS

    def _likeness(self, frame: Frame, number: int) -> float | None:
        track = self._track
        if not (image := track.patch_image(number)):
            return None
        return likeness(
            self._as_mapped(frame, number), track.pose_in_patch(number), track.patch(number).grid, image
        )

    def _has_its_name(self, frame: Frame, number: int) -> bool:
        """An image that is added to a folder, or taken out, shifts those after it."""
        result = self._lines.result(number) if frame.source else None
        return not result or result.source == frame.source

    def _as_mapped(self, frame: Frame, number: int) -> Frame:
        frame, ground = mounted(frame, self._track.info.settings.mounting), self._track.ground(number)
        return replace(frame, **ground._asdict()) if ground else frame

    def _source(self, copy: _Copy) -> Source:
        if copy not in self._sources:
            source = open_source(copy.path, self._track.info.settings.pictures)
            if isinstance(source, Recordings):
                raise UserError(f"{copy.path} holds several recordings")
            self._sources[copy] = source
        return self._sources[copy]

    def _read(self, copy: _Copy, index: int) -> Frame | None:
        if (copy, index) not in self._frames:
            try:
                self._frames[copy, index] = self._source(copy).frame_at(FramePlace(str(copy.path), index))
            except (UserError, OSError, OverflowError):
                return None
        return self._frames[copy, index]
