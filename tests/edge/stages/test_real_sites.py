"""Both sets of bundled models on real frames from outside the tank, and the terms of the open set."""

from itertools import islice

import numpy as np
import pytest

from edge.core.boxes import pairwise_iou
from edge.core.config import EngineSettings, PictureSettings, ProposalSettings, Settings
from edge.engines.roles import DENOISER, PROPOSER, ROLES
from edge.validation.choice import ready_stage
from export.labels import LabelledImages
from tests.helpers import contact_rows, in_process

BOTH = pytest.mark.parametrize("weights", ["watertank", "open"])


@BOTH
@pytest.mark.parametrize(("run", "every", "least"), [("hover", 10, 0.95), ("approach", 1, 0.8)])
def test_the_object_on_a_natural_bottom_is_found(data, backend, weights, run, every, least):
    settings = Settings(engine=EngineSettings(weights=weights), proposals=ProposalSettings(threshold=0))
    denoise, propose = (ready_stage(backend, role, settings) for role in (DENOISER, PROPOSER))
    images = LabelledImages(data / f"field/{run}.json", settings=PictureSettings(polar_fov_deg=130))
    found = []
    for image in islice(images, 0, None, every):
        boxes = np.array([each.box_px for each in propose(denoise(image.frame), denoise.resident)])
        ours, theirs = (np.hstack([each[:, :2], each[:, :2] + each[:, 2:]]) for each in (boxes, image.boxes))
        found += (pairwise_iou(theirs, ours).max(axis=1) >= 0.3).tolist()
    assert len(found) >= 25
    assert np.mean(found) >= least


@BOTH
def test_a_river_bed_is_no_contact(data, tmp_path, weights):
    printed = in_process(
        "process", data / "didson-clips/lamprey5.avi", "--out", tmp_path, "--weights", weights
    )
    assert contact_rows(tmp_path) == []
    assert ("boxes.watertank.onnx" in printed) == (weights == "watertank")
    assert ("non-commercial" in (tmp_path / "report.html").read_text()) == (weights == "watertank")


@pytest.mark.parametrize("role", ROLES, ids=lambda role: role.name)
def test_the_default_models_hold_nothing_from_the_tank(role):
    description = role.model(Settings()).description
    assert (description.licence, description.precision) == ("MIT", "int8")
    assert description.trained_on.images == 0
    assert description.trained_on.denoiser in ("", "denoiser.open.onnx")
