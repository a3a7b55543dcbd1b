"""The polar image that the proposer reads, its boxes, and leaving each object one of them."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.core.config import ProposalSettings
from edge.core.frame import Frame, Geometry
from edge.stages.draw import Renderer
from edge.stages.duplicates import one_box_each
from edge.stages.polar import PolarImage, polar_image


def wide_geometry(rows, beams):
    bearings = np.arcsin(np.linspace(-1, 1, beams) * np.sin(np.radians(65)))
    return Geometry(0.5, 0.01, rows, tuple(bearings.tolist()))


@pytest.mark.parametrize(
    ("rows", "beams", "columns"),
    [(32, 2, 128), (600, 48, 128), (384, 128, 128), (617, 256, 256), (700, 300, 512), (1536, 512, 512)],
)
def test_it_is_opencvs_resize(backend, rows, beams, columns):
    samples = np.random.default_rng(rows).integers(0, 256, (rows, beams), np.uint8)
    frame = Frame(0, 0.0, samples, wide_geometry(rows, beams))
    averaged = samples.reshape(-1, max(rows // 384, 1), beams).mean(axis=1)
    image = polar_image(frame).image
    np.testing.assert_allclose(image, cv2.resize(averaged, (columns, 384)), atol=2.5)
    np.testing.assert_array_equal(Renderer(backend, polar=True).from_host(frame).image, image)


def test_a_box_lands_on_the_sample_that_it_is_around():
    geometry, samples = wide_geometry(946, 200), np.zeros((946, 200), np.uint8)
    samples[698:703, 168:173] = 255
    view = polar_image(Frame(0, 0.0, samples, geometry))
    left, top, width, height = cv2.boundingRect((view.image > 127).astype(np.uint8))
    x, y = view.outline(np.array([left, top, left + width, top + height])).mean(axis=0)
    assert np.hypot(x, y) == pytest.approx(7.5, abs=0.015)
    assert np.arctan2(y, x) == pytest.approx(geometry.bearings[170], abs=0.006)


@given(st.integers(0, 2**32), st.sampled_from([48, 128, 256, 512]))
def test_a_box_comes_back_from_its_outline(seed, beams):
    view = PolarImage(np.empty((384, max(beams, 128))), wide_geometry(500, beams))
    box = np.sort(np.random.default_rng(seed).random((2, 2)) * view.image.shape[::-1], axis=0).ravel()
    x, y = view.outline(box).T
    np.testing.assert_allclose(view.box_around(np.hypot(x, y), np.arctan2(y, x)), box, atol=1e-6)


def test_a_part_and_a_looser_box_give_way_but_a_neighbour_does_not():
    boxes = {
        "whole": (10, 10, 50, 50),
        "part": (12, 12, 22, 22),
        "loose": (0, 0, 99, 60),
        "next": (45, 10, 85, 50),
    }
    kept = np.column_stack([[1.0, 0.95, 0.9, 0.6], list(boxes.values()), range(4)])
    assert one_box_each(kept.copy(), ProposalSettings())[:, 5].tolist() == [0, 3]
    eager = one_box_each(kept.copy(), ProposalSettings(threshold=0, max_proposals=3))
    np.testing.assert_allclose(eager[:, [0, 5]], [(1, 0), (0.6, 3), (0.3931, 1)], atol=1e-4)


@given(st.integers(0, 2**32))
def test_no_two_proposals_share_most_of_either(seed):
    rng = np.random.default_rng(seed)
    corners = rng.integers(0, 40, (30, 2))
    boxes = np.hstack([corners, corners + rng.integers(1, 24, (30, 2))])
    kept = np.column_stack([np.sort(rng.random(30))[::-1], boxes, np.zeros(30)])
    masks = []
    for left, top, right, bottom in one_box_each(kept, ProposalSettings(threshold=0.4))[:, 1:5].astype(int):
        mask = np.zeros((64, 64), bool)
        mask[top:bottom, left:right] = True
        assert all(2 * (mask & other).sum() <= min(mask.sum(), other.sum()) for other in masks)
        masks.append(mask)
    assert masks
