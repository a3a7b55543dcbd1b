"""The CUDA kernels against their CPU forms. These need only numba-cuda and msgspec."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from edge.kernels import host
from edge.kernels.examples import Sent, disagreeing, examples

cuda = pytest.importorskip("numba.cuda")


def wrong_kernels(seed, shape, patch=None):
    from edge.kernels.cuda import CudaKernels

    stream = cuda.stream()

    def send(values):
        array = cuda.to_device(values.copy())
        return Sent(array, lambda: stream.synchronize() or array.copy_to_host())

    kernels = CudaKernels(stream, shape[0] * shape[1])
    vars(kernels).update(patch or {})
    return disagreeing(kernels, send, seed, shape)


@pytest.mark.parametrize(("seed", "shape"), [(0, (21, 14)), (1, (8, 31)), (2, (33, 9))])
def test_in_the_simulator(simulator, seed, shape):
    assert wrong_kernels(seed, shape) == []


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(33, 48), (946, 128), (2000, 48), (8192, 512)])
def test_on_the_gpu(real_gpu, shape):
    assert wrong_kernels(3, shape) == []


def test_the_comparison_covers_every_kernel_and_can_fail(simulator):
    assert {name for name, _ in examples(0, 8, 8)} == set(host.__all__)
    assert wrong_kernels(0, (9, 8), dict.fromkeys(host.__all__, lambda *arguments: None)) == host.__all__


def test_they_compile_for_orin(tmp_path):
    compiler = pytest.importorskip("nvidia.cuda_nvcc", reason="the `builder` extra has the compiler")
    script, environment = Path(__file__).with_name("write_ptx.py"), os.environ | {"NUMBA_ENABLE_CUDASIM": "0"}
    subprocess.run([sys.executable, script, tmp_path], check=True, env=environment)
    files = sorted(tmp_path.glob("*.ptx"))
    assert len(files) == len(host.__all__) + 1  # the guided filter has two passes
    for file in files:
        assert ".target sm_87" in file.read_text()
        assembler = Path(compiler.__path__[0], "bin", "ptxas")
        subprocess.run([assembler, "-arch=sm_87", file, "-o", file.with_suffix(".cubin")], check=True)


def test_the_benchmark_launches_them(simulator):
    kernels = pytest.importorskip("bench.parts.kernels")
    for name, arguments in examples(0, 8, 8):
        assert kernels.cuda_time(kernels.Case(name, getattr(host, name), arguments, {}), rounds=1) > 0


@pytest.mark.gpu
def test_the_benchmark_times_them_on_the_gpu(real_gpu, request):
    kernels = pytest.importorskip("bench.parts.kernels")  # before `pings`, which needs OpenCV too
    rows = kernels.time_kernels(request.getfixturevalue("pings")[0].frame, 1, on_gpu=True)
    assert sum(bool(row.cuda_ms) for row in rows) == len(host.__all__) + 1  # NMS is timed at two sizes
