"""Stands in for `tensorrt`. A plan is the ONNX graph itself, run literally on device memory's contents."""

import sys
from types import SimpleNamespace

import numpy as np
import onnxruntime

__version__ = "11.0.0"
NetworkDefinitionCreationFlag = SimpleNamespace(STRONGLY_TYPED=0)
BuilderFlag = SimpleNamespace(INT8="int8", FP16="fp16")
builds = []
_MAGIC = b"plan"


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
        builds.append((network.flags, config.flags))
        return _MAGIC + network.graph


class OnnxParser:
    def __init__(self, network, logger):
        self._network = network

    def parse(self, graph):
        self._network.graph = graph
        return True


class Runtime(Logger):
    def deserialize_cuda_engine(self, plan):
        return _Engine(plan.removeprefix(_MAGIC)) if plan.startswith(_MAGIC) else None


class _Engine:
    def __init__(self, graph):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session = onnxruntime.InferenceSession(graph, options)
        (self._input,), (self._output,) = self._session.get_inputs(), self._session.get_outputs()
        self._addresses = {}

    def create_execution_context(self):
        return self

    def get_tensor_shape(self, name):
        return {tensor.name: tensor.shape for tensor in (self._input, self._output)}[name]

    def set_tensor_address(self, name, address):
        self._addresses[name] = address

    def execute_async_v3(self, stream_handle):
        cuda = sys.modules["pycuda.driver"]
        cuda.Context.synchronize()
        pixels = np.empty(self._input.shape, np.uint8)
        cuda.memcpy_dtoh(pixels, self._addresses[self._input.name])
        cuda.memcpy_htod(
            self._addresses[self._output.name], self._session.run(None, {self._input.name: pixels})[0]
        )
        cuda.Context.synchronize()
        return True
