"""Numbers, coordinates and flags as people write them. Each parser raises ValueError for anything else."""

import re
from collections.abc import Iterable
from math import nan

from edge.sources.logs.names import UNITS, words_of

BLANKS = {"", "-", "--", "?", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "–", "—"}  # noqa: RUF001
_GROUPING = "[ '\u2019\xa0\u202f]"
_NUMBER = re.compile(rf"([-+]?(?:[.,]?\d|{_GROUPING}(?=\d{{3}}(?!\d)))+(?:[eE][-+]?\d+)?)\s*(\D*)")
_EITHER_MARK = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 can be a thousand or one
_PART = r"(\d+(?:[.,]\d+)?)"
_BETWEEN = r"(?:[^\w.,+-]|[dmº]|deg)"
_SEXAGESIMAL = re.compile(
    rf"([NSEW+-]?)\s*{_PART}(?:(?:{_BETWEEN}|-)+{_PART})?(?:(?:{_BETWEEN}|-)+{_PART})?{_BETWEEN}*([NSEWnsew]?)"
)
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_PLAIN_SIGNS = _FULL_WIDTH | {0x2212: ord("-"), 0x2013: ord("-")}
_LEDGER_NEGATIVE = re.compile(r"\((\d[\d.,]*)\)|(\d[\d.,]*)-")  # as a spreadsheet's number formats write one
_TRUE = {
    "true",
    "t",
    "yes",
    "y",
    "a",
    "ok",
    "valid",
    "good",
    "fix",
    "3d",
    "2d",
    "dgps",
    "rtk",
    "gps",
    "locked",
}
_FALSE = {
    "false",
    "f",
    "no",
    "not",
    "n",
    "v",
    "invalid",
    "void",
    "bad",
    "lost",
    "none",
    "nofix",
    "error",
    "timeout",
}
GOOD, BAD = (
    1000.0,
    -1.0,
)  # what words are read as. Numbers keep their values, since each column has its own code.


def decimal_mark(cells: Iterable[str]) -> str:
    """The one that more of these cells have, among those that leave no doubt."""
    marks = [
        (found[1], bool(_EITHER_MARK.fullmatch(cell)))
        for cell in cells
        if (found := re.search(r"([.,])\d+\D*$", cell))
    ]
    certain = [mark for mark, doubtful in marks if not doubtful] or [mark for mark, _ in marks]
    return "," if certain.count(",") > certain.count(".") else "."


def plain_numbers(cells: Iterable[str], mark: str) -> list[float]:
    """The quick way, for cells that hold a bare number or nothing."""
    if mark == ",":
        cells = "\0".join(cells).replace(".", "?").replace(",", ".").split("\0")
    return [float(cell) if cell else nan for cell in cells]


def number(cell: str, mark: str) -> tuple[float, str]:
    """The number, and any unit after it."""
    if not (found := _NUMBER.fullmatch(_tidied(cell))):
        raise ValueError(cell)
    digits, grouping = re.sub(_GROUPING, "", found[1]), ",."[mark == ","]
    if grouping in digits:
        if re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}([{grouping}]\d{{3}})+([{mark}]\d+)?", digits):
            if _EITHER_MARK.fullmatch(digits):
                raise ValueError(cell)
            digits = digits.replace(grouping, "")
        elif mark in digits:
            raise ValueError(cell)
    return float(digits.replace(",", ".")), found[2]


def quantity(cell: str, mark: str, field: str, unit: float) -> float:
    """In the field's own unit. A unit in the cell counts for more than the column's."""
    value, suffix = number(cell, mark)
    if not suffix or suffix in "º\ufffd":  # a degree sign, in a code page
        return value * unit
    if (word := "".join(words_of(suffix))) not in UNITS[field]:
        raise ValueError(cell)
    return value * UNITS[field][word]


def coordinate(cell: str, hemispheres: str, unit: float, sign: int) -> float:
    """Degrees, with any minutes and seconds. `hemispheres` is NS or EW."""
    if not (found := _SEXAGESIMAL.fullmatch(_tidied(cell))):
        raise ValueError(cell)
    before, *parts, after = (part.replace(",", ".") for part in found.groups(""))
    letter = (before + after).strip("+-").upper()
    if letter not in ("", *hemispheres) or (before == "-" and letter == hemispheres[0]):
        raise ValueError(cell)
    if letter and not parts[1] and (nmea := re.fullmatch(r"(\d{2,3})(\d\d\.\d+)", parts[0])):
        parts = [*nmea.groups(), ""]
    degrees, minutes, seconds = (float(part or 0) for part in parts)
    if max(minutes, seconds) >= 60 or (parts[1] and degrees % 1) or (parts[2] and minutes % 1):
        raise ValueError(cell)
    is_negative = before == "-" or letter == hemispheres[1] or (not letter and sign < 0)
    return (degrees + minutes / 60 + seconds / 3600) * unit * (-1 if is_negative else 1)


def flag(cell: str) -> float:
    words = words_of(cell)
    if _FALSE.intersection(words):
        return BAD
    return GOOD if _TRUE.intersection(words) else float(cell.replace(",", "."))


def _tidied(cell: str) -> str:
    cell = cell.strip().lstrip("'").translate(_PLAIN_SIGNS)
    return f"-{negative[1] or negative[2]}" if (negative := _LEDGER_NEGATIVE.fullmatch(cell)) else cell
