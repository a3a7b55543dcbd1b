"""Each kernel against plain NumPy or OpenCV."""

import os
import subprocess
import sys
from dataclasses import replace
from itertools import takewhile

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates

from edge.aris.beams import beam_bearings
from edge.core.config import Settings
from edge.core.frame import Frame, Geometry
from edge.core.pose import Pose
from edge.kernels.align import compare, pick_points
from edge.kernels.blend import add_look, levels_of
from edge.kernels.guided import RADIUS
from edge.kernels.host import cut_strips, guided_filter, join_strips, suppress, thin
from edge.kernels.levels import medians_across, medians_down
from edge.kernels.paint import STEP_OF_ONE, STEPS_AN_OCTAVE, develop
from edge.pipeline import Pipeline
from edge.stages.fan import FAN_SHAPE, fan_image
from tests.helpers import ROOT, polar_at

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.sampled_from([48, 64, 96, 128]), st.booleans(), st.floats(0, 8), st.integers(128, 1200))
def test_scan_conversion_and_its_mask(seed, beams, telephoto, start, count):
    samples = cv2.blur(np.random.default_rng(seed).integers(1, 256, (count, beams), np.uint8), (2, 2))
    frame = Frame(0, 0.0, samples, Geometry(round(start, 2), 0.005, count, beam_bearings(beams, telephoto)))
    fan = fan_image(frame)
    rows, columns = np.indices(FAN_SHAPE) + 0.5
    expected = polar_at(frame, fan.top - rows * fan.metres_per_px, (240 - columns) * fan.metres_per_px)
    assert np.count_nonzero((expected > 0) != (fan.image > 0)) <= 2
    assert np.percentile(np.abs(fan.image - expected), 99.99) < 2
    # The whole fan fits, and fills the picture one way or the other.
    _, _, width, height = cv2.boundingRect(fan.image)
    assert width >= 474 or height >= 602
    area = np.ptp(frame.geometry.bearings) / 2 * (frame.geometry.range_end**2 - frame.geometry.range_start**2)
    assert np.count_nonzero(fan.image) * fan.metres_per_px**2 == pytest.approx(area, rel=0.02)


@pytest.mark.parametrize("row", range(3000, 3007))
def test_a_thin_echo_in_a_long_frame_is_never_skipped(row):
    samples = np.zeros((4096, 128), np.uint8)
    samples[row] = 255
    fan = fan_image(Frame(0, 0.0, samples, Geometry(1.0, 0.003, 4096, beam_bearings(128, False))))
    middle = fan.image[:, 240]
    assert middle.max() > 15
    assert fan.top - (middle.argmax() + 0.5) * fan.metres_per_px == pytest.approx(1 + row * 0.003, abs=0.02)


def test_a_new_sound_speed_needs_no_new_table(pings):
    frame = pings[0].frame
    old = frame.geometry
    faster = Geometry(old.range_start * 1.003, old.range_step * 1.003, old.sample_count, old.bearings)
    before, after = fan_image(frame), fan_image(replace(frame, geometry=faster))
    assert after.table is before.table
    assert after.top == pytest.approx(before.top * 1.003)


def kept_by_nms(boxes, scores, iou, limit, mask):
    """The places of the boxes kept, and whether any was unsound."""
    candidates = np.ascontiguousarray(np.vstack([scores, boxes.T, np.arange(len(scores))]), np.float32)
    kept, unsound = np.zeros((limit, 6), np.float32), np.zeros(1, np.int32)
    suppress(candidates, cv2.integral(mask), 0.25, 0.5, iou, kept, unsound)
    return [int(row[5]) for row in takewhile(lambda row: row[0] == row[0], kept)], bool(unsound[0])


@given(seeds, st.integers(0, 300), st.floats(0.05, 0.9), st.integers(1, 50))
def test_nms_agrees_with_opencv_on_the_boxes_in_the_fan(seed, count, iou, limit):
    rng = np.random.default_rng(seed)
    corners, sizes = rng.integers(0, 300, (count, 2)), rng.integers(5, 120, (count, 2))
    scores, mask = rng.random(count, np.float32), np.tri(420, dtype=np.uint8)
    boxes = np.hstack([corners, corners + sizes])
    in_fan = [mask[top:bottom, left:right].mean() >= 0.5 for left, top, right, bottom in boxes]
    expected = cv2.dnn.NMSBoxes(np.hstack([corners, sizes]).tolist(), (scores * in_fan).tolist(), 0.25, iou)
    assert kept_by_nms(boxes, scores, iou, limit, mask) == (list(expected)[:limit], False)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("row", range(5))
def test_nms_drops_and_reports_what_is_not_finite(bad, row):
    table = np.array([[0.9, 0, 0, 9, 9], [0.7, 20, 20, 29, 29]])
    table[0, row] = bad
    assert kept_by_nms(table[:, 1:], table[:, 0], 0.3, 5, np.ones((30, 30), np.uint8)) == ([1], True)


@given(seeds, st.integers(2, 26))
def test_thinning_takes_the_rounded_mean(seed, factor):
    samples = np.random.default_rng(seed).integers(0, 256, (5 * factor + 1, 48), np.uint8)
    out = np.empty((5, 48), np.uint8)
    thin(samples, factor, out)
    np.testing.assert_array_equal(out, np.floor(samples[:-1].reshape(5, factor, 48).mean(axis=1) + 0.5))


@given(seeds, st.integers(32, 300), st.integers(8, 64))
def test_strips_are_cut_as_numpy_reflects_and_join_up_again(seed, rows, step):
    raw = np.random.default_rng(seed).integers(0, 256, (rows, 12), np.uint8)
    strips = np.empty((-(-rows // step), step + 70, 40), np.uint8)
    cut_strips(raw, step, 0, strips)
    padded = np.pad(raw, ((0, 400), (0, 28)), "reflect")
    np.testing.assert_array_equal(strips, [padded[at * step :][: step + 70] for at in range(len(strips))])
    guide, unsound = np.empty(raw.shape, np.float32), np.zeros(1, np.int32)
    join_strips(strips / np.float32(2), step, 35, 0, 0, 2.0, np.zeros_like(raw), guide, unsound)
    np.testing.assert_array_equal(guide, raw)
    assert not unsound


@given(seeds, st.integers(1, 60), st.integers(1, 70), st.sampled_from([0.0, 100.0]))
def test_guided_filter_agrees_with_its_definition(seed, rows, beams, salient):
    rng = np.random.default_rng(seed)
    raw = rng.integers(0, 256, (rows, beams), np.uint8)
    guide = cv2.blur(raw.astype(np.float32), (3, 3))

    def mean(image):
        padded = np.pad(image.astype(float), RADIUS, "edge")
        return np.lib.stride_tricks.sliding_window_view(padded, (2 * RADIUS + 1,) * 2).mean(axis=(2, 3))

    variance = np.maximum(mean(guide.astype(float) ** 2) - mean(guide) ** 2, 1e-6)
    gain = (mean(guide * raw) - mean(guide) * mean(raw)) / (variance + 4)
    filtered = mean(gain) * guide + mean(mean(raw) - gain * mean(guide))
    expected = np.clip(guide + variance / (variance + salient) * (filtered - guide), 0, 255)
    out = np.empty_like(raw)
    guided_filter(raw, guide, 4.0, salient, out)
    np.testing.assert_allclose(out, expected, atol=0.6)


def test_a_second_start_compiles_nothing(backend):
    Pipeline(backend, Settings())
    start = "from edge.pipeline import *; from edge.engines.cpu import *; Pipeline(CpuBackend(1), Settings())"
    debug = os.environ | {"NUMBA_DEBUG_CACHE": "1"}
    log = subprocess.check_output([sys.executable, "-c", start], text=True, env=debug, cwd=ROOT)
    assert "data loaded" in log
    assert "data saved" not in log


@given(
    seeds,
    st.integers(1, 700),
    st.sampled_from([48, 64, 96, 128, 256, 512]),
    st.sampled_from([1, 4]),
    st.integers(1, 256),
)
def test_medians_are_numpys_upper_ones(seed, rows, beams, every, spread):
    rng = np.random.default_rng(seed)
    samples = (rng.integers(0, spread, (rows, beams)) + rng.integers(0, 257 - spread, (rows, 1))).astype(
        np.uint8
    )
    np.testing.assert_array_equal(medians_across(samples), np.sort(samples)[:, beams // 2])
    by_row = rng.integers(0, 256, rows, np.int16)
    rest = (samples - by_row[:, None])[::every]
    np.testing.assert_array_equal(medians_down(samples, by_row, every), np.sort(rest, axis=0)[len(rest) // 2])


@given(seeds)
def test_a_canvas_develops_into_levels_and_logarithms(seed):
    rng = np.random.default_rng(seed)
    canvas = np.array([rng.uniform(-30, 300, (9, 40)), 2 ** rng.uniform(-40, 12, (9, 40))], np.float32)
    canvas[1, 3] = 0
    levels, log_weight = np.empty((2, 6, 33), np.uint8)
    develop(canvas, 2, 5, 90, levels, log_weight)
    mean, weight = canvas[:, 2:8, 5:38]
    steps = (np.log2(weight + 1e-30) * STEPS_AN_OCTAVE + STEP_OF_ONE).clip(1, 255)
    np.testing.assert_allclose(levels, np.where(weight > 0, mean.clip(1, 255), 90), atol=0.501)
    np.testing.assert_allclose(log_weight + 0.5, np.where(weight > 0, steps, 0.5), atol=0.56)


@given(seeds)
def test_blending_takes_the_weighted_mean(seed):
    levels, log_weights = np.random.default_rng(seed).integers(0, 256, (2, 3, 7, 37), np.uint8)
    log_weights[:, 0], sums, table = (
        0,
        np.zeros((2, 7, 37), np.float32),
        np.arange(256, dtype=np.float32) ** 2,
    )
    for each in zip(levels, log_weights, strict=True):
        add_look(sums, *each, table)
    expected = (levels * table[log_weights]).sum(axis=0) / np.maximum(table[log_weights].sum(axis=0), 1e-9)
    np.testing.assert_allclose(levels_of(sums), expected, atol=0.501)


@given(seeds, st.builds(Pose, st.floats(-0.3, 0.3), st.floats(-0.3, 0.3), st.floats(-0.2, 0.2)))
def test_a_step_of_alignment_agrees_with_scipys_interpolation(seed, motion):
    image = cv2.blur(np.random.default_rng(seed).normal(0, 3, (40, 50)), (3, 3)).astype(np.float32)
    mask, place = np.tri(40, 50, 20, np.uint8), (3.0, 1.2, 0.05)
    points = pick_points(image, mask, *place, 1)
    hessian, gradient, _, count = compare(points, image, mask, *place, motion.matrix())
    rows, columns = ((place[:2] - motion.apply(points[:2].T)) / place[2] - 0.5).T
    shared = (rows >= 0) & (rows < 39) & (columns >= 0) & (columns < 49)
    shared[shared] = mask[rows[shared].astype(int), columns[shared].astype(int)]
    errors = (map_coordinates(image, [rows, columns], order=1) - points[2])[shared]
    weighted = points[3:, shared] / (1 + errors**2)
    assert abs(count - shared.sum()) <= 30  # a point on the mask's edge may round to either side
    scale = 0.03 * np.abs(hessian).max()
    np.testing.assert_allclose(hessian, weighted @ points[3:, shared].T, atol=scale)
    np.testing.assert_allclose(gradient, weighted @ errors, atol=scale / 10)
