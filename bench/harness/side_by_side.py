"""Timing several ways of doing one job, side by side."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np

Input = TypeVar("Input")


def time_side_by_side(
    runners: Mapping[str, Callable[[Input], object]], inputs: Sequence[Input], repeats: int = 1
) -> dict[str, float]:
    """Each runner's median in ms. They take turns on every input, so a busy spell slows all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in runners}
    for runner in runners.values():
        runner(inputs[0])
    for item in inputs:
        for name, runner in runners.items():
            for _ in range(repeats):
                start = time.perf_counter()
                runner(item)
                seconds[name].append(time.perf_counter() - start)
    return {name: round(float(np.median(times)) * 1e3, 4) for name, times in seconds.items()}


def time_calls(calls: Mapping[str, Callable[[], object]], rounds: int, repeats: int = 1) -> dict[str, float]:
    """The same, for calls that hold their own inputs."""
    runners: dict[str, Callable] = {name: lambda _, call=call: call() for name, call in calls.items()}
    return time_side_by_side(runners, range(rounds), repeats)
