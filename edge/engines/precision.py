"""One model file in several precisions. An INT8 file keeps its float weights, so it yields all three."""

from collections.abc import Collection

import numpy as np
import onnx
from onnx import NodeProto, TensorProto

from edge.engines.graph import OnnxGraph
from edge.engines.model import Model, Precision
from edge.util.errors import UserError

_LAYERS = ("Conv", "ConvTranspose", "Gemm", "MatMul")
# Between layers these are safe in FP16, on the inputs given. Sums of many terms, powers and exponentials
# overflow, and stay in FP32.
_ON_ALL = ("Add", "Sub", "Mul", "Max", "Concat", "Clip", "PRelu", "BatchNormalization")
_ON_FIRST = (
    *("Relu", "LeakyRelu", "Elu", "Sigmoid", "Tanh", "HardSigmoid", "HardSwish", "MaxPool", "AveragePool"),
    *("Resize", "DepthToSpace", "Reshape", "Transpose", "Split", "Slice", "Identity"),
)
_LARGEST_HALF = float(np.finfo(np.float16).max)


def precisions_of(model: Model) -> tuple[Precision, ...]:
    return ("int8", "fp16", "fp32") if model.description.precision == "int8" else ("fp16", "fp32")


def in_precision(model: Model, precision: Precision) -> Model:
    if precision == model.description.precision:
        return model
    if precision == "int8":
        raise UserError(f"{model.name} has no INT8 ranges: `aris-edge calibrate` adds them")
    if precision == "fp16":
        return halved(in_precision(model, "fp32"))
    graph = OnnxGraph(model.graph)
    for dequantize in graph.of_type("DequantizeLinear"):
        if (quantize := graph.maker(dequantize.input[0])) and quantize.op_type == "QuantizeLinear":
            graph.rewire(dequantize.output[0], quantize.input[0])
    _widen(graph)
    return model.changed(graph.to_onnx(), precision="fp32")


def layer_names(model: Model) -> list[str]:
    """The names of the model's convolutions and matrix products.

    A layer goes by the name of its output, which is unique where a node's name need not be.
    """
    return [node.output[0] for node in model.graph.graph.node if node.op_type in _LAYERS]


def halved(model: Model, kept: Collection[str] = ()) -> Model:
    """An FP32 model in FP16, but for the layers in `kept`. Its input and what follows its last layers stay
    in FP32, where box coordinates need the digits.
    """
    graph = OnnxGraph(model.graph)

    def fits(node: NodeProto) -> bool:
        weights = (graph.weights[name] for name in node.input if name in graph.weights)
        floats = (each for each in weights if each.dtype == np.float32)
        return all(np.abs(each).max(initial=0) <= _LARGEST_HALF for each in floats)

    layers = {name for name in layer_names(model) if name not in kept}
    narrow: set[str] = set()  # tensors that are now FP16
    inner = {name for node in graph.upstream(layers) for name in node.output}
    casts: dict[tuple[str, bool], str] = {}

    def as_type(tensor: str, half: bool) -> str:
        if not tensor or (tensor in narrow) == half:
            return tensor
        if (tensor, half) not in casts:
            casts[tensor, half] = (
                graph.constant(graph.weights[tensor].astype(np.float16))
                if tensor in graph.weights
                else graph.add("Cast", tensor, to=TensorProto.FLOAT16 if half else TensorProto.FLOAT)
            )
        return casts[tensor, half]

    for node in graph.upstream([graph.outputs[0].name]):
        data = 1 if node.op_type in _ON_FIRST else len(node.input)
        follows = node.op_type in _ON_ALL + _ON_FIRST and not narrow.isdisjoint(node.input[:data])
        half = fits(node) and (node.output[0] in layers or (follows and not inner.isdisjoint(node.output)))
        node.input[:] = [as_type(name, half and place < data) for place, name in enumerate(node.input)]
        if half:
            narrow.update(node.output)
    del graph.outputs[1:]
    graph.outputs[0].name = as_type(graph.outputs[0].name, half=False)
    return model.changed(graph.to_onnx(), precision="fp16")


def emulated(model: onnx.ModelProto) -> onnx.ModelProto:
    """An FP16 graph for CPUs: in FP32, with each FP16 result rounded, overflow included, as a GPU does."""
    typed = onnx.shape_inference.infer_shapes(model).graph.value_info
    narrow = [value.name for value in typed if value.type.tensor_type.elem_type == TensorProto.FLOAT16]
    graph = OnnxGraph(model)
    _widen(graph)
    for tensor in narrow:
        if maker := graph.maker(tensor):
            maker.output[list(maker.output).index(tensor)] = wide = graph.fresh("unrounded")
            graph.add("Cast", graph.add("Cast", wide, to=TensorProto.FLOAT16), to=TensorProto.FLOAT)
            graph.nodes[-1].output[0] = tensor
    return graph.to_onnx()


def _widen(graph: OnnxGraph) -> None:
    for name, weights in graph.weights.items():
        if weights.dtype == np.float16:
            graph.weights[name] = weights.astype(np.float32)
    for cast in graph.of_type("Cast"):
        for attribute in cast.attribute:
            if attribute.name == "to" and attribute.i == TensorProto.FLOAT16:
                attribute.i = TensorProto.FLOAT
