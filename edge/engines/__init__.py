"""One interface for running models and kernels: onnxruntime on a CPU, TensorRT and CUDA on a GPU.

A back end queues work in order, and `wait` finishes it. Stages are written once against this interface.
"""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from msgspec.structs import replace

from edge.core.config import EngineSettings
from edge.core.frame import MAX_BEAMS, MAX_SAMPLES
from edge.engines.model import Model, Precision
from edge.util import hardware
from edge.util.errors import UserError

_log = logging.getLogger(__name__)
CAPACITY = MAX_SAMPLES * MAX_BEAMS  # the most samples in a frame, and candidates from a proposer
_MOST_AT_ONCE = 4  # frames. The tracker, which takes them in turn, keeps up with no more.
_NO_GPU = "cannot use the GPU: {}. `aris-edge doctor` names the fix. To run on the CPU, give --backend cpu"

Shape = tuple[int, ...]
Outcome = TypeVar("Outcome", covariant=True)
DeviceArray = Any  # in the back end's memory, for its engines and kernels


class Buffer(Protocol):
    """Memory of a fixed size, allocated once, and viewed in whatever shape a frame needs."""

    def view(self, shape: Shape, offset: int = 0) -> DeviceArray: ...

    def upload(self, values: np.ndarray) -> DeviceArray: ...

    def download(self, shape: Shape) -> np.ndarray:
        """Its start, on the host. The values are there after `wait`, until the buffer's next use."""


class Engine(Protocol):
    """A model made ready for uint8 images of one size."""

    output_shape: Shape
    digest: str  # of the built engine, or empty where nothing is built

    def run(self, pixels: DeviceArray, output: DeviceArray) -> None:
        """Fill the start of the caller's float32 `output` from its `pixels`."""

    def run_each(self, jobs: Sequence[tuple[DeviceArray, DeviceArray]]) -> None:
        """The same for several pairs, in any order."""


class Pending(Protocol[Outcome]):
    """Work that a back end has been given to do."""

    def result(self) -> Outcome: ...


class Backend(Protocol):
    """Where models and kernels run: the CPU or the GPU."""

    name: str
    workers: int  # how many images it runs at once
    builds: bool  # whether it compiles a model for one size, so that the result must be checked before use
    precisions: tuple[Precision, ...]
    kernels: Any  # those of `edge.kernels.host`, or their CUDA forms

    def load(self, model: Model, shape: tuple[int, int]) -> Engine: ...

    def buffer(self, size: int, dtype: type) -> Buffer:
        """It starts as zeros."""

    def start(self, work: Callable[[], Outcome]) -> Pending[Outcome]:
        """Do `work` beside whatever the caller gives the back end before it asks for the result."""

    def wait(self) -> None: ...

    def close(self) -> None: ...


class Deferred(Generic[Outcome]):
    """Work that is done when its result is asked for, in the thread that asks."""

    def __init__(self, work: Callable[[], Outcome]) -> None:
        self.result = work


def done_now(work: Callable[[], Outcome]) -> Future[Outcome]:
    future: Future[Outcome] = Future()
    future.set_result(work())
    return future


def open_backends(settings: EngineSettings) -> list[Backend]:
    """For work on several frames at once: the GPU, or else the CPU's threads shared out."""
    count = min(settings.threads, _MOST_AT_ONCE)
    first = open_backend(replace(settings, threads=settings.threads // count))
    if first.builds:
        return [first]
    shares = ((settings.threads + place) // count for place in range(1, count))
    return [first, *(open_backend(EngineSettings("cpu", threads)) for threads in shares)]


def open_backend(settings: EngineSettings) -> Backend:
    """The back end asked for. `auto` insists on the GPU on a Jetson, and elsewhere takes it if it can."""
    from edge.engines.cpu import CpuBackend

    if settings.backend == "cpu":
        return CpuBackend(settings.threads)
    obstacle = hardware.gpu_obstacle()
    if obstacle is None:
        try:
            from edge.engines.gpu import GpuBackend

            return GpuBackend()
        except Exception as error:  # three libraries' errors share no narrower base
            raise UserError(_NO_GPU.format(error)) from error
    if settings.backend == "tensorrt" or hardware.is_jetson():
        raise UserError(_NO_GPU.format(obstacle))
    backend = CpuBackend(settings.threads)
    if hardware.hints_at_gpu():
        backend.name += f", not the GPU, as {obstacle}"
        _log.warning("running %s. `aris-edge doctor` names the fix", backend.name)
    return backend
