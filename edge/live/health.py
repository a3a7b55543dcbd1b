"""The board's temperatures, throttling, power mode and free disk, as far as it offers them."""

import math
import shutil
import threading
from contextlib import suppress
from pathlib import Path

from edge.messages.messages import Health
from edge.util import hardware

THERMAL = Path("/sys/class/thermal")
_PERIOD, _POWER_MODE_EVERY = 2.0, 30
_THROTTLES = ("cpufreq", "devfreq", "throttle", "balanced", "Processor")  # a fan is a cooling device too


def health(folder: Path, power_mode: str | None) -> Health:
    celsius = {
        name: round(level / 1000) for name, level in _readings("thermal_zone*", "temp") if -5e4 < level < 2e5
    }
    free_mb = None
    with suppress(OSError):
        free_mb = shutil.disk_usage(folder).free // 10**6
    return Health(celsius, throttled(), power_mode, free_mb)


def throttled() -> bool | None:
    """Whether heat is holding clocks down, if the board says."""
    readings = _readings("cooling_device*", "cur_state")
    states = [level for name, level in readings if any(each in name for each in _THROTTLES)]
    return any(states) if states else None


def _readings(devices: str, file: str) -> list[tuple[str, int]]:
    readings = []
    for device in sorted(THERMAL.glob(devices)):
        with suppress(OSError, ValueError, TypeError):  # a sensor that is powered down gives no number
            readings.append(((device / "type").read_text().strip(), int((device / file).read_bytes())))
    return readings


class HealthMonitor:
    """Keeps the board's latest health at hand. It reads in a thread, as a sensor can be slow to answer."""

    def __init__(self, folder: Path) -> None:
        self.latest: Health | None = None
        self._closed = threading.Event()
        threading.Thread(target=self._watch, args=(folder,), daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _watch(self, folder: Path) -> None:
        power_mode, since = None, math.inf
        while not self._closed.is_set():
            if since >= _POWER_MODE_EVERY:
                power_mode, since = hardware.power_mode(), 0
            self.latest = health(folder, power_mode)
            since = since + 1
            self._closed.wait(_PERIOD)
