"""What this machine has, asked in ways that cannot crash the process."""

import ctypes
import platform
import re
import subprocess
from importlib.util import find_spec
from pathlib import Path

JETSON_MARK = Path("/etc/nv_tegra_release")
NVPMODEL = Path("/usr/sbin/nvpmodel")
GPU_PACKAGES = {"tensorrt": "tensorrt", "pycuda": "pycuda", "numba-cuda": "numba_cuda"}


def is_jetson() -> bool:
    # A container may lack the file, but shares the board's kernel.
    return JETSON_MARK.exists() or "tegra" in platform.release()


def hints_at_gpu() -> bool:
    """Whether someone would expect the GPU to be used: there is one, or TensorRT has been installed."""
    return is_jetson() or driver_obstacle() is None or find_spec("tensorrt") is not None


def gpu_obstacle() -> str | None:
    """Why the GPU back end cannot run here, or None if it can."""
    missing = (name for name, module in GPU_PACKAGES.items() if not find_spec(module))
    return driver_obstacle() or next((f"{name} is not installed" for name in missing), None)


def driver_obstacle() -> str | None:
    # Without a driver, pycuda and TensorRT can crash the process, so the driver is asked directly.
    try:
        status = ctypes.CDLL("libcuda.so.1").cuInit(0)
    except OSError:
        return "no NVIDIA driver is installed"
    return f"the NVIDIA driver finds no usable GPU (cuInit gave {status})" if status else None


def power_mode() -> str | None:
    """A Jetson's power mode, such as 15W or MAXN."""
    if not NVPMODEL.exists():
        return None
    answer = subprocess.run([NVPMODEL, "-q"], capture_output=True, text=True).stdout
    return found[1] if (found := re.search(r"NV Power Mode: *(\S+)", answer)) else None
