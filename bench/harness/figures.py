"""What the latency benchmark finds, and its JSON file."""

import json
from pathlib import Path

import msgspec
import numpy as np

from edge.util.errors import UserError

FORMAT = 2
OURS, FROM_SONAR, STOCK = "aris-edge", "aris-edge from the sonar", "Stock stack"
MAX_FILE_BYTES = 200 << 20


class Latencies(msgspec.Struct):
    """The delays of one topic in one trial, and their percentiles."""

    count: int
    p50_ms: float
    p95_ms: float
    p99_ms: float
    worst_ms: float
    each_ms: list[float] = []  # frame by frame

    @classmethod
    def of(cls, seconds: np.ndarray) -> "Latencies":
        median, high, highest, worst = (np.percentile(seconds, (50, 95, 99, 100)) * 1e3).round(2).tolist()
        return cls(len(seconds), median, high, highest, worst, (seconds * 1e3).round(2).tolist())


class Trial(msgspec.Struct, kw_only=True):
    """One stack's results at the sensor's pace. An unanswered frame waits for a later frame's answer."""

    backend: str
    precisions: dict[str, str]
    rate: float
    sent: int
    dropped: int
    dropped_at: list[int] = []  # their places among those sent
    unplaced: int = 0
    shed: int = 0  # left out of the map
    latency: dict[str, Latencies]  # by topic
    stages_ms: dict[str, float] = {}  # means
    start_s: float | None = None
    cpu_ms: float | None = None  # a frame, in all of its processes
    memory_mib: float | None = None
    watts: dict[str, float] = {}  # means, by rail
    throttling: list[str] | None = None  # None where the machine reports none of it
    fault: str | None = None
    events: dict[str, int] = {}


class PrecisionFigures(msgspec.Struct):
    """A model's time and accuracy in one back end and precision."""

    backend: str
    model: str
    precision: str
    milliseconds: float | None
    finding: str


class NetworkFigures(msgspec.Struct):
    """A network's arithmetic and time, beside the most that the machine can do."""

    model: str
    million_macs: float
    milliseconds: float
    peak_gmacs: float  # the machine's, in that precision, on one thread


class KernelFigures(msgspec.Struct):
    """A kernel's time, beside that of its fastest peer."""

    name: str
    ours_ms: float
    peer: str
    peer_ms: float
    cuda_ms: float | None = None


class WindowFigures(msgspec.Struct):
    """The time to score a frame window by window, as an FCN, and with the default proposer."""

    windows: int  # those wholly in the fan; the FCN scores the others too
    batch: int  # the fastest of those tried
    windows_ms: float
    fcn_fp32_ms: float
    fcn_int8_ms: float
    fp32_difference: float
    default_proposer_ms: float
    default_proposer_steps: str = "fan image, mask and NMS"  # as they were in files that do not say


class BudgetResult(msgspec.Struct):
    """Whether a trial kept to its budget, and why in words."""

    passed: bool
    words: str


class Figures(msgspec.Struct, kw_only=True):
    """All that one latency benchmark measured, as its JSON file holds it."""

    format: int = FORMAT
    setup: dict[str, str]
    trials: dict[str, Trial] = {}
    sustained_hz: dict[str, float] = {}
    precisions: list[PrecisionFigures] = []
    networks: list[NetworkFigures] = []
    kernels: list[KernelFigures] = []
    windows: WindowFigures | None = None
    budget_results: dict[str, BudgetResult] = msgspec.field(default_factory=dict, name="verdicts")


def as_json(figures: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(figures)) + b"\n"


def read_figures(path: Path) -> Figures:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB for a file of figures")
    try:
        stored = json.loads(path.read_bytes(), parse_constant=int)  # which refuses NaN
        version = msgspec.convert(stored, _Versioned).format
        if version > FORMAT:
            raise UserError(f"{path} is in format {version}, which needs a newer aris-edge")
        if "recall" in stored:
            raise UserError(f"{path} holds recall, and only files of latency can be compared")
        if version < FORMAT:
            raise UserError(f"{path} is in format {version}, from before aris-edge 0.3.0: measure it again")
        return msgspec.convert(stored, Figures)
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise UserError(f"{path} is not from `aris-edge bench --out`: {error}") from None


class _Versioned(msgspec.Struct):
    format: int
