"""What a stack's processes and the board use while it is measured."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
from msgspec.structs import replace

from bench.harness.figures import Trial
from edge.live.health import throttled

HWMON = Path("/sys/class/hwmon")
_PERIOD = 0.5


class ResourceMeter:
    """Samples the CPU time and memory of some processes, and the board's power and throttling."""

    def __init__(self, pids: list[int]) -> None:
        parents = [psutil.Process(pid) for pid in pids]
        self._processes = parents + [child for parent in parents for child in parent.children()]
        self._cpu_seconds = 0.0
        self._memory = 0
        self._watts: dict[str, list[float]] = defaultdict(list)
        self._hot: list[bool] = []
        self._surges: list[int] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        """A sensor can be slow to answer, so they are read in a thread."""
        done = threading.Event()
        cpu_before, surges_before = self._cpu(), over_current_events()
        (thread := threading.Thread(target=self._watch, args=(done,))).start()
        try:
            yield
        finally:
            done.set()
            thread.join()
        self._cpu_seconds += self._cpu() - cpu_before
        self._surges += np.subtract(over_current_events(), surges_before).tolist()

    def added_to(self, trial: Trial) -> Trial:
        heat = [f"heat held the clocks down {np.mean(self._hot):.0%} of the time"] if any(self._hot) else []
        surges = [f"{sum(self._surges)} over-current events"] if any(self._surges) else []
        return replace(
            trial,
            cpu_ms=round(self._cpu_seconds / trial.sent * 1e3, 2),
            memory_mib=self._memory >> 20,
            watts={rail: round(float(np.mean(each)), 2) for rail, each in self._watts.items()},
            throttling=heat + surges if self._hot or self._surges else None,
        )

    def _watch(self, done: threading.Event) -> None:
        while True:
            self._memory = max(self._memory, sum(each.rss for each in self._each("memory_info")))
            self._hot += [hot] if (hot := throttled()) is not None else []
            for rail, watts in rail_watts().items():
                self._watts[rail].append(watts)
            if done.wait(_PERIOD):
                return

    def _cpu(self) -> float:
        return sum(each.user + each.system for each in self._each("cpu_times"))

    def _each(self, reading: str) -> Iterator:
        for process in self._processes:
            with suppress(psutil.Error):  # the trial itself tells of one that has ended
                yield getattr(process, reading)()


def rail_watts() -> dict[str, float]:
    """From a Jetson's INA3221 monitors, which give mV and mA. Rails overlap, so they must not be added."""
    rails = {}
    for label in sorted(HWMON.glob("*/in[123]_label")):
        with suppress(OSError, ValueError):
            if label.with_name("name").read_text().strip() == "ina3221":
                volts, amperes = (label.with_name(f"{kind}{label.name[2]}_input") for kind in ("in", "curr"))
                rails[label.read_text().strip()] = int(volts.read_bytes()) * int(amperes.read_bytes()) / 1e6
    rails.pop("NC", None)  # not connected
    return rails


def over_current_events() -> list[int]:
    """An Orin counts each surge at which it has cut its clocks."""
    counts = []
    for counter in sorted(HWMON.glob("*/oc?_event_cnt")):
        with suppress(OSError, ValueError):
            counts.append(int(counter.read_bytes()))
    return counts
