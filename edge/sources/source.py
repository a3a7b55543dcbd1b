"""What every kind of input has in common."""

import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

from edge.core.config import PictureSettings
from edge.core.frame import Frame, FramePlace
from edge.util.terminal import printable, with_progress

_log = logging.getLogger(__name__)


class Source(ABC):
    """An input whose frames can be read any number of times, from the start.

    Each frame comes with its place, and with whatever the input knows of its gaps and navigation.
    """

    def __init__(self, path: Path, settings: PictureSettings | None = None) -> None:
        self.path, self._settings = path, settings or PictureSettings()
        self.name = printable(path.resolve().name)
        self.expected_frames = 0  # for progress; damage can make it wrong
        self.damaged = 0  # frames skipped in the latest reading
        self.warnings: list[str] = []  # what the latest reading found wrong
        self.recording = os.fsencode(path.resolve()).decode(errors="replace")  # as its frames' places name it

    @staticmethod
    @abstractmethod
    def accepts(path: Path) -> bool:
        """Whether the folder or file is of this kind. It may still prove to be unreadable."""

    def __iter__(self) -> Iterator[Frame]:
        self.damaged, self.warnings = 0, []
        yield from self._frames()
        if self.damaged:
            plural = "s" if self.damaged > 1 else ""
            self.warnings.append(f"{self.path}: skipped {self.damaged} damaged frame{plural}")

    def with_progress(self) -> Iterator[Frame]:
        """Its frames, under a progress bar. What was wrong with them is logged at the end."""
        yield from with_progress(self, self.expected_frames, self.name)
        for warning in self.warnings:
            _log.warning("%s", printable(warning))

    def frame_at(self, place: FramePlace) -> Frame | None:
        """The frame that had that place, again. The input may have moved since. None if it is damaged."""
        return next((frame for frame in self if frame.index == place.frame), None)

    def times(self) -> dict[int, float]:
        """Each frame's time, by its index."""
        return {frame.index: frame.time for frame in self}

    def _place(self, index: int) -> FramePlace:
        return FramePlace(self.recording, index)

    @abstractmethod
    def _frames(self) -> Iterator[Frame]: ...
