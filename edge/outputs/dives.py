"""A folder of dives, for a vehicle that starts by itself: each dive's results in a numbered folder."""

import logging
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from edge.mapping.database import BOOT, NAME, Database
from edge.util.boot import boot_id, kept_time_since
from edge.util.errors import UserError
from edge.util.terminal import printable

_log = logging.getLogger(__name__)
_SAME_DIVE = 600  # seconds since the survey was last written
_COARSEST_TIME = 2  # seconds, to which a FAT disk rounds a file's


def take_up_dive(dives: Path, keep_in: Callable[[Path | None], None]) -> list[str]:
    """Give `keep_in` the first folder that it can use, or else None. Returns what was wrong with the others.

    A vehicle that starts by itself must see, even with a full disk or a damaged survey.
    """
    faults: list[str] = []
    for folder in dive_folders(dives):
        try:
            keep_in(folder)
            return faults
        except Exception as error:
            faults.append(printable(f"results cannot be kept in {folder}: {error}"))
            _log.warning("%s", faults[-1])
    keep_in(None)
    return faults


def dive_folders(dives: Path) -> list[Path]:
    """To try in turn: the latest, if its run was cut short a moment ago, and then a new one."""
    numbered = {int(each.name[:6]): each for each in dives.glob("[0-9]" * 6 + "_*")}
    new = dives / f"{max(numbered, default=0) + 1:06}_{time.strftime('%Y-%m-%d_%H%M%S', time.gmtime())}"
    return (
        [numbered[max(numbered)], new] if numbered and _was_just_cut_short(numbered[max(numbered)]) else [new]
    )


def _was_just_cut_short(folder: Path) -> bool:
    """In doubt it was not: a dive in two folders costs less than two dives in one."""
    written = max((file.stat().st_mtime for file in folder.glob(f"{NAME}*")), default=None)
    if written is None or not -_COARSEST_TIME <= time.time() - written <= _SAME_DIVE:
        return False
    try:
        with closing(Database(folder / NAME)) as survey:
            rebooted = survey.note(BOOT, str) not in (None, boot_id())
            return survey.cut_short and (not rebooted or kept_time_since(written))
    except (UserError, sqlite3.Error):  # it is left as it is, and must not stop the next dive
        return False
