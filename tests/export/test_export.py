import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from edge.engines.model import BUNDLED, load_model
from edge.stages.fan import fan_image
from tests.export.windows import assert_scores_every_window, onnx_scorer
from tests.helpers import in_process, refusal, succeeds

WINDOWS = BUNDLED / "objectness.window.onnx"
POOL = {"kernel_shape": (2, 2), "strides": (2, 2)}
HEAD = [("Flatten", [], {}), ("Gemm", [(64, 1)], {}), ("Sigmoid", [], {})]


def classifier(path, window, layers):
    """A chain of (operator, shapes of its weights, attributes), with random weights."""
    rng, nodes, weights, tensor = np.random.default_rng(0), [], [], "x"
    for number, (operator, shapes, attributes) in enumerate(layers):
        names = [f"w{number}_{place}" for place in range(len(shapes))]
        low = 0.5 if operator == "BatchNormalization" else -0.3
        for name, shape in zip(names, shapes, strict=True):
            weights.append(numpy_helper.from_array(rng.uniform(low, low + 0.6, shape).astype("f4"), name))
        nodes.append(
            helper.make_node(operator, [tensor, *names], [f"t{number}"], f"layer{number}", **attributes)
        )
        tensor = f"t{number}"
    inputs = [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ("N", 1, *window))]
    graph = helper.make_graph(nodes, "test", inputs, [helper.make_empty_tensor_value_info(tensor)], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path


@pytest.mark.parametrize("stride", [4, 8, 12])
def test_the_published_network_matches_window_by_window(tmp_path, pings, denoise, stride):
    in_process("export", WINDOWS, "--out", tmp_path / "fcn.onnx", "--stride", stride)
    image = fan_image(denoise(pings[0].frame)).image[150:421, 101:400] / np.float32(255)
    assert_scores_every_window(onnx_scorer(WINDOWS), tmp_path / "fcn.onnx", image, (96, 96), stride)
    description = load_model(tmp_path / "fcn.onnx", "objectness").description
    assert (description.window, description.stride) == ((96, 96), stride)


def test_the_bundled_network_is_the_published_one():
    weights = {each.name: tuple(each.dims) for each in onnx.load(WINDOWS).graph.initializer}
    shapes = [shape for name, shape in weights.items() if name.endswith("weight") and len(shape) > 1]
    assert shapes == [(32, 1, 5, 5), (32, 32, 5, 5), (96, 32 * 21 * 21), (1, 96)]


def test_another_classifier_with_odd_sizes(tmp_path):
    layers = [
        ("Conv", [(4, 1, 3, 3)], {}),
        ("BatchNormalization", [4] * 4, {}),
        ("LeakyRelu", [], {"alpha": 0.2}),
        ("BatchNormalization", [4] * 4, {}),
        ("AveragePool", [], POOL),
        ("Conv", [(3, 4, 3, 2), 3], {"dilations": (2, 1)}),
        ("MaxPool", [], POOL),
        ("Flatten", [], {}),
        ("Dropout", [], {}),
        ("MatMul", [(3 * 3 * 7, 1)], {}),
        ("Add", [1], {}),
        ("Sigmoid", [], {}),
    ]
    source = classifier(tmp_path / "own.onnx", (25, 32), layers)
    assert "assumed" in succeeds("export", source, "--out", tmp_path / "fcn.onnx").stdout
    image = np.random.default_rng(1).random((64, 79), np.float32)
    assert_scores_every_window(onnx_scorer(source), tmp_path / "fcn.onnx", image, (25, 32), 8)


@pytest.mark.parametrize(
    ("layers", "cause"),
    [
        ([("Conv", [(1, 1, 3, 3)], {"pads": (1,) * 4})], "64 values"),
        ([("Relu", [], {}), ("Cos", [], {}), *HEAD], "Cos node 'layer1'"),
        ([("Flatten", [], {}), ("Gemm", [(64, 5)], {})], "5 values"),
        ([("Conv", [(1, 1, 3, 3)], {"pads": (1,) * 4}), *HEAD], "Conv node 'layer0' pads"),
        ([("Mine", [], {"domain": "my.ops"}), *HEAD], "Mine node 'layer0': it is not a standard"),
        ([("Add", [(8, 8)], {}), ("Relu", [], {}), *HEAD], "Relu node 'layer1': what it is given differs"),
    ],
)
def test_what_cannot_be_converted_is_named(tmp_path, layers, cause):
    assert cause in refusal(
        "export", classifier(tmp_path / "a.onnx", (8, 8), layers), "--out", tmp_path / "b.onnx"
    )
    assert not (tmp_path / "b.onnx").exists()


def test_bad_requests(tmp_path):
    out = tmp_path / "out.onnx"
    assert "multiple of the network's own, which is 4" in refusal(
        "export", WINDOWS, "--out", out, "--stride", 6
    )
    assert "No such file" in refusal("export", tmp_path / "missing.onnx", "--out", out)
    for content in (b"", b"some words"):
        out.write_bytes(content)
        assert "ONNX model" in refusal("export", out, "--out", tmp_path / "other.onnx")
    assert "--overwrite" in refusal("export", WINDOWS, "--out", out)
    assert "would be lost" in refusal("export", out, "--out", out, "--overwrite")
    assert "--decode is for --kind boxes" in refusal(
        "export", WINDOWS, "--out", out, "--overwrite", "--decode=cells"
    )
    assert "needs no export" in refusal(
        "export", BUNDLED / "objectness.int8.onnx", "--out", out, "--overwrite"
    )
