from contextlib import closing

import cv2
import numpy as np
import onnxruntime
import pytest

from bench.scoring.denoising import contrast_kept, denoising_psnr
from bench.scoring.runs import read_runs
from edge.core.config import Settings
from edge.engines.cpu import CpuBackend
from edge.engines.roles import DENOISER
from edge.simulator.dive import SONARS, Dive
from edge.stages.denoise import Denoiser


def best_blur_error(ping):
    blurs = (
        cv2.GaussianBlur(ping.frame.samples, (0, 0), sigmaX=x, sigmaY=y) for x in (0.5, 1) for y in (1, 2, 3)
    )
    return min(error(blurred, ping) for blurred in blurs)


def error(samples, ping):
    return np.mean((samples - ping.clean.astype(float)) ** 2)


@pytest.mark.parametrize("speckle", ["white", "correlated"])
@pytest.mark.parametrize("model", SONARS)
def test_it_beats_the_best_blur_on_simulated_speckle(denoise, speckle, model):
    (ping,) = Dive(1, SONARS[model], speckle, seed=21)
    assert error(denoise(ping.frame).samples, ping) < best_blur_error(ping)


def test_it_beats_a_blur_on_real_frames(data, denoise):
    methods = {
        "blur": lambda frame: cv2.GaussianBlur(frame.samples, (0, 0), sigmaX=1, sigmaY=2),
        "ours": lambda frame: denoise(frame).samples,
    }
    scores = denoising_psnr(read_runs(data / "watertank", "test").values(), methods)
    assert scores["ours"] > scores["blur"] + 0.6


@pytest.mark.parametrize("speckle", ["white", "correlated"])
def test_thin_targets_keep_their_contrast_and_the_guided_filter_adds_to_it(denoise, speckle):
    network, whole = (
        contrast_kept(method, speckle, 12, 8)
        for method in (lambda frame: denoise.guide(frame.samples), lambda frame: denoise(frame).samples)
    )
    assert max(0.9, network + 0.004) < whole < 1.05


@pytest.mark.parametrize("rows", [128, 288, 289, 488, 946, 2001])
def test_strips_join_without_seams(backend, rows):
    model = DENOISER.reference(Settings())
    raw = np.random.default_rng(rows).integers(40, 140, (rows, 64), np.uint8)
    even = raw[None, None, : rows // 2 * 2] / np.float32(255)
    whole = (
        onnxruntime.InferenceSession(model.graph.SerializeToString()).run(None, {"image": even})[0][0, 0]
        * 255
    )
    np.testing.assert_allclose(
        Denoiser(backend, model).guide(raw)[: rows - 20], whole[: rows - 20], atol=0.01
    )


@pytest.mark.parametrize("builds", [False, True], ids=["fitted", "fixed"])
def test_any_count_of_beams_joins_without_seams_and_a_gpu_builds_nothing_for_it(builds):
    model, backend = DENOISER.reference(Settings()), CpuBackend(1)
    backend.builds = builds  # a GPU's layout of strips
    denoise, whole = Denoiser(backend, model), onnxruntime.InferenceSession(model.graph.SerializeToString())
    if builds:
        backend.load = None
    for beams in (50, 130, 220, 256, 512):
        raw = np.random.default_rng(beams).integers(40, 140, (64, beams), np.uint8)
        expected = whole.run(None, {"image": raw[None, None] / np.float32(255)})[0][0, 0] * 255
        np.testing.assert_allclose(denoise.guide(raw)[:-20, :-20], expected[:-20, :-20], atol=0.01)


@pytest.mark.parametrize("rows", [32, 270, 289, 1044, 4096, 8192])
def test_the_number_of_threads_changes_no_sample(denoise, rows):
    raw = np.random.default_rng(rows).integers(40, 140, (rows, 48), np.uint8)
    for threads in (1, 7):
        with closing(CpuBackend(threads)) as backend:
            np.testing.assert_array_equal(Denoiser(backend, denoise.model).guide(raw), denoise.guide(raw))
