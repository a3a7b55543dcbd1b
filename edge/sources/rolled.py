"""Recordings that have rolled over into several files, and those that are still growing."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from edge.core.config import PictureSettings
from edge.core.frame import Frame, FramePlace
from edge.sources.folders import images_in, recordings_in
from edge.sources.recording import Recording
from edge.sources.source import Source
from edge.util.errors import UserError
from edge.util.stopping import Stop

_POLL = 0.01


class Recordings(Source):
    """A folder's recordings, in the order of their names, as one."""

    @staticmethod
    def accepts(path: Path) -> bool:
        """A folder that holds images too is taken for whichever kind has more frames."""
        if not (path.is_dir() and recordings_in(path)):
            return False
        images = len(images_in(path))
        return not images or images <= sum(each.expected_frames for each in _opened(path)[0])

    def __init__(self, path: Path, settings: PictureSettings | None = None) -> None:
        super().__init__(path, settings)
        self._recordings, self._unread = _opened(path)
        if not self._recordings:
            raise UserError(self._unread[0])
        if images := images_in(path):
            more = f" and {len(images) - 1} more" if images[1:] else ""
            self._unread.append(f"{path} holds images too, which are left out: {images[0].name}{more}")
        self.expected_frames = sum(each.expected_frames for each in self._recordings)

    def frame_at(self, place: FramePlace) -> Frame | None:
        named = (each for each in self._recordings if Path(each.recording).name == Path(place.recording).name)
        return next((each.frame_at(place) for each in named), None)

    def _frames(self) -> Iterator[Frame]:
        self.warnings += self._unread
        first = 0
        for recording in self._recordings:
            index = first - 1
            for frame in recording:
                yield replace(frame, index=(index := first + frame.index))
            first = index + 1
            self.damaged += recording.damaged
            self.warnings += recording.warnings[: len(recording.warnings) - bool(recording.damaged)]


def _opened(folder: Path) -> tuple[list[Recording], list[str]]:
    """A folder's readable recordings, and what is wrong with each of the others."""
    recordings, unread = [], []
    for file in recordings_in(folder):
        try:
            recordings.append(Recording(file))
        except (UserError, OSError) as error:  # as a power cut leaves the newest
            unread.append(str(error))
    return recordings, unread


def followed(path: Path, stop: Stop) -> Iterator[Frame]:
    """The newest frame of a recording, and each that is added. In a folder, each later recording's too."""
    current, slot, count = None, 0, 0
    while not stop.requested:
        files = recordings_in(path) if path.is_dir() else [path]
        later = files[files.index(current.path) + 1 :] if current and current.path in files else files[-1:]
        # It is read only now, so that it is whole if a later file has been seen.
        while current and not stop.requested and slot < current.whole_frames():
            if frame := current.frame_in_slot(slot):
                yield replace(frame, index=count)
            slot, count = slot + 1, count + 1
        for file in later:
            try:
                opened = Recording(file)
            except UserError:  # it has no whole frame yet
                continue
            current, slot = opened, 0 if current else opened.whole_frames() - 1
            break
        time.sleep(_POLL)
