"""`build`, `doctor`, and what the loop does with their findings, on a GPU made of doubles."""

import json
import logging
import os
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest

from edge.aris.writer import RecordingWriter
from edge.commands import diagnosis
from edge.core.config import EngineSettings, ModelSettings, Settings
from edge.engines import open_backend
from edge.engines.model import BUNDLED
from edge.engines.roles import DENOISER
from edge.sources import Recording
from edge.util import hardware
from edge.util.errors import UserError
from edge.validation.choice import ready_stage
from tests.doubles import stack, tensorrt_runtime
from tests.helpers import ROOT, aris_edge, in_process, settings_file, succeeds

BUILD = "build", BUNDLED / "denoiser.onnx", "--frames", 1
habits, builds = tensorrt_runtime.habits, tensorrt_runtime.builds


@pytest.fixture
def gpu(monkeypatch):
    for module in ("edge.validation.choice", "edge.commands.diagnosis"):
        monkeypatch.setattr(f"{module}.START_UP_FRAMES", 1)
    return stack.install(monkeypatch)


def started(precision="auto"):
    """The precision in which the loop would run the denoiser."""
    with closing(open_backend(EngineSettings())) as backend:
        stage = ready_stage(backend, DENOISER, Settings(denoise=ModelSettings(precision=precision)))
        return stage.model.description.precision


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ({"fp16": "slow", "fp32": "slow"}, "int8"),
        ({"int8": "slow", "fp32": "slow"}, "fp16"),
        ({"int8": "wrong", "fp16": "unbuildable", "fp32": "slow"}, "fp32"),
    ],
)
def test_the_fastest_that_passes_is_kept_and_used(gpu, given, kept):
    habits.update(given)
    printed = in_process(*BUILD)
    assert "1 seeded, simulated frames" in printed
    assert printed.split()[-2:] == ["Kept", kept.upper()]
    assert printed.count("FAILS") == 2 * (kept == "fp32")
    builds.clear()
    assert started() == kept
    assert not builds


def test_no_engine_that_fails_is_ever_used(gpu):
    habits.update(dict.fromkeys(("int8", "fp16", "fp32"), "wrong"))
    for attempt in (started, lambda: in_process(*BUILD), started):
        with pytest.raises(UserError, match=r"no engine that may be used. INT8: [\d.]+ dB against FP32"):
            attempt()
    del habits["fp32"]
    assert started() == "fp32"
    with pytest.raises(UserError, match="no engine that may be used"):
        started("fp16")


def test_a_rebuilt_engine_is_judged_again(gpu, cache):
    habits.update(fp16="slow", fp32="slow")
    assert started() == "int8"
    for file in cache.glob("*.engine"):
        file.write_bytes(file.read_bytes()[:-1])
    habits.update(int8="wrong", fp16="")
    assert started() == "fp16"
    for file in cache.glob("*.record*"):
        file.write_bytes(b"{")
    assert started() == "fp16"


def test_nan_on_the_users_frames_bars_a_precision_even_after_an_upgrade(
    gpu, monkeypatch, recording, tmp_path
):
    source = Recording(recording)
    with closing(RecordingWriter(tmp_path / "bright.aris", source.file_header)) as writer:
        for frame, level in zip(source, (0, 190), strict=False):
            writer.write(frame.header, replace(frame, samples=frame.samples // 4 + level).samples)
    habits.update(fp16="nan", int8="slow", fp32="slow")
    assert started() == "fp16"
    printed = in_process(*BUILD, "--frames", 2, "--on", tmp_path / "bright.aris")
    assert "2 frames of bright.aris" in printed
    assert "FAILS: it gives NaN" in printed
    monkeypatch.setattr(tensorrt_runtime, "__version__", "11.2.0")
    assert started() != "fp16"
    in_process(*BUILD, "--on", recording)
    assert started() == "fp16"


def test_the_commands_as_processes(short_recording, tmp_path):
    def on_doubles(*arguments):
        command = [sys.executable, "-m", "tests.doubles.stack", *map(str, arguments)]
        environment = os.environ | {"ENGINE_HABITS": "int8=unbuildable fp16=unbuildable"}
        return subprocess.run(command, cwd=ROOT, env=environment, text=True, capture_output=True, check=True)

    printed = on_doubles("build", "--frames", 1).stdout
    assert all(f"{name}.onnx" in printed for name in ("denoiser", "boxes", "objectness.int8", "matcher"))
    done = on_doubles("process", short_recording, "--out", tmp_path)
    assert "building" not in done.stderr
    run = json.loads((tmp_path / "run.json").read_text())
    assert (run["backend"], run["precisions"]) == (
        "TensorRT 11.0.0 on a test double",
        {"denoiser": "fp32", "proposer": "fp32", "matcher": "fp32"},
    )
    assert all(
        words in (tmp_path / "report.html").read_text() for words in (run["backend"], "denoiser.onnx, FP32")
    )


def test_precisions_on_the_cpu(tmp_path):
    assert [started(), started("fp32")] == ["int8", "fp32"]
    with pytest.raises(UserError, match="set to fp16, which needs the GPU"):
        started("fp16")
    DENOISER.reference(Settings()).save(tmp_path / "plain.onnx")
    with pytest.raises(UserError, match="no INT8 ranges"), closing(open_backend(EngineSettings())) as backend:
        ready_stage(backend, DENOISER, Settings(denoise=ModelSettings(str(tmp_path / "plain.onnx"), "int8")))


def test_the_cpu_is_never_a_silent_fallback(monkeypatch, tmp_path, caplog):
    monkeypatch.setattr(hardware, "gpu_obstacle", lambda: "pycuda is not installed")
    monkeypatch.setattr(hardware, "driver_obstacle", lambda: None)
    monkeypatch.setattr(hardware, "JETSON_MARK", tmp_path / "release")
    with caplog.at_level(logging.WARNING):
        assert open_backend(EngineSettings()).name.endswith("CPU, not the GPU, as pycuda is not installed")
    assert "pycuda is not installed" in caplog.text
    with pytest.raises(UserError, match="pycuda is not installed"):
        open_backend(EngineSettings("tensorrt"))
    monkeypatch.setattr("platform.release", lambda: "5.15.148-tegra")  # as in a container
    with pytest.raises(UserError, match="--backend cpu"):
        open_backend(EngineSettings())
    assert open_backend(EngineSettings("cpu")).name.endswith("CPU")


def test_doctor_on_a_machine_without_a_gpu(tmp_path):
    printed = succeeds("doctor", "--backend", "cpu").stdout
    assert all(word in printed for word in ("on the CPU", "dB against FP32", "of proposals agree"))
    done = aris_edge(
        "doctor", "--backend", "cpu", "--config", settings_file(tmp_path, proposals=BUNDLED / "denoiser.onnx")
    )
    assert done.returncode == 1
    assert "Fix: mend `model` or `precision` under [proposals]" in done.stdout


@pytest.fixture
def jetson(gpu, monkeypatch, tmp_path):
    """A sound board, whose packages a test may then break."""
    files = {
        "release": "",
        "nvpmodel": "#!/bin/sh\necho 'NV Power Mode: 15W'; echo 2",
        "path/tensorrt.py": "__version__ = '10.3.0'",
        "path/pycuda/__init__.py": "VERSION_TEXT = '2026.1'",
        "path/pycuda/driver.py": "",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    (tmp_path / "nvpmodel").chmod(0o755)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "path"))
    for name, value in {"JETSON_MARK": tmp_path / "release", "NVPMODEL": tmp_path / "nvpmodel"}.items():
        monkeypatch.setattr(hardware, name, value)
    monkeypatch.setattr(hardware, "driver_obstacle", lambda: None)
    monkeypatch.setattr(diagnosis, "SYSTEM_PACKAGES", tmp_path)
    monkeypatch.setattr("os.geteuid", lambda: 0)
    return tmp_path


def test_doctor_on_a_sound_board_and_after_an_engine_goes_wrong(jetson):
    habits.update(int8="unbuildable", fp16="unbuildable")
    found = {each.subject: each for each in diagnosis.findings(Settings())}
    assert not any(each.fix for each in found.values())
    assert (found["TensorRT"].state, found["pycuda"].state, found["Power mode"].state[:4]) == (
        "10.3.0",
        "2026.1",
        "15W.",
    )
    assert {"Driver", "Groups", "CUDA kernels", "Denoiser", "Proposer"} < set(found)
    habits.update(fp32="wrong")
    assert [each.subject for each in diagnosis.findings(Settings()) if each.fix] == [
        "Denoiser",
        "Proposer",
        "Matcher",
    ]


def test_doctor_names_the_fix_for_each_fault(jetson, monkeypatch):
    (jetson / "path/tensorrt.py").write_text("__version__ = '8.6.2'")
    (jetson / "path/pycuda/driver.py").write_text("import os; os.abort()")
    (jetson / "python3.10/dist-packages/tensorrt").mkdir(parents=True)
    monkeypatch.setattr(diagnosis, "find_spec", lambda name: None)
    monkeypatch.setattr(hardware, "driver_obstacle", lambda: "no NVIDIA driver is installed")
    monkeypatch.setattr("os.geteuid", lambda: 1000)
    monkeypatch.setattr("grp.getgrall", lambda: [SimpleNamespace(gr_name="render", gr_gid=54321)])
    monkeypatch.setenv("XDG_CACHE_HOME", str(jetson / "release"))
    fixes = {each.subject: each.fix for each in diagnosis.findings(Settings()) if each.fix}
    expected = {
        "Cache": "XDG_CACHE_HOME",
        "Groups": "usermod -aG render",
        "Driver": "nvidia-jetpack",
        "System packages": "--system-site-packages",
        "TensorRT": "10.3 to 11",
        "pycuda": "nvcc",
    }
    assert fixes.keys() == expected.keys()
    assert all(words in fixes[subject] for subject, words in expected.items())
