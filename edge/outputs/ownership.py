"""Which files in a results folder are ours to replace or delete. Every other file is the user's."""

import hashlib
import logging
import re
import shutil
from itertools import count
from pathlib import Path

import msgspec

from edge.mapping.survey_file import SurveyFile
from edge.mapping.survey_file.database import RESTATED, WRITTEN
from edge.outputs.contacts_file import CHIPS
from edge.util.terminal import printable

_log = logging.getLogger(__name__)
UNNUMBERED = "trajectory.tum", "mosaic.png", "mosaic.tif", "contacts.csv", "contacts.geojson", "report.html"
_CHUNK = 1 << 20
# As 0.3.0 wrote it. A spreadsheet that saves it again changes the header, the decimals or the line ends.
_UNTOUCHED_TABLE = re.compile(
    rb"id,segment,x,y,size,confidence,sightings,first_time,last_time,label,chip,verdict\r\n"
    rb"(\d+,\d+,(-?\d+\.\d{3},){4}\d+,(\d+\.\d{3},){2}.*,contacts/\d+\.png,(open|confirmed|rejected)\r\n)*"
)


class _Written(msgspec.Struct):
    """The survey's note of the files that were last made from it."""

    revision: int | None = None  # the survey's at that time. None while the files are being replaced.
    digests: dict[str, list[str]] = {}  # by name. While a file is being replaced, either content is ours.


def made_files(folder: Path, survey: SurveyFile) -> list[Path]:
    """Those that were made from the survey, and that nobody has changed since."""
    if not (written := survey.note(WRITTEN, _Written)):
        return _made_without_note(folder, survey)
    listed = ((folder / name, digests) for name, digests in written.digests.items() if _is_inside(name))
    return [path for path, digests in listed if path.is_file() and _digest(path) in digests]


def are_outdated(folder: Path, survey: SurveyFile) -> bool:
    """Whether the survey is known to hold something that its files lack."""
    if not (folder / "report.html").exists() or survey.note(RESTATED, bool):
        return True
    written = survey.note(WRITTEN, _Written)
    return written.revision != survey.revision if written else survey.cut_short


def replace_made_files(folder: Path, survey: SurveyFile, staged: Path) -> None:
    """Move the files under `staged` into the folder, and delete our earlier ones that have no successor."""
    old = {path.relative_to(folder).as_posix(): _digest(path) for path in made_files(folder, survey)}
    new = {path.relative_to(staged).as_posix(): _digest(path) for path in staged.rglob("*.*")}
    either = {name: [each[name] for each in (old, new) if name in each] for name in old | new}
    _note(survey, _Written(None, either))
    for name, digest in new.items():
        (path := folder / name).parent.mkdir(exist_ok=True)
        if name not in old and not (path.is_file() and _digest(path) == digest):
            make_way(path)
        shutil.move(staged / name, path)
    for name in old.keys() - new.keys():
        (folder / name).unlink()
    survey.put_note(RESTATED, False)
    _note(survey, _Written(survey.revision, {name: [digest] for name, digest in new.items()}))


def make_way(path: Path) -> None:
    """Rename any file of the user's that has a name which a result needs, and tell them."""
    if path.exists():
        stems = (f"{path.stem}.yours-{number}".removesuffix("-1") for number in count(1))
        path.rename(free := next(each for stem in stems if not (each := path.with_stem(stem)).exists()))
        _log.warning("%s was not as aris-edge wrote it, so it is kept as %s", printable(str(path)), free.name)


def _made_without_note(folder: Path, survey: SurveyFile) -> list[Path]:
    """Release 0.3.0 kept no note. Its numbered files are told by the survey's own segments and contacts."""
    if not ((folder / "report.html").exists() or (folder / "contacts.csv").exists()):
        return []
    made = [folder / name for name in UNNUMBERED if name != "contacts.csv"]
    for segment in survey.scales():
        names = f"trajectory_{segment}.tum", f"mosaic_{segment}.png", f"mosaic_{segment}.tif"
        if all((folder / name).exists() for name in names):
            made += [folder / name for name in names]
    table = (folder / "contacts.csv").read_bytes() if (folder / "contacts.csv").is_file() else b""
    # A row of ours points to the chip of its own id.
    rows = re.finditer(rf"(?m)^([0-9]+),.*,({CHIPS}/\1\.png),".encode(), table)
    made += [folder / row[2].decode() for row in rows]
    made += [folder / "contacts.csv"] * bool(_UNTOUCHED_TABLE.fullmatch(table))
    for contact in survey.contacts():
        if (path := folder / CHIPS / f"{contact.id}.png").is_file() and path.read_bytes() == contact.chip:
            made.append(path)
    return [path for path in dict.fromkeys(made) if path.is_file()]


def _is_inside(name: str) -> bool:
    """A survey can come from anyone, and must not name files elsewhere."""
    return bool(re.fullmatch(rf"({CHIPS}/)?\w+\.\w+", name))


def _note(survey: SurveyFile, written: _Written) -> None:
    survey.put_note(WRITTEN, written)
    survey.commit()


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK):
            digest.update(chunk)
    return digest.hexdigest()
