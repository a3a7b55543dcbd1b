"""Networks that draw boxes, against their usual preprocessing and decoding in OpenCV and NumPy."""

import cv2
import numpy as np
import onnx
import pytest

from edge.core.config import ProposalSettings
from edge.engines.model import load_model
from edge.stages.fan import fan_image
from edge.stages.polar import polar_image
from edge.stages.propose import Proposer
from edge.util.errors import UserError
from tests.export.networks import Function, Yolo, functional, saved, torch
from tests.helpers import in_process, json_lines, settings_file


def candidates(backend, path, frame):
    propose = Proposer(backend, load_model(path, "boxes", "cells"), ProposalSettings())
    propose.select(propose.draw.from_host(frame), ProposalSettings())
    return propose.candidates().T


def yolo_by_hand(image, size, stretch):
    """Rows of score, left, top, right, bottom and class."""
    zoom = np.divide(size, image.shape)
    rows, columns = np.rint(np.multiply(image.shape, zoom if stretch else zoom.min())).astype(int)
    top, left = (size[0] - rows) // 2, (size[1] - columns) // 2
    canvas = np.full(size, 114, np.float32)
    canvas[top : top + rows, left : left + columns] = cv2.resize(image.astype(np.float32), (columns, rows))
    with torch.no_grad():
        table = Yolo(size=size)(torch.tensor(canvas / 255).expand(1, 3, -1, -1))[0].numpy().T
    corners = np.hstack([table[:, :2] - table[:, 2:4] / 2, table[:, :2] + table[:, 2:4] / 2])
    corners = (corners - [left, top] * 2) / ([columns / image.shape[1], rows / image.shape[0]] * 2)
    return np.column_stack([table[:, 4:].max(axis=1), corners, table[:, 4:].argmax(axis=1)])


@pytest.mark.parametrize(
    ("layout", "size", "options"),
    [
        ("yolov8", (640, 640), []),
        ("yolov8", (256, 320), ["--stretch", "--normalised-boxes"]),
        ("yolov5", (320, 224), []),
        ("corners", (320, 320), []),
        ("filtered", (320, 320), []),
    ],
)
def test_each_layout(tmp_path, backend, pings, denoise, layout, size, options):
    source = saved(Yolo(layout, size, "--normalised-boxes" in options), tmp_path / "a.onnx", (1, 3, *size))
    decode = layout.replace("filtered", "corners")
    in_process("export", source, "--kind=boxes", "--decode", decode, *options, "--out", tmp_path / "b.onnx")
    frame = denoise(pings[0].frame)
    ours, expected = (
        candidates(backend, tmp_path / "b.onnx", frame),
        yolo_by_hand(fan_image(frame).image, size, "--stretch" in options),
    )
    assert set(expected[expected[:, 0] > 0.3, 5]) == {0, 1}
    np.testing.assert_allclose(ours[ours[:, 0] > 0.31], expected[expected[:, 0] > 0.31], atol=2e-3)


@pytest.mark.parametrize("kind", ["cells", "boxes"])
def test_cells_of_any_size_or_of_one(tmp_path, backend, pings, kind):
    def forward(image):
        level = functional.avg_pool2d(image, 16) + (0 if kind == "cells" else torch.eye(38, 30) / 1e6)
        return torch.cat([level, *(level * 0 + distance for distance in (10, 20, 30, 40))], dim=1)

    source = saved(
        Function(forward), tmp_path / "a.onnx", (1, 1, 64, 64) if kind == "cells" else (1, 1, 608, 480)
    )
    in_process("export", source, "--kind=boxes", "--out", tmp_path / "b.onnx")
    assert load_model(tmp_path / "b.onnx", kind)
    image, table = fan_image(pings[0].frame).image, candidates(backend, tmp_path / "b.onnx", pings[0].frame)
    score = image[160:176, 240:256].mean() / 255
    np.testing.assert_allclose(
        table[10 * 30 + 15], [score, 248 - 10, 168 - 20, 248 + 30, 168 + 40, 0], atol=1e-4
    )


def test_cells_of_the_polar_image_need_not_be_square(tmp_path, backend, pings):
    def forward(image):
        level = functional.avg_pool2d(image, (16, 4))
        return torch.cat([level, *(level * 0 + distance for distance in (1, 2, 3, 4))], dim=1)

    source = saved(Function(forward), tmp_path / "a.onnx", (1, 1, 64, 64))
    printed = in_process("export", source, "--kind=boxes", "--polar", "--raw", "--out", tmp_path / "b.onnx")
    assert "16 × 4 px" in printed
    image, table = polar_image(pings[0].frame).image, candidates(backend, tmp_path / "b.onnx", pings[0].frame)
    score = image[160:176, 60:64].mean() / 255
    np.testing.assert_allclose(table[10 * 32 + 15], [score, 62 - 1, 168 - 2, 62 + 3, 168 + 4, 0], atol=1e-4)


def test_labels_reach_the_proposals_in_int8(tmp_path, recording, dive):
    source = saved(Yolo(), tmp_path / "a.onnx", (1, 3, 320, 320), "dynamo")
    graph = onnx.load(source)
    onnx.helper.set_model_props(
        graph, {"names": "{0: 'stone', 1: \"diver's <tank>\"}", "license": "AGPL-3.0"}
    )
    onnx.save(graph, source)
    in_process("export", source, "--kind=boxes", "--decode=yolov8", "--out", tmp_path / "b.onnx")
    in_process("calibrate", tmp_path / "b.onnx", recording, "--frames", 12, "--out", tmp_path / "c.onnx")
    config = settings_file(tmp_path, proposals="c.onnx")
    assert "c.onnx, INT8" in in_process("process", recording, "--out", tmp_path / "out", "--config", config)
    lines = json_lines(tmp_path / "out/frames.jsonl")
    assert {each["label"] for line in lines for each in line["proposals"]} == {"stone", "diver's <tank>"}
    best, target = lines[0]["proposals"][0], dive.objects()[0].pose
    assert best["range"] == pytest.approx(np.linalg.norm([target.x, target.y, dive.sonar.altitude]), abs=0.3)
    assert "AGPL-3.0" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("network", "options", "cause"),
    [
        (Yolo(), [], "is 1 × 6 × 1600. Give --decode yolov8"),
        (Yolo(), ["--decode=yolov8", "--scales", 1, 0.5], "takes images of one size"),
        (Yolo(), ["--decode=yolov5"], "Give --decode yolov8"),
        (Yolo(), ["--decode=yolov8", "--labels", "one"], "2 classes, and 1 labels"),
        (Yolo(), ["--decode=yolov8", "--size", 640, 640], "fixed at 320 × 320"),
        (Yolo(normalised=True), ["--decode=yolov8"], "Check --normalised-boxes"),
        (Yolo(), ["--decode=yolov8", "--normalised-boxes"], "Check --normalised-boxes"),
        (
            Function(lambda image, yolo: yolo(image)[..., :6], Yolo("yolov5")),
            ["--decode=corners"],
            "end before they start",
        ),
        (Function(lambda image, yolo: yolo(image) * 9, Yolo()), ["--decode=yolov8"], "not from 0 to 1"),
        (
            Function(lambda image, yolo: yolo(image) + image[0, 0, :3, :3].det(), Yolo()),
            ["--decode=yolov8"],
            "Det node",
        ),
    ],
)
def test_a_wrong_declaration_is_refused(tmp_path, network, options, cause):
    source = saved(network, tmp_path / "a.onnx", (1, 3, 320, 320))
    with pytest.raises(UserError, match=cause):
        in_process("export", source, "--kind=boxes", *options, "--out", tmp_path / "b.onnx")


@pytest.mark.parametrize("options", [[], ["--normalised-boxes"], ["--normalised-boxes", "--accept-error"]])
def test_boxes_that_are_not_decoded_are_refused_without_false_advice(tmp_path, options):
    def undecoded(image, yolo):
        table = yolo(image)
        return torch.cat([table[..., :4] * 0 + torch.tensor([0.5, 0.5, 1.5, 1.3]), table[..., 4:]], 2)

    source = saved(Function(undecoded, Yolo("yolov5", (640, 640))), tmp_path / "a.onnx", (1, 3, 640, 640))
    with pytest.raises(UserError, match="offsets from a grid") as refused:
        in_process(
            "export", source, "--kind=boxes", "--decode=yolov5", *options, "--out", tmp_path / "b.onnx"
        )
    assert "--normalised-boxes" not in str(refused.value)
    assert not (tmp_path / "b.onnx").exists()


def test_cells_that_give_nan_at_one_scale_are_refused(tmp_path):
    def forward(image):
        level = functional.avg_pool2d(image, 16)
        level = level + 0 * ((level * 0 + 1).sum() - 1000).sqrt()  # NaN with fewer than 1,000 cells
        return torch.cat([level, *[level * 0 + 20] * 4], dim=1)

    source = saved(Function(forward), tmp_path / "a.onnx", (1, 1, 608, 480))
    with pytest.raises(UserError, match="NaN"):
        in_process("export", source, "--kind=boxes", "--scales", 1, 0.5, "--out", tmp_path / "b.onnx")
