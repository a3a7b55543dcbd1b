"""No normalisation operator reaches TensorRT's parser, and what stands in for one gives its results."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from edge.core.config import Settings
from edge.engines.model import PIXELS, Description, Model
from edge.engines.precision import in_precision
from edge.engines.roles import MATCHER
from edge.stages.fan import FAN_SHAPE
from edge.stages.match import matcher_view
from tests.doubles import stack, tensorrt_runtime

SIZE = (8, 6)
# The operator, its attributes, the shapes of its scale and bias, and of the blocks that it standardises.
CASES = {
    "last axis": ("LayerNormalization", {}, [(6,), (6,)], (32, 6)),
    "no bias": ("LayerNormalization", {"axis": -2, "epsilon": 0.5}, [(8, 6)], (4, 48)),
    "positive axis": ("LayerNormalization", {"axis": 1}, [(4, 8, 6), (4, 8, 6)], (1, 192)),
    "instance": ("InstanceNormalization", {"epsilon": 1e-3}, [(4,), (4,)], (4, 48)),
    "group": ("GroupNormalization", {"num_groups": 2}, [(2,), (2,)], (2, 96)),
}
RNG = np.random.default_rng(0)
IMAGE, GAINS = RNG.integers(0, 256, (1, 1, *SIZE), np.uint8), np.float32([1, -2, 4, 8]).reshape(4, 1, 1)


def normalising(case, dtype=np.float32, opset=20):
    """A model, and what NumPy says it gives for IMAGE. Its values' squares are too large for FP16."""
    operator, attributes, shapes, blocks = CASES[case]
    weights = {f"w{at}": RNG.normal(size=shape).astype(dtype) for at, shape in enumerate(shapes)}
    nodes = [
        helper.make_node("Mul", ["x", "gains"], ["channels"]),
        helper.make_node(
            "Cast", ["channels"], ["typed"], to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        ),
        helper.make_node(operator, ["typed", *weights], ["normal"], **attributes),
        helper.make_node("Cast", ["normal"], ["y"], to=TensorProto.FLOAT),
    ]
    ends = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in "xy")
    constants = [numpy_helper.from_array(each, name) for name, each in (weights | {"gains": GAINS}).items()]
    graph = helper.make_model(
        helper.make_graph(nodes, case, *ends, constants),
        opset_imports=[helper.make_opsetid("", opset)],
        ir_version=9,
    )
    values = (IMAGE * GAINS).astype(float).reshape(blocks)
    variance = values.var(axis=1, keepdims=True) + attributes.get("epsilon", 1e-5)
    standard = (values - values.mean(axis=1, keepdims=True)) / np.sqrt(variance)
    shape = (1, -1) if operator == "LayerNormalization" else (-1, 1)
    scale, *bias = (each.reshape(shape) for each in weights.values())
    expected = (standard * scale + sum(bias)).reshape(1, 4, *SIZE)
    return Model(case, graph, Description(kind="denoiser", input_scale=1.0)), expected


@pytest.fixture
def parsed(monkeypatch):
    """The graph that a model's build gives to the parser."""
    build_plan = stack.install(monkeypatch).build_plan

    def graph_of(model, shape):
        plan = build_plan(model.for_pixels(shape), model.description.precision, model.name)
        return onnx.load_from_string(plan.partition(b"\n")[2])

    return graph_of


def literally(graph, pixels):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(graph.SerializeToString(), options).run(None, {PIXELS: pixels})[0]


def types_of_means(graph):
    typed = onnx.shape_inference.infer_shapes(graph).graph.value_info
    means = {node.input[0] for node in graph.graph.node if node.op_type == "ReduceMean"}
    return {value.type.tensor_type.elem_type for value in typed if value.name in means}


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float16, 1e-2)])
@pytest.mark.parametrize("case", CASES)
def test_each_operator_becomes_arithmetic_with_fp32_sums(parsed, case, dtype, tolerance):
    model, expected = normalising(case, dtype)
    graph = parsed(model, SIZE)
    assert not any("Normalization" in node.op_type for node in graph.graph.node)
    assert types_of_means(graph) == {TensorProto.FLOAT}
    np.testing.assert_allclose(literally(graph, IMAGE), expected, atol=tolerance)


def test_an_older_opset(parsed):
    model, expected = normalising("last axis", opset=17)
    np.testing.assert_allclose(literally(parsed(model, SIZE), IMAGE), expected, atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("case", CASES)
def test_the_real_builder_accepts_each(real_build, case, dtype):
    assert len(real_build(normalising(case, dtype)[0], SIZE)) > 1000


@pytest.mark.parametrize("precision", ["int8", "fp16", "fp32"])
def test_the_bundled_matcher_reaches_the_parser_without_one(parsed, precision):
    graph = parsed(in_precision(MATCHER.model(Settings()), precision), FAN_SHAPE)
    assert not any("Normalization" in node.op_type for node in graph.graph.node)
    assert types_of_means(graph) == {TensorProto.FLOAT}


def test_the_bundled_matcher_gives_the_same_matches(parsed, pings):
    model, pair = MATCHER.reference(Settings()), [matcher_view(pings[at].frame).image for at in (0, 9)]
    ours, stored = (
        literally(graph, np.stack(pair)[None])
        for graph in (parsed(model, FAN_SHAPE), model.for_pixels(FAN_SHAPE))
    )
    assert (stored[0, 0] > 0.1).sum() > 50
    np.testing.assert_allclose(ours, stored, atol=1e-3)


def test_a_weakly_typed_build_is_made_to_keep_the_sums_in_fp32(parsed, monkeypatch):
    monkeypatch.setattr(tensorrt_runtime, "__version__", "10.3.0")
    parsed(MATCHER.model(Settings()), FAN_SHAPE)
    (build,) = tensorrt_runtime.builds
    kept = [
        each for each in build.layers if (each.precision, each.output_types) == ("float32", {0: "float32"})
    ]
    assert build.flags == {"int8", "fp16", "obey"}
    assert sorted(each.operator for each in kept) == sorted(
        4 * ["ReduceMean", "Sub", "Mul", "ReduceMean", "Add", "Sqrt", "Div"]
    )


def test_the_real_parser_makes_no_normalisation_layer_and_names_layers_as_their_nodes():
    from edge.engines.normalisation import decomposed

    trt = pytest.importorskip("tensorrt_rtx")
    graph, fp32_nodes = decomposed(MATCHER.model(Settings()).for_pixels(FAN_SHAPE))
    builder = trt.Builder(logger := trt.Logger(trt.Logger.ERROR))
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    assert parser.parse(graph.SerializeToString())
    kinds = {each.name: each.type.name for each in map(network.get_layer, range(network.num_layers))}
    assert "NORMALIZATION" not in kinds.values()
    assert {kinds[name] for name in fp32_nodes} == {"REDUCE", "ELEMENTWISE", "UNARY"}
