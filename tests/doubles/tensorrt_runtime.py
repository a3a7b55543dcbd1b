"""Stands in for `tensorrt`. A plan is the ONNX graph itself, run literally on device memory's contents.

`habits` makes one precision misbehave as real engines have been seen to: "nan" on bright images only,
"wrong", "slow", or "unbuildable". Its parser takes no normalisation operator, as 10.3's may not.
"""

import itertools
import sys
import time
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime

from tests.doubles import cuda_driver

__version__ = "11.0.0"
NetworkDefinitionCreationFlag = SimpleNamespace(STRONGLY_TYPED=0)
BuilderFlag = SimpleNamespace(INT8="int8", FP16="fp16", OBEY_PRECISION_CONSTRAINTS="obey")
float32 = "float32"
builds, habits = [], {}
BRIGHT = 170  # the mean of an image's non-black pixels
NORMALISATIONS = ("LayerNormalization", "InstanceNormalization", "GroupNormalization")
_serial = itertools.count()


def _precision(model):
    if any(node.op_type == "QuantizeLinear" for node in model.graph.node):
        return "int8"
    return (
        "fp16"
        if any(each.data_type == onnx.TensorProto.FLOAT16 for each in model.graph.initializer)
        else "fp32"
    )


class Logger:
    ERROR = 1

    def __init__(self, severity):
        pass


class Builder(Logger):
    def create_network(self, flags):
        return SimpleNamespace(flags=flags)

    def create_builder_config(self):
        flags = set()
        return SimpleNamespace(flags=flags, set_flag=flags.add)

    def build_serialized_network(self, network, config):
        precision = _precision(onnx.load_from_string(network.graph))
        builds.append(
            SimpleNamespace(
                precision=precision, typing=network.flags, flags=config.flags, layers=network.layers
            )
        )
        # As with the real builder, no two plans are the same.
        header = f"{__version__} {next(_serial)} {time.time()}\n".encode()
        return None if habits.get(precision) == "unbuildable" else header + network.graph


class OnnxParser:
    def __init__(self, network, logger):
        self._network = network

    def parse(self, graph):
        network, nodes = self._network, onnx.load_from_string(graph).graph.node
        network.graph, network.layers = graph, [_Layer(node) for node in nodes]
        network.get_layer, network.num_layers = network.layers.__getitem__, len(nodes)
        self.num_errors = sum(node.op_type in NORMALISATIONS for node in nodes)
        return not self.num_errors

    def get_error(self, number):
        return SimpleNamespace(desc=lambda: "setComputePrecision is not allowed in a strongly typed network")


class _Layer:
    def __init__(self, node):
        self.name, self.operator, self.precision, self.output_types = node.name, node.op_type, None, {}
        self.set_output_type = self.output_types.__setitem__


class Runtime(Logger):
    def deserialize_cuda_engine(self, plan):
        return _Engine(plan.partition(b"\n")[2]) if plan.startswith(__version__.encode()) else None


class _Engine:
    def __init__(self, graph):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self._session = onnxruntime.InferenceSession(graph, options)
        self._habit = habits.get(_precision(onnx.load_from_string(graph)))
        (self._input,), (self._output,) = self._session.get_inputs(), self._session.get_outputs()
        assert self._input.type == "tensor(uint8)"
        assert all(isinstance(size, int) for size in (*self._input.shape, *self._output.shape))
        self._addresses = {}

    def create_execution_context(self):
        return self

    def get_tensor_shape(self, name):
        return {tensor.name: tensor.shape for tensor in (self._input, self._output)}[name]

    def set_tensor_address(self, name, address):
        self._addresses[name] = address
        return address % 256 == 0

    def execute_async_v3(self, stream_handle):
        source, target = self._addresses[self._input.name], self._addresses[self._output.name]
        cuda = sys.modules["pycuda.driver"]
        if cuda is cuda_driver:

            def work():
                output = self._compute(cuda.memory_at(source, self._input.shape, np.uint8))
                cuda.memory_at(target, output.shape, np.float32)[...] = output

            cuda.streams[stream_handle].queue(("engine",), work)
        else:  # a real GPU's memory
            cuda.Context.synchronize()
            pixels = np.empty(self._input.shape, np.uint8)
            cuda.memcpy_dtoh(pixels, source)
            cuda.memcpy_htod(target, self._compute(pixels))
            cuda.Context.synchronize()
        return True

    def _compute(self, pixels):
        (output,) = self._session.run(None, {self._input.name: pixels})
        time.sleep(0.03 if self._habit == "slow" else 0)
        if self._habit == "nan" and pixels.sum() > BRIGHT * np.count_nonzero(pixels):
            output.flat[output.size // 2] = np.nan
        return output * np.float32(0.8) if self._habit == "wrong" else output
