"""The geometry of line plots, which templates/plot.svg draws."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

MARGIN = 62  # room for the labels


class Axis(NamedTuple):
    """One side of a plot: its labels, and where a value lies along it."""

    title: str
    ticks: Sequence[float]
    share: Callable[[float], float]  # of its length


class Line(NamedTuple):
    """One series of a plot."""

    name: str
    colour: str
    xs: Sequence[float]
    ys: Sequence[float]


class Plot(NamedTuple):
    """Lines on two axes, placed in the pixels of an SVG picture."""

    across: Axis
    up: Axis
    lines: Sequence[Line]
    width: int
    height: int = 220

    def x(self, value: float) -> int:
        return round(self.across.share(value) * self.width)

    def y(self, value: float) -> str:
        return f"{(1 - self.up.share(value)) * self.height:.1f}"

    def points(self, line: Line) -> str:
        """However many points share a column of pixels, its extremes are drawn, in their order."""
        columns: dict[int, list[float]] = {}
        for x, y in zip(line.xs, line.ys, strict=True):
            columns.setdefault(self.x(x), []).append(y)
        extremes = ((x, y) for x, ys in columns.items() for y in sorted({min(ys), max(ys)}, key=ys.index))
        return " ".join(f"{x},{self.y(y)}" for x, y in extremes)
