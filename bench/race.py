"""Timing several ways of doing one job, side by side."""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from edge.timing import p50_p99_ms

Input = TypeVar("Input")


def race(
    runners: dict[str, Callable[[Input], object]], inputs: Sequence[Input], repeats: int = 1
) -> dict[str, tuple[float, float]]:
    """Each runner's p50 and p99 in ms. They take turns on every input, so a busy spell slows all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in runners}
    for runner in runners.values():
        runner(inputs[0])
    for item in inputs:
        for name, runner in runners.items():
            for _ in range(repeats):
                start = time.perf_counter()
                runner(item)
                seconds[name].append(time.perf_counter() - start)
    return {name: p50_p99_ms(times) for name, times in seconds.items()}
