"""Laying out an INT8 graph for CPUs.

INT8 models are stored as TensorRT wants them: signed Q/DQ pairs before each convolution. onnxruntime would
run those convolutions in floats. The same weights and ranges become integer convolutions here, on unsigned
activations, where saturation at zero does the ReLU's work.
"""

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

from edge.engines.model import SCALED_PIXELS

_LANES = 4  # integer dot-product instructions take four channels at a time


def for_cpu(model: onnx.ModelProto, shape: tuple[int, int]) -> onnx.ModelProto:
    """Rewrite `model`, a calibrated graph for uint8 pixels of `shape`, in place."""
    graph = _Graph(model.graph)
    for quantize in [node for node in model.graph.node if node.op_type == "QuantizeLinear"]:
        source = graph.before_pools(quantize.input[0])
        if source and (source.op_type == "Relu" or source.name == SCALED_PIXELS):
            graph.make_unsigned(quantize)
            if source.op_type == "Relu":
                graph.fuse(source, quantize, shape)
    graph.commit()
    return model


class _Graph:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph
        self._weights = {weight.name: numpy_helper.to_array(weight) for weight in graph.initializer}
        self._makers = {node.output[0]: node for node in graph.node}
        self._replacements: dict[str, list[NodeProto]] = {}
        self._zero = self._constant("unsigned_zero", np.uint8(0))

    def before_pools(self, tensor: str) -> NodeProto | None:
        """What made `tensor`, looking past max pools, provided that nothing else reads along the way."""
        maker = self._makers.get(tensor) if len(self._readers(tensor)) == 1 else None
        return self.before_pools(maker.input[0]) if maker and maker.op_type == "MaxPool" else maker

    def make_unsigned(self, quantize: NodeProto) -> None:
        for node in (quantize, *self._readers(quantize.output[0])):
            node.input[2] = self._zero

    def fuse(self, relu: NodeProto, quantize: NodeProto, shape: tuple[int, int]) -> None:
        """Turn DQ, Conv, `relu` and `quantize` into one integer convolution."""
        conv = self._makers[relu.input[0]]
        feed = self._makers.get(conv.input[0])
        if conv.op_type != "Conv" or not feed or feed.input[2] != self._zero:
            return
        weight_quantize = self._makers[self._makers[conv.input[1]].input[0]]
        floats, scales = (self._weights[name] for name in weight_quantize.input[:2])
        weights = np.rint(floats / scales[:, None, None, None]).astype(np.int8)
        bias = np.rint(self._weights[conv.input[2]] / (scales * self._weights[feed.input[1]]))
        attributes = {each.name: helper.get_attribute_value(each) for each in conv.attribute}
        attributes.pop("kernel_shape", None)  # the weights give it, folded or not
        reads_pixels = self._makers[self._makers[feed.input[0]].input[0]].name == SCALED_PIXELS
        dense = all(set(attributes.get(name, [1])) == {1} for name in ("strides", "dilations"))
        folds = reads_pixels and dense and weights.shape[3] % _LANES == 1 and shape[1] % _LANES == 0
        out, copies = relu.output[0], _LANES if folds else 1
        inputs = [
            *(feed.input[0], feed.input[1], self._zero),
            self._constant(f"{out}_weights", _folded(weights) if folds else weights),
            self._constant(f"{out}_scales", np.tile(scales, copies)),
            self._constant(f"{out}_zeros", np.zeros(len(weights) * copies, np.int8)),
            *(quantize.input[1], self._zero),
            self._constant(f"{out}_bias", np.tile(bias.astype(np.int32), copies)),
        ]
        fused = helper.make_node("QLinearConv", inputs, [out], **attributes)
        self._replacements[out] = self._in_lanes(fused, shape, weights.shape) if folds else [fused]
        # The signed range's ceiling gives a GPU's results, and keeps AVX2's 16-bit sums from overflowing.
        limits = self._zero, self._constant("signed_ceiling", np.uint8(127))
        clip = helper.make_node("Clip", [quantize.input[0], *limits], quantize.output)
        self._replacements[quantize.output[0]] = [clip]

    def commit(self) -> None:
        """Put the replacements in, and drop what the output no longer needs."""
        nodes = [new for old in self._graph.node for new in self._replacements.get(old.output[0], [old])]
        needed, kept = {self._graph.output[0].name}, []
        for node in reversed(nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                kept.append(node)
        weights = [
            numpy_helper.from_array(value, name) for name, value in self._weights.items() if name in needed
        ]
        self._graph.CopyFrom(
            helper.make_graph(kept[::-1], "cpu", self._graph.input, self._graph.output, weights)
        )

    def _in_lanes(self, conv: NodeProto, shape: tuple[int, int], kernels: tuple[int, ...]) -> list[NodeProto]:
        """Show a folded `conv` each four columns as four channels, and unfold its output.

        One channel would leave the integer instructions three quarters idle. onnxruntime keeps channels
        last, so these reshapes and transposes move no data.
        """
        (channels, _, height, width), source, out = kernels, conv.input[0], conv.output[0]
        conv.input[0], conv.output[0] = f"{out}_b", f"{out}_c"
        return [
            self._reshape(source, f"{out}_a", (1, shape[0], -1, _LANES)),
            helper.make_node("Transpose", [f"{out}_a"], [f"{out}_b"], perm=[0, 3, 1, 2]),
            conv,
            helper.make_node("Transpose", [f"{out}_c"], [f"{out}_d"], perm=[0, 2, 3, 1]),
            self._reshape(f"{out}_d", f"{out}_e", (1, shape[0] - height + 1, shape[1] - width + 1, channels)),
            helper.make_node("Transpose", [f"{out}_e"], [out], perm=[0, 3, 1, 2]),
        ]

    def _readers(self, tensor: str) -> list[NodeProto]:
        return [node for node in self._graph.node if tensor in node.input]

    def _constant(self, name: str, value: np.ndarray | np.generic) -> str:
        self._weights[name] = np.asarray(value)
        return name

    def _reshape(self, source: str, target: str, shape: tuple[int, ...]) -> NodeProto:
        return helper.make_node(
            "Reshape", [source, self._constant(f"{target}_shape", np.array(shape))], [target]
        )


def _folded(weights: np.ndarray) -> np.ndarray:
    """Kernels that give four neighbouring outputs at once, from columns grouped in fours."""
    shifted = [np.pad(weights[:, 0], ((0, 0), (0, 0), (lane, _LANES - 1 - lane))) for lane in range(_LANES)]
    stacked = np.concatenate(shifted)
    return np.ascontiguousarray(stacked.reshape(*stacked.shape[:2], -1, _LANES).transpose(0, 3, 1, 2))
