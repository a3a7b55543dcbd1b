"""A proposer's curves, beside the random baseline's, as one SVG picture."""

import math
from collections.abc import Callable, Sequence

from bench.parts.plots import MARGIN, Axis, Line, Plot
from bench.scoring.labelled import RecallScores
from bench.scoring.recall import Curve
from edge.util.templates import render

_WIDTH = 260
_QUARTERS = (0, 0.25, 0.5, 0.75, 1)
_COLOURS = {"proposer": "#0b6fb8", "random": "#8a8a8a"}


def curves_svg(scores: RecallScores) -> str:
    most = len(scores.proposer.recall_by_count)
    powers = range(math.ceil(math.log10(most)) + 1)
    recall = Axis(f"Recall at IoU {scores.iou:g}", _QUARTERS, float)
    threshold = Axis("Threshold", _QUARTERS, float)
    ticks = [10**power for power in powers]
    count = Axis("Proposals an image", ticks, lambda value: math.log10(max(value, 1)) / powers[-1])

    def plot(across: Axis, up: Axis, series: Callable[[Curve], tuple[Sequence, Sequence]]) -> Plot:
        curves = {"random": scores.random, "proposer": scores.proposer}
        lines = [Line(name, _COLOURS[name], *series(curve)) for name, curve in curves.items()]
        return Plot(across, up, lines, _WIDTH)

    plots = [
        plot(count, recall, lambda curve: (range(1, most + 1), curve.recall_by_count)),
        plot(threshold, recall, lambda curve: (curve.thresholds, curve.recall_by_threshold)),
        plot(threshold, count, lambda curve: (curve.thresholds, curve.proposals_by_threshold)),
    ]
    model = scores.setup["Proposer"].partition(";")[0]
    title = f"{model}: {scores.proposer.objects} objects, labels {scores.setup['Labels']}"
    return render("bench.parts", "curves.svg", title=title, plots=plots, colours=_COLOURS, margin=MARGIN)
