"""Making room for new results in a folder that holds earlier ones. A reviewed survey is never deleted."""

import logging
import re
import sqlite3
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

import msgspec

from edge.core.config import LATE_SECTIONS, Settings
from edge.core.navigation import Heading
from edge.mapping.survey_file import NAME, SurveyFile
from edge.outputs.contacts_file import CHIPS
from edge.outputs.ownership import UNNUMBERED, made_files
from edge.util.errors import UserError
from edge.util.terminal import printable

_log = logging.getLogger(__name__)
RUN, FRAMES, DENOISED, HEAT = "run.json", "frames.jsonl", "denoised.aris", "heat"
_SURVEY_FILES = NAME, f"{NAME}-wal", f"{NAME}-shm"
_SET_ASIDE = "reviewed"


class _Run(msgspec.Struct):
    """What `run.json` says of the files beside it. Release 0.3.0 did not list its extras."""

    aris_edge: str
    extras: list[str] = msgspec.field(default_factory=lambda: [DENOISED, HEAT])
    review: str = ""
    settings: dict = {}


class Earlier(NamedTuple):
    """The results that a folder already holds."""

    files: list[Path]  # all that aris-edge wrote
    reviewed: bool  # or unreadable, so that it may be


def earlier_results(folder: Path, overwrite: bool) -> Earlier:
    """What new results in the folder would replace. Raises if there is anything, unasked."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file: --out needs a folder")
    if not overwrite and any((folder / name).exists() for name in (NAME, RUN, FRAMES, DENOISED, *UNNUMBERED)):
        raise UserError(f"{folder} holds earlier results: give another --out, or --overwrite")
    run = _run_in(folder)
    try:
        with closing(SurveyFile(folder / NAME)) as survey:
            made, reviewed = made_files(folder, survey), survey.reviewed or _was_given_more(folder, survey)
    except (UserError, sqlite3.Error, msgspec.DecodeError):
        made, reviewed = [folder / name for name in UNNUMBERED if run], (folder / NAME).exists()
    files = [*(folder / name for name in _SURVEY_FILES), *made, *(_streamed(folder, run) if run else ())]
    return Earlier([path for path in files if path.is_file()], reviewed)


def make_room(folder: Path, overwrite: bool) -> Path | None:
    """Delete the earlier results, or move reviewed ones to a subfolder, which is returned."""
    files, reviewed = earlier_results(folder, overwrite)
    if not reviewed:
        _delete(files, folder)
        return None
    aside = next(path for number in count(1) if not (path := folder / f"{_SET_ASIDE}-{number}").exists())
    for path in files:
        (moved := aside / path.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
        path.rename(moved)
    _log.info("the earlier survey, with its review, is set aside in %s", printable(str(aside)))
    return aside


def waiting_review(folder: Path) -> Path | None:
    """The subfolder that the latest run set a reviewed survey aside in, if that is still there."""
    name = run.review if (run := _run_in(folder)) else ""
    is_there = re.fullmatch(rf"{_SET_ASIDE}-[0-9]+", name) and (folder / name / NAME).is_file()
    return folder / name if is_there else None


def discard(aside: Path) -> None:
    """Delete a survey that was set aside, now that all of its review has been carried over."""
    _delete(earlier_results(aside, overwrite=True).files, aside)
    with suppress(OSError):  # the user has put something there
        aside.rmdir()


def settings_as_run(folder: Path) -> Settings:
    """Those that `run.json` gives, which later ones never change."""
    try:
        return msgspec.convert(run.settings if (run := _run_in(folder)) else {}, Settings)
    except msgspec.ValidationError:
        return Settings()


def _was_given_more(folder: Path, survey: SurveyFile) -> bool:
    """Whether a position, a name or a coordinate system came after its run."""
    as_run, info = settings_as_run(folder), survey.run_info
    differs = info and any(getattr(info.settings, name) != getattr(as_run, name) for name in LATE_SECTIONS)
    return bool(differs) or has_further_positions(survey)


def has_further_positions(survey: SurveyFile) -> bool:
    """Whether a segment was given a start other than the one in the survey's settings."""
    if not (given := [each.reading for each in survey.observations() if each.reading.origin == "settings"]):
        return False
    start = survey.run_info.settings.georeference
    return any(
        each.degrees != start.heading_deg
        if isinstance(each, Heading)
        else each.latitude != start.latitude_deg
        for each in given
    )


def _run_in(folder: Path) -> _Run | None:
    try:
        return msgspec.json.decode((folder / RUN).read_bytes(), type=_Run)
    except (OSError, msgspec.DecodeError):
        return None


def _streamed(folder: Path, run: _Run) -> list[Path]:
    """The files that are written as frames come. `run.json` is last, as it vouches for the others."""
    files = [folder / DENOISED] * (DENOISED in run.extras)
    if HEAT in run.extras and (folder / HEAT).is_dir() and (folder / FRAMES).is_file():
        with (folder / FRAMES).open("rb") as lines:
            starts = (re.match(rb'\{"index":([0-9]+),', line) for line in lines)
            files += [heat_map_path(folder, index) for index in {int(each[1]) for each in starts if each}]
    return [*files, folder / FRAMES, folder / RUN]


def heat_map_path(folder: Path, index: int) -> Path:
    return folder / HEAT / f"{index:06}.png"


def _delete(files: list[Path], folder: Path) -> None:
    for path in files:
        path.unlink()
    for emptied in {path.parent for path in files} & {folder / CHIPS, folder / HEAT}:
        with suppress(OSError):  # the user has put something there
            emptied.rmdir()
