"""Users' models of every kind, in FP16 and INT8, through NVIDIA's real parser and builder.

TensorRT-RTX lacks NonZero, so lists whose length depends on the image are left out.
"""

from collections import defaultdict

import pytest

from calib.quantize import quantized
from edge.engines.model import load_model
from edge.engines.precision import in_precision
from edge.engines.roles import RUNNABLE
from edge.stages.fan import FAN_SHAPE
from tests.export.networks import Loftr, UNet, Yolo, randomised, saved
from tests.export.test_frameworks import branching, globally_pooled, normalised_everywhere
from tests.helpers import in_process

WINDOW = (1, 1, 31, 36)
CASES = {
    **{
        make.__name__: (randomised(make()), WINDOW, [])
        for make in (branching, globally_pooled, normalised_everywhere)
    },
    "u-net": (UNet(), (1, 3, 64, 64), ["--kind=denoiser"]),
    **{
        layout: (
            Yolo(layout),
            (1, 3, 320, 320),
            ["--kind=boxes", f"--decode={layout}"],
        )
        for layout in ("yolov8", "yolov5", "corners")
    },
    **{output: (Loftr(output), (1, 1, 400, 400), ["--kind=matcher"]) for output in ("matrix", "table")},
}


@pytest.mark.parametrize("name", CASES)
def test_it_builds(real_build, backend, tmp_path, name):
    network, shape, options = CASES[name]
    source = saved(network, tmp_path / "a.onnx", shape, inputs=1 + ("--kind=matcher" in options))
    in_process("export", source, *options, "--out", tmp_path / "b.onnx")
    int8 = quantized(load_model(tmp_path / "b.onnx", *RUNNABLE), defaultdict(lambda: 4.0))
    size = (256, 64) if name == "u-net" else FAN_SHAPE
    for model in (int8, in_precision(int8, "fp16")):
        assert len(real_build(model, size)) > 1000
        assert backend.load(model, size).output_shape[0] == 1
