"""A proposer's curves, beside the random baseline's, as one SVG picture."""

import math
from collections.abc import Sequence
from html import escape

from bench.parts.plots import MARGIN, Axis, Line, panel
from bench.scoring.labelled import Scores
from edge.util.terminal import printable

_WIDTH, _HEIGHT = 260, 220
_COLOURS = {"proposer": "#0b6fb8", "random": "#8a8a8a"}


def curves_svg(scores: Scores) -> str:
    curves, most = (
        {"random": scores.random, "proposer": scores.proposer},
        len(scores.proposer.recall_by_count),
    )
    decades = math.ceil(math.log10(most))
    recall, threshold = (
        Axis(title, (0, 0.25, 0.5, 0.75, 1), float) for title in ("Recall at IoU 0.5", "Threshold")
    )
    count = Axis(
        "Proposals an image",
        [10**power for power in range(decades + 1)],
        lambda value: math.log10(max(value, 1)) / decades,
    )
    panels = [
        _panel(
            count, recall, {name: (range(1, most + 1), each.recall_by_count) for name, each in curves.items()}
        ),
        _panel(
            threshold,
            recall,
            {name: (each.thresholds, each.recall_by_threshold) for name, each in curves.items()},
        ),
        _panel(
            threshold,
            count,
            {name: (each.thresholds, each.proposals_by_threshold) for name, each in curves.items()},
        ),
    ]
    model = scores.setup["Proposer"].partition(";")[0]
    title = f"{model}: {scores.proposer.objects} objects, labels {scores.setup['Labels']}"
    width, height = len(panels) * (_WIDTH + MARGIN) + 20, _HEIGHT + 90
    placed = (
        f'<g transform="translate({MARGIN + at * (_WIDTH + MARGIN)} 40)">{each}</g>'
        for at, each in enumerate(panels)
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
        'font-family="sans-serif" font-size="12">'
        f'<rect width="100%" height="100%" fill="#fff"/><text x="{MARGIN}" y="22" font-size="14">'
        f'<tspan fill="{_COLOURS["proposer"]}">{escape(printable(title))}.</tspan> '
        f'<tspan fill="{_COLOURS["random"]}">Grey: random windows.</tspan></text>{"".join(placed)}</svg>\n'
    )


def _panel(across: Axis, up: Axis, lines: dict[str, tuple[Sequence[float], Sequence[float]]]) -> str:
    return panel(across, up, [Line(_COLOURS[name], *each) for name, each in lines.items()], _WIDTH, _HEIGHT)
