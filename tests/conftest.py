"""The product's modules are imported inside fixtures, so that a test in tests/gpu needs only what it uses."""

import json
import os
import subprocess
from contextlib import ExitStack, closing
from ctypes.util import find_library
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import pytest

import edge  # noqa: F401 - it must come before any test imports onnxruntime

if find_spec("hypothesis"):
    from hypothesis import settings

    settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
    settings.load_profile("seeded")

if not find_library("cuda"):  # numba reads this once, when it is imported
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"

# Each worker has one core. The threads of torch and OpenBLAS would spin on the other's.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# The long files start first, so that the workers end together. Those that never wait in real time lead, since
# in CI they run beside the installer's check.
FIRST = (
    "tests/export/test_recipes.py",
    "tests/export/test_matchers.py",
    "tests/calib/",
    "tests/edge/navigation/test_fusion.py",
    "tests/export/",
    "tests/edge/stages/",
    "tests/test_offline_cores.py",
    "tests/edge/validation/",
    "tests/edge/console/",
    "tests/edge/live/",
    "tests/edge/tether/",
    "tests/edge/commands/",
    "tests/edge/sonar/test_sonar.py",
    "tests/bench/",
    "tests/edge/outputs/",
    "tests/released/",
    "tests/test_",
    "tests/gpu/",
    "tests/edge/mapping/",
    "tests/edge/engines/",
    "tests/edge/test_",
    "tests/systemd/",
    "tests/edge/messages/",
)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: [*map(item.nodeid.startswith, FIRST), True].index(True))


@pytest.hookimpl(wrapper=True)
def pytest_runtestloop():
    """In CI, the second worker starts when the installer's check has given up its lock on the second core."""
    if os.environ.get("PYTEST_XDIST_WORKER") == "gw1" and (lock := os.environ.get("ARIS_EDGE_SECOND_CORE")):
        subprocess.run(["flock", lock, "true"], check=True)
    return (yield)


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


@pytest.fixture(scope="module", autouse=True)
def seabeds(request):
    """Each is made once, except in the simulator's own tests and in tests/gpu."""
    with pytest.MonkeyPatch.context() as patch:
        if request.path.parent.name not in ("simulator", "gpu"):
            from tests.seabeds import kept_seabed

            patch.setattr("edge.simulator.dive.make_seabed", kept_seabed)
        yield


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


@pytest.fixture(scope="session")
def short_recording(recording, tmp_path_factory):
    """The first eight frames of `recording`, for tests in which the length plays no part."""
    from edge.aris.writer import RecordingWriter
    from edge.sources import Recording

    path = tmp_path_factory.mktemp("short") / recording.name
    with closing(RecordingWriter(path, (source := Recording(recording)).file_header)) as writer:
        for frame in islice(source, 8):
            writer.write(frame.header, frame.samples)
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
