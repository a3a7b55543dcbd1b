"""The figures as one self-contained page, with plots of every frame's latency."""

import math
from itertools import cycle

from bench.harness.figures import Trial
from bench.parts.plots import MARGIN, Axis, Line, Plot
from bench.parts.tables import TOPIC_NAMES, Table
from edge.util.templates import render

_WIDTH = 480
_COLOURS = "#0b6fb8", "#777777", "#d1610d", "#2a9d5c", "#a13ba8", "#b8a400"


def page(title: str, tables: list[Table], trials: dict[str, Trial]) -> str:
    plots = {TOPIC_NAMES[topic]: _plots(topic, trials) for topic in ("proposals", "nearby")}
    return render("bench.parts", "page.html", title=title, tables=tables, plots_by_topic=plots, margin=MARGIN)


def _plots(topic: str, trials: dict[str, Trial]) -> list[Plot]:
    """Latency by frame, and by percentile. There are none if no trial has the topic."""
    by_frame, by_percentile = [], []
    for (name, trial), colour in zip(trials.items(), cycle(_COLOURS)):
        if topic in trial.latency and (delays := trial.latency[topic].each_ms):
            percentiles = [at * 100 / len(delays) for at in range(len(delays))]
            by_frame.append(Line(name, colour, range(len(delays)), delays))
            by_percentile.append(Line(name, colour, percentiles, sorted(delays)))
    if not by_frame:
        return []
    frames = _linear("Frame", max(len(line.ys) for line in by_frame))
    latency = _linear("ms", max(max(line.ys) for line in by_frame))
    nines = max(math.ceil(math.log10(frames.ticks[-1])), 2)
    tail = Axis(
        "Percentile",
        [0, 50, *(100 - 10.0 ** (2 - nine) for nine in range(1, nines + 1))],
        lambda percent: min(-math.log10(max(1 - percent / 100, 1e-12)) / nines, 1),
    )
    return [Plot(frames, latency, by_frame, _WIDTH), Plot(tail, latency, by_percentile, _WIDTH)]


def _linear(title: str, most: float) -> Axis:
    most = min(max(most, 1), 1e9)
    unit = 10.0 ** math.floor(math.log10(most / 5))
    step = next(unit * each for each in (1, 2, 5, 10) if unit * each * 6 >= most)
    ticks = [step * at for at in range(math.ceil(most / step) + 1)]
    return Axis(title, ticks, lambda value: value / ticks[-1])
