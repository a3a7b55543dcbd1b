"""Comparing an export's matches with its source's, in any order, and telling ties from errors.

A table of matches has a row for each: its confidence, then x and y in each image.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from edge.stages.fan import FAN_SHAPE
from edge.util.errors import UserError
from export.request import TOLERANCE, check_finite

_SAME_PLACE_PX = TOLERANCE * max(FAN_SHAPE)
# As shares of each pixel's level: from one rounding of a float32 to what builds up over a network.
_JITTERS = np.geomspace(1e-7, 1e-5, 32)


class Agreement(NamedTuple):
    """How many of a source's matches its export gives too."""

    matches: int
    ties: int  # of the source's matches, those that the export lacks

    def __str__(self) -> str:
        tied = f"; {self.ties} are ties, which the source also decides either way" * bool(self.ties)
        return f"{self.matches - self.ties} of the source's {self.matches} matches are the same{tied}"


def agreement(
    ours: np.ndarray, source: Callable[[list[np.ndarray]], np.ndarray], images: list[np.ndarray]
) -> Agreement:
    """Raises unless `ours` are the matches that `source` gives for `images`, but for ties.

    A match is tied if the source itself drops it when its input changes by a rounding error. Its place may
    go to one that the source then gives, or to one with the same confidence.
    """
    theirs = source(images)
    check_finite(theirs)
    if not np.isfinite(ours).all():
        raise UserError("the export gives NaN or infinity where it does not, and was not saved")
    slack = TOLERANCE * np.abs(theirs[:, 0]).max(initial=1)
    alike = np.array([slack, *[_SAME_PLACE_PX] * 4])

    def kept_in(table: np.ndarray, matches: np.ndarray) -> np.ndarray:
        """A changed confidence is not a drop, unless it takes the match out of use."""
        return _among(matches, _in_use(table), np.array([np.inf, *alike[1:]])) | _among(matches, table, alike)

    given, added = _in_use(theirs), _in_use(ours)
    dropped, added = given[~kept_in(ours, given)], added[~_among(added, theirs, alike)]
    tied, rng = np.zeros(len(dropped), bool), np.random.default_rng(0)
    for jitter in _JITTERS:
        if tied.all() and not len(added):
            break
        other = source([image * (1 + jitter * rng.standard_normal(image.shape)) for image in images])
        tied |= ~kept_in(other, dropped)
        added = added[~_among(added, other, alike)]
    if wrong := max(np.count_nonzero(~tied), _without_equal(added[:, 0], dropped[tied, 0], slack)):
        raise UserError(
            f"the export differs from it in {wrong} of {len(given)} matches, which no tie explains, "
            "and was not saved"
        )
    return Agreement(len(given), len(dropped))


def _in_use(table: np.ndarray) -> np.ndarray:
    """Rows with no confidence only fill a list of fixed length."""
    return table[table[:, 0] > 0]


def _among(matches: np.ndarray, others: np.ndarray, slack: np.ndarray) -> np.ndarray:
    """For each of `matches`, whether one of `others` is within `slack` of it in every column."""
    others = others[np.argsort(others[:, 1])]
    firsts, ends = (np.searchsorted(others[:, 1], matches[:, 1] + side * slack[1]) for side in (-1, 1))
    found = (
        (np.abs(others[first:end] - match) <= slack).all(axis=1).any()
        for match, first, end in zip(matches, firsts, ends, strict=True)
    )
    return np.fromiter(found, bool, len(matches))


def _without_equal(confidences: np.ndarray, others: np.ndarray, slack: float) -> int:
    """How many of `confidences` are left when each of `others` takes away one that equals it."""
    left = np.sort(confidences)
    for other in np.sort(others):
        left = np.delete(left, np.flatnonzero(np.abs(left - other) <= slack)[:1])
    return len(left)
