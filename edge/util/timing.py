"""How long each stage takes, frame by frame."""

import time
from array import array
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np


class Timings:
    """Collects each stage's durations. `with timings(stage):` times one."""

    def __init__(self, *stages: str) -> None:
        """`stages` fixes the order of those that run side by side."""
        self.seconds: dict[str, array] = defaultdict(partial(array, "f"))
        self.seconds.update({stage: array("f") for stage in stages})

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage].append(time.perf_counter() - start)

    def latest_ms(self) -> dict[str, float]:
        return {stage: round(seconds[-1] * 1e3, 2) for stage, seconds in self.seconds.items()}

    def percentiles_ms(self) -> dict[str, tuple[float, float]]:
        """Each stage's p50 and p99."""
        return {stage: p50_p99_ms(seconds) for stage, seconds in self.seconds.items() if seconds}


def p50_p99_ms(seconds: "array | list[float]") -> tuple[float, float]:
    median, high = np.percentile(seconds, (50, 99)) * 1e3
    return round(float(median), 2), round(float(high), 2)
