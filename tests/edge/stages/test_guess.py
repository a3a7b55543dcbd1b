"""The tracker with navigation's guess of each motion, in simulation."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from edge.core.pose import Pose
from edge.simulator.dive import SONARS, Dive
from edge.simulator.seabed import Target
from edge.simulator.structures import PILE_SPACING, piles_dive
from edge.stages.track import Tracker


@pytest.fixture
def seen():
    return lambda dive: [ping.frame for ping in dive]


@pytest.fixture
def placed(matcher):
    def poses(frames, guesses=()):
        track, guesses = Tracker(matcher), iter([None, *guesses])
        return {frame.index: at for each in frames for frame, at in track(each, next(guesses, None))}

    return poses


def motions(poses, noise=0.01):
    rng = np.random.default_rng(0)
    return [a.inverse() @ b @ Pose(*rng.normal(0, noise, 3) * [1, 1, 0.5]) for a, b in pairwise(poses)]


def errors(tracked, poses):
    """How far each pose misplaces the seabed 3 m ahead, counted from the first frame of its segment."""
    origins = {each.segment: poses[index] for index, each in reversed(tracked.items())}
    return [
        math.dist((each.pose @ Pose(3))[:2], (origins[each.segment].inverse() @ poses[index] @ Pose(3))[:2])
        for index, each in tracked.items()
    ]


def piles_with_a_gap(seen, missing):
    dive, kept = piles_dive(2, seed=23, texture=1), [*range(6), *range(6 + missing, 9 + missing)]
    poses = tuple(dive.poses[index] for index in kept)
    frames = seen(replace(dive, poses=poses))
    return [replace(frame, time=index / 15) for frame, index in zip(frames, kept, strict=True)], poses


@pytest.mark.parametrize("case", ["pan", "long strides", "piles"])
def test_a_right_guess_holds_a_track_that_breaks_without_it(seen, placed, case):
    if case == "piles":
        frames, poses = piles_with_a_gap(seen, missing=19)
    else:
        panned = tuple(Pose(0.02 * index, 0, math.radians(10) * (index > 4)) for index in range(8))
        dive = Dive(6, SONARS[3000]._replace(frame_rate=3.0), speed=1.8, texture=0.45, targets=(), seed=22)
        dive = replace(dive, sonar=SONARS[3000], poses=panned) if case == "pan" else dive
        frames, poses = seen(dive), dive.track()
    alone, guided = placed(frames), placed(frames, motions(poses))
    assert [each.segment for each in alone.values()] != [0] * len(frames)
    assert [each.segment for each in guided.values()] == [0] * len(frames)
    assert max(errors(guided, poses)) < 0.05


def test_the_next_pile_is_not_taken_for_the_last_after_a_gap(seen, placed):
    frames, poses = piles_with_a_gap(seen, missing=49)
    assert poses[6].y - poses[5].y == pytest.approx(PILE_SPACING)
    for guesses in (), motions(poses), [Pose(y=0.03)] * 8:
        tracked = placed(frames, guesses)
        assert len(tracked) == len(frames)
        assert max(errors(tracked, poses)) < 0.03


@pytest.mark.parametrize("noise", [0.01, 0.3])
def test_a_wrong_guess_changes_nothing_in_a_track_that_holds(placed, pings, noise):
    frames, poses = [ping.frame for ping in pings[:15]], [ping.pose for ping in pings[:15]]
    assert placed(frames, motions(poses, noise)) == placed(frames)


def test_a_noisy_guess_does_not_walk_a_fixed_sonar_about(seen, placed):
    frames = seen(Dive(poses=(Pose(),) * 10, seed=25))
    for index in 0, 5:  # so that the track starts from a lost frame, and is regained
        frames[index] = replace(frames[index], samples=np.zeros_like(frames[index].samples))
    tracked = placed(frames, motions([Pose()] * 10))
    assert [(each.pose, each.segment) for each in tracked.values()] == [(Pose(), 0)] * 8


@pytest.mark.parametrize("targets", [(), (Target("crate", Pose(7.5, 0.1, 0.4), 0.36, 0.28, 0.16),)], ids=len)
def test_a_sonar_that_runs_on_to_silt_is_lost_before_it_is_wrong(seen, placed, targets):
    poses = tuple(Pose(0.1 * index) for index in range(48))
    frames = seen(Dive(poses=poses, silt=((4.0, 20.0),), targets=targets, seed=24))
    for guesses in (), motions(poses):
        tracked = placed(frames, guesses)
        assert set(range(10)) < set(tracked)
        assert max(errors(tracked, poses)) < 0.08
