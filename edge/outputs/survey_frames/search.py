"""Where to look for a survey's recordings: the obvious places, a place that is typed, and earlier finds."""

import json
import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from edge.engines.cache import cache_folder
from edge.sources.folders import IMAGE_SUFFIXES
from edge.sources.pictures import VIDEO_SUFFIXES
from edge.util.atomic import write_atomically
from edge.util.errors import UserError
from edge.util.terminal import printable

MOST_FOLDERS = 2000
_LEVELS = 4  # of folders that may have moved along with the results
_MOST_REMEMBERED = 5000
_FORMAT = 1
_QUOTES = "\"'\u201c\u201d\u2018\u2019"


def obvious_paths(old: Path, results: Path) -> list[Path]:
    """Where it was, and then where it is if it has moved along with the results."""
    tails = [Path(*old.parts[-count:]) for count in range(1, min(len(old.parts), _LEVELS) + 1)]
    moved = [base / tail for base in (results, *results.parents)[:_LEVELS] for tail in tails]
    return list(dict.fromkeys([results / old, *moved]))


def typed_path(text: str) -> Path:
    """A path as people paste it: with quotes, a `~`, a shell's backslashes, or as a `file://` address."""
    if not (bare := text.strip().strip(_QUOTES)):
        raise UserError("type the path of a recording, or of a folder that holds the recordings")
    for form in (text, bare, re.sub(r"\\(.)", r"\1", bare), unquote(bare.removeprefix("file://"))):
        with suppress(OSError, ValueError, RuntimeError):  # the last is for a `~` with no such user
            return Path(form).expanduser().resolve(strict=True)
    raise UserError(f"cannot find {printable(bare)} on the computer that runs the console")


def inputs_under(top: Path, most_folders: int = MOST_FOLDERS) -> Iterator[Path]:
    """The recordings, videos and folders of images in a folder, the least deep first."""
    folders = deque([top])
    for _ in range(most_folders):
        if not folders:
            return
        folder = folders.popleft()
        with suppress(OSError, ValueError):
            entries = [each for each in os.scandir(folder) if each.name[0] != "."]
            entries.sort(key=lambda each: each.name)
            folders += (Path(each) for each in entries if each.is_dir())
            yield from (
                Path(each) for each in entries if each.name.lower().endswith((".aris", *VIDEO_SUFFIXES))
            )
            if any(each.name.lower().endswith(IMAGE_SUFFIXES) for each in entries):
                yield folder


class EarlierFinds:
    """The paths at which one survey's recordings were found. They are only hints, and are checked again."""

    def __init__(self, survey: str) -> None:
        self._file = cache_folder().with_name("recordings") / f"{survey}.{_FORMAT}.json"
        self.paths: list[tuple[str, Path]] = []  # each with its path in the survey, the latest first
        with suppress(OSError, ValueError, TypeError):
            self.paths = [(old, Path(new)) for old, new in json.loads(self._file.read_bytes())]

    def add(self, finds: list[tuple[str, Path]]) -> None:
        self.paths = list(dict.fromkeys(finds + self.paths))[:_MOST_REMEMBERED]
        with suppress(OSError):  # the user is then asked again next time
            self._file.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self._file, json.dumps(self.paths, default=str).encode())
