"""Window classifiers as PyTorch's two exporters and Keras write them."""

from pathlib import Path

import numpy as np
import pytest

from edge.engines.model import load_model
from edge.util.errors import UserError
from export.trial_images import blotches
from tests.export.networks import EXPORTERS, Function, functional, nn, randomised, saved, torch
from tests.export.windows import assert_scores_every_window, onnx_scorer
from tests.helpers import in_process

KERAS = Path(__file__).parent / "keras"
IMAGE = blotches((83, 101)).astype(np.float32) / 255


def normalised_everywhere():
    return nn.Sequential(
        *(nn.BatchNorm2d(1), nn.Conv2d(1, 4, 3), nn.ReLU(), nn.BatchNorm2d(4), nn.MaxPool2d(2)),
        *(nn.Conv2d(4, 6, 3, bias=False), nn.AvgPool2d(2), nn.BatchNorm2d(6), nn.PReLU(6), nn.Dropout2d()),
        Function(lambda maps: maps.view(maps.size(0), -1)),
        *(
            nn.BatchNorm1d(6 * 6 * 7),
            nn.Linear(6 * 6 * 7, 5),
            nn.GELU(),
            nn.Dropout(),
            nn.Linear(5, 1, bias=False),
        ),
        Function(lambda logits: logits.squeeze(1).sigmoid()),
    )


def globally_pooled():
    return nn.Sequential(
        *(nn.Conv2d(1, 4, 4, stride=2), nn.ReLU6(), nn.Conv2d(4, 8, 3, groups=4), nn.Hardswish()),
        *(
            nn.MaxPool2d(2, 1, dilation=2),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(8, 2),
            nn.Softmax(1),
        ),
    )


def branching():
    def forward(image, first, inner, by_cell, last):
        maps = first((image.repeat(1, 3, 1, 1) - 0.4) / 0.3)
        maps = functional.silu(inner(maps) + maps[:, :, 1:-1, 1:-1])
        maps = functional.softplus(by_cell(maps.permute(0, 2, 3, 1)))
        return last(torch.cat([maps.mean(1).mean(1), maps.flatten(1, 2).amax(1)], dim=1)).log_softmax(1)

    return Function(
        forward, nn.Conv2d(3, 4, 5, stride=4), nn.Conv2d(4, 4, 3), nn.Linear(4, 3), nn.Linear(6, 2)
    )


def torch_scorer(network, squash=lambda outputs: outputs):
    def score(crops):
        with torch.no_grad():
            return squash(network(torch.tensor(crops))).reshape(len(crops), -1)[:, -1].numpy()

    return score


@pytest.mark.parametrize("exporter", EXPORTERS)
@pytest.mark.parametrize(
    ("make", "stride", "batch"),
    [(normalised_everywhere, 12, None), (globally_pooled, 2, 1), (branching, 8, 3)],
)
def test_pytorch(tmp_path, exporter, make, stride, batch):
    network, out = randomised(make()), tmp_path / "fcn.onnx"
    source = saved(
        network, tmp_path / "a.onnx", (batch or 2, 1, 31, 36), exporter, free=() if batch else (0,)
    )
    in_process("export", source, "--out", out, "--stride", stride)
    score = torch_scorer(network, torch.exp) if make is branching else torch_scorer(network)
    assert_scores_every_window(score, out, IMAGE, (31, 36), stride)


@pytest.mark.parametrize("opset", [9, 11, 13])
def test_older_opsets(tmp_path, opset):
    network = randomised(
        nn.Sequential(nn.Conv2d(1, 3, 3), nn.AvgPool2d(3), nn.Flatten(), nn.Linear(48, 2), nn.Softmax(1))
    )
    source = saved(network, tmp_path / "a.onnx", (1, 1, 16, 16), opset_version=opset)
    assert "every 9 px" in in_process("export", source, "--out", tmp_path / "fcn.onnx")
    assert_scores_every_window(torch_scorer(network), tmp_path / "fcn.onnx", IMAGE, (16, 16), 9)


@pytest.mark.parametrize("flavour", ["tensorflow", "tf_keras", "torch"])
@pytest.mark.parametrize(
    ("name", "window", "channels", "scale"), [("dense", (29, 36), 1, 1), ("pooled", (32, 32), 3, 1 / 255)]
)
def test_keras(tmp_path, flavour, name, window, channels, scale):
    source, out = KERAS / f"{name}.{flavour}.onnx", tmp_path / "fcn.onnx"
    in_process("export", source, "--out", out, "--stride", 4)
    assert load_model(out, "objectness").description.input_scale == scale  # it sees Keras's Rescaling
    each = onnx_scorer(source, lambda crops: crops.transpose(0, 2, 3, 1).repeat(channels, axis=3))
    image = IMAGE * np.float32(255 * scale)
    assert_scores_every_window(lambda crops: [each(crop[None]) for crop in crops], out, image, window, 4)


def test_weights_in_a_file_of_their_own(tmp_path):
    network, out = randomised(normalised_everywhere()), tmp_path / "elsewhere" / "fcn.onnx"
    source = saved(network, tmp_path / "a.onnx", (1, 1, 31, 36), "dynamo", external_data=True)
    in_process("export", source, "--out", out)
    weights = tmp_path / "a.onnx.data"
    weights.write_bytes(weights.read_bytes()[:100])
    for _ in ("cut off", "missing"):
        with pytest.raises(UserError, match="keeps its weights in a file beside it"):
            in_process("export", source, "--out", tmp_path / "other.onnx")
        weights.unlink(missing_ok=True)
    assert_scores_every_window(torch_scorer(network), out, IMAGE, (31, 36), 8)


def test_any_size_three_channels_normalisation_and_several_classes(tmp_path):
    network = randomised(
        nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 5))
    )
    source, out = saved(network, tmp_path / "a.onnx", (1, 3, 20, 20), free=(0, 2, 3)), tmp_path / "fcn.onnx"
    command = ["export", source, "--out", out, "--mean", 0.485, 0.456, 0.406, "--std", 0.2]
    for more, hint in ((["--size", 12, 20], "--size"), (["--object-class", 3], "--object-class")):
        with pytest.raises(UserError, match=hint):
            in_process(*command)
        command += more
    in_process(*command)
    mean = np.array([0.485, 0.456, 0.406], np.float32)[:, None, None]
    score = torch_scorer(network, lambda logits: logits.softmax(1)[:, 3])
    assert_scores_every_window(lambda crops: score((crops - mean) / np.float32(0.2)), out, IMAGE, (12, 20), 8)


def test_logits_are_not_taken_for_probabilities(tmp_path):
    network = randomised(nn.Sequential(nn.Flatten(), nn.Linear(64, 1)))
    command = "export", saved(network, tmp_path / "a.onnx", (1, 1, 8, 8)), "--out", tmp_path / "fcn.onnx"
    with pytest.raises(UserError, match="--scores logits"):
        in_process(*command)
    in_process(*command, "--scores", "logits")
    assert_scores_every_window(torch_scorer(network, torch.sigmoid), tmp_path / "fcn.onnx", IMAGE, (8, 8), 8)


@pytest.mark.parametrize("framework", ["torch", "keras"])
def test_padding_is_refused_with_its_error_unless_accepted(tmp_path, framework):
    layers = [
        nn.Conv2d(1, 3, 3, 2, 1),
        nn.ReLU(),
        nn.MaxPool2d(3, 2, ceil_mode=True),
        nn.Flatten(),
        nn.Linear(108, 1),
    ]
    source, out = KERAS / "padded.tensorflow.onnx", tmp_path / "fcn.onnx"
    if framework == "torch":
        source = saved(randomised(nn.Sequential(*layers, nn.Sigmoid())), tmp_path / "a.onnx", (1, 1, 24, 24))
    with pytest.raises(UserError, match=r"node '.+' pads, .* by up to 0\.\d+, .* --accept-error") as refused:
        in_process("export", source, "--out", out)
    assert not out.exists()
    in_process("export", source, "--out", out, "--accept-error")
    assert f"up to {load_model(out, 'objectness').description.accepted_error:.2g}," in str(refused.value)


def test_gating_by_a_windows_mean_is_named(tmp_path):
    gate = Function(lambda maps: maps * maps.mean((2, 3), keepdim=True).sigmoid())
    network = nn.Sequential(nn.Conv2d(1, 2, 3), gate, nn.Flatten(), nn.Linear(72, 1), nn.Sigmoid())
    with pytest.raises(UserError, match=r"Mul node '/1/Mul': it combines maps of different sizes"):
        in_process("export", saved(network, tmp_path / "a.onnx", (1, 1, 8, 8)), "--out", tmp_path / "b.onnx")


@pytest.mark.parametrize("seed", range(12))
def test_random_chains(tmp_path, seed):
    rng, layers, channels = np.random.default_rng(seed), [], 1
    for _ in range(rng.integers(1, 3)):
        kernel, strides, width = (
            rng.integers(1, 5, 2).tolist(),
            rng.integers(1, 3, 2).tolist(),
            int(rng.integers(2, 5)),
        )
        pool = (nn.MaxPool2d, nn.AvgPool2d)[rng.integers(2)](2, int(rng.integers(1, 3)))
        rest = [nn.BatchNorm2d(width), (nn.LeakyReLU(0.3), nn.Tanh(), nn.ELU())[rng.integers(3)], pool]
        layers, channels = (
            [*layers, nn.Conv2d(channels, width, kernel, strides), *(rest[at] for at in rng.permutation(3))],
            width,
        )
    window, body = tuple(rng.integers(36, 48, 2).tolist()), nn.Sequential(*layers, nn.Flatten()).eval()
    network = randomised(
        nn.Sequential(body, nn.Linear(body(torch.zeros(1, 1, *window)).numel(), 1), nn.Sigmoid())
    )
    in_process("export", saved(network, tmp_path / "a.onnx", (1, 1, *window)), "--out", tmp_path / "fcn.onnx")
    stride = load_model(tmp_path / "fcn.onnx", "objectness").description.stride
    assert_scores_every_window(
        torch_scorer(network), tmp_path / "fcn.onnx", IMAGE[seed:, : 101 - seed], window, stride
    )
