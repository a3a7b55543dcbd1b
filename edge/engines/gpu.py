"""The GPU back end, on TensorRT and pycuda. The thread that opens it must be the one that uses it."""

import logging
import math
from typing import Any

import numpy as np
import pycuda.driver as cuda
import tensorrt as trt

from edge.engines.gpu_build import LOGGER, build_plan, cache_path
from edge.engines.model import PIXELS, Model, write_atomically
from edge.errors import UserError


class _Port:
    """One tensor's device memory, with the pinned host memory that stages its copies."""

    def __init__(self, shape: tuple[int, ...], dtype: type) -> None:
        self.host = cuda.pagelocked_empty(math.prod(shape), dtype)
        self.device = cuda.mem_alloc(self.host.nbytes)


class GpuEngine:
    """Besides NumPy arrays, `run` takes any array with `__cuda_array_interface__`, and uses it in place."""

    def __init__(self, engine: Any, stream: Any, output_name: str) -> None:
        self._engine = engine  # the context must not outlive it
        self._context = engine.create_execution_context()
        self._stream = stream
        self._output_name = output_name
        self.output_shape: tuple[int, ...] = tuple(engine.get_tensor_shape(output_name))
        self._input = _Port(tuple(engine.get_tensor_shape(PIXELS)), np.uint8)
        self._output = _Port(self.output_shape, np.float32)

    def run(self, pixels: Any, output: Any) -> None:
        if isinstance(pixels, np.ndarray):
            self._input.host[:] = pixels.reshape(-1)
            cuda.memcpy_htod_async(self._input.device, self._input.host, self._stream)
        self._context.set_tensor_address(PIXELS, _address(pixels, self._input))
        self._context.set_tensor_address(self._output_name, _address(output, self._output))
        if not self._context.execute_async_v3(self._stream.handle):
            raise UserError("TensorRT could not run an engine: its own message is above")
        if isinstance(output, np.ndarray):
            cuda.memcpy_dtoh_async(self._output.host, self._output.device, self._stream)
        self._stream.synchronize()
        if isinstance(output, np.ndarray):
            output[...] = self._output.host.reshape(output.shape)

    def release(self) -> None:
        del self._context, self._engine, self._input, self._output, self._stream


def _address(array: Any, port: _Port) -> int:
    return int(port.device if isinstance(array, np.ndarray) else array.__cuda_array_interface__["data"][0])


class GpuBackend:
    def __init__(self) -> None:
        cuda.init()
        device = cuda.Device(0)
        self._gpu = f"{device.name()} {device.compute_capability()}"
        self.name = f"TensorRT {trt.__version__} on {device.name()}"
        # numba's CUDA kernels accept only the primary context.
        self._context = device.retain_primary_context()
        self._context.push()
        self._stream = cuda.Stream()
        self._runtime = trt.Runtime(LOGGER)
        self._engines: list[GpuEngine] = []

    def load(self, model: Model, shape: tuple[int, int]) -> GpuEngine:
        graph = model.for_pixels(shape)
        path = cache_path(graph, self._gpu)
        engine = self._runtime.deserialize_cuda_engine(path.read_bytes()) if path.exists() else None
        if engine is None:
            logging.warning("building a TensorRT engine for %s at %d × %d, once", model.name, *shape)
            plan = build_plan(graph, model.description.precision, model.name)
            engine = self._runtime.deserialize_cuda_engine(plan)
            if engine is None:
                raise UserError(f"TensorRT cannot load the engine that it built for {model.name}")
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, plan)
        self._engines.append(GpuEngine(engine, self._stream, graph.graph.output[0].name))
        return self._engines[-1]

    def close(self) -> None:
        """Free everything while its context is current. pycuda aborts at exit if the context still is."""
        for engine in self._engines:
            engine.release()
        del self._engines, self._runtime, self._stream
        self._context.pop()
