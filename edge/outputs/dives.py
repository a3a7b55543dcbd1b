"""A folder of dives, for a vehicle that starts by itself: each dive's results in a numbered folder."""

import logging
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from edge.mapping.survey_file import NAME, SurveyFile
from edge.outputs.earlier import earlier_results
from edge.util.boot import kept_time_since
from edge.util.errors import UserError
from edge.util.terminal import printable

_log = logging.getLogger(__name__)
_SAME_DIVE = 600  # seconds since the survey was last written
_COARSEST_TIME = 2  # seconds, to which a FAT disk rounds a file's


@dataclass(frozen=True)
class Destination:
    """Where `run` was told to keep its results. It refuses at once what could not work."""

    out: Path | None
    dives: Path | None
    overwrite: bool
    resume: bool

    def __post_init__(self) -> None:
        if self.resume and (self.overwrite or not self.out):
            raise UserError("--resume needs --out, and cannot go with --overwrite")
        if self.out and not (self.resume and (self.out / NAME).exists()):
            earlier_results(self.out, self.overwrite)

    def choose(self, open_in: Callable[[Path | None, bool, bool], None]) -> list[str]:
        """Call `open_in` with a folder, `overwrite` and `resume`. Returns what was wrong with any it refused.

        A vehicle that starts by itself must see, even with a full disk or a damaged survey. So a dive's
        folders are tried in turn, and then none at all.
        """
        faults: list[str] = []
        for folder in dive_folders(self.dives) if self.dives else ():
            try:
                open_in(folder, self.overwrite, True)
                return faults
            except Exception as error:
                faults.append(printable(f"results cannot be kept in {folder}: {error}"))
                _log.warning("%s", faults[-1])
        open_in(self.out, self.overwrite, self.resume)
        return faults


def dive_folders(dives: Path) -> list[Path]:
    """To try in turn: the latest, if its run was cut short a moment ago, and then a new one."""
    numbered = {int(each.name[:6]): each for each in dives.glob("[0-9]" * 6 + "_*")}
    new = dives / f"{max(numbered, default=0) + 1:06}_{time.strftime('%Y-%m-%d_%H%M%S', time.gmtime())}"
    return [latest, new] if numbered and _was_just_cut_short(latest := numbered[max(numbered)]) else [new]


def _was_just_cut_short(folder: Path) -> bool:
    """In doubt it was not: a dive in two folders costs less than two dives in one."""
    written = max((file.stat().st_mtime for file in folder.glob(f"{NAME}*")), default=None)
    if written is None or not -_COARSEST_TIME <= time.time() - written <= _SAME_DIVE:
        return False
    try:
        with closing(SurveyFile(folder / NAME)) as survey:
            return survey.cut_short and (not survey.rebooted_since or kept_time_since(written))
    except (UserError, sqlite3.Error):  # it is left as it is, and must not stop the next dive
        return False
