"""What every kind of input has in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

from edge.core.frame import Frame
from edge.util.terminal import printable


class Source(ABC):
    """An input whose frames can be read any number of times, from the start."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = printable(path.resolve().name)
        self.expected_frames = 0  # for progress; damage can make it wrong
        self.damaged = 0  # frames skipped in the latest reading
        self.warnings: list[str] = []  # what the latest reading found wrong

    def __iter__(self) -> Iterator[Frame]:
        self.damaged, self.warnings = 0, []
        yield from self._frames()
        if self.damaged:
            plural = "s" if self.damaged > 1 else ""
            self.warnings.append(f"{self.path}: skipped {self.damaged} damaged frame{plural}")

    @abstractmethod
    def _frames(self) -> Iterator[Frame]: ...
