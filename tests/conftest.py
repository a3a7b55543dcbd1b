"""The product's modules are imported inside fixtures, so that a test in tests/gpu needs only what it uses."""

import json
import os
import subprocess
from contextlib import ExitStack
from ctypes.util import find_library
from importlib.util import find_spec
from pathlib import Path

import pytest

import edge  # noqa: F401 - it must come before any test imports onnxruntime

if find_spec("hypothesis"):
    from hypothesis import settings

    settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
    settings.load_profile("seeded")

if not find_library("cuda"):  # numba reads this once, when it is imported
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI has everything but a GPU, so any other skip there is a failure."""
    report = yield
    if report.skipped and os.environ.get("ARIS_EDGE_NO_SKIPS") and not item.get_closest_marker("gpu"):
        report.outcome, report.longrepr = "failed", f"must not skip in CI: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """Each test starts with no built engines, and leaves the user's alone."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    return folder / "aris-edge" / "engines"


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("ARIS_EDGE_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the real sonar data is absent: set ARIS_EDGE_DATA to its folder")
    return folder


@pytest.fixture(scope="session")
def sequences(data):
    return json.loads((data / "watertank/recordings/sequences.json").read_bytes())


@pytest.fixture(scope="session")
def backend():
    from edge.engines.cpu import CpuBackend

    return CpuBackend(threads=2)


@pytest.fixture(scope="session")
def denoise(backend):
    from edge.core.config import Settings
    from edge.engines.roles import DENOISER
    from edge.stages.denoise import Denoiser

    return Denoiser(backend, DENOISER.model(Settings()))


@pytest.fixture(scope="session")
def matcher(backend):
    from edge.core.config import Settings
    from edge.engines.roles import MATCHER
    from edge.stages.match import Matcher

    return Matcher(backend, MATCHER.model(Settings()))


@pytest.fixture(scope="session")
def dive():
    from edge.simulator.dive import Dive

    return Dive(frames=40, seed=7)


@pytest.fixture(scope="session")
def pings(dive):
    return list(dive)


@pytest.fixture(scope="session")
def recording(dive, tmp_path_factory):
    from edge.simulator.files import write_dive

    path = tmp_path_factory.mktemp("dive") / "dive.aris"
    write_dive(dive, path)
    return path


@pytest.fixture
def real_build(monkeypatch):
    """Builds a model's engine with NVIDIA's parser and builder, which TensorRT-RTX runs without a GPU."""
    from tests.doubles import stack

    build_plan = stack.install(monkeypatch, pytest.importorskip("tensorrt_rtx")).build_plan
    monkeypatch.setattr("edge.util.hardware.gpu_obstacle", lambda: "this engine cannot run here")
    return lambda model, shape: build_plan(model.for_pixels(shape), model.description.precision, model.name)


@pytest.fixture
def start():
    """Starts commands as processes, which are killed after the test."""
    from tests.helpers import COMMAND, ROOT

    with ExitStack() as stack:

        def process(*arguments, command=COMMAND):
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            child = stack.enter_context(subprocess.Popen([*command, *map(str, arguments)], cwd=ROOT, **pipes))
            stack.callback(child.kill)
            return child

        yield process
