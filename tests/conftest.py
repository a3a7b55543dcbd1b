import json
import os
from pathlib import Path

import pytest
from hypothesis import settings

from edge.config import DenoiseSettings
from edge.engines.cpu import CpuBackend
from edge.simulator.dive import Dive
from edge.simulator.files import write_dive
from edge.stages.denoise import Denoiser
from tests.helpers import ROOT

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI has everything but a GPU, so any other skip there is a failure."""
    report = yield
    if report.skipped and os.environ.get("ARIS_EDGE_NO_SKIPS") and not item.get_closest_marker("gpu"):
        report.outcome, report.longrepr = "failed", f"must not skip in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("ARIS_EDGE_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the real sonar data is absent: set ARIS_EDGE_DATA to its folder")
    return folder


@pytest.fixture(scope="session")
def sequences(data):
    return json.loads((data / "watertank/recordings/sequences.json").read_bytes())


@pytest.fixture(scope="session")
def backend():
    return CpuBackend(threads=2)


@pytest.fixture(scope="session")
def denoise(backend):
    return Denoiser(backend, DenoiseSettings())


@pytest.fixture(scope="session")
def dive():
    return Dive(frames=40, seed=7)


@pytest.fixture(scope="session")
def pings(dive):
    return list(dive)


@pytest.fixture(scope="session")
def recording(dive, tmp_path_factory):
    path = tmp_path_factory.mktemp("dive") / "dive.aris"
    write_dive(dive, path)
    return path
