"""Bringing a graph to what TensorRT 10.3 reads: opset 20, standard operators, and constants folded."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import onnx.inliner
from onnx import NodeProto

from edge.engines.cpu import open_session, run_session
from edge.engines.graph import OPSET, node_name
from edge.util.errors import UserError

_STANDARD = ("", "ai.onnx")
_QUANTIZED = ("Quantize", "Dequantize", "DynamicQuantize", "QLinear", "ConvInteger", "MatMulInteger")
_CONTROL_FLOW = ("If", "Loop", "Scan")
# By the start of their names.
_NOT_IN_TENSORRT = (
    *("AffineGrid", "Bernoulli", "BitShift", "Bitwise", "CenterCropPad", "Col2Im", "Compress", "Det", "DFT"),
    *("ConcatFromSequence", "ImageDecoder", "MaxRoiPool", "MaxUnpool", "MelWeightMatrix", "Multinomial"),
    *("Optional", "Sequence", "SplitToSequence", "String", "Unique"),
)


def at_opset(model: onnx.ModelProto) -> onnx.ModelProto:
    model = onnx.inliner.inline_local_functions(model)
    for node in model.graph.node:
        if node.domain not in _STANDARD or not onnx.defs.has(node.op_type):
            raise refusal(node, "it is not a standard ONNX operator")
        if node.op_type.startswith(_QUANTIZED):
            raise refusal(node, "the model is quantised already. Give the float one, then use `calibrate`")
    try:
        return onnx.version_converter.convert_version(model, OPSET)
    except (RuntimeError, onnx.version_converter.ConvertError, onnx.shape_inference.InferenceError) as error:
        cause = str(error).rpartition("failed: ")[2]
        raise UserError(f"it cannot be brought to opset {OPSET} ({cause}): export it at that opset") from None


def simplified(model: onnx.ModelProto) -> onnx.ModelProto:
    """With computed shapes, constant branches and batch normalisation folded away, where they can be."""
    with TemporaryDirectory() as folder:
        open_session(model, 1, "it", simplified=Path(folder) / "model.onnx")
        model = onnx.load(Path(folder) / "model.onnx")
    del model.opset_import[:], model.graph.value_info[:], model.metadata_props[:]
    model.opset_import.append(onnx.helper.make_opsetid("", OPSET))
    for node in model.graph.node:
        if node.op_type in _CONTROL_FLOW:
            raise refusal(node, "the network's path depends on its input")
    return model


def run_once(model: onnx.ModelProto, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
    return run_session(open_session(model, 2, "it"), inputs, "it")


def check_buildable(model: onnx.ModelProto) -> None:
    for node in model.graph.node:
        if node.domain not in _STANDARD or node.op_type.startswith(_NOT_IN_TENSORRT):
            raise refusal(node, "TensorRT does not have that operator")


def refusal(node: NodeProto, reason: str) -> UserError:
    return UserError(f"cannot convert {node_name(node)}: {reason}")
