"""The recipes, for a few steps on simulated images."""

import json
import runpy
import subprocess
import sys
from unittest.mock import patch

import cv2
import numpy as np
import onnx
import pytest

from edge.engines.model import load_model
from edge.stages.denoise import Denoiser
from edge.stages.fan import fan_image
from export.labels import LabelledImages
from export.recipes.box_crops import BoxCrops
from export.recipes.box_scenes import LabelledScene, real_scenes
from export.recipes.sketches.scene import sketched_scene
from tests.helpers import ROOT, fan_picture, in_process, save

PIER = {"file": "pier.json", "info": {"description": "Pier 4", "year": "2026"}, "images": 4, "scenes": 1}
DENOISED = {"denoiser": "denoiser.onnx"}


@pytest.fixture(scope="module")
def recipe():
    pytest.importorskip("torch")
    from export.recipes import objectness

    return objectness


@pytest.fixture(scope="module")
def labels(pings, tmp_path_factory):
    folder = tmp_path_factory.mktemp("set")
    (folder / "pier").mkdir()
    for number in range(5):
        picture = fan_picture(pings[number].frame)[0]
        picture[100:130, 280:330] = 255
        save(folder / f"pier/{number}.png", picture)
    coco = {
        "info": {"description": "Pier 4", "year": 2026, "url": ""},
        "images": [
            {"id": number, "file_name": f"{number}.png", "scene": 1 + number // 4} for number in range(5)
        ],
        "annotations": [
            {"image_id": number, "category_id": 1, "bbox": [280, 100, 50, 30]} for number in range(3)
        ],
        "categories": [{"id": 1, "name": "block"}],
    }
    (folder / "pier.json").write_text(json.dumps(coco))
    return folder / "pier.json"


def train(name, labels, out, *options):
    """As `python -m` does, but in this process, since torch and its exporter take many seconds to load."""
    arguments = [name, str(labels), "--out", str(out), "--steps", "4", *options]
    with patch.object(sys, "argv", arguments), patch("export.script.configure_logging"):
        runpy.run_path(str(ROOT / f"export/recipes/{name}.py"), run_name="__main__")
    assert not any(text.encode() in out.read_bytes() for text in (str(ROOT), str(labels.parent), "Debris"))


def train_as_process(name, *arguments):
    command = [sys.executable, "-m", f"export.recipes.{name}", "--steps=4", *arguments]
    subprocess.run(command, check=True, capture_output=True, cwd=ROOT)


def credit_of(path):
    """The licence and the training data, as the file holds them."""
    stored = json.loads({entry.key: entry.value for entry in onnx.load(path).metadata_props}["aris_edge"])
    assert (stored["format"], stored["metres_per_px"]) == (3, None)
    return stored["licence"], stored["trained_on"]


def test_targets_follow_the_papers_equation(recipe):
    tensor = recipe.torch.tensor
    shifts = tensor([[0.0, 0], [8, 0], [32, 0], [72, 0]])
    small_label = tensor([[[0.0, 0, 40, 40], [np.nan] * 4]] * 4)
    iou = recipe.best_iou(shifts, tensor([96.0] * 4), small_label)
    assert iou.tolist() == pytest.approx([1, 88 / 104, 0.5, 24 / 168])
    assert recipe.objectness(iou).tolist() == pytest.approx([1, 1, 0.5, 0])


def test_labels_land_on_their_objects_in_the_fan_image(recipe, labels):
    image = next(iter(LabelledImages(labels)))
    fan = fan_image(image.frame)
    ((x, y, _, _),) = recipe.fan_labels(image, fan)
    assert np.argwhere(fan.image > 250).mean(axis=0) + 0.5 == pytest.approx((y, x), abs=1)


def test_the_objectness_recipe_gives_a_model_that_exports(recipe, labels, tmp_path):
    train("objectness", labels, tmp_path / "windows.onnx", "--holdout", "2", "--licence", "Ours alone")
    assert "96 × 96" in in_process("export", tmp_path / "windows.onnx", "--out", tmp_path / "fcn.onnx")
    assert credit_of(tmp_path / "fcn.onnx") == ("Ours alone", PIER | DENOISED | {"boxes": 3})


def test_the_box_recipe_gives_a_model_that_the_loop_runs(
    recipe, labels, tmp_path, recording, short_recording
):
    train("boxes", labels, tmp_path / "own.onnx", "--seabeds", "1", "--without", "tire")
    assert load_model(tmp_path / "own.onnx", "cells").description.polar_cell == (16, 8)
    printed = in_process(
        "calibrate", tmp_path / "own.onnx", recording, "--frames=4", "--out", tmp_path / "b.onnx"
    )
    assert "not stated; trained on pier.json (images: 5, scenes: 2, boxes: 3; description:" in printed
    more = {"images": 5, "scenes": 2, "boxes": 3, "simulated": "simulated seabeds (1) and sketches (32)"}
    assert credit_of(tmp_path / "b.onnx") == ("not stated", PIER | more)
    assert "own.onnx" in in_process(
        "process", short_recording, "--out", tmp_path, "--proposer", tmp_path / "own.onnx"
    )


def test_varied_crops_keep_their_boxes_on_their_objects():
    image = np.full((384, 128), 60, np.uint8)
    cv2.ellipse(image, (50, 200), (15, 25), 0, 0, 360, 200, -1)
    scene = LabelledScene(image, np.array([[35.0, 175, 66, 226]]), "real")
    crops = BoxCrops([scene], np.ones(1), seed=0)
    crops._levels = lambda *_: np.arange(256, dtype=np.uint8)
    errors = []
    for crop, boxes, _ in zip(*crops(60, 256), strict=True):
        _, _, found, _ = cv2.connectedComponentsWithStats((crop > 130).astype(np.uint8))
        echoes = np.hstack([found[1:, :2], found[1:, :2] + found[1:, 2:4]])
        errors += [np.abs(echoes - box).max(axis=1).min() for box in boxes if np.isfinite(box).all()]
    assert len(errors) > 40
    assert np.percentile(errors, 80) < 4


def test_a_sketch_has_a_box_where_it_differs_from_its_surroundings():
    contrasts = []
    for seed in range(12):
        image, boxes, *_ = sketched_scene(seed, [np.pad(np.full((20, 20), 200, np.uint8), 8)])
        for left, top, right, bottom in boxes.clip(0, (128, 384) * 2).astype(int):
            inside = image[top:bottom, left:right].astype(float)
            contrasts.append(np.percentile(inside, 97) - np.median(inside[0]))
    assert len(contrasts) > 20
    assert np.percentile(contrasts, 25) > 4 * 255 / 80


def test_folding_the_box_network_changes_nothing(recipe):
    from export.recipes.box_network import BoxNetwork

    recipe.torch.manual_seed(0)
    network, images = BoxNetwork(), recipe.torch.rand(2, 1, 64, 32)
    network(images)  # so that its norms have statistics
    before = network.eval()(images)
    network.fold()
    assert recipe.torch.allclose(network(images), before, atol=1e-4)


def test_muon_steps_as_pytorchs_does(recipe):
    from export.recipes.muon import Muon

    torch = recipe.torch
    torch.manual_seed(0)
    ours, theirs = (torch.ones(16, 48) for _ in range(2))
    optimisers = (
        Muon([ours], 0.1, 0.05),
        torch.optim.Muon([theirs], 0.1, 0.05, adjust_lr_fn="match_rms_adamw"),
    )
    for _ in range(3):
        ours.grad = theirs.grad = torch.randn(16, 48)
        for optimiser in optimisers:
            optimiser.step()
    assert (ours - 1).abs().max() > 0.1
    assert torch.allclose(ours, theirs, atol=0.01)


@pytest.mark.parametrize("method", ["registered", "beams"])
def test_the_denoiser_recipe_gives_a_model_that_the_loop_runs(
    recipe, labels, tmp_path, backend, pings, method
):
    train("denoiser", labels, tmp_path / "own.onnx", "--dives", "1", "--method", method)
    denoised = Denoiser(backend, load_model(tmp_path / "own.onnx", "denoiser"))(pings[0].frame)
    assert denoised.samples.mean() == pytest.approx(pings[0].clean.mean(), abs=15)
    # The second scene's one image has no neighbour to learn from.
    assert credit_of(tmp_path / "own.onnx") == ("not stated", PIER | {"simulated": "simulated dives (1)"})


def test_the_matcher_recipe_gives_a_model_that_exports(recipe, labels, tmp_path):
    train("matcher", labels, tmp_path / "a.onnx", "--dives=1", "--licence=MIT")
    printed = in_process("export", tmp_path / "a.onnx", "--kind=matcher", "--out", tmp_path / "b.onnx")
    assert "matched points" in printed
    assert credit_of(tmp_path / "b.onnx") == ("MIT", PIER | DENOISED | {"simulated": "simulated dives (1)"})


def test_a_recipe_needs_no_real_image(recipe, tmp_path):
    train_as_process("denoiser", "--dives=1", "--out", tmp_path / "a.onnx")
    credit = load_model(tmp_path / "a.onnx", "denoiser").description.credit
    assert credit == "not stated; trained on simulated dives (1) and sketches (16)"


@pytest.mark.parametrize(
    ("name", "holdout", "cause"), [("objectness", "1 2", "no image left"), ("denoiser", "1", "no two images")]
)
def test_too_little_data_is_one_line(recipe, labels, tmp_path, name, holdout, cause):
    with pytest.raises(subprocess.CalledProcessError) as failed:
        train_as_process(name, labels, "--out", tmp_path / "a.onnx", "--holdout", *holdout.split())
    (line,) = failed.value.stderr.decode().splitlines()
    assert cause in line


def test_the_box_recipe_learns_nothing_from_unreviewed_ground_and_most_from_a_rejected_contact(tmp_path):
    torch = pytest.importorskip("torch")
    from export.recipes.box_network import BoxNetwork, box_loss

    picture = np.full((400, 128), 60, np.uint8)
    picture[:, 64:], picture[180:220, 20:40] = 140, 250  # unreviewed, and rejected
    cv2.imwrite(str(tmp_path / "a.png"), picture)
    image = {
        "id": 1,
        "file_name": "a.png",
        "pictures": {"polar_fov_deg": 30, "far_range": 5, "near_range": 1},
    }
    image["negatives"] = [{"bbox": [20, 180, 20, 40], "object_id": 1}]
    crowd = {"image_id": 1, "bbox": [64, 0, 64, 400], "iscrowd": 1}
    (tmp_path / "a.json").write_text(json.dumps({"images": [image], "annotations": [crowd]}))
    scene = next(real_scenes(next(iter(LabelledImages(tmp_path / "a.json"))), np.random.default_rng(0)))
    for level, emphasis in (60, 1), (140, 0), (250, 20):
        assert np.mean(scene.emphasis[scene.image == level] == emphasis) > 0.9
    images, boxes, strictness = map(torch.from_numpy, BoxCrops([scene], np.ones(1), seed=0)(8, 192))
    brightness = [
        images[chosen].float().mean() for chosen in (strictness == 0.3, strictness == 0, strictness > 5)
    ]
    assert brightness == sorted(brightness), "it moves with the crop"
    assert box_loss(BoxNetwork(), images[:, None] / 255, boxes, strictness) > 0
    assert box_loss(BoxNetwork(), images[:, None] / 255, boxes, 0 * strictness) == 0
