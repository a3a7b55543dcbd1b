"""The figures as tables, for the terminal and the page, and two sets of them side by side."""

from collections.abc import Iterator
from typing import NamedTuple, TypeGuard

from bench.harness.figures import OURS, STOCK, Figures, NetworkFigures, Trial

Cell = float | str | None
Rows = dict[str, tuple[Cell, ...]]
TOPIC_NAMES = {"proposals": "proposals", "nearby": "mosaic nearby", "mosaic": "stored tiles"}


class Table(NamedTuple):
    """A titled grid of figures, to be shown on the terminal or the page."""

    title: str
    columns: tuple[str, ...]
    rows: Rows

    def texts(self) -> list[list[str]]:
        return [[name, *map(_text, cells)] for name, cells in self.rows.items()]


def tables(figures: Figures) -> list[Table]:
    budget: Rows = {name: (each.words,) for name, each in figures.budget_results.items()}
    every = [
        Table("Benchmark", ("",), {name: (value,) for name, value in figures.setup.items()}),
        *_model_tables(figures),
        _loop_table(figures),
        *_trial_tables(figures.trials),
        _stock_table(figures),
        Table("Against the budget", ("",), budget),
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
    changes = []
    for title, pairs in sides.items():
        shown = {name: (old, new) for name, (old, new) in pairs.items() if old != new or _is_number(old)}
        rows = {name: (old, new, _change(old, new)) for name, (old, new) in shown.items()}
        changes.append(Table(title, ("Before", "After", "Change"), rows))
    return [table for table in changes if table.rows]


def _loop_table(figures: Figures) -> Table:
    by_trial = {name: _facts(trial) for name, trial in figures.trials.items()}
    for name, rate in figures.sustained_hz.items():
        by_trial.setdefault(name, {})["Highest rate sustained, Hz"] = rate
    known = (name for facts in by_trial.values() for name, value in facts.items() if value is not None)
    rows = {name: tuple(facts.get(name) for facts in by_trial.values()) for name in known}
    return Table("The loop", tuple(by_trial), rows)


def _trial_tables(trials: dict[str, Trial]) -> Iterator[Table]:
    stages: Rows = {}
    topics: Rows = {}
    for name, trial in trials.items():
        if "proposals" in trial.latency and (mean := _mean(trial.latency["proposals"].each_ms)):
            for stage, ms in trial.stages_ms.items():
                stages[f"{name}: {stage}"] = ms, round(100 * ms / mean)
        for topic, each in trial.latency.items():
            cells = each.p50_ms, each.p95_ms, each.p99_ms, each.worst_ms, each.count
            topics[f"{name}: {TOPIC_NAMES.get(topic, topic)}"] = cells
    title = "On the way to proposals. Ours proposes and registers at once, given two threads"
    yield Table(title, ("Mean ms", "% of the latency"), stages)
    title = "From a frame's scheduled send time to a subscriber, in ms"
    yield Table(title, ("p50", "p95", "p99", "Worst", "Frames"), topics)


def _stock_table(figures: Figures) -> Table:
    gains: Rows = {}
    proposals = {name: trial.latency.get("proposals") for name, trial in figures.trials.items()}
    if (ours := proposals.get(OURS)) and (stock := proposals.get(STOCK)):
        gains["Proposals, p50"] = (_ratio(stock.p50_ms, ours.p50_ms),)
        gains["Proposals, p99"] = (_ratio(stock.p99_ms, ours.p99_ms),)
    if OURS in (rates := figures.sustained_hz) and STOCK in rates:
        gains["Highest rate"] = (_ratio(rates[OURS], rates[STOCK]),)
    return Table("Against the stock stack", ("Times as fast",), gains)


def _facts(trial: Trial) -> dict[str, Cell]:
    throttling = "not reported" if trial.throttling is None else ", ".join(trial.throttling) or "none"
    power = {f"Power of {rail}, W": watts for rail, watts in trial.watts.items()}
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
        **(power or {"Power": "not reported"}),
        "Throttling": throttling,
        "FAULT": trial.fault,
    }


def _model_tables(figures: Figures) -> Iterator[Table]:
    rows: Rows = {
        f"{each.model}, {each.precision.upper()}, {each.backend}": (each.milliseconds, each.finding)
        for each in figures.precisions
    }
    yield Table("Back ends and precisions: each stage at the sonar's pace", ("ms", "Accuracy"), rows)
    rows = {each.model: _network_cells(each) for each in figures.networks}
    columns = "Millions", "ms", "G a second", "The machine's peak", "% of it"
    yield Table("Networks on one thread, in multiply-adds", columns, rows)
    rows = {
        each.name: (each.ours_ms, each.peer, each.peer_ms, _ratio(each.peer_ms, each.ours_ms), each.cuda_ms)
        for each in figures.kernels
    }
    yield Table("Kernels", ("ms", "Fastest peer", "Its ms", "Times as fast", "CUDA ms"), rows)
    if windows := figures.windows:
        batched = f"the {windows.windows} wholly in the fan, in batches of {windows.batch}"
        times = {
            "The published network, window by window, FP32": (windows.windows_ms, batched),
            "As an FCN, FP32": (windows.fcn_fp32_ms, f"within {windows.fp32_difference:.1e} of the windows"),
            "As an FCN, INT8": (windows.fcn_int8_ms, ""),
            "The default proposer": (
                windows.default_proposer_ms,
                f"with its {windows.default_proposer_steps}",
            ),
        }
        rows = {name: (ms, _ratio(windows.windows_ms, ms), note) for name, (ms, note) in times.items()}
        yield Table("Scoring a frame", ("ms", "Times as fast", ""), rows)


def _network_cells(network: NetworkFigures) -> tuple[Cell, ...]:
    macs, ms, peak = network.million_macs, network.milliseconds, network.peak_gmacs
    return macs, ms, _ratio(macs, ms), peak, _ratio(100 * macs, ms * peak)


def _mean(values: list[float]) -> float:
    return sum(values) / max(len(values), 1)


def _ratio(top: float, bottom: float) -> float | None:
    return top / bottom if bottom else None


def _is_number(cell: Cell) -> TypeGuard[float]:
    return isinstance(cell, int | float)


def _change(old: Cell, new: Cell) -> str:
    return f"{new / old - 1:+.0%}" if _is_number(old) and _is_number(new) and old else ""


def _text(cell: Cell) -> str:
    if cell is None or isinstance(cell, str):
        return cell or ""
    return f"{cell:,.0f}" if abs(cell) >= 100 or isinstance(cell, int) else f"{cell:#.3g}"
