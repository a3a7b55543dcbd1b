"""Users' denoisers, run on strips, against the same networks run on a whole frame."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from edge.engines.model import load_model
from edge.stages.denoise import Denoiser
from edge.util.errors import UserError
from tests.export.networks import EXPORTERS, Function, UNet, functional, nn, saved, torch
from tests.helpers import in_process, settings_file


def exported(backend, source, *options):
    out = source.with_name("denoiser.onnx")
    in_process("export", source, "--kind=denoiser", "--out", out, *options)
    return Denoiser(backend, load_model(out, "denoiser"))


def blur(image):
    return functional.avg_pool2d(image, 3, 1, 1, count_include_pad=False)


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_the_neighbor2neighbor_u_net(tmp_path, backend, pings, exporter):
    network = UNet()
    denoise = exported(backend, saved(network, tmp_path / "a.onnx", (1, 3, 256, 256), exporter))
    assert denoise.model.description.multiple >= 8
    for beams in (48, 128):  # 48 is no multiple of its 32
        raw = pings[0].frame.samples[:, :beams]
        whole = torch.tensor(np.pad(raw, ((0, 334), (0, -beams % 32)), "reflect") / np.float32(255))
        with torch.no_grad():
            expected = network(whole.expand(1, 3, -1, -1))[0].mean(0).numpy()[: len(raw), :beams] * 255
        assert np.std(expected - raw) > 0.3
        np.testing.assert_allclose(denoise.guide(raw)[:-128], expected[:-128], atol=0.2)


def test_a_u_net_is_calibrated_and_runs(tmp_path, backend, recording, short_recording):
    exported(backend, saved(UNet(1, gain=0.02), tmp_path / "a.onnx", (1, 1, 64, 64), free=(0, 2, 3)))
    printed = in_process(
        "calibrate", tmp_path / "denoiser.onnx", recording, "--frames", 4, "--out", tmp_path / "b.onnx"
    )
    assert "20 of 20 in INT8" in printed
    config = settings_file(tmp_path, denoise="b.onnx")
    assert "b.onnx, INT8" in in_process(
        "process", short_recording, "--out", tmp_path / "out", "--config", config
    )


def test_keras(tmp_path, backend, pings):
    source = tmp_path / "a.onnx"
    source.write_bytes((Path(__file__).parent / "keras/denoiser.tensorflow.onnx").read_bytes())
    raw, session = pings[0].frame.samples[:900], onnxruntime.InferenceSession(source)
    (whole,) = session.run(None, {session.get_inputs()[0].name: raw[None, :, :, None] / np.float32(255)})
    np.testing.assert_allclose(
        exported(backend, source).guide(raw)[:-12], whole[0, :-12, :, 0] * 255, atol=0.06
    )


def test_one_that_predicts_noise_in_normalised_units(tmp_path, backend, pings):
    source = saved(Function(lambda image: image - blur(image)), tmp_path / "a.onnx", (1, 1, 40, 40))
    with pytest.raises(UserError, match=r"makes a simulated frame worse.*--predicts-noise"):
        exported(backend, source)
    raw = pings[0].frame.samples
    guide = exported(backend, source, "--predicts-noise", "--mean", 0.5, "--std", 0.25).guide(raw)
    np.testing.assert_allclose(guide[:-1], blur(torch.tensor(raw[None] * 1.0))[0, :-1], atol=1e-3)


def test_one_of_a_fixed_size(tmp_path, backend, pings):
    def fixed(side):
        network = Function(lambda image: blur(image) + torch.linspace(0, 1e-6, side * side).view(side, side))
        return saved(network, tmp_path / "a.onnx", (1, 1, side, side))

    with pytest.raises(UserError, match="takes only 64 × 64"):
        exported(backend, fixed(64))
    raw = pings[0].frame.samples[:, :96]
    expected = blur(torch.tensor(raw[None] * 1.0))[0]
    np.testing.assert_allclose(
        exported(backend, fixed(160)).guide(raw)[:-1, :-1], expected[:-1, :-1], atol=1e-3
    )


def test_what_has_no_seamless_form_and_what_is_no_denoiser(tmp_path, backend):
    gated = Function(lambda image: blur(image) + 0.2 * (image[:, :, :8].mean() - 0.3))
    with pytest.raises(UserError, match=r"no exact form on strips.* by up to [\d.]+ grey levels"):
        exported(backend, saved(gated, tmp_path / "a.onnx", (1, 1, 64, 64)))
    with pytest.raises(UserError, match="no denoiser: for an image of 64 × 64 it gives 1 × 1 × 62 × 62"):
        exported(backend, saved(nn.Conv2d(1, 1, 3), tmp_path / "a.onnx", (1, 1, 64, 64)))


def test_one_that_gives_nan_only_on_a_sonar_frame_is_refused(tmp_path, backend):
    # The blotches on which it is compared with its source are darker than this.
    network = Function(lambda image: blur(image) + 0 * (0.335 - image.mean()).sqrt())
    with pytest.raises(UserError, match="NaN"):
        exported(backend, saved(network, tmp_path / "a.onnx", (1, 1, 256, 128)))


def test_every_failed_check_is_told(tmp_path, backend):
    network = Function(lambda image: blur(image) + image[:, :, :8].mean())
    with pytest.raises(UserError, match=r"makes a simulated frame worse.*no exact form on strips"):
        exported(backend, saved(network, tmp_path / "a.onnx", (1, 1, 64, 64)))
