"""Knowing an input again under any name, by the bytes at its start."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from edge.sources.folders import images_in

_SKIPPED = 1024  # bytes: a recording's own header, which changes as it grows
_MOST = 1 << 20  # bytes. They reach past a video's preamble.


class InputDigest(NamedTuple):
    """The hash of a file's start, or of that of a folder's first image."""

    size: int  # of what was hashed, as a recording may have grown since
    sha256: str

    @classmethod
    def of(cls, path: Path, size: int = _MOST) -> "InputDigest | None":
        """None if there is nothing to read."""
        with suppress(OSError, ValueError, IndexError):
            if (file := images_in(path)[0] if path.is_dir() else path).is_file():
                with file.open("rb") as opened:
                    if start := opened.read(_SKIPPED + min(abs(size), _MOST))[_SKIPPED:]:
                        return cls(len(start), hashlib.sha256(start).hexdigest())
        return None

    def fits(self, path: Path) -> bool:
        return self == self.of(path, self.size)
