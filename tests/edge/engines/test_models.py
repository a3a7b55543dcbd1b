"""Model files: their roles, their stored formats, and the frames that users train them on."""

import json

import cv2
import numpy as np
import onnx
import pytest

from edge.core.config import ModelSettings, ProposalSettings, Settings
from edge.engines.model import BUNDLED, load_model
from edge.engines.precision import in_precision
from edge.engines.roles import DENOISER
from edge.pipeline import Pipeline
from edge.stages.denoise import Denoiser
from edge.stages.draw import Renderer
from edge.util.errors import UserError
from tests.helpers import in_process, json_lines, refusal, settings_file

# As release 0.1.0 wrote it.
FORMAT_1 = {
    "format": 1,
    "kind": "denoiser",
    "input_scale": 1 / 255,
    "precision": "fp32",
    "licence": "mine",
    "window": [0, 0],
    "stride": 0,
    "reach": 12,
    "metres_per_px": None,
}


def described(path, graph, **fields):
    onnx.helper.set_model_props(graph, {"aris_edge": json.dumps(FORMAT_1 | fields)})
    onnx.save(graph, path)
    return str(path)


def test_format_1_opens_unchanged_and_a_later_one_is_named(tmp_path, backend, pings):
    model, raw = DENOISER.reference(Settings()), pings[0].frame.samples
    described(tmp_path / "old.onnx", model.graph, reach=model.description.reach)
    old = load_model(tmp_path / "old.onnx", "denoiser")
    np.testing.assert_allclose(
        Denoiser(backend, old).guide(raw), Denoiser(backend, model).guide(raw), atol=1e-3
    )
    described(tmp_path / "new.onnx", model.graph, format=99, kind="unheard of")
    with pytest.raises(UserError, match="format 99, which needs a newer"):
        load_model(tmp_path / "new.onnx", "denoiser")


@pytest.mark.parametrize(
    ("section", "name", "cause"),
    [
        ("proposals", "objectness.window.onnx", "aris-edge export"),
        (
            "proposals",
            "denoiser.onnx",
            "is a denoiser, not an objectness model or a box proposer or a detector",
        ),
        ("register", "denoiser.onnx", "not a matcher"),
    ],
)
def test_a_model_in_the_wrong_role_is_refused_at_the_start(tmp_path, section, name, cause):
    assert cause in refusal(
        "run",
        "--publish",
        f"ipc://{tmp_path}/out",
        "--config",
        settings_file(tmp_path, **{section: BUNDLED / name}),
    )


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"kind": "boxes"}, "does not give 1 × 6"),
        ({"kind": "objectness", "window": [96, 96], "stride": 8}, "one score for each window"),
        ({"kind": "cells", "stride": 16}, "five values for each cell"),
        ({"kind": "matcher"}, "cannot (load|take)"),
        ({"reach": 120}, "strips that cannot cover"),
        ({"strip": [256, 64]}, "strips that cannot cover"),
    ],
)
def test_a_model_that_is_not_what_it_says_is_refused_at_the_start(tmp_path, backend, fields, cause):
    path = described(tmp_path / "a.onnx", in_precision(DENOISER.model(Settings()), "fp32").graph, **fields)
    places = {"denoiser": {"denoise": ModelSettings(path)}, "matcher": {"register": ModelSettings(path)}}
    with pytest.raises(UserError, match=cause):
        Pipeline(
            backend,
            Settings(**places.get(fields.get("kind", "denoiser"), {"proposals": ProposalSettings(path)})),
        )


def test_frames_are_written_as_the_loop_shows_them(tmp_path, recording, pings, backend, denoise):
    frame = pings[30].frame
    denoise(frame)
    draw = Renderer(backend)
    expected = {
        "proposer": draw(denoise.resident.denoised, frame.geometry).image.copy(),
        "raw-proposer": draw(denoise.resident.raw, frame.geometry).image.copy(),
        "polar-proposer": Renderer(backend, polar=True)(denoise.resident.raw, frame.geometry).image,
        "denoiser": frame.samples,
    }
    for role, image in expected.items():
        in_process("frames", recording, "--for", role, "--every", 15, "--out", tmp_path / role)
        entries = json_lines(tmp_path / role / "index.jsonl")
        assert [entry["index"] for entry in entries] == [0, 15, 30]
        np.testing.assert_array_equal(cv2.imread(str(tmp_path / role / entries[2]["file"]), -1), image)
    with pytest.raises(UserError, match="not a new or empty folder"):
        in_process("frames", recording, "--out", tmp_path / "denoiser")
