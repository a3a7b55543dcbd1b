"""Recall against pycocotools, and COCO files as users bring them."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from bench.contacts import errors, tally
from bench.scoring.recall import Matching, corners
from edge.simulator.files import write_dive
from edge.simulator.survey import survey_dive
from edge.util.errors import UserError
from export.labels import LabelledImages
from tests.helpers import fan_picture, in_process, json_lines, save

COUNTS = [1, 3, 10]


def coco_recall(images, annotations, detections):
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": images,
        "categories": [{"id": 1}],
        "annotations": [
            each | {"id": number, "category_id": 1, "area": 1, "iscrowd": 0}
            for number, each in enumerate(annotations, 1)
        ],
    }
    truth.createIndex()
    judge = COCOeval(truth, truth.loadRes([each | {"category_id": 1} for each in detections]), "bbox")
    judge.params.iouThrs, judge.params.maxDets = np.array([0.5]), COUNTS
    judge.evaluate()
    judge.accumulate()
    return judge.eval["recall"][0, 0, 0]


@given(st.integers(0, 2**32 - 1))
def test_crowded_boxes_are_matched_as_pycocotools_does(seed):
    rng, matching, annotations, detections = np.random.default_rng(seed), Matching(), [], []
    for image in range(3):
        objects, boxes = (
            rng.uniform((0, 0, 25, 25), (30, 30, 45, 45), (count, 4)) for count in (rng.integers(1, 6), 12)
        )
        scores = np.sort(rng.random(12))[::-1]
        matching.add(corners(boxes), scores, corners(objects))
        annotations += [{"image_id": image, "bbox": box} for box in objects.tolist()]
        detections += [
            {"image_id": image, "bbox": box, "score": score}
            for box, score in zip(boxes.tolist(), scores, strict=True)
        ]
    images = [{"id": image} for image in range(3)]
    assert [matching.curve(10).at_count(count) for count in COUNTS] == pytest.approx(
        coco_recall(images, annotations, detections), abs=1e-4
    )
    above = [each for each in detections if each["score"] > 0.4]
    assert matching.at_threshold(0.4, 10)[0] == pytest.approx(coco_recall(images, annotations, above)[-1])


def test_bench_gives_what_pycocotools_makes_of_process_on_the_real_test_scenes(data, tmp_path):
    labels, out = data / "watertank/test.json", tmp_path / "figures.json"
    in_process(
        "bench", "--labels", labels, "--ignore", "chain", "--out", out, "--plot", tmp_path / "curves.svg"
    )
    in_process("process", labels.with_suffix(""), "--out", tmp_path, "--threshold", 0)
    coco, figures = json.loads(labels.read_bytes()), json.loads(out.read_bytes())["recall"]
    ids = {image["file_name"]: image["id"] for image in coco["images"]}
    (chain,) = (category["id"] for category in coco["categories"] if category["name"] == "chain")
    detections = [
        {"image_id": ids[line["source"]], "bbox": each["box_px"], "score": each["score"]}
        for line in json_lines(tmp_path / "frames.jsonl")
        for each in line["proposals"]
    ]
    expected = coco_recall(
        coco["images"], [each for each in coco["annotations"] if each["category_id"] != chain], detections
    )
    assert [figures["proposer"]["recall_by_count"][count - 1] for count in COUNTS] == pytest.approx(
        expected, abs=0.004
    )
    assert expected[2] >= 0.97
    assert expected[1] >= 0.92
    assert figures["recall"] >= 0.9
    assert figures["mean_proposals"] <= 5.2
    assert figures["random"]["recall_by_count"][9] < 0.5
    assert len(ElementTree.parse(tmp_path / "curves.svg").findall(".//{*}polyline")) == 6


def test_a_simulated_survey_gives_one_contact_for_each_object(tmp_path):
    write_dive(survey_dive(8, seed=21), tmp_path / "survey.aris")
    in_process("process", tmp_path / "survey.aris", "--out", tmp_path)
    assert tally(tmp_path / "survey.aris", tmp_path) == (8, 0, 0, 0)
    _, shares, positions = errors(tmp_path / "survey.aris", tmp_path)
    for name, least, most_error in ("length", 8, 0.1), ("width", 7, 0.15), ("height", 5, 0.25):
        assert len(shares[name]) >= least
        assert np.median(abs(shares[name])) < most_error
    assert np.median(positions) < 0.05
    assert (tmp_path / "report.html").read_text().count("sightings, ") == 8


@pytest.fixture
def coco(tmp_path, pings):
    (tmp_path / "images").mkdir()
    picture = fan_picture(pings[0].frame)[0]
    save(tmp_path / "images/é 1.png", picture)
    return {
        "images": [
            {"id": "7", "file_name": "C:\\dive\\é 1.png", "width": picture.shape[1], "height": len(picture)}
        ],
        "annotations": [
            {"image_id": 7, "category_id": 1, "bbox": [10, 20.5, "30", 40]},
            {"image_id": 7, "category_id": 1, "bbox": [0, 0, 99, 99], "iscrowd": True},
        ],
        "categories": [{"id": 1, "name": "<tire>"}],
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_labelling_tools_save_them(coco, tmp_path, encoding):
    (tmp_path / "labels.json").write_text(json.dumps(coco, ensure_ascii=False), encoding=encoding)
    (image,) = LabelledImages(tmp_path / "labels.json")
    assert (image.boxes.tolist(), image.categories) == ([[10, 20.5, 30, 40]], ["<tire>"])


@pytest.mark.parametrize(
    ("section", "change", "options", "cause"),
    [
        ("images", {"file_name": "other.png"}, [], "other.png is not in"),
        ("images", {"width": 9}, [], "not of the size at which it was labelled"),
        ("annotations", {"image_id": 8}, [], "image id 8, which it does not list"),
        ("annotations", {"bbox": [1, 2, 3]}, [], r"not a COCO file.*annotations\[0\].bbox"),
        ("annotations", {}, ["--ignore", "tyre"], "no box is labelled tyre: the labels are <tire>"),
        ("annotations", {"iscrowd": 1}, [], "no labelled box"),
    ],
)
def test_bad_labels_are_named(coco, tmp_path, section, change, options, cause):
    coco[section][0] |= change
    (tmp_path / "labels.json").write_text(json.dumps(coco))
    with pytest.raises(UserError, match=cause):
        in_process("bench", "--labels", tmp_path / "labels.json", *options)
