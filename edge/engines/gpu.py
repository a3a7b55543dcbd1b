"""The GPU back end: TensorRT engines and numba's CUDA kernels, on one stream of pycuda's.

The thread that opens it must be the one that uses it.
"""

import logging
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakSet

import numpy as np
import pycuda.driver as cuda
import tensorrt as trt
from numba import cuda as numba_cuda

from edge.engines import CAPACITY, Deferred, DeviceArray, Outcome, Pending, Shape
from edge.engines.cache import digest, read_cached, write_cached
from edge.engines.gpu_build import LOGGER, build_plan
from edge.engines.gpu_memory import GpuBuffer, address_of
from edge.engines.model import PIXELS, Model, Precision
from edge.kernels.cuda import CudaKernels
from edge.kernels.examples import Sent, disagreeing
from edge.util.errors import UserError

_log = logging.getLogger(__name__)


class GpuEngine:
    """A TensorRT engine, with the context that runs it."""

    def __init__(self, engine: Any, plan_digest: str, stream: Any, output_name: str) -> None:
        self._engine = engine  # the context must not outlive it
        self._context = engine.create_execution_context()
        if self._context is None:
            raise UserError("TensorRT could not make an engine ready: the GPU may be out of memory")
        self._stream = stream
        self._output_name = output_name
        self.digest = plan_digest
        self.output_shape: Shape = tuple(engine.get_tensor_shape(output_name))

    def run(self, pixels: DeviceArray, output: DeviceArray) -> None:
        context = self._context
        if not (
            context.set_tensor_address(PIXELS, address_of(pixels))
            and context.set_tensor_address(self._output_name, address_of(output))
            and context.execute_async_v3(self._stream.handle)
        ):
            raise UserError("TensorRT could not run an engine: its own message is above")

    def run_each(self, jobs: Sequence[tuple[DeviceArray, DeviceArray]]) -> None:
        for pixels, output in jobs:
            self.run(pixels, output)

    def release(self) -> None:
        del self._context, self._engine, self._stream


class GpuBackend:
    """Runs models with TensorRT and kernels with CUDA, queued on one stream."""

    builds, workers = True, 1
    precisions: tuple[Precision, ...] = ("int8", "fp16", "fp32")

    def __init__(self) -> None:
        cuda.init()
        device = cuda.Device(0)
        self.name = f"TensorRT {trt.__version__} on {device.name()}"
        # Jetsons of one family share a name and a compute capability, but not an engine.
        processors = device.get_attribute(cuda.device_attribute.MULTIPROCESSOR_COUNT)
        self._setup = f"{self.name} {device.compute_capability()} {processors}"
        # numba's CUDA kernels accept only the primary context.
        self._context = device.retain_primary_context()
        self._context.push()
        self._held: WeakSet[GpuEngine | GpuBuffer] = WeakSet()
        try:
            self._stream = cuda.Stream()
            self._runtime = trt.Runtime(LOGGER)
            self.kernels = CudaKernels(numba_cuda.external_stream(self._stream.handle), CAPACITY)
            if wrong := disagreeing(self.kernels, self._send):
                raise UserError(f"the CUDA forms of {', '.join(wrong)} do not give the CPU's results")
        except BaseException:
            self._context.pop()
            raise

    def load(self, model: Model, shape: tuple[int, int]) -> GpuEngine:
        """The graph holds the weights, the precision and the shape, so its digest keys them all."""
        graph = model.for_pixels(shape)
        name = f"{digest(graph.SerializeToString(), self._setup.encode())[:32]}.engine"
        plan = read_cached(name)
        built = self._runtime.deserialize_cuda_engine(plan) if plan else None
        if plan is None or built is None:
            _log.info("building a TensorRT engine for %s, at %d × %d", model, *shape)
            plan = build_plan(graph, model.description.precision, model.name)
            built = self._runtime.deserialize_cuda_engine(plan)
            if built is None:
                raise UserError(f"TensorRT cannot load the engine that it built for {model.name}")
            write_cached(name, plan)
        engine = GpuEngine(built, digest(plan), self._stream, graph.graph.output[0].name)
        self._held.add(engine)
        return engine

    def buffer(self, size: int, dtype: type) -> GpuBuffer:
        buffer = GpuBuffer(size, dtype, self._stream)
        self._held.add(buffer)
        return buffer

    def start(self, work: Callable[[], Outcome]) -> Pending[Outcome]:
        """Only one thread may use the GPU, and `work` may need it, so it runs once the rest is queued."""
        return Deferred(work)

    def wait(self) -> None:
        try:
            self._stream.synchronize()
        except cuda.Error as error:
            raise UserError(f"the GPU failed: {error}") from None

    def close(self) -> None:
        """Free everything while its context is current. pycuda aborts at exit if the context still is."""
        try:
            self.wait()
            for held in list(self._held):
                held.release()
            del self.kernels, self._runtime, self._stream
        finally:
            self._context.pop()

    def _send(self, values: np.ndarray) -> Sent:
        buffer = self.buffer(values.size, values.dtype.type)

        def fetch() -> np.ndarray:
            fetched = buffer.download(values.shape)
            self.wait()
            return fetched

        return Sent(buffer.upload(values), fetch)
