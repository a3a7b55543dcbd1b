"""The figures as one self-contained page, with plots of every frame's latency."""

import math
from html import escape
from itertools import cycle

import numpy as np

from bench.harness.figures import Trial
from bench.parts.plots import MARGIN, Axis, Line, panel
from bench.parts.tables import TOPIC_NAMES, Table
from edge.util.terminal import printable

_WIDTH, _HEIGHT = 480, 220
_COLOURS = "#0b6fb8", "#777777", "#d1610d", "#2a9d5c", "#a13ba8", "#b8a400"
_STYLE = """
body { color: #1c2530; font: 15px/1.5 system-ui, sans-serif; margin: 1rem auto; width: min(72rem, 96%); }
h2 { font-size: 1.05rem; margin: 1.6rem 0 .4rem; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
td, th { border-top: 1px solid #ddd; padding: .2rem 1.4rem .2rem 0; text-align: left; }
th { color: #5a6876; font-weight: normal; }
div { overflow-x: auto; }
svg { font-size: 12px; max-width: 100%; width: 35rem; }
b { margin-right: 1.5rem; }
"""


def page(title: str, tables: list[Table], trials: dict[str, Trial]) -> str:
    """A terminal wants the headlines last, and a page first."""
    plots = "".join(_plots(topic, trials) for topic in ("proposals", "nearby"))
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        f"<title>{_text(title)}</title><style>{_STYLE}</style><h1>{_text(title)}</h1>"
        f"{plots}{''.join(map(_table, reversed(tables)))}</html>\n"
    )


def _plots(topic: str, trials: dict[str, Trial]) -> str:
    series = {
        (name, colour): trial.latency[topic].each_ms
        for (name, trial), colour in zip(trials.items(), cycle(_COLOURS))
        if topic in trial.latency and trial.latency[topic].each_ms
    }
    if not series:
        return ""
    frames, latency = (
        _linear("Frame", max(map(len, series.values()))),
        _linear("ms", max(map(max, series.values()))),
    )
    nines = max(math.ceil(math.log10(frames.ticks[-1])), 2)
    tail = Axis(
        "Percentile",
        [0, 50, *(100 - 10.0 ** (2 - nine) for nine in range(1, nines + 1))],
        lambda percent: min(-math.log10(max(1 - percent / 100, 1e-12)) / nines, 1),
    )
    in_turn = [Line(colour, range(len(each)), each) for (_, colour), each in series.items()]
    in_order = [
        Line(colour, (np.arange(len(each)) * 100 / len(each)).tolist(), sorted(each))
        for (_, colour), each in series.items()
    ]
    legend = "".join(f'<b style="color: {colour}">{_text(name)}</b>' for name, colour in series)
    pictures = (
        f'<svg viewBox="{-MARGIN} -10 {_WIDTH + MARGIN + 25} {_HEIGHT + MARGIN}" role="img">'
        f"{panel(across, latency, lines, _WIDTH, _HEIGHT)}</svg>"
        for across, lines in ((frames, in_turn), (tail, in_order))
    )
    return f"<h2>To the {TOPIC_NAMES[topic]}</h2><p>{legend}</p>{''.join(pictures)}"


def _linear(title: str, most: float) -> Axis:
    most = min(max(most, 1), 1e9)
    unit = 10.0 ** math.floor(math.log10(most / 5))
    step = next(unit * each for each in (1, 2, 5, 10) if unit * each * 6 >= most)
    ticks = [step * at for at in range(math.ceil(most / step) + 1)]
    return Axis(title, ticks, lambda value: value / ticks[-1])


def _table(table: Table) -> str:
    heads = "".join(f"<th>{_text(name)}</th>" for name in ("", *table.columns)) if any(table.columns) else ""
    rows = (
        f"<tr><th>{_text(name)}</th>" + "".join(f"<td>{_text(cell)}</td>" for cell in cells)
        for name, *cells in table.texts()
    )
    return f"<h2>{_text(table.title)}</h2><div><table><tr>{heads}{''.join(rows)}</table></div>"


def _text(text: str) -> str:
    return escape(printable(text))
