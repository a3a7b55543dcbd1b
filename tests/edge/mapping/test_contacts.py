"""Contacts, from made-up proposals whose true places are known."""

import csv
import math
from dataclasses import replace
from itertools import accumulate, count

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.core.ground import Ground
from edge.core.pose import Pose
from edge.core.results import TrackedPose
from edge.mapping.contacts.association import ContactAssociator
from edge.outputs.contacts_file import write_contacts
from edge.simulator.dive import WIDE_SONAR, Dive
from edge.stages.fan import thinned
from edge.stages.propose import proposal

# Out along y = 0, and back along y = 1, with objects between the lines in view from both.
OUT = [Pose(x) for x in np.arange(-4, 12, 0.1)]
BACK = [Pose(x, 1, math.pi) for x in np.arange(12, -4, -0.1)]


@pytest.fixture(scope="module")
def frame(pings):
    """It shows nothing, so that contacts lie where their boxes do. Few samples keep it quick."""
    frame = thinned(pings[0].frame, 100)
    return replace(frame, samples=np.full_like(frame.samples, 100))


def seen(frame, pose, place, score=0.9, size=0.4, label=None):
    """An object's proposal, if it is in the fan."""
    point = pose.inverse().apply(np.array(place, float))
    slant, bearing = Ground.under(frame).looks(point)
    x, y = slant * math.cos(bearing), slant * math.sin(bearing)
    found = proposal(score, np.add.outer((-size / 2, size / 2), (x, y)), None, label)
    geometry = frame.geometry
    return [found] * (
        geometry.range_start < found.range < geometry.range_end and abs(found.bearing) < geometry.bearings[-1]
    )


def fly(frame, poses, proposals, estimate=lambda step, pose: TrackedPose(*pose, 0), contacts=None, rate=10):
    contacts = ContactAssociator(0.5, count(1)) if contacts is None else contacts
    for step, pose in enumerate(poses):
        contacts.add(replace(frame, time=step / rate), estimate(step, pose), step, proposals(step, pose))
    contacts.end_track()
    return contacts


def drifting(rate):
    return lambda step, pose: TrackedPose(pose.x + rate * step, pose.y, pose.yaw, 0)


def test_an_object_seen_on_two_lines_is_one_contact(frame):
    def proposals(step, pose):
        part, glint = seen(frame, pose, (4.05, 0.5), 0.8, 0.2), seen(frame, pose, (6, 0)) * (step % 20 == 0)
        whole = seen(frame, pose, (4, 0.5), label="tire" if step % 4 else "can")
        return whole + part * len(whole) + glint

    (contact,) = fly(frame, OUT + BACK, proposals).changes()
    steps = [step for step, pose in enumerate(OUT + BACK) if seen(frame, pose, (4, 0.5))]
    assert (contact.id, contact.x, contact.y, contact.size, contact.confidence) == pytest.approx(
        (1, 4, 0.5, 0.4, 0.9), abs=3e-3
    )
    assert (contact.sightings, contact.first_time, contact.last_time) == (
        len(steps),
        steps[0] / 10,
        steps[-1] / 10,
    )
    assert contact.label == "tire"


@given(st.integers(0, 2**32 - 1))
def test_each_object_is_one_contact_despite_drift_jitter_and_misses(frame, seed):
    rng = np.random.default_rng(seed)
    places = np.column_stack([np.arange(1, 8, 1.2), rng.uniform(0.35, 0.65, 6)])

    def proposals(step, pose):
        return [
            each
            for place in places
            if rng.random() < 0.85
            for each in seen(frame, pose, rng.normal(place, 0.02))
        ]

    contacts = fly(frame, OUT + BACK, proposals, drifting(rng.uniform(-8e-4, 8e-4))).changes()
    np.testing.assert_allclose([(each.x, each.y) for each in contacts], places, atol=0.2)


def test_neighbours_stay_apart_and_a_wrong_link_is_undone(frame):
    """The second object, hidden on the way out, comes into view first on the way back."""

    def proposals(step, pose):
        return seen(frame, pose, (1, 0.5)) + seen(frame, pose, (1.4, 0.5)) * (step >= len(OUT))

    first, second = fly(frame, OUT + BACK, proposals).changes()
    assert (first.id, first.x, second.x) == pytest.approx((1, 1, 1.4), abs=2e-3)
    assert first.sightings > 1.5 * second.sightings


def test_what_hovers_about_the_threshold_is_no_contact_and_nor_is_a_fish(frame):
    def proposals(step, pose):
        return seen(frame, pose, (2 + step * 0.05, 0)) + seen(frame, pose, (4, 0.8), score=0.55)

    assert fly(frame, [Pose()] * 40, proposals).changes() == []


@pytest.mark.parametrize("seed", range(10))
def test_a_fish_is_no_contact_and_the_object_that_it_passes_is_one(frame, seed):
    rng = np.random.default_rng(seed)
    heading, meets = rng.uniform(-np.pi, np.pi), rng.integers(40, 90)
    stroke = rng.uniform(0.25, 0.8) / 15 * np.array([np.cos(heading), np.sin(heading)])

    def proposals(step, pose):
        fish = rng.normal((5, 0.2) + (step - meets) * stroke, 0.015)
        return seen(frame, pose, rng.normal((5, 0), 0.015)) + seen(frame, pose, fish, 0.8, 0.3)

    (contact,) = fly(frame, [Pose(step * 0.03) for step in range(130)], proposals, rate=15).changes()
    assert (contact.x, contact.y) == pytest.approx((5, 0), abs=0.1)


@pytest.mark.parametrize("step_pose", [Pose(0.005), Pose(0.05), Pose(yaw=0.004), Pose(0, 0.01)])
def test_a_box_that_moves_with_the_sonar_is_no_contact(frame, step_pose):
    rng, poses = np.random.default_rng(1), list(accumulate([step_pose] * 100, Pose.__matmul__))
    assert fly(frame, poses, lambda *_: seen(frame, Pose(), rng.normal((3, 0.2), 0.003))).changes() == []


@pytest.mark.parametrize("first", [0, 15, 40, 70, 90])
def test_what_is_proposed_in_few_of_the_frames_that_show_it_is_no_contact(frame, first):
    """It is in view for about 110 frames."""
    poses = [Pose(step * 0.03) for step in range(130)]

    def contacts(steps):
        return fly(frame, poses, lambda step, pose: seen(frame, pose, (4.8, 0)) * (step in steps)).changes()

    assert contacts(range(first, first + 10)) == []
    assert contacts(range(first, 130, 9)) == []
    assert len(contacts(range(first // 2, 130))) == 1


def test_a_glimpse_at_the_fans_edge_is_no_contact_but_a_quick_pan_over_an_object_is_one(frame):
    def at_the_edge(step, pose):
        return seen(frame, pose, (6, 0.95)) * (16 <= step < 23)

    assert fly(frame, [Pose(0.1 * step) for step in range(70)], at_the_edge, rate=15).changes() == []
    pan = [Pose(yaw=0.05 * step) for step in range(-15, 40)]
    assert len(fly(frame, pan, lambda _, pose: seen(frame, pose, (3, 0)), rate=15).changes()) == 1


def test_a_contact_comes_after_a_second_or_so_while_the_object_is_still_in_view(frame):
    contacts, counts = ContactAssociator(0.5, count(1)), []
    for step in range(14):
        contacts.add(
            replace(frame, time=step / 10), TrackedPose(0, 0, 0, 0), step, seen(frame, Pose(), (3, 0))
        )
        counts.append(len(contacts.changes()))
    assert counts == [0] * 12 + [1, 1]


@pytest.mark.parametrize("passes", ["ends whole", "whole ends", "ends whole ends", "both"])
def test_the_ends_of_an_object_and_its_whole_are_one_contact(frame, passes):
    kinds = passes.split()

    def proposals(step, pose):
        ends = seen(frame, pose, (3.6, 0), 0.95, 0.25) + seen(frame, pose, (4.4, 0), 0.95, 0.25)
        whole = seen(frame, pose, (4, 0), 0.9, 1.1)
        return {"ends": ends, "whole": whole, "both": ends * len(whole) + whole}[kinds[step // len(OUT)]]

    (contact,) = fly(frame, OUT * len(kinds), proposals).changes()
    assert (contact.id, contact.x) == pytest.approx((1, 4), abs=0.15)


@pytest.mark.parametrize("seed", range(5))
def test_a_wide_fan_at_a_frame_a_second_gives_one_contact_for_each_object(seed):
    """Each is sighted three or four times, where the vertical beam lights it."""
    ((frame, _, _),) = Dive(1, WIDE_SONAR, targets=(), small_tiles=True)
    rng = np.random.default_rng(seed)
    places = np.column_stack([np.arange(7, 25, 1.5), rng.uniform(-2.5, 2.5, 12)])

    def proposals(step, pose):
        lit = (place for place in places if 1.4 < place[0] - pose.x < 5.2)
        glint = seen(frame, pose, (pose.x + rng.uniform(2, 6), rng.choice([-1, 1]) * rng.uniform(3.2, 5.5)))
        return [each for place in lit for each in seen(frame, pose, rng.normal(place, 0.04))] + glint

    contacts = fly(frame, [Pose(1.1 * step) for step in range(24)], proposals, rate=1).changes()
    np.testing.assert_allclose(sorted((each.x, each.y) for each in contacts), places, atol=0.1)


def test_contacts_move_and_merge_when_poses_are_corrected(frame):
    poses, lost = OUT + BACK, Pose(30, -7, 2)

    def estimate(step, pose):
        return TrackedPose(*pose, 0) if step < len(OUT) else TrackedPose(*lost @ pose, 1)

    contacts = fly(frame, poses, lambda step, pose: seen(frame, pose, (4, 0.5)), estimate)
    before = contacts.changes()
    assert [(each.id, each.segment) for each in before] == [(1, 0), (2, 1)]
    assert contacts.changes() == []
    shift = Pose(1, 2, 0.3)
    contacts.move(lambda step: TrackedPose(*shift @ poses[step], 0))
    (after,) = contacts.changes()
    assert (after.id, after.absorbed, after.sightings) == (1, (2,), sum(each.sightings for each in before))
    assert (after.x, after.y) == pytest.approx(shift.apply(np.array([4, 0.5])), abs=2e-3)


def test_the_chip_is_the_best_whole_view_with_port_to_the_left(frame):
    contacts, middle = (
        ContactAssociator(0.5, count(1)),
        round((3 - frame.geometry.range_start) / frame.geometry.range_step),
    )
    for step, score in enumerate([0.7] * 5 + [0.9, 0.8]):
        samples = np.full_like(frame.samples, round(score * 100))
        samples[middle:, 64:] = 255  # beyond the object, to port
        contacts.add(
            replace(frame, samples=samples),
            TrackedPose(0, 0, 0, 0),
            step,
            [proposal(score, np.array([(2.8, -0.2), (3.2, 0.2)]), None)],
        )
    contacts.end_track()
    chip = cv2.imdecode(np.frombuffer(contacts.changes()[0].chip, np.uint8), -1)
    assert chip[[20, 20, 76, 76], [20, 76, 20, 76]].tolist() == [255, 90, 90, 90]


def test_a_label_stays_text_in_a_spreadsheet(frame, tmp_path):
    contacts = fly(frame, OUT, lambda step, pose: seen(frame, pose, (4, -0.2), label='=HYPERLINK("x"),é'))
    write_contacts(contacts.changes(), tmp_path)
    (row,) = csv.DictReader((tmp_path / "contacts.csv").read_text("utf-8").splitlines())
    assert (row["label"], row["y"]) == ('\'=HYPERLINK("x"),é', "-0.200")
    assert cv2.imread(str(tmp_path / row["chip"]), -1).shape == (96, 96)
