"""The hardware, versions and power mode that a figure came from."""

import os
import platform
import re
import time
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import cv2
import psutil

from bench.parts.arithmetic import parallel_gain
from bench.peers.stock import HAS_CONTRIB
from edge import __version__
from edge.util import hardware

_PACKAGES = "numpy", "numba", "onnxruntime", "pyzmq", "tensorrt", "numba-cuda"
_INTEGER_FLAGS = "avx2", "avx512_vnni", "avx_vnni", "amx_int8", "asimddp", "i8mm"


def machine(threads: int) -> dict[str, str]:
    cpu = _read("/proc/cpuinfo")
    name = found[1] if (found := re.search(r"model name\s*: (.+)", cpu)) else "CPU"
    flags = [flag for flag in _INTEGER_FLAGS if flag in cpu.split()]
    versions = [f"aris-edge {__version__}", f"Python {platform.python_version()}"]
    versions.append(f"OpenCV {cv2.__version__}" + " with contrib" * HAS_CONTRIB)
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{package} {metadata.version(package)}")
    together = ""
    if threads > 1:
        together = f", which together did {parallel_gain(threads):.1f} times the arithmetic of one"
    rows = {
        "Date": time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime()),
        "Board": _read("/proc/device-tree/model").strip("\0"),
        "CPU": ", ".join([name, platform.machine(), *flags]),
        "Cores": f"{len(os.sched_getaffinity(0))} of {os.cpu_count()}",
        "Threads": f"{threads}{together}",
        "Memory": f"{psutil.virtual_memory().total / 2**30:.1f} GiB",
        "Power mode": hardware.power_mode() or "not reported",
        "Governor": _read("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor").strip(),
        "System": f"Linux {platform.release()}",
        "Jetson Linux": _read(hardware.JETSON_MARK).partition(", GCID")[0].strip("# "),
        "Versions": ", ".join(versions),
    }
    return {name: value for name, value in rows.items() if value}


def _read(path: Path | str) -> str:
    return Path(path).read_text(errors="replace") if Path(path).exists() else ""
