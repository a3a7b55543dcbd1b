"""Contacts' measures and pictures, from simulated frames with loose boxes and true poses."""

import math
from dataclasses import replace
from itertools import count

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from edge.core.frame import Geometry
from edge.core.ground import Ground
from edge.core.pose import Pose
from edge.core.results import TrackedPose
from edge.core.tiles import decoded
from edge.mapping.contacts.association import ContactAssociator
from edge.mapping.contacts.chip import ContactChip
from edge.mapping.contacts.measures import Measures, combined, measured
from edge.mapping.contacts.outline import outline_in
from edge.mapping.contacts.sightings import sightings_in
from edge.simulator.dive import Dive
from edge.simulator.files import write_dive
from edge.simulator.footprints import echo_box
from edge.simulator.seabed import Target
from edge.stages.propose import proposal
from tests.helpers import contact_rows, in_process

TARGETS = {
    "tire": Target("tire", Pose(3.2, 0.1), 0.47, 0.47, 0.13),
    "bottle": Target("bottle", Pose(3.2, -0.1, 0.9), 0.42, 0.13, 0.13),
    "crate": Target("crate", Pose(3.2, 0, 0.5), 0.36, 0.28, 0.16),
}
APPROACH = tuple(Pose(0.12 * step) for step in range(6))
LOOSE = np.array([[-0.05, -0.02], [0.06, 0.12]])  # as a box that takes in margin, and is off centre


def views(target, poses=APPROACH):
    """Each frame, lightly smoothed as the denoiser leaves it, with its pose and its box."""
    dive = Dive(len(poses), poses=poses, targets=(target,), small_tiles=True)
    return [
        (
            replace(frame, samples=cv2.GaussianBlur(frame.samples, (0, 0), 0.8, sigmaY=4), time=step / 2),
            pose,
            proposal(0.9, echo_box(target, pose, frame).reshape(2, 2) + LOOSE, None),
        )
        for step, (frame, pose, _) in enumerate(dive)
    ]


def associated(seen, contacts=None, **changes):
    contacts = contacts or ContactAssociator(0.5, count(1))
    for step, (frame, pose, box) in enumerate(seen):
        contacts.add(replace(frame, **changes), TrackedPose(*pose, 0), step, [box])
    contacts.end_track()
    return contacts


def only(contacts):
    (contact,) = contacts.changes()
    return contact


def measures(contact):
    return contact.x, contact.y, contact.length, contact.width, contact.height


def has_wedge(contact):
    return not decoded(contact.chip).all()


@pytest.fixture(scope="module")
def seen():
    return {kind: views(target) for kind, target in TARGETS.items()}


@pytest.fixture(scope="module")
def tire(seen):
    contact = only(associated(seen["tire"]))
    assert None not in measures(contact)
    return contact


@pytest.mark.parametrize("kind", TARGETS)
def test_the_object_is_measured_and_not_its_box(seen, kind):
    contact, target = only(associated(seen[kind])), TARGETS[kind]
    assert contact.size > 1.15 * target.length
    assert contact.length == pytest.approx(target.length, rel=0.1)
    assert contact.width == pytest.approx(target.width, rel=0.2)
    assert contact.height == pytest.approx(target.height, rel=0.25)
    assert math.dist((contact.x, contact.y), target.pose[:2]) < 0.03


def test_there_is_no_height_without_an_altitude_until_one_is_found(seen, tire):
    contacts = associated(seen["tire"], altitude=0.0)
    before = only(contacts)
    assert before.height is None
    assert before.length == pytest.approx(0.47, rel=0.15)
    contacts.reground(0, lambda moment: (Ground(), Ground.under(seen["tire"][moment.step][0])))
    contacts.move(lambda step: TrackedPose(*APPROACH[step], 0))
    assert measures(only(contacts)) == pytest.approx(measures(tire), abs=1e-3)


def test_process_measures_again_what_it_saw_before_it_found_the_altitude(tmp_path):
    target = structs.replace(TARGETS["crate"], pose=Pose(2.75, 0, 0.5))
    poses = tuple(Pose(0.04 * step) for step in range(45))
    write_dive(Dive(45, poses=poses, targets=(target,), altimeter=False), tmp_path / "dive.aris")
    in_process("process", tmp_path / "dive.aris", "--out", tmp_path / "out")
    (row,) = contact_rows(tmp_path / "out")
    assert float(row["length"]) == pytest.approx(target.length, rel=0.15)
    assert float(row["height"]) == pytest.approx(target.height, rel=0.25)
    assert math.dist((float(row["x"]), float(row["y"])), target.pose[:2]) < 0.06


def test_a_real_tire_of_which_only_the_near_rim_echoes_gets_its_length_alone(data, tmp_path):
    """The rim is 0.29 m across in the images."""
    in_process("process", data / "watertank/recordings/seq01.aris", "--out", tmp_path)
    row = min(contact_rows(tmp_path), key=lambda row: float(row["x"]))
    assert float(row["size"]) > 0.35
    assert (float(row["length"]), row["width"], row["height"]) == (pytest.approx(0.29, rel=0.1), "", "")


def test_a_shadow_that_runs_out_of_range_gives_no_height():
    contact = only(associated(views(structs.replace(TARGETS["tire"], pose=Pose(4.35)), (Pose(),) * 5)))
    assert contact.height is None
    assert contact.length == pytest.approx(0.47, rel=0.1)


def test_an_object_that_is_never_whole_in_view_is_not_measured():
    contact = only(associated(views(structs.replace(TARGETS["tire"], pose=Pose(3, 0.7)), (Pose(),) * 5)))
    assert (contact.length, contact.width, contact.height) == (None, None, None)


def test_a_box_on_bare_seabed_is_not_measured(seen):
    bare = proposal(0.9, np.array([(2.0, -0.2), (2.4, 0.2)]), None)
    contact = only(associated([(frame, Pose(), bare) for frame, _, _ in seen["tire"]]))
    assert (contact.length, contact.width, contact.height) == (None, None, None)


def test_a_near_face_alone_gives_only_a_length(seen):
    def without_far_half(frame, pose, box):
        samples, geometry = frame.samples.copy(), frame.geometry
        far = samples[round((box.range - 0.04 - geometry.range_start) / geometry.range_step) :]
        np.minimum(far, 60, out=far, where=far > 110)
        return replace(frame, samples=samples), pose, box

    contact = only(associated([without_far_half(*each) for each in seen["tire"]]))
    assert (contact.length, contact.width, contact.height) == (pytest.approx(0.47, rel=0.1), None, None)


def test_measures_follow_corrected_poses_and_outlive_a_merge(seen, tire):
    contacts, lost, shift = associated(seen["tire"]), Pose(30, -7, 2), Pose(1, 2, 0.3)
    for step, (frame, pose, box) in enumerate(
        seen["tire"], len(APPROACH)
    ):  # in which nothing can be measured
        blank = replace(frame, samples=np.full_like(frame.samples, 99), time=step / 2)
        contacts.add(blank, TrackedPose(*lost @ pose, 1), step, [box])
    assert [each.length for each in contacts.changes()] == [tire.length, None]
    contacts.move(lambda step: TrackedPose(*shift @ APPROACH[step % len(APPROACH)], 0))
    place = shift.apply(np.array([tire.x, tire.y]))
    assert measures(only(contacts)) == pytest.approx((*place, *measures(tire)[2:]), abs=5e-3)


def test_a_stored_contact_keeps_its_measures_and_gains_those_that_it_lacks(seen, tire):
    def recalled(contact):
        contacts = ContactAssociator(0.5, count(2))
        contacts.recall(contact, TrackedPose(1, 1, 0.5, 0), 0, 5.0)
        return contacts

    assert only(recalled(tire)) == tire
    unmeasured = structs.replace(tire, length=None, width=None, height=None, chip_span=None)
    assert only(recalled(unmeasured)) == unmeasured
    assert measures(only(associated(seen["tire"], recalled(unmeasured)))) == measures(tire)


def test_a_measure_needs_two_frames_that_agree():
    def height(*heights):
        return combined([Measures(0j, 1.0, 0.5, each) for each in heights]).height

    assert height(0.2, None, None) is None
    assert height(0.1, 0.2, 0.4, 0.8) is None
    assert height(0.19, 0.2, None, 0.9) == 0.2


def test_the_chip_is_to_scale_and_prefers_a_view_clear_of_the_edge_to_a_better_score():
    pan = tuple(Pose(yaw=yaw) for yaw in (0.19, 0.18, 0.1, 0.03, -0.12, -0.13))
    scores = 0.99, 0.99, 0.7, 0.7, 0.99, 0.99
    seen = [
        (frame, pose, structs.replace(box, score=score))
        for (frame, pose, box), score in zip(views(TARGETS["tire"], pan), scores, strict=True)
    ]
    assert has_wedge(only(associated(seen[:2] * 3)))
    contact = only(associated(seen))
    assert not has_wedge(contact)
    chip = decoded(contact.chip)
    (bright,) = np.nonzero(chip.max(axis=0) > (np.median(chip) + chip.max()) / 2)
    assert np.ptp(bright) / len(chip) * contact.chip_span == pytest.approx(0.47, rel=0.1)


def test_the_chip_is_of_the_whole_object_though_a_part_scored_better(seen, tire):
    frame, pose, box = seen["tire"][-1]
    part = proposal(1.0, np.reshape(box.box, (2, 2)) + np.array([[0.18], [-0.18]]), None)
    assert only(associated([*seen["tire"], (frame, pose, part)])).chip == tire.chip


@given(st.integers(0, 2**32 - 1))
def test_any_box_in_any_fan_gives_sound_measures_or_none(pings, seed):
    rng = np.random.default_rng(seed)
    half_fan, shape = rng.uniform(0.1, 1.3), (int(rng.integers(32, 600)), int(rng.integers(2, 200)))
    bearings = tuple(np.linspace(-half_fan, half_fan, shape[1]).tolist())
    geometry = Geometry(rng.uniform(0, 3), 10 ** rng.uniform(-3, -1), shape[0], bearings)
    slant, bearing = rng.uniform(geometry.range_start, geometry.range_end), rng.uniform(-half_fan, half_fan)
    samples = rng.integers(60, 70, shape, np.uint8)
    row, beam = (slant - geometry.range_start) / geometry.range_step, np.searchsorted(bearings, bearing)
    cv2.ellipse(samples, ((float(beam), row), rng.uniform(0, 30, 2).tolist(), 0), 200, -1)
    frame = replace(pings[0].frame, samples=samples, geometry=geometry, altitude=rng.uniform(0, slant))
    half_sides = geometry.range_step * 10 ** rng.uniform(0, 2, 2)
    corners = slant * np.array([math.cos(bearing), math.sin(bearing)]) + [-half_sides, half_sides]
    (sighting,) = sightings_in(frame, [proposal(0.9, corners, None)])
    assert ContactChip().or_better(frame, sighting, sighting.size).image.shape == (96, 96)
    if outline := outline_in(frame, sighting):
        _, *lengths = measured(outline, Ground.under(frame))
        assert all(each is None or 0 < each < 2 * geometry.range_end for each in lengths)
