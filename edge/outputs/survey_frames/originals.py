"""Finding the recording that holds each of a survey's frames, wherever it is now."""

import hashlib
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import numpy as np

from edge.core.frame import Frame
from edge.mapping.survey_file import NAME
from edge.outputs.earlier import DENOISED
from edge.outputs.survey_frames.copies import CopyReader, InputCopy
from edge.outputs.survey_frames.frame_lines import FrameLines
from edge.outputs.survey_frames.search import EarlierFinds, inputs_under, obvious_paths, typed_path
from edge.outputs.survey_frames.track import PlayedTrack
from edge.sources.digest import InputDigest
from edge.sources.pictures import Images
from edge.util.errors import UserError
from edge.util.terminal import printable

_LONGEST_SEARCH = 15.0  # seconds, for listing folders and again for trying what they hold
_DATED = 1e8  # seconds. No pictures' times get so far.


class MissingFrame(UserError):
    """Says why a frame cannot be shown, and whether asking where the recordings are would help."""

    def __init__(self, words: str, can_locate: bool = True) -> None:
        super().__init__(printable(words))
        self.can_locate = can_locate


@dataclass(eq=False)
class _Part:
    """The frames that one dive took from one recording."""

    numbers: np.ndarray
    old: str  # its path at the time. Empty where none was kept, as in format 1: frames then go by time.
    digest: InputDigest | None
    is_sought: bool = False  # whether the obvious places have been tried


class Originals:
    """Gives a survey's frames again, from recordings that prove to be its own. Any thread may use it."""

    def __init__(self, track: PlayedTrack, lines: FrameLines) -> None:
        self._track, self._reader, self._lock = track, CopyReader(track, lines), threading.Lock()
        recordings, digests = track.rows["recording"], dict(track.digests)
        keys = recordings * (track.dives.max(initial=0) + 1) + track.dives
        _, firsts, self._part_of, counts = np.unique(keys, True, True, True)
        runs = np.split(np.argsort(keys, kind="stable"), counts.cumsum())
        # A digest is of the first dive alone, as a later one may have found another file at that path.
        self._parts = [
            _Part(numbers, track.recordings.get(recording, ""), digests.pop(recording, None))
            for numbers, recording in zip(runs, recordings[firsts].tolist(), strict=False)
        ]
        self._copies = np.full(len(track), None)  # that holds each frame
        self._indices = track.rows["frame"].copy()  # in that
        identity = track.times.tobytes() + repr(track.recordings).encode()
        self._earlier = EarlierFinds(hashlib.sha256(identity).hexdigest()[:32])

    def frame(self, number: int) -> Frame:
        """Raises `MissingFrame` if it cannot be had."""
        with self._lock:
            part = self._parts[self._part_of[number]]
            if (copy := self._copies[number]) and not copy.is_there:
                self._copies[part.numbers], part.is_sought = None, False
            if not (self._copies[number] or part.is_sought):
                self._seek(part)
            if not (copy := self._copies[number]):
                raise MissingFrame(self._absence(part))
            if frame := self._reader.frame(copy, index := int(self._indices[number]), number):
                return frame
            if index >= self._reader.source(copy).expected_frames:
                raise MissingFrame(f"{copy.path} ends before this frame.")
            raise MissingFrame(f"This frame is damaged or changed in {copy.path}.", can_locate=False)

    def locate(self, text: str) -> None:
        top, wanted = typed_path(text), list(self._parts)
        finds: list[tuple[str, Path]] = []
        for path in _in_time(self._candidates(top)):
            served = []
            for part in wanted:
                with self._lock:
                    served += [part] * self._adopt(part, path)
            finds += ((part.old, path) for part in served)
            wanted = [part for part in wanted if not (part.old and part in served)]
            if not finds and path == top and not Images.accepts(top):
                raise UserError(printable(f"{top} is not a recording that this survey was made from"))
        if not finds:
            advice = "If they lie deep inside it, give a folder nearer to them"
            raise UserError(printable(f"none of this survey's recordings was found in {top}. {advice}"))
        with self._lock:
            self._earlier.add(finds)

    def _candidates(self, top: Path) -> list[Path]:
        """The likeliest first. One file stands for its neighbours too: other recordings, or other images."""
        is_folder, names = top.is_dir(), {self._old_path(part).name for part in self._parts}
        paths = _in_time(inputs_under(top) if is_folder else inputs_under(top.parent, most_folders=1))
        if self._track.times.min(initial=np.inf) > _DATED:
            paths = (path for path in paths if path.suffix.lower() == ".aris")
        ranked = sorted(paths, key=lambda path: (path.name not in names, len(path.name)))
        return ranked if is_folder else list(dict.fromkeys([top, *ranked]))

    def _old_path(self, part: _Part) -> Path:
        return Path(part.old or self._track.info.title.removesuffix(" (simulated)"))

    def _absence(self, part: _Part) -> str:
        if not part.old:
            return (
                f"The survey was made from {self._old_path(part)}, but does not say where this frame is kept."
            )
        with suppress(OSError):
            if Path(part.old).exists():
                return (
                    f"The recording was at {part.old}, but what is there now is unreadable or not the same."
                )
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
        reader, numbers, indices = self._reader, part.numbers, self._indices[part.numbers]
        try:
            # `process --denoised` keeps the recording's times.
            if path.name == DENOISED != self._old_path(part).name and (path.parent / NAME).exists():
                return False
            reader.source(copy := InputCopy.at(path))
            if not part.old:
                numbers, indices = reader.by_time(copy, numbers)
        except (UserError, OSError, ValueError):
            return False
        if not (len(numbers) and reader.holds(copy, numbers, indices, is_vouched_for=bool(part.digest))):
            return False
        if part.digest and not part.digest.fits(path):
            return False
        free = ~self._copies[numbers].astype(bool) | bool(part.old)  # an earlier find has the likelier name
        self._copies[numbers[free]], self._indices[numbers[free]] = copy, indices[free]
        return True


def _in_time(paths: Iterable[Path]) -> Iterator[Path]:
    deadline = time.monotonic() + _LONGEST_SEARCH
    return takewhile(lambda _: time.monotonic() < deadline, paths)
