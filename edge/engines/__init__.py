"""One interface for running a model: onnxruntime on a CPU, TensorRT on a GPU."""

import ctypes
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

import numpy as np

from edge.config import EngineSettings
from edge.engines.model import Model
from edge.errors import UserError

_JETSON_MARK = Path("/etc/nv_tegra_release")


class Engine(Protocol):
    """A model made ready for uint8 images of one size."""

    output_shape: tuple[int, ...]

    def run(self, pixels: np.ndarray, output: np.ndarray) -> None:
        """Fill the caller's float32 `output` from its `pixels`. Both are contiguous."""


class Backend(Protocol):
    name: str

    def load(self, model: Model, shape: tuple[int, int]) -> Engine: ...

    def close(self) -> None: ...


def open_backend(settings: EngineSettings) -> Backend:
    """The back end asked for. `auto` insists on the GPU on a Jetson, and elsewhere takes it if it can."""
    if settings.backend != "cpu":
        obstacle = gpu_obstacle()
        if obstacle is None:
            from edge.engines.gpu import GpuBackend

            return GpuBackend()
        if settings.backend == "tensorrt" or _JETSON_MARK.exists():
            raise UserError(f"cannot use the GPU: {obstacle}. To run on the CPU, give --backend cpu")
    from edge.engines.cpu import CpuBackend

    return CpuBackend(settings.threads)


def gpu_obstacle() -> str | None:
    """Why TensorRT cannot run here, or None if it can."""
    return driver_obstacle() or next(
        (f"{package} is not installed" for package in ("tensorrt", "pycuda") if not find_spec(package)), None
    )


def driver_obstacle() -> str | None:
    # Without a driver, pycuda and TensorRT can crash the process, so the driver is asked directly.
    try:
        status = ctypes.CDLL("libcuda.so.1").cuInit(0)
    except OSError:
        return "no NVIDIA driver is installed"
    return f"the NVIDIA driver finds no usable GPU (cuInit gave {status})" if status else None
