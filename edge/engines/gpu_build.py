"""Building a TensorRT engine."""

from typing import Any

import onnx
import tensorrt as trt

from edge.engines.normalisation import decomposed
from edge.util.errors import UserError

LOGGER = trt.Logger(trt.Logger.ERROR)


def build_plan(graph: onnx.ModelProto, precision: str, name: str) -> bytes:
    """Build a serialised engine. The graph says what runs in which precision."""
    # INT8 is known to work on Orin under TensorRT 10 only with weak typing, which 11 has dropped.
    weakly_typed = precision == "int8" and trt.__version__.startswith("10.")
    builder = trt.Builder(LOGGER)
    strong = 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
    network = builder.create_network(0 if weakly_typed else strong)
    parser = trt.OnnxParser(network, LOGGER)
    graph, fp32_nodes = decomposed(graph)
    if not parser.parse(graph.SerializeToString()):
        reasons = "; ".join(parser.get_error(number).desc() for number in range(parser.num_errors))
        raise UserError(f"TensorRT cannot read {name}: {reasons}")
    config = builder.create_builder_config()
    if weakly_typed:
        config.set_flag(trt.BuilderFlag.INT8)
        config.set_flag(trt.BuilderFlag.FP16)
        _keep_in_fp32(network, config, fp32_nodes)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise UserError(f"TensorRT could not build {name}: its own message is above")
    return bytes(plan)


def _keep_in_fp32(network: Any, config: Any, names: set[str]) -> None:
    """Under weak typing the builder may put any other layer in FP16. A layer has the name of its node."""
    for layer in map(network.get_layer, range(network.num_layers)):
        if layer.name in names:
            layer.precision = trt.float32
            layer.set_output_type(0, trt.float32)
            config.set_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)
