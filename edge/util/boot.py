"""Telling one boot of this machine from the next, and whether its clock ran on in between."""

import time
from contextlib import suppress
from pathlib import Path

import psutil

BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
HARDWARE_CLOCKS = Path("/sys/class/rtc")
_AGREEING = 60  # seconds


def boot_id() -> str:
    return BOOT_ID.read_text().strip()


def kept_time_since(moment: float) -> bool:
    """Whether the clock shows the true time since `moment`, which is a Unix time before this boot.

    Without a battery, Linux starts from a fixed date or from the last time that it saved, as if the power had
    never been off. The hardware clock then starts from its own epoch, and disagrees.
    """
    readings = []
    for clock in HARDWARE_CLOCKS.glob("*/since_epoch"):
        with suppress(OSError):  # one that has lost its time may refuse to be read
            readings.append(int(clock.read_bytes()))
    return psutil.boot_time() > moment and any(abs(each - time.time()) < _AGREEING for each in readings)
