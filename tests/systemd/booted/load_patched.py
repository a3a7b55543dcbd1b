"""Runs a network on onnxruntime as it is loaded on an Arm board with cores offline."""

from pathlib import Path
from unittest.mock import patch

from edge.core.config import Settings
from edge.engines.roles import DENOISER

with patch("platform.machine", return_value="aarch64"):
    from edge.engines.cpu import CpuBackend

CpuBackend(threads=2).load(DENOISER.model(Settings()), (64, 128))
assert "memfd:onnxruntime" in Path("/proc/self/maps").read_text()
