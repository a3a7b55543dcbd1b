"""The bundled proposers: what they find, what they leave alone, and their scales and heat maps."""

from dataclasses import replace

import cv2
import numpy as np
import onnxruntime
import pytest

from edge.core.boxes import pairwise_iou
from edge.core.config import ProposalSettings, Settings
from edge.core.pose import Pose
from edge.engines.model import BUNDLED
from edge.engines.roles import PROPOSER
from edge.simulator.dive import SONARS, Dive
from edge.simulator.footprints import echo_box
from edge.simulator.seabed import Target
from edge.stages.fan import fan_image
from edge.stages.propose import Proposer
from edge.util.errors import UserError
from edge.validation.choice import ready_stage
from tests.helpers import in_process, json_lines


def proposer(backend, **settings):
    return ready_stage(backend, PROPOSER, Settings(proposals=ProposalSettings(**settings)))


@pytest.fixture(scope="module")
def propose(backend, denoise):
    stage = proposer(backend)
    return lambda frame: stage(denoise(frame), denoise.resident)


@pytest.mark.parametrize(
    ("model", "ahead", "size"), [(3000, 3.2, 0.25), (3000, 3.6, 1.1), (1800, 5, 0.5), (1200, 13, 1.2)]
)
@pytest.mark.parametrize("gain", [-19, 19])
def test_boxes_fit_objects_of_any_size_on_any_sonar(propose, model, ahead, size, gain):
    target = Target("tire", Pose(ahead, 0.1), size, size, size / 4)
    ((frame, pose, _),) = Dive(1, SONARS[model], seed=31, targets=(target,))
    best = propose(replace(frame, samples=(frame.samples + float(gain)).clip(0, 255).astype(np.uint8)))[0]
    assert pairwise_iou(np.array([best.box]), echo_box(target, pose, frame)[None]) > 0.45


@pytest.mark.parametrize("place", [(3.5, 0.95), (3.5, -0.95), (4.9, 0), (1.25, 0)])
def test_an_object_cut_by_the_fans_edge_is_found(propose, place):
    target = Target("crate", Pose(*place, 0.4), 0.4, 0.3, 0.15)
    ((frame, pose, _),) = Dive(1, seed=32, targets=(target,))
    x_min, y_min, x_max, y_max = echo_box(target, pose, frame)
    best = propose(frame)[0]
    assert x_min < best.range * np.cos(best.bearing) < x_max
    assert y_min < best.range * np.sin(best.bearing) < y_max


@pytest.mark.parametrize("sonar", [*SONARS.values(), SONARS[1200]._replace(telephoto=True)])
def test_the_edge_itself_is_never_proposed(propose, sonar):
    ((frame, _, _),) = Dive(1, sonar, seed=33, texture=0, targets=())
    noise = np.random.default_rng(0).rayleigh(50, frame.samples.shape).clip(0, 255).astype(np.uint8)
    for samples in (frame.samples, noise, *(np.full_like(noise, level) for level in (0, 30, 128, 255))):
        assert propose(replace(frame, samples=samples)) == []


@pytest.mark.parametrize("altitude", [0.9, 30], ids=["seabed", "open water"])
@pytest.mark.parametrize("speckle", ["white", "correlated"])
def test_nothing_is_rarely_something(propose, altitude, speckle):
    dive = Dive(30, SONARS[3000]._replace(altitude=altitude), speckle, seed=34, speed=15, targets=())
    assert np.mean([len(propose(ping.frame)) for ping in dive]) < 0.2


def test_the_papers_network_at_two_scales_is_its_windows_on_two_images(backend, denoise, pings):
    stage = proposer(backend, model="objectness", precision="fp32", scales=(1.5, 0.5))
    frame = denoise(pings[0].frame)
    stage(frame, denoise.resident)
    candidates, image = stage.candidates().T, fan_image(frame).image / np.float32(255)
    network = onnxruntime.InferenceSession(BUNDLED / "objectness.window.onnx")
    for zoom in (1.5, 0.5):
        own = candidates[np.isclose(candidates[:, 3] - candidates[:, 1], 96 / zoom, atol=0.01)]
        best, resized = own[np.argsort(own[:, 0])[-20:]], cv2.resize(image, None, fx=zoom, fy=zoom)
        crops = [
            resized[top : top + 96, left : left + 96]
            for left, top in np.rint(best[:, 1:3] * zoom).astype(int)
        ]
        assert best[-1, 0] > 0.2
        np.testing.assert_allclose(
            best[:, 0], network.run(None, {"image": np.array(crops)[:, None]})[0][:, 0], atol=1e-3
        )
    with pytest.raises(UserError, match="does not fit the fan image"):
        proposer(backend, model="objectness", scales=(0.15,))


def test_consensus_follows_its_definition(backend, denoise, pings):
    model, frame, tables = PROPOSER.reference(Settings()), denoise(pings[0].frame), []
    for consensus in (False, True):
        stage = Proposer(
            backend, model.changed(model.graph, consensus=consensus), ProposalSettings(scales=(1,))
        )
        stage(frame, denoise.resident)
        tables.append(stage.candidates().T)
    plain, cells = tables[0], np.indices((24, 16)).reshape(2, -1).T
    adjacent = np.abs(cells[:, None] - cells).max(axis=2) <= 1
    votes = (adjacent * np.interp(pairwise_iou(plain[:, 1:5], plain[:, 1:5]), (0.5, 0.7), (0, 1))) @ plain[
        :, 0
    ]
    assert votes.max() > 3
    np.testing.assert_allclose(tables[1][:, 0], plain[:, 0] * np.interp(votes, (0, 3), (0.5, 1)), atol=2e-3)
    np.testing.assert_array_equal(tables[1][:, 1:], plain[:, 1:])


@pytest.mark.parametrize("name", ["objectness", "boxes"])
def test_heat_maps_peak_at_the_best_proposal(short_recording, tmp_path, pings, name):
    printed = in_process("process", short_recording, "--out", tmp_path, "--heat-maps", "--proposer", name)
    assert name in printed
    best, fan = json_lines(tmp_path / "frames.jsonl")[7]["proposals"][0], fan_image(pings[7].frame)
    heat = cv2.imread(str(tmp_path / "heat/000007.png"), -1)
    column, row = fan.to_pixels(np.array([best["box"]])).reshape(2, 2).mean(axis=0).astype(int)
    assert heat[row, column] == heat.max() == pytest.approx(best["score"] * 255, abs=1)
    assert np.median(heat[fan.table.mask > 0]) < 40
    assert not heat[fan.table.mask == 0].any()
    in_process("process", short_recording, "--out", tmp_path, "--overwrite", "--threshold", 1)
    assert not list(tmp_path.glob("*/*.png"))


def test_the_bundled_models_stay_under_15_mb():
    assert sum(file.stat().st_size for file in BUNDLED.iterdir()) < 15e6
