"""The CPU back end, on onnxruntime."""

import numpy as np
import onnx
import onnxruntime

from edge.engines.cpu_int8 import for_cpu
from edge.engines.model import PIXELS, Model
from edge.errors import UserError


def open_session(graph: onnx.ModelProto, threads: int, name: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    # Idle threads that spin would starve the other stages.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return onnxruntime.InferenceSession(graph.SerializeToString(), options, ["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise UserError(f"onnxruntime cannot load {name}: {error}") from None


class CpuEngine:
    def __init__(self, model: Model, shape: tuple[int, int], threads: int) -> None:
        graph = model.for_pixels(shape)
        if model.description.precision == "int8":
            graph = for_cpu(graph, shape)
        self._session = open_session(graph, threads, model.name)
        self._binding = self._session.io_binding()
        self._output_name = self._session.get_outputs()[0].name
        self._input_shape = (1, 1, *shape)
        try:
            trial = self._session.run(None, {PIXELS: np.zeros(self._input_shape, np.uint8)})
        except Exception as error:
            raise UserError(
                f"{model.name} cannot take an image of {shape[0]} × {shape[1]}: {error}"
            ) from None
        self.output_shape: tuple[int, ...] = trial[0].shape

    def run(self, pixels: np.ndarray, output: np.ndarray) -> None:
        self._binding.bind_cpu_input(PIXELS, pixels.reshape(self._input_shape))
        address = np.ndarray(self.output_shape, np.float32, output.data).ctypes.data  # checks the size
        self._binding.bind_output(self._output_name, "cpu", 0, np.float32, self.output_shape, address)
        self._session.run_with_iobinding(self._binding)


class CpuBackend:
    def __init__(self, threads: int) -> None:
        self._threads = threads
        self.name = f"onnxruntime {onnxruntime.__version__} on the CPU"

    def load(self, model: Model, shape: tuple[int, int]) -> CpuEngine:
        return CpuEngine(model, shape, self._threads)

    def close(self) -> None:
        """Sessions hold nothing that outlives them."""
