"""The figures as tables, for the terminal and the page, and two sets of them side by side."""

from collections.abc import Iterator
from typing import NamedTuple

from bench.harness.figures import OURS, STOCK, Figures, Trial

Cell = float | str | None
TOPIC_NAMES = {"proposals": "proposals", "nearby": "mosaic nearby", "mosaic": "stored tiles"}


class Table(NamedTuple):
    title: str
    columns: tuple[str, ...]
    rows: dict[str, tuple[Cell, ...]]

    def texts(self) -> list[list[str]]:
        return [[name, *map(_text, cells)] for name, cells in self.rows.items()]


def tables(figures: Figures) -> list[Table]:
    every = [
        Table("Benchmark", ("",), {name: (value,) for name, value in figures.setup.items()}),
        *_model_tables(figures),
        *_loop_tables(figures),
        Table("Against the budget", ("",), {name: (each.words,) for name, each in figures.verdicts.items()}),
    ]
    return [table for table in every if table.rows]


def compared(before: Figures, after: Figures) -> list[Table]:
    """Each figure that either has, and each word in which they differ."""
    sides: dict[str, dict[str, list[Cell]]] = {}
    for side, figures in enumerate((before, after)):
        for title, columns, rows in tables(figures):
            for row, cells in rows.items():
                for column, cell in zip(columns, cells, strict=True):
                    name = ", ".join(filter(None, (row, column)))
                    sides.setdefault(title, {}).setdefault(name, [None, None])[side] = cell
    changes = (
        Table(
            title,
            ("Before", "After", "Change"),
            {
                name: (old, new, _change(old, new))
                for name, (old, new) in rows.items()
                if old != new or _is_number(old)
            },
        )
        for title, rows in sides.items()
    )
    return [table for table in changes if table.rows]


def _loop_tables(figures: Figures) -> Iterator[Table]:
    trials, rates = figures.trials, figures.sustained_hz
    by_trial = {name: _facts(trial) for name, trial in trials.items()}
    for name, rate in rates.items():
        by_trial.setdefault(name, {})["Highest rate sustained, Hz"] = rate
    names = dict.fromkeys(
        name for facts in by_trial.values() for name, value in facts.items() if value is not None
    )
    yield Table(
        "The loop",
        tuple(by_trial),
        {name: tuple(facts.get(name) for facts in by_trial.values()) for name in names},
    )
    yield Table(
        "On the way to proposals. Ours proposes and registers at once, given two threads",
        ("Mean ms", "% of the latency"),
        {
            f"{name}: {stage}": (milliseconds, round(100 * milliseconds / mean))
            for name, trial in trials.items()
            if (mean := _mean(trial.latency["proposals"].each_ms) if "proposals" in trial.latency else 0)
            for stage, milliseconds in trial.stages_ms.items()
        },
    )
    yield Table(
        "From a frame's scheduled send time to a subscriber, in ms",
        ("p50", "p95", "p99", "Worst", "Frames"),
        {
            f"{name}: {TOPIC_NAMES.get(topic, topic)}": (
                each.p50_ms,
                each.p95_ms,
                each.p99_ms,
                each.worst_ms,
                each.count,
            )
            for name, trial in trials.items()
            for topic, each in trial.latency.items()
        },
    )
    gains: dict[str, tuple[Cell, ...]] = {}
    ours, stock = (
        trials[name].latency.get("proposals") if name in trials else None for name in (OURS, STOCK)
    )
    if ours and stock:
        gains["Proposals, p50"] = (_ratio(stock.p50_ms, ours.p50_ms),)
        gains["Proposals, p99"] = (_ratio(stock.p99_ms, ours.p99_ms),)
    if OURS in rates and STOCK in rates:
        gains["Highest rate"] = (_ratio(rates[OURS], rates[STOCK]),)
    yield Table("Against the stock stack", ("Times as fast",), gains)


def _facts(trial: Trial) -> dict[str, Cell]:
    throttling = "not reported" if trial.throttling is None else ", ".join(trial.throttling) or "none"
    return {
        "Back end": trial.backend,
        "Precisions": ", ".join(name.upper() for name in trial.precisions.values()),
        "Frames sent": trial.sent,
        "Dropped": trial.dropped,
        "Without a pose": trial.unplaced,
        "Left out of the map": trial.shed,
        **trial.events,
        "Start to first proposals, s": trial.start_s,
        "CPU a frame, ms": trial.cpu_ms,
        "CPU, % of a core": trial.cpu_ms and round(trial.cpu_ms * trial.rate / 10),
        "Most memory, MiB": trial.memory_mib,
        **(
            {f"Power of {rail}, W": watts for rail, watts in trial.watts.items()} or {"Power": "not reported"}
        ),
        "Throttling": throttling,
        "FAULT": trial.fault,
    }


def _model_tables(figures: Figures) -> Iterator[Table]:
    yield Table(
        "Back ends and precisions: each stage at the sonar's pace",
        ("ms", "Accuracy"),
        {
            f"{each.model}, {each.precision.upper()}, {each.backend}": (each.milliseconds, each.finding)
            for each in figures.precisions
        },
    )
    yield Table(
        "Networks on one thread, in multiply-adds",
        ("Millions", "ms", "G a second", "The machine's peak", "% of it"),
        {
            each.model: (
                each.million_macs,
                each.milliseconds,
                _ratio(each.million_macs, each.milliseconds),
                each.peak_gmacs,
                _ratio(100 * each.million_macs, each.milliseconds * each.peak_gmacs),
            )
            for each in figures.networks
        },
    )
    yield Table(
        "Kernels",
        ("ms", "Fastest peer", "Its ms", "Times as fast", "CUDA ms"),
        {
            each.name: (
                each.ours_ms,
                each.peer,
                each.peer_ms,
                _ratio(each.peer_ms, each.ours_ms),
                each.cuda_ms,
            )
            for each in figures.kernels
        },
    )
    if windows := figures.windows:
        times = {
            "The published network, window by window, FP32": (
                windows.windows_ms,
                f"the {windows.windows} wholly in the fan, in batches of {windows.batch}",
            ),
            "As an FCN, FP32": (windows.fcn_fp32_ms, f"within {windows.fp32_difference:.1e} of the windows"),
            "As an FCN, INT8": (windows.fcn_int8_ms, ""),
            "The default proposer": (windows.default_proposer_ms, "with its fan image, mask and NMS"),
        }
        rows = {name: (ms, _ratio(windows.windows_ms, ms), note) for name, (ms, note) in times.items()}
        yield Table("Scoring a frame", ("ms", "Times as fast", ""), dict(rows))


def _mean(values: list[float]) -> float:
    return sum(values) / max(len(values), 1)


def _ratio(top: float, bottom: float) -> float | None:
    return top / bottom if bottom else None


def _is_number(cell: Cell) -> bool:
    return isinstance(cell, int | float)


def _change(old: Cell, new: Cell) -> str:
    return (
        f"{new / old - 1:+.0%}"
        if isinstance(old, int | float) and isinstance(new, int | float) and old
        else ""
    )


def _text(cell: Cell) -> str:
    if cell is None or isinstance(cell, str):
        return cell or ""
    return f"{cell:,.0f}" if abs(cell) >= 100 or isinstance(cell, int) else f"{cell:#.3g}"
