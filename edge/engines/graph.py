"""An ONNX graph in a form that is easy to edit: a list of nodes, and weights as arrays."""

from collections import Counter
from collections.abc import Iterable
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

OPSET = 20  # the newest that TensorRT 10.3 reads
_IR_VERSION = 9


class OnnxGraph:
    """An ONNX graph that is being edited.

    Nodes may be added in any order, and left unused: `to_onnx` sorts them and keeps those needed.
    """

    def __init__(self, model: onnx.ModelProto | None = None) -> None:
        self._shell = helper.make_model(
            helper.make_graph([], "aris-edge", [], []), opset_imports=[helper.make_opsetid("", OPSET)]
        )
        if model:
            self._shell.CopyFrom(model)
        self._shell.ir_version, self._shell.producer_name = _IR_VERSION, "aris-edge"
        graph = self._shell.graph
        self.weights = {weight.name: numpy_helper.to_array(weight) for weight in graph.initializer}
        self.inputs = [value for value in graph.input if value.name not in self.weights]
        self.outputs = list(graph.output)
        self.nodes: list[NodeProto] = []
        for node in graph.node:
            if node.op_type == "Constant" and node.attribute[0].name == "value":
                self.weights[node.output[0]] = numpy_helper.to_array(node.attribute[0].t)
            elif node.op_type == "Identity" and node.input[0] in self.weights:
                self.weights[node.output[0]] = self.weights[node.input[0]]
            else:
                self.nodes.append(node)
        self._taken = {*self.weights}.union(*([node.name, *node.input, *node.output] for node in self.nodes))
        self._counts: Counter[str] = Counter()

    def add(self, operator: str, /, *inputs: Any, name: str = "", **attributes: Any) -> str:
        """Add a node, and return its output. An input that is not a tensor's name becomes a constant."""
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        output = self.fresh(name or operator.lower())
        self.nodes.append(helper.make_node(operator, names, [output], output, **attributes))
        return output

    def split(self, tensor: str, sizes: list[int]) -> list[str]:
        """Split a tensor along its first axis, and return the parts."""
        self.add("Split", tensor, sizes, axis=0)
        self.nodes[-1].output.extend(self.fresh("split") for _ in sizes[1:])
        return list(self.nodes[-1].output)

    def constant(self, value: Any) -> str:
        """Add a weight, and return its name. Python's floats, and doubles, become float32."""
        array, name = np.asarray(value), self.fresh("constant")
        self.weights[name] = array.astype(np.float32) if array.dtype == np.float64 else array
        return name

    def fresh(self, stem: str) -> str:
        """`stem`, numbered if a tensor has that name already."""
        name = stem
        while name in self._taken:
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem]}"
        self._taken.add(name)
        return name

    def claim(self, name: str) -> str:
        """Free `name` for a new tensor, by renaming any that has it."""
        other = self.fresh(name)
        self.rewire(name, other)
        if maker := self.maker(name):
            maker.output[list(maker.output).index(name)] = other
        if name in self.weights:
            self.weights[other] = self.weights.pop(name)
        for value in (*self.inputs, *self.outputs):
            value.name = other if value.name == name else value.name
        return name

    def of_type(self, *operators: str) -> list[NodeProto]:
        return [node for node in self.nodes if node.op_type in operators]

    def maker(self, tensor: str) -> NodeProto | None:
        return next((node for node in self.nodes if tensor in node.output), None)

    def readers(self, tensor: str) -> list[NodeProto]:
        return [node for node in self.nodes if tensor in node.input]

    def rewire(self, old: str, new: str) -> None:
        """Make every node that reads `old` read `new`."""
        for node in self.readers(old):
            node.input[:] = [new if name == old else name for name in node.input]

    def replace_with_last(self, node: NodeProto) -> None:
        """Remove `node`, and let the node that was added last make its output."""
        self.nodes.remove(node)
        self.nodes[-1].output[0] = node.output[0]

    def upstream(self, tensors: Iterable[str]) -> list[NodeProto]:
        """The nodes that `tensors` depend on, each after those that it reads."""
        makers = {name: place for place, node in enumerate(self.nodes) for name in node.output if name}
        needs: dict[int, list[int]] = {}
        waiting = [makers[name] for name in tensors if name in makers]
        while waiting:
            if (place := waiting.pop()) not in needs:
                needs[place] = [makers[name] for name in self.nodes[place].input if name in makers]
                waiting += needs[place]
        return [self.nodes[place] for place in TopologicalSorter(needs).static_order()]

    def to_onnx(self) -> onnx.ModelProto:
        nodes = self.upstream(value.name for value in self.outputs)
        read = {name for node in nodes for name in node.input}
        weights = [
            numpy_helper.from_array(value, name) for name, value in self.weights.items() if name in read
        ]
        shell = self._shell
        model = helper.make_model(
            helper.make_graph(nodes, shell.graph.name, self.inputs, self.outputs, weights),
            opset_imports=shell.opset_import,
            functions=shell.functions,
            ir_version=shell.ir_version,
            producer_name=shell.producer_name,
        )
        model.metadata_props.extend(shell.metadata_props)
        # Exporters note stack traces, with the paths of the machine that ran them.
        for part in (*model.graph.node, *model.graph.input, *model.graph.output):
            part.ClearField("metadata_props")
            part.ClearField("doc_string")
        return model


def float_tensor(name: str, shape: Iterable[int | str] | None = None) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, None if shape is None else list(shape))


def declared_shape(value: ValueInfoProto) -> tuple[int, ...]:
    """A tensor's shape as the graph states it, where 0 stands for any size."""
    return tuple(max(dimension.dim_value, 0) for dimension in value.type.tensor_type.shape.dim)


def attributes_of(node: NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


def node_name(node: NodeProto) -> str:
    return f"{node.op_type} node '{node.name or node.output[0]}'"
