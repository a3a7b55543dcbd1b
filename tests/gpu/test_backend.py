"""The GPU back end: through doubles anywhere, and with as much of the real stack as the machine has."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

for needed in ("msgspec", "onnxruntime", "cv2", "rich", "tifffile", "numba.cuda"):
    pytest.importorskip(needed)

from edge.core.config import ProposalSettings, Settings
from edge.core.frame import Geometry
from edge.engines.precision import in_precision
from edge.engines.roles import DENOISER, PROPOSER, models_at_hand
from edge.pipeline import Pipeline
from edge.stages.denoise import Denoiser
from edge.stages.propose import Proposer
from edge.util.errors import UserError
from edge.validation.choice import validate
from edge.validation.samples import simulated_samples
from tests.doubles import cuda_driver, numba_device, stack, tensorrt_runtime

EAGER = ProposalSettings(threshold=0.2)


@pytest.fixture(
    params=["doubles", *(pytest.param(real, marks=pytest.mark.gpu) for real in ("pycuda", "tensorrt"))]
)
def gpu(request, monkeypatch):
    if request.param == "doubles":
        return stack.install(monkeypatch)
    request.getfixturevalue("real_gpu")
    pytest.importorskip("pycuda.driver")
    tensorrt = pytest.importorskip("tensorrt") if request.param == "tensorrt" else tensorrt_runtime
    return stack.install(monkeypatch, tensorrt, real_gpu=True)


@pytest.fixture
def doubles(monkeypatch):
    return stack.install(monkeypatch)


def front(backend, proposals=EAGER):
    """From a frame to its denoised samples and proposals, in FP32."""
    denoise = Denoiser(backend, DENOISER.reference(Settings()))
    propose = Proposer(backend, PROPOSER.reference(Settings()), proposals)
    return lambda frame: (denoise(frame).samples, propose(frame, denoise.resident))


def resampled(frame, rows, every):
    old = frame.geometry
    step = old.range_step * old.sample_count / rows
    samples = frame.samples[np.arange(rows) * old.sample_count // rows, ::every]
    return replace(
        frame, samples=samples, geometry=Geometry(old.range_start, step, rows, old.bearings[::every])
    )


def assert_alike(ours, reference):
    np.testing.assert_allclose(ours[0], reference[0].astype(int), atol=1)
    assert ours[1][0].score == pytest.approx(reference[1][0].score, abs=0.01)
    assert ours[1][0].box == pytest.approx(reference[1][0].box, abs=0.06)


def test_it_gives_the_cpus_results_as_the_geometry_changes(gpu, backend, pings):
    frames = [
        pings[0].frame,
        resampled(pings[1].frame, 4000, 2),
        resampled(pings[2].frame, 200, 1),
        pings[3].frame,
    ]
    with closing(gpu.GpuBackend()) as on_gpu:
        ours, reference = front(on_gpu), front(backend)
        for frame in frames:
            assert_alike(ours(frame), reference(frame))
    assert not cuda_driver.contexts


@pytest.mark.gpu
@pytest.mark.timeout(3600)
def test_every_bundled_model_passes_in_every_precision(real_gpu, monkeypatch):
    pytest.importorskip("pycuda.driver")
    gpu = stack.install(monkeypatch, pytest.importorskip("tensorrt"), real_gpu=True)
    with closing(gpu.GpuBackend()) as backend:
        for model in models_at_hand(Settings()):
            outcomes = validate(backend, model, simulated_samples(12), Settings()).outcomes
            assert [name for name, each in outcomes.items() if each.passed] == ["int8", "fp16", "fp32"]


@pytest.mark.gpu
def test_no_frame_compiles_a_kernel_that_the_start_did_not(real_gpu, monkeypatch, pings):
    """numba compiles for each type of argument, and an array with one row could be typed apart."""
    pytest.importorskip("pycuda.driver")
    from edge.kernels import cuda

    with closing(stack.install(monkeypatch, real_gpu=True).GpuBackend()) as backend:
        kernels = [each for each in vars(cuda).values() if isinstance(each, type(cuda._suppress))]
        compiled = [list(kernel.signatures) for kernel in kernels]
        run = front(backend, ProposalSettings(threshold=0, max_proposals=1))
        for rows in (128, 946, 2000):
            assert len(run(resampled(pings[0].frame, rows, 1))[1]) == 1
    assert [list(kernel.signatures) for kernel in kernels] == compiled


def test_the_stages_drive_the_cuda_kernels(doubles, simulator, monkeypatch, backend, pings):
    from numba import cuda

    from edge.kernels.cuda import CudaKernels

    frame = resampled(pings[0].frame, 120, 2)
    with closing(doubles.GpuBackend()) as on_gpu:
        ours = front(on_gpu)
        monkeypatch.setattr("edge.kernels.cuda.GRID", (1, 1))
        monkeypatch.setattr(numba_device.Kernels, "forms", CudaKernels(cuda.stream(), frame.samples.size))
        assert_alike(ours(frame), front(backend)(frame))


def test_a_frame_is_uploaded_once_and_nothing_is_allocated(doubles, pings):
    with closing(doubles.GpuBackend()) as backend:
        run = front(backend)
        run(pings[0].frame)
        cuda_driver.events.clear()
        run(pings[1].frame)
        steady = list(cuda_driver.events)
        run(resampled(pings[2].frame, 8192, 1))
        assert not {"allocate", "pin"} & {event[0] for event in cuda_driver.events}
    size = pings[1].frame.samples.size
    assert [event[0] for event in steady] == [
        *(
            "upload",
            "cut_strips",
            *["engine"] * 4,
            "join_strips",
            "guided_filter",
            "download",
            "download",
            "wait",
        ),
        *("thin", "scan_convert", "engine", "suppress", "download", "download", "wait"),
    ]
    # The denoised frame comes back for the tracker. Besides that, only the best boxes and two flags do.
    assert [event[1] for event in steady if "load" in event[0]] == [size, size, 4, 30 * 6 * 4, 4]
    assert len({event[-1] for event in steady}) == 1


def test_closing_waits_then_frees_everything(doubles, pings):
    backend = doubles.GpuBackend()
    run = front(backend)
    run(pings[0].frame)
    buffer = backend.buffer(10, np.uint8)
    buffer.upload(np.arange(10, dtype=np.uint8))  # still queued
    assert cuda_driver.allocations
    backend.close()
    assert not (cuda_driver.allocations or cuda_driver.contexts)


def test_a_failed_gpu_is_one_error_and_still_gives_up_its_context(doubles):
    def fail():
        raise cuda_driver.Error("an illegal memory access was encountered")

    backend = doubles.GpuBackend()
    backend._stream.pending.append(fail)
    with pytest.raises(UserError, match="the GPU failed: an illegal memory access"):
        backend.close()
    assert not cuda_driver.contexts


def test_a_wrong_kernel_is_refused_at_the_start(doubles, monkeypatch):
    monkeypatch.setattr(numba_device.Kernels, "thin", lambda *arguments: None, raising=False)
    with pytest.raises(UserError, match="CUDA forms of thin do not"):
        doubles.GpuBackend()
    assert not cuda_driver.contexts


def test_engines_are_cached_by_model_precision_shape_version_and_gpu(doubles, monkeypatch):
    model, other = DENOISER.reference(Settings()), DENOISER.reference(Settings())
    other.graph.graph.initializer[0].doc_string = "retrained"

    def builds(model, shape=(64, 48)):
        before = len(tensorrt_runtime.builds)
        with closing(doubles.GpuBackend()) as backend:
            assert backend.load(model, shape).output_shape == (1, 1, *shape)
        return len(tensorrt_runtime.builds) - before

    assert [builds(model), builds(model)] == [1, 0]
    assert [builds(other), builds(in_precision(model, "fp16")), builds(model, (64, 96))] == [1, 1, 1]
    monkeypatch.setitem(cuda_driver.gpu, "multiprocessors", 16)
    assert [builds(model), builds(model)] == [1, 0]
    monkeypatch.setattr(tensorrt_runtime, "__version__", "11.1.0")
    assert [builds(model), builds(model)] == [1, 0]


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:9000] + b"x" + data[9001:]]
)
def test_a_damaged_engine_is_rebuilt_and_never_loaded(doubles, cache, damage):
    with closing(doubles.GpuBackend()) as backend:
        first = backend.load(DENOISER.reference(Settings()), (64, 48))
        (file,) = cache.iterdir()
        file.write_bytes(damage(file.read_bytes()))
        assert backend.load(DENOISER.reference(Settings()), (64, 48)).digest != first.digest
    assert list(cache.iterdir()) == [file]


@pytest.mark.parametrize(("version", "build"), [("10.3.0", (0, {"int8", "fp16"})), ("11.0.0", (1, set()))])
def test_int8_is_weakly_typed_only_under_tensorrt_10(doubles, monkeypatch, version, build):
    monkeypatch.setattr(tensorrt_runtime, "__version__", version)
    for precision in ("int8", "fp16"):
        doubles.build_plan(PROPOSER.model(Settings()).graph, precision, "")
    assert [(each.typing, each.flags) for each in tensorrt_runtime.builds] == [build, (1, set())]


def test_nan_in_flight_is_a_fault_and_spares_the_frame(doubles, monkeypatch, pings):
    monkeypatch.setattr("edge.validation.choice.START_UP_FRAMES", 1)
    tensorrt_runtime.habits.update(dict.fromkeys(("int8", "fp16", "fp32"), "nan"))
    frame = pings[0].frame
    with closing(doubles.GpuBackend()) as backend:
        pipeline = Pipeline(backend, Settings())
        pipeline.perceive(frame)
        assert pipeline.fault is None
        bright = pipeline.perceive(replace(frame, samples=frame.samples // 4 + 190))
        pipeline.perceive(frame)
    assert bright.denoised.samples.min() > 180
    assert pipeline.fault.count("gave NaN on 1 frames") == 2
