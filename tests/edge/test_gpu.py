"""The GPU back end: through doubles anywhere, and with as much of the real stack as the machine has."""

import importlib
import sys
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

import edge.engines
from edge.config import EngineSettings, Settings
from edge.engines import driver_obstacle, open_backend
from edge.engines.model import BUNDLED, load_model
from edge.errors import UserError
from edge.pipeline import Pipeline
from edge.stages.fan import FAN_SHAPE, fan_image
from tests.doubles import cuda_driver, tensorrt_runtime

MODELS = [("denoiser.onnx", "denoiser", (256, 128)), ("objectness.int8.onnx", "objectness", FAN_SHAPE)]


@pytest.fixture
def load(monkeypatch, tmp_path):
    """Imports one of the GPU modules afresh, over the given libraries."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def module(name, tensorrt, cuda=None):
        monkeypatch.setitem(sys.modules, "tensorrt", tensorrt)
        if cuda is cuda_driver:
            monkeypatch.setitem(sys.modules, "pycuda", SimpleNamespace(driver=cuda))
            monkeypatch.setitem(sys.modules, "pycuda.driver", cuda)
        return importlib.import_module(f"edge.engines.{name}")

    tensorrt_runtime.builds.clear()
    yield module
    for name in ("gpu", "gpu_build"):
        sys.modules.pop(f"edge.engines.{name}", None)


@pytest.fixture(
    params=["doubles", *(pytest.param(real, marks=pytest.mark.gpu) for real in ("pycuda", "tensorrt"))]
)
def gpu(request, load):
    if request.param == "doubles":
        return load("gpu", tensorrt_runtime, cuda_driver)
    if obstacle := driver_obstacle():
        pytest.skip(obstacle)
    pytest.importorskip("pycuda.driver")
    return load("gpu", pytest.importorskip("tensorrt") if request.param == "tensorrt" else tensorrt_runtime)


def test_the_pipeline_gives_the_cpus_results(gpu, backend, pings):
    with closing(gpu.GpuBackend()) as on_gpu:
        pipelines = Pipeline(on_gpu, Settings()), Pipeline(backend, Settings())
        for ping in pings[:3]:
            ours, reference = (pipeline.perceive(ping.frame) for pipeline in pipelines)
            np.testing.assert_allclose(ours.denoised.samples, reference.denoised.samples.astype(int), atol=1)
            assert ours.result.pose.pose == pytest.approx(reference.result.pose.pose, abs=1e-3)
            scores = [pipeline.propose.scores(fan_image(reference.denoised)) for pipeline in pipelines]
            assert scores[1].max() > 0.3
            np.testing.assert_allclose(*scores, atol=0.05)
    assert not cuda_driver.contexts


def test_buffers_on_the_device_are_used_in_place(gpu, pings):
    pixels = pings[0].frame.samples[:256]
    expected, fetched = np.zeros((2, 256, 128), np.float32)
    with closing(gpu.GpuBackend()) as backend:
        engine = backend.load(load_model(BUNDLED / "denoiser.onnx", "denoiser"), pixels.shape)
        memory = [gpu.cuda.mem_alloc(array.nbytes) for array in (pixels, fetched)]
        gpu.cuda.memcpy_htod(memory[0], pixels)
        engine.run(
            *(SimpleNamespace(__cuda_array_interface__={"data": (int(each), False)}) for each in memory)
        )
        gpu.cuda.memcpy_dtoh(fetched, memory[1])
        engine.run(pixels, expected)
        del memory
    assert expected.std() > 0.01
    np.testing.assert_array_equal(fetched, expected)


def test_engines_are_cached_by_shape_and_rebuilt_when_damaged(load, tmp_path):
    model = load_model(BUNDLED / "denoiser.onnx", "denoiser")
    with closing(load("gpu", tensorrt_runtime, cuda_driver).GpuBackend()) as backend:
        for shape in ((64, 48), (64, 96), (64, 48)):
            backend.load(model, shape)
        assert len(tensorrt_runtime.builds) == 2
        for file in tmp_path.rglob("*.engine"):
            file.write_bytes(b"damaged")
        assert backend.load(model, (64, 48)).output_shape == (1, 1, 64, 48)
        assert len(tensorrt_runtime.builds) == 3


@pytest.mark.parametrize(("version", "build"), [("10.3.0", (0, {"int8", "fp16"})), ("11.0.0", (1, set()))])
def test_int8_is_weakly_typed_only_under_tensorrt_10(load, monkeypatch, version, build):
    monkeypatch.setattr(tensorrt_runtime, "__version__", version)
    load("gpu_build", tensorrt_runtime).build_plan(
        load_model(BUNDLED / MODELS[1][0], "objectness").graph, "int8", ""
    )
    assert tensorrt_runtime.builds == [build]


@pytest.mark.parametrize(("name", "kind", "shape"), MODELS)
def test_nvidias_parser_and_builder_accept_the_bundled_models(load, name, kind, shape):
    build_plan = load("gpu_build", pytest.importorskip("tensorrt_rtx")).build_plan
    model = load_model(BUNDLED / name, kind)
    graph = model.for_pixels(shape)
    assert len(build_plan(graph, model.description.precision, name)) > 10_000
    graph.graph.node[-1].op_type = "Unheard"
    with pytest.raises(UserError, match="cannot read"):
        build_plan(graph, model.description.precision, name)


def test_a_jetson_never_falls_back_to_the_cpu_unasked(monkeypatch, tmp_path):
    monkeypatch.setattr(edge.engines, "gpu_obstacle", lambda: "pycuda is not installed")
    monkeypatch.setattr(edge.engines, "_JETSON_MARK", tmp_path / "release")
    assert "CPU" in open_backend(EngineSettings()).name
    with pytest.raises(UserError, match="pycuda is not installed"):
        open_backend(EngineSettings("tensorrt"))
    (tmp_path / "release").touch()
    with pytest.raises(UserError, match="--backend cpu"):
        open_backend(EngineSettings())
    assert "CPU" in open_backend(EngineSettings("cpu")).name
