"""Line plots, as SVG."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

MARGIN = 62


class Axis(NamedTuple):
    title: str
    ticks: Sequence[float]
    share: Callable[[float], float]  # of its length


class Line(NamedTuple):
    colour: str
    xs: Sequence[float]
    ys: Sequence[float]


def panel(across: Axis, up: Axis, lines: Sequence[Line], width: int, height: int) -> str:
    """Its labels lie within `MARGIN` to the left and below."""

    def x(value: float) -> int:
        return round(across.share(value) * width)

    def y(value: float) -> str:
        return f"{(1 - up.share(value)) * height:.1f}"

    grid = "".join(
        [
            *(f"M{x(tick)} 0V{height}" for tick in across.ticks),
            *(f"M0 {y(tick)}H{width}" for tick in up.ticks),
        ]
    )
    parts = [
        f'<path d="{grid}" stroke="#ddd"/>',
        *(
            f'<text x="{x(tick)}" y="{height + 16}" text-anchor="middle">{tick:g}</text>'
            for tick in across.ticks
        ),
        *(f'<text x="-5" y="{y(tick)}" dy="4" text-anchor="end">{tick:g}</text>' for tick in up.ticks),
        f'<text x="{width / 2}" y="{height + 36}" text-anchor="middle">{across.title}</text>',
        f'<text transform="translate(-42 {height / 2}) rotate(-90)" text-anchor="middle">{up.title}</text>',
    ]
    for colour, xs, ys in lines:
        columns: dict[int, list[float]] = {}
        for a, b in zip(xs, ys, strict=True):
            columns.setdefault(x(a), []).append(b)
        # However many points share a column of pixels, its extremes are drawn, in their order.
        extremes = (
            (at, b) for at, each in columns.items() for b in sorted({min(each), max(each)}, key=each.index)
        )
        points = " ".join(f"{at},{y(b)}" for at, b in extremes)
        parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="1.5"/>')
    return "".join(parts)
