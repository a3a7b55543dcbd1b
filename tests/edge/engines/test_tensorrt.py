"""What NVIDIA's own software can say without a GPU."""

import subprocess
import sys
from pathlib import Path

import pytest

from edge.core.config import EngineSettings, Settings
from edge.engines.model import BUNDLED, describe, read_graph
from edge.engines.precision import in_precision
from edge.engines.roles import DENOISER, PROPOSER, ROLES, models_at_hand, role_of
from edge.sources import BEAM_COUNTS
from edge.stages.candidates import image_shape, listing
from edge.stages.fan import FAN_SHAPE
from edge.util.errors import UserError
from tests.helpers import ROOT

WATERTANK = Settings(engine=EngineSettings(weights="watertank"))
MODELS = models_at_hand(Settings()) + [role.model(WATERTANK) for role in ROLES]


def test_every_bundled_model_that_runs_is_listed():
    runnable = {path.name for path in BUNDLED.iterdir() if describe(read_graph(path), path).kind != "window"}
    assert {model.name for model in MODELS} == runnable


@pytest.mark.parametrize("precision", ["int8", "fp16", "fp32"])
@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
def test_the_real_parser_and_builder_accept_the_bundled_models(real_build, model, precision):
    form, description = in_precision(model, precision), model.description
    forms = [(form, FAN_SHAPE)]
    if description.kind == "denoiser":
        forms = [(form, (description.strip[0], beams)) for beams in BEAM_COUNTS]
    elif role_of(model) is PROPOSER:
        beam_counts = (128, 512) if description.polar_cell else (128,)
        forms = [(listing(form, [1, 0.5], beams), image_shape(description, beams)) for beams in beam_counts]
    assert all(len(real_build(*each)) > 10_000 for each in forms)


def test_the_parsers_reason_is_passed_on(real_build):
    model = DENOISER.model(Settings())
    model.graph.graph.node[-1].op_type = "Unheard"
    with pytest.raises(UserError, match=r"TensorRT cannot read denoiser.onnx: .*[Pp]lugin"):
        real_build(model, (256, 48))


@pytest.mark.parametrize("release", ["10.3.0", "11.4.0.106"])
def test_our_calls_fit_the_real_bindings(release):
    folder = Path(sys.prefix, "tensorrt-bindings", release)
    if not folder.is_dir():
        pytest.skip("`.ci/run` installs TensorRT's bindings")
    command = [sys.executable, "-m", "tests.doubles.tensorrt_signatures", folder]
    version, *calls = subprocess.check_output(command, cwd=ROOT, text=True).split()
    assert version == release
    assert {
        "Builder.build_serialized_network",
        "IExecutionContext.execute_async_v3",
        "ParserError.desc",
    } < set(calls)
    assert ("IBuilderConfig.set_flag" in calls) == release.startswith("10.")
    assert ({"ILayer.precision", "ILayer.set_output_type"} < set(calls)) == release.startswith("10.")
