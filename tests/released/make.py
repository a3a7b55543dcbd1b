"""Makes the files of stored-0.3.0.tar.xz in the working folder. Run it with release 0.3.0 on PYTHONPATH."""

import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import edge
from tests.helpers import COMMAND, in_process

GAPS = "recording/gaps.aris"


def printed(*command):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def recording(scratch):
    """A few small frames, as `sonar` recorded them from an emulator that lost packets."""
    settings = scratch / "sonar.toml"
    settings.write_text(
        f"[sonar]\nbeams = 64\nsamples = 256\nbeacon_port = {free_port()}\ncommand_port = {free_port()}\n"
        f"[recording]\nfolder = '{scratch}/recordings'\nreserve_mb = 10\n"
        f"[stream]\nframes = 'ipc://{scratch}/frames'\n"
    )
    commands = ["sonar", "--address", "127.0.0.1", "--control"], ["emulate", "--loss", "0.05"]
    children = [subprocess.Popen([*COMMAND, *each, "--config", settings]) for each in commands]
    try:
        while sum(path.stat().st_size for path in scratch.glob("recordings/*.aris")) < 100_000:
            assert all(child.poll() is None for child in children)
            time.sleep(0.01)
    finally:
        for child in children:
            child.terminate()
            child.wait()
    Path("recording").mkdir()
    shutil.copy(min(scratch.glob("recordings/*.aris")), GAPS)
    in_process("process", GAPS, "--out", scratch / "out")
    shutil.copy(scratch / "out/frames.jsonl", "recording")
    in_process("frames", GAPS, "--out", scratch / "proposer")
    in_process("frames", GAPS, "--for", "denoiser", "--out", scratch / "denoiser")
    for role in ("proposer", "denoiser"):
        shutil.copy(scratch / role / "index.jsonl", f"recording/index-{role}.jsonl")


def untrained_networks():
    """Each with its input's shape, and its options for `export`. The proposers score brightness."""
    import torch
    from torch import nn

    from tests.export.networks import Function, Loftr, Yolo

    def averaging(*layers):
        for layer in layers:
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.constant_(layer.weight, 1 / layer.weight[0].numel())
                nn.init.zeros_(layer.bias)
        return nn.Sequential(*layers)

    def as_cells(image, layers):
        level = layers(image)
        return torch.cat([(level[:, :1] * 8 - 3).sigmoid(), level[:, 1:] * 40 + 10], 1)

    window = averaging(nn.Conv2d(1, 4, 8, 8), nn.ReLU(), nn.Flatten(), nn.Linear(64, 1))
    cells = averaging(nn.Conv2d(1, 4, 8, 8), nn.ReLU(), nn.Conv2d(4, 5, 2, 2))
    blur = averaging(nn.Conv2d(1, 4, 3, padding=1), nn.ReLU(), nn.Conv2d(4, 1, 1))
    scored = Function(lambda image, layers: layers(image) * 8 - 3, window)
    return {
        "window": (scored, (32, 32), "--scores logits --scales 1 0.5"),
        "cells": (Function(as_cells, cells), (608, 480), "--kind boxes --raw --consensus"),
        "boxes": (Yolo(), (320, 320), "--kind boxes --decode yolov8 --labels dim bright"),
        "denoiser": (blur, (128, 128), "--kind denoiser"),
        "matcher": (Loftr("table"), (304, 240), "--kind matcher"),
    }


def models(scratch):
    from tests.export.networks import saved

    Path("models").mkdir()
    in_process("simulate", "--seconds", 2, "--out", scratch / "dive.aris")
    for name, (network, size, options) in untrained_networks().items():
        shape, free = (1, 3 if name == "boxes" else 1, *size), (2, 3) if name in ("cells", "denoiser") else ()
        source = saved(network, scratch / f"{name}.onnx", shape, free=free, inputs=1 + (name == "matcher"))
        exported = f"models/{name}.fp32.onnx"
        in_process("export", source, *options.split(), "--licence", f"Terms of the {name}", "--out", exported)
        precision = "fp16" if name == "cells" else "int8"
        lowered = "--precision", precision, "--out", f"models/{name}.{precision}.onnx"
        print(in_process("calibrate", exported, scratch / "dive.aris", "--frames", 16, *lowered))


def model_results(scratch):
    """Each proposer on the recording, with the exported denoiser and matcher or else the calibrated ones."""
    for proposer in (
        path for kind in ("window", "cells", "boxes") for path in Path("models").glob(f"{kind}.*x")
    ):
        others = "fp32" if "fp32" in proposer.name else "int8"
        (settings := proposer.with_suffix(".toml")).write_text(
            f'[proposals]\nmodel = "{proposer.name}"\nthreshold = 0.05\n'
            f'[denoise]\nmodel = "denoiser.{others}.onnx"\n[register]\nmodel = "matcher.{others}.onnx"\n'
        )
        in_process("process", GAPS, "--config", settings, "--out", out := scratch / proposer.stem)
        shutil.copy(out / "frames.jsonl", proposer.with_suffix(".jsonl"))


def truth(scratch):
    in_process("simulate", "--seconds", 4, "--out", scratch / "dive.aris")
    in_process("process", scratch / "dive.aris", "--out", scratch / "out")
    Path("truth").mkdir()
    for name in ("dive.truth.json", "dive.truth.tum", "out/contacts.csv", "out/trajectory.tum"):
        shutil.copy(scratch / name, "truth")
    tally = printed(sys.executable, "-m", "bench.contacts", "truth/dive.aris", "truth")
    Path("truth/tally.txt").write_text(tally)


def settings_files(_):
    """The example file as it is, and with its commented values on. It gives the pictures' scale two ways."""
    example = (Path(edge.__file__).parents[1] / "systemd/aris-edge.toml").read_text()
    Path("settings").mkdir()
    for name, left_off in ("example", r"\w"), ("scale", "far_range"), ("range", "metres_per_px"):
        path = Path(f"settings/{name}.toml")
        path.write_text(re.sub(rf"^# (?!{left_off})(\w+ = )", r"\1", example, flags=re.M))
        path.with_suffix(".loaded.toml").write_text(in_process("settings", "--config", path))


def keys(_):
    in_process("keys", "keys")


def benchmark(_):
    Path("benchmark").mkdir()
    for name, options in ("before", ["--budget", "1000", "--allow-misses", "99"]), ("after", []):
        out = f"benchmark/{name}.json"
        printed(*COMMAND, "bench", "--seconds", 2, "--beams", 48, *options, "--out", out)
    files = "benchmark/before.json", "benchmark/after.json"
    in_process("bench", "--compare", *files, "--page", "benchmark/compared.html")


if __name__ == "__main__":
    assert edge.__version__ == "0.3.0"
    for step in (settings_files, keys, recording, models, model_results, truth, benchmark):
        if step.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with TemporaryDirectory() as folder:
                step(Path(folder))
