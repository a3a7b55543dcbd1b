"""Closing loops and joining segments, on simulated dives."""

import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import least_squares

from bench.harness.stages import denoised, raw_tracker
from bench.plate import length_errors
from bench.survey import scored
from edge.core.config import Settings
from edge.core.pose import Pose
from edge.core.results import RunInfo, TrackedPose
from edge.mapping.graph.pose_graph import PoseGraph
from edge.mapping.graph.solver import solve_unaided
from edge.mapping.patch import Constraint
from edge.mapping.survey import Survey
from edge.mapping.survey_file import NAME, SurveyFile
from edge.outputs.results import write_results
from edge.simulator.dive import Dive
from edge.simulator.structures import piles_dive
from edge.tether.journal import changes


@settings(max_examples=15)
@given(st.integers(0, 2**32 - 1))
def test_the_graph_fits_as_a_general_solver_does_and_resists_a_false_loop(seed):
    rng, graph, constraints = np.random.default_rng(seed), PoseGraph(), []
    truth = [Pose(yaw=at * math.tau / 12) @ Pose(5, 0, 1.6) for at in range(12)]
    for first, second in [*((at, at + 1) for at in range(11)), (0, 11)]:
        motion = truth[first].inverse() @ truth[second] @ Pose(*rng.normal(0, 0.004, 3))
        constraints.append(Constraint(first, second, motion, (3.0, 0.5), 0.02, 0.01, 1.0, "tracked"))
        graph.add(constraints[-1])

    def errors(values):
        poses = [truth[0], *(Pose(*row) for row in values.reshape(-1, 3))]
        for constraint in constraints:
            ours, theirs = (
                poses[constraint.first] @ Pose(*constraint.place),
                poses[constraint.second] @ constraint.motion.inverse() @ Pose(*constraint.place),
            )
            yield from np.divide((theirs.inverse() @ ours), (0.02, 0.02, 0.01))

    def fitted():
        return solve_unaided(graph.of(np.arange(12)).constraints, np.array(truth), np.arange(1, 12))

    expected = least_squares(lambda values: list(errors(values)), np.ravel(truth[1:])).x.reshape(-1, 3)
    np.testing.assert_allclose(fitted(), expected, atol=2e-4)
    graph.add(
        Constraint(2, 8, truth[2].inverse() @ truth[8] @ Pose(1.5), (3.0, 0.5), 0.02, 0.01, 1.0, "loop")
    )
    np.testing.assert_allclose(fitted(), expected, atol=0.1)


def test_a_loop_takes_the_drift_out_and_a_subscribers_tiles_follow(denoise, tmp_path):
    """The sonar goes round a square, and its track is given a drift."""
    sides = [Pose(0.25), Pose(0, 0.25), Pose(-0.25), Pose(0, -0.25), Pose(0.25)]
    steps = [step for step in sides for _ in range(24)]
    truth, drifted = [Pose()], [Pose()]
    for step in steps:
        truth.append(truth[-1] @ step)
        drifted.append(drifted[-1] @ step @ Pose(0.001, 0.0008, 0.0001))
    survey, tiles = Survey(tmp_path / "survey", 0.5), {}
    for ping, pose in zip(Dive(poses=tuple(truth), targets=(), seed=61), drifted, strict=True):
        survey.add([(denoise(ping.frame), TrackedPose(*pose, 0))], [])
        tiles |= {
            key: png for key, _, png in (survey.painter.draw_all() if ping.frame.index % 20 == 0 else ())
        }
    survey.end_track()
    tiles |= {key: png for key, _, png in survey.painter.draw_all()}
    assert math.dist(drifted[-1][:2], truth[-1][:2]) > 0.15
    assert math.dist(survey.correction.on_map(TrackedPose(*drifted[-1], 0)).pose[:2], truth[-1][:2]) < 0.04
    survey.close()
    file = SurveyFile(tmp_path / "survey")
    assert (
        scored(truth, [each.pose for each in file.track(0)], 5).error < 0.5 * scored(truth, drifted, 5).error
    )
    assert set(file.tile_keys(0, 0)) <= set(tiles)
    for key, png in tiles.items():
        np.testing.assert_array_equal(cv2.imdecode(np.frombuffer(png, np.uint8), 0), file.tile(0, key))


@pytest.fixture
def fly(denoise, matcher, tmp_path):
    def flown(frames):
        survey, track = Survey(tmp_path / NAME, 0.5), raw_tracker(denoise, matcher)
        for frame in frames:
            survey.add(denoised(track(frame), denoise), [])
        survey.close()
        return survey, SurveyFile(tmp_path / NAME, "write")

    return flown


def test_a_segment_is_joined_once_the_place_is_recognised(fly, tmp_path):
    """After a jump to new ground, the sonar backs into view of where it has been."""
    poses = [Pose(0.15 * at) for at in range(16)] + [Pose(8.5 - 0.15 * at, 0.3, 0.12) for at in range(55)]
    survey, file = fly(ping.frame for ping in Dive(poses=tuple(poses), targets=(), seed=62))
    assert (survey.layout.joined, len(file.segments()), file.tile_keys(0, 1)) == ({1: 0}, 1, [])
    np.testing.assert_allclose([each.pose for each in file.track(0)], poses, atol=0.03)
    texts = {"title": "", "facts": {}, "engines": {}, "licences": {}, "timings": {}, "warnings": []}
    file.put_run(RunInfo(settings=Settings(), frames=len(poses), **texts), ended=True)
    assert "over 10.4 m" in write_results(tmp_path)["Registered"], "2.25 and 8.1 m, and not the jump of 6.3 m"
    assert (tmp_path / "report.html").read_text().count("<polyline") == 2
    parts = [part for _, part in changes(file, "track", 0, 99, {"run": "a"})]
    starts = sorted(part.points[0] for part in parts if not part.continues)
    np.testing.assert_allclose(starts, [(0, 0), (8.5, 0.3)], atol=0.03)


@pytest.mark.parametrize("texture", [0.25, 1])
def test_identical_piles_close_no_false_loop(fly, texture):
    """Twice the sonar is blind for exactly two piles' spacing, so that the view seems not to have changed."""
    dive = piles_dive(8, seed=63, texture=texture)
    poses = tuple(pose for at, pose in enumerate(dive.track()) if at % 150 < 50 and at % 2 == 0)
    frames = []
    for frame, _, _ in replace(dive, poses=poses):
        frames += [replace(frame, samples=frame.samples * 0)] * (frame.index in (25, 50)) + [frame]
    _, file = fly(frames)
    assert file.loop_count() == 0
    assert max(segment.frames for segment in file.segments()) <= 25


def test_lengths_on_a_concrete_plate_are_true(denoise, matcher):
    assert np.abs(length_errors(denoise, matcher, seed=64)).max() < 0.02
