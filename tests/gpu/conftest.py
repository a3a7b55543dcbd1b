"""`python -m pytest tests/gpu` runs each test on as much of the real stack as the machine has."""

import os

import pytest

from edge.util.hardware import driver_obstacle

SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"


@pytest.fixture
def real_gpu():
    if obstacle := driver_obstacle():
        pytest.skip(obstacle)
    if SIMULATED:
        pytest.skip("NUMBA_ENABLE_CUDASIM is set")


@pytest.fixture
def simulator(monkeypatch):
    """numba's simulator makes a Python thread of each CUDA thread, so the launches are kept small."""
    if not SIMULATED:
        pytest.skip("the real GPU is used: NUMBA_ENABLE_CUDASIM=1 runs the simulator")
    for name, value in {"GRID": (2, 1), "BLOCK": (1, 2), "NMS_THREADS": 4}.items():
        monkeypatch.setattr(f"edge.kernels.cuda.{name}", value)
