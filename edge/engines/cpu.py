"""The CPU back end, on onnxruntime. It does each piece of work at once, in the host's memory."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from edge.engines import Outcome, Shape, done_now
from edge.engines.cpu_int8 import for_cpu
from edge.engines.cpu_pools import with_quick_pools
from edge.engines.model import PIXELS, Model, Precision
from edge.engines.precision import emulated
from edge.kernels import host
from edge.util.errors import UserError


def open_session(
    graph: onnx.ModelProto, threads: int, name: str, simplified: Path | None = None, spin: bool = True
) -> onnxruntime.InferenceSession:
    """With `simplified`, the graph is written there in standard operators, with its constants folded."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    # Threads that `spin` between a network's layers starve any stage beside it. They never spin on after it.
    options.add_session_config_entry("session.intra_op.allow_spinning", str(int(spin)))
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # Its own handling of Q/DQ would quantise layers that calibration chose to leave in floats.
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    if simplified:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(simplified)
    try:
        return onnxruntime.InferenceSession(graph.SerializeToString(), options, ["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise UserError(f"onnxruntime cannot load {name}: {error}") from None


def run_session(
    session: onnxruntime.InferenceSession, inputs: dict[str, np.ndarray], name: str
) -> list[np.ndarray]:
    try:
        return session.run(None, inputs)
    except Exception as error:
        shape = " × ".join(map(str, next(iter(inputs.values())).shape))
        raise UserError(f"{name} cannot take an input of {shape}: {error}") from None


class CpuEngine:
    """An onnxruntime session, with a binding for each thread that may run it."""

    digest = ""

    def __init__(
        self, model: Model, shape: tuple[int, int], threads: int, helpers: ThreadPoolExecutor
    ) -> None:
        graph, description = model.for_pixels(shape), model.description
        if description.precision == "int8":  # FP32 is the reference, and so runs as it is stored
            graph = with_quick_pools(for_cpu(graph), graph)
        elif description.precision == "fp16":
            graph = emulated(graph)
        # A strip's layers are too small to share out well, so each thread takes whole strips.
        workers = threads if description.kind == "denoiser" else 1
        self._any_height = description.kind == "denoiser" and not description.strip[1]
        if self._any_height:
            graph.graph.input[0].type.tensor_type.shape.dim[2].dim_param = "rows"
            graph.graph.output[0].type.tensor_type.ClearField("shape")
            del graph.graph.value_info[:]
        self._session = open_session(graph, threads // workers, model.name, spin=False)
        self._helpers, self._bindings = helpers, [self._session.io_binding() for _ in range(workers)]
        self._output_name = self._session.get_outputs()[0].name
        self._input_shape = (1, description.channels, -1, shape[1])
        blank = np.zeros((1, description.channels, *shape), np.uint8)
        (trial,) = run_session(self._session, {PIXELS: blank}, model.name)
        if trial.dtype != np.float32:
            raise UserError(f"{model.name} gives {trial.dtype} values, not float32")
        self.output_shape: Shape = trial.shape

    def run(self, pixels: np.ndarray, output: np.ndarray) -> None:
        self.run_each([(pixels, output)])

    def run_each(self, jobs: Sequence[tuple[np.ndarray, np.ndarray]]) -> None:
        waiting = iter(jobs)
        spare = self._bindings[1 : len(jobs)]
        helping = [self._helpers.submit(self._work, binding, waiting) for binding in spare]
        self._work(self._bindings[0], waiting)
        for helper in helping:
            if not helper.cancel():  # one that has not yet started has nothing left to do
                helper.result()

    def _work(self, binding: onnxruntime.IOBinding, jobs: Iterator[tuple[np.ndarray, np.ndarray]]) -> None:
        for pixels, output in jobs:
            binding.bind_cpu_input(PIXELS, pixels.reshape(self._input_shape))
            shape = (1, 1, *pixels.shape[-2:]) if self._any_height else self.output_shape
            address = np.ndarray(shape, np.float32, output.data).ctypes.data  # checks the size
            binding.bind_output(self._output_name, "cpu", 0, np.float32, shape, address)
            self._session.run_with_iobinding(binding)


class HostBuffer:
    """The CPU's `Buffer`: one NumPy array, which needs no copying to be read."""

    def __init__(self, size: int, dtype: type) -> None:
        self._memory: np.ndarray = np.zeros(size, dtype)

    def view(self, shape: Shape, offset: int = 0) -> np.ndarray:
        return self._memory[offset : offset + math.prod(shape)].reshape(shape)

    def upload(self, values: np.ndarray) -> np.ndarray:
        view = self.view(values.shape)
        view[...] = values
        return view

    def download(self, shape: Shape) -> np.ndarray:
        return self.view(shape)


class CpuBackend:
    """Runs models with onnxruntime and kernels with numba, at once and on so many threads."""

    builds = False
    precisions: tuple[Precision, ...] = ("int8", "fp32")  # it only emulates FP16, to judge it
    kernels: Any = host

    def __init__(self, threads: int) -> None:
        self.workers, self._helpers = threads, ThreadPoolExecutor(max(threads - 1, 1))
        self.name = f"onnxruntime {onnxruntime.__version__} on the CPU"

    def load(self, model: Model, shape: tuple[int, int]) -> CpuEngine:
        return CpuEngine(model, shape, self.workers, self._helpers)

    def buffer(self, size: int, dtype: type) -> HostBuffer:
        return HostBuffer(size, dtype)

    def start(self, work: Callable[[], Outcome]) -> Future[Outcome]:
        return self._helpers.submit(work) if self.workers > 1 else done_now(work)

    def wait(self) -> None:
        """Nothing is ever left to do."""

    def close(self) -> None:
        self._helpers.shutdown()
