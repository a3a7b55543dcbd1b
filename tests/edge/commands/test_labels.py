"""Training sets from a review, against the simulator's truth, pycocotools and PyYAML."""

import json
import shutil
from contextlib import closing

import cv2
import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from edge.aris.header import HEADER_SIZE
from edge.core.boxes import pairwise_iou
from edge.core.pose import Pose
from edge.mapping.survey_file import NAME, SurveyFile
from edge.messages.controls import AddContact, DeleteContact, EditContact, MergeContacts
from edge.outputs.training_set.regions import unreviewed
from edge.simulator.dive import Dive
from edge.simulator.files import write_dive
from edge.simulator.footprints import echo_box, echo_outline
from edge.simulator.seabed import Target
from edge.stages.fan import fan_image
from edge.stages.polar import polar_image
from edge.util.errors import UserError
from export.labels import LabelledImages
from tests.helpers import edit, in_process, json_lines, refusal, released_results

FRAMES, STEP = 64, 0.1
PLACES = {"first": (3.4, 0.25), "rejected": (4.3, -0.3), "open": (5.6, 0.3), "last": (9.4, 0.0)}
TARGETS = {name: Target("crate", Pose(*place, 0.5), 0.35, 0.25, 0.12, 12.0) for name, place in PLACES.items()}
SHADOWED = range(6, 9)  # frames in which the first object lies in a shadow
MISSED = range(10, 14)  # and those whose proposals are taken out
LABEL = '../ "a": [b] # \\ é 🛞'


@pytest.fixture(scope="module")
def pings():
    poses = tuple(Pose(STEP * at) for at in range(FRAMES))
    dive = Dive(seed=3, poses=poses, targets=tuple(TARGETS.values()))
    return list(dive)


def true_box(pings, name, number):
    """In beams and samples."""
    frame, pose, _ = pings[number]
    ranges, bearings = echo_outline(TARGETS[name], pose, frame)
    rows = (ranges - frame.geometry.range_start) / frame.geometry.range_step + 0.5
    columns = np.interp(bearings, frame.geometry.bearings, np.arange(frame.samples.shape[1]) + 0.5)
    return np.array([columns.min(), rows.min(), columns.max(), rows.max()])


@pytest.fixture(scope="module")
def made(pings, tmp_path_factory):
    job = tmp_path_factory.mktemp("labels")
    write_dive(Dive(frames=1), job / "dive.aris")
    with (job / "dive.aris").open("r+b") as file:
        file.seek(HEADER_SIZE)
        for number, ping in enumerate(pings):
            samples = ping.frame.samples.copy()
            if number in SHADOWED:
                left, top, right, bottom = true_box(pings, "first", number).astype(int)
                samples[top - 60 : bottom + 80, max(left - 8, 0) : right + 8] = 5
            file.write(ping.frame.header + samples.tobytes())
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(job)
        in_process("process", "dive.aris", "--out", "results")
    lines = json_lines(job / "results/frames.jsonl")
    lines = [line | {"proposals": []} if line["index"] in (*SHADOWED, *MISSED) else line for line in lines]
    (job / "results/frames.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return job.rename(job.with_name("labels-moved"))


def contacts(results):
    with closing(SurveyFile(results / NAME)) as file:
        return file.stored_contacts()


@pytest.fixture(scope="module")
def ids(made):
    own = contacts(made / "results")
    return {
        name: min(own, key=lambda each: np.hypot(each.x - x, each.y - y)).id
        for name, (x, y) in PLACES.items()
    }


@pytest.fixture(scope="module")
def reviewed(made, ids, tmp_path_factory):
    results = shutil.copytree(made, tmp_path_factory.mktemp("reviewed") / "job") / "results"
    edit(
        results,
        EditContact(contact=ids["first"], verdict="confirmed", label=LABEL),
        EditContact(contact=ids["rejected"], verdict="rejected"),
        EditContact(contact=ids["last"], verdict="confirmed"),
    )
    return results


@pytest.fixture
def results(made, tmp_path):
    return shutil.copytree(made, tmp_path / "job") / "results"


@pytest.fixture(scope="module")
def written(reviewed):
    in_process("labels", reviewed, "--out", out := reviewed.parent / "set")
    return out


def number_of(image):
    return int(image.frame.source[3:9])


def read(folder):
    """By frame."""
    sides = (LabelledImages(folder / f"{side}.json") for side in ("train", "val"))
    return {number_of(image): image for side in sides for image in side}


def coco_of(results, *options):
    in_process("labels", results, "--out", results.parent / "set", "--no-yolo", "--no-val", *options)
    return read(results.parent / "set")


def corners(boxes):
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def is_unreviewed(image, box):
    middle, crowds = (box[:2] + box[2:]) / 2, corners(image.unreviewed)
    return ((crowds[:, :2] <= middle) & (middle <= crowds[:, 2:])).all(axis=1).any()


def in_plain_view(pings, name):
    rows, beams = pings[0].frame.samples.shape
    ahead = (number for number in range(FRAMES) if STEP * number < PLACES[name][0])
    boxes = {number: true_box(pings, name, number) for number in ahead}
    return {
        n: box
        for n, box in boxes.items()
        if (box > (1, 150, 0, 0)).all() and (box[2:] < (beams - 1, rows)).all()
    }


def fits(boxes, true):
    """One of them holds the echo, with no more margin than people draw."""
    boxes = corners(boxes)
    holds = (boxes[:, :2] <= np.add(true[:2], (2, 6))).all(axis=1) & (boxes[:, 2:] >= true[2:] - (2, 6)).all(
        axis=1
    )
    return (holds & (pairwise_iou(boxes, true[None])[:, 0] > 0.35)).any()


def test_each_verdict_gives_its_box_in_every_frame_that_saw_it(written, pings):
    images = read(written)
    first = in_plain_view(pings, "first")
    assert {*MISSED, *SHADOWED} < set(first)
    for number, box in first.items():
        if number in SHADOWED:
            assert not len(images[number].boxes) and is_unreviewed(images[number], box)
        else:
            assert fits(images[number].boxes, box) and images[number].categories == [LABEL]
    for name, kind in ("last", "boxes"), ("rejected", "negatives"):
        views = in_plain_view(pings, name)
        assert len(views) > 8
        for number, box in views.items():
            assert fits(getattr(images[number], kind), box) and not is_unreviewed(images[number], box)
    unjudged = [(images[n], box) for n, box in in_plain_view(pings, "open").items() if n in images]
    assert len(unjudged) > 8 and all(is_unreviewed(*each) for each in unjudged)
    assert not {35, 40} & set(images)  # they show the open contact alone


def test_the_proposer_is_shown_what_the_loop_showed_it(written, pings):
    image, frame = read(written)[3], pings[3].frame
    np.testing.assert_array_equal(polar_image(image.frame).image, polar_image(frame).image)
    assert image.frame.geometry.range_end == pytest.approx(frame.geometry.range_end, abs=1e-3)
    np.testing.assert_allclose(image.frame.geometry.bearings, frame.geometry.bearings, atol=0.015)


def test_no_object_is_on_both_sides(written, ids):
    sides = [
        {name for image in LabelledImages(written / f"{side}.json") for name in image.object_ids}
        for side in ("train", "val")
    ]
    expected = [{f"1-{ids[name]}" for name in names} for names in (("first", "rejected"), ("last",))]
    assert sides in (expected, expected[::-1])


def test_pycocotools_faults_a_box_on_a_rejected_contact_but_none_on_unreviewed_ground(written, pings):
    coco = next(
        each for each in (COCO(written / f"{s}.json") for s in ("train", "val")) if each.imgs[1]["negatives"]
    )
    right = [each | {"score": 0.5} for each in coco.anns.values() if not each["iscrowd"]]

    def precision(more):
        wrong = [
            {"image_id": n, "bbox": box, "category_id": right[0]["category_id"], "score": 1}
            for n, box in more
        ]
        scorer = COCOeval(coco, coco.loadRes([dict(each) for each in right + wrong]), "bbox")
        scorer.evaluate(), scorer.accumulate(), scorer.summarize()
        return scorer.stats[1]

    opened = in_plain_view(pings, "open")
    boxes = ((n, opened.get(int(each["file_name"][3:9]))) for n, each in coco.imgs.items())
    on_open = [(n, [*box[:2], *(box[2:] - box[:2])]) for n, box in boxes if box is not None]
    assert on_open and precision([*on_open, (1, [5, 5, 40, 60])]) == pytest.approx(1)
    assert precision([(n, own["bbox"]) for n, each in coco.imgs.items() for own in each["negatives"]]) < 0.6


def test_yolo_has_fan_images_that_show_only_what_was_reviewed(written, pings):
    data = yaml.safe_load((written / "yolo/data.yaml").read_bytes())
    assert data == {
        "aris_edge_format": 1,
        "train": "images/train",
        "val": "images/val",
        "names": {0: LABEL, 1: "object"},
    }
    (path,) = written.glob("yolo/images/*/01_000012.png")
    image, (frame, pose, _) = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), pings[12]
    boxes = {
        name: fan_image(frame).to_pixels(echo_box(each, pose, frame)[None])[0]
        for name, each in TARGETS.items()
    }
    ((kind, *box),) = np.loadtxt(written / "yolo/labels" / path.parent.name / "01_000012.txt", ndmin=2)
    middle, size = np.reshape(box, (2, 2)) * (480, 608)
    assert kind == 0 and fits(np.hstack([middle - size / 2, size])[None], boxes["first"])
    for name, is_shown in ("first", True), ("rejected", True), ("open", False):
        left, top, right, bottom = boxes[name].astype(int)
        assert (image[top:bottom, left:right].max() > 0) == is_shown


@pytest.mark.parametrize("is_blind", [False, True])
def test_an_added_contact_is_outlined_and_a_deleted_one_is_nothing(results, pings, monkeypatch, is_blind):
    if is_blind:
        monkeypatch.setattr("edge.outputs.training_set.unproposed.FaintProposer.__call__", lambda *_: [])
    (results / "frames.jsonl").unlink()
    x, y = PLACES["last"]
    edit(
        results, AddContact(segment=0, x=x + 0.04, y=y - 0.03, label="crate"), AddContact(segment=0, x=7, y=0)
    )
    added, deleted = (each.id for each in contacts(results)[-2:])
    edit(results, DeleteContact(contact=deleted))
    images = coco_of(results)
    assert {name for image in images.values() for name in image.object_ids} == {f"1-{added}"}
    for number, box in in_plain_view(pings, "last").items():
        boxes = images[number].boxes
        assert pairwise_iou(corners(boxes), box[None]) > 0.5 if is_blind else fits(boxes, box)


def test_a_merged_contact_is_the_one_that_was_kept(results, ids, pings):
    first, last = ids["first"], ids["last"]
    edit(results, EditContact(contact=first, verdict="confirmed"), MergeContacts(contact=last, into=first))
    in_process("labels", results, "--out", out := results.parent / "set", "--no-yolo")
    assert not len(LabelledImages(out / "val.json"))
    images = read(out)
    assert {name for image in images.values() for name in image.object_ids} == {f"1-{first}"}
    assert all(fits(images[number].boxes, box) for number, box in in_plain_view(pings, "last").items())


def test_an_added_contact_has_no_box_where_it_lay_in_shadow(results):
    (results / "frames.jsonl").unlink()
    edit(results, AddContact(segment=0, x=PLACES["first"][0], y=PLACES["first"][1]))
    assert set(range(12)) - set(coco_of(results)) == set(SHADOWED)


def test_a_contact_rejected_as_a_duplicate_is_no_negative(results, ids):
    x, y = PLACES["last"]
    edit(results, AddContact(segment=0, x=x, y=y), EditContact(contact=ids["last"], verdict="rejected"))
    images = coco_of(results).values()
    assert len(images) > 8 and {(len(each.boxes), len(each.negatives)) for each in images} == {(1, 0)}


def test_bad_input_gets_one_line_and_writes_nothing(results, reviewed, ids, tmp_path):
    def refused(words, *arguments):
        with pytest.raises(UserError, match=words):
            in_process("labels", *arguments, "--out", tmp_path / "set")
        assert not (tmp_path / "set").exists()

    refused("has no verdict yet", results)
    refused("is no folder with a survey.sqlite", results.parent / "dive.aris")
    refused("--recordings", released_results(tmp_path / "old"))
    assert "is not a new or empty folder" in refusal("labels", reviewed, "--out", results)
    edit(results, EditContact(contact=ids["last"], verdict="confirmed"))
    refused("are of the same recording", results, reviewed)
    (store := tmp_path / "store").mkdir()
    (results.parent / "dive.aris").rename(store / "renamed.aris")
    refused("is no longer at .* --recordings", results)
    refused("is no longer at", results, "--recordings", tmp_path / "old")
    refused("cannot find the recordings", results, "--recordings", tmp_path / "nowhere")
    assert len(coco_of(results, "--recordings", tmp_path / "old", store)) > 8


def test_bench_compares_two_proposers_on_a_review(reviewed, tmp_path):
    options = "--labels", reviewed, "--against", "objectness", "--out", tmp_path / "scores.json"
    assert "Rejected contacts usually proposed" in in_process("bench", *options)
    ours, windows = json.loads((tmp_path / "scores.json").read_bytes())["review"]
    assert ours["proposer"].startswith("boxes") and windows["proposer"].startswith("objectness")
    assert [ours[kind]["usually_proposed"] for kind in ("confirmed", "rejected")] == [2, 1]
    assert ours["confirmed"]["boxes_proposed"] > 0.9 * ours["confirmed"]["boxes"]
    assert windows["confirmed"]["boxes_proposed"] < ours["confirmed"]["boxes_proposed"]
    assert (
        ours["on_unreviewed_ground"] > 8 > ours["on_empty_ground"]
    )  # the open contact is not held against it


BOXES = st.lists(st.tuples(*[st.integers(-3, 20)] * 2, *[st.integers(1, 12)] * 2), max_size=5)


@given(BOXES, BOXES)
def test_crowds_cover_exactly_what_was_not_reviewed(reviewed, doubtful):
    def mask(boxes):
        rows, columns = np.indices((20, 16))
        inside = [(columns >= a) & (columns < c) & (rows >= b) & (rows < d) for a, b, c, d in boxes]
        return np.any([np.zeros((20, 16), bool), *inside], axis=0)

    reviewed, doubtful = (list(corners(np.reshape(each, (-1, 4)))) for each in (reviewed, doubtful))
    np.testing.assert_array_equal(
        mask(unreviewed((20, 16), reviewed, doubtful)), ~mask(reviewed) | mask(doubtful)
    )
