"""A simulated survey: parallel lines whose swaths overlap, over objects of which many are seen twice."""

import math

import numpy as np

from edge.core.pose import Pose
from edge.simulator.dive import Dive
from edge.simulator.reef import on_reef
from edge.simulator.seabed import Target, random_target

_SPACING = 1.3  # between lines. The swath is 2.4 m wide at its far end.
_STEP = 0.045  # metres a frame
_TURN_FRAMES, _YAW_FRAMES = 170, 97
_LEAD = 4.0  # from the end of a line to the objects, so that they come into view at the far range
_CLEARANCE, _AREA_EACH = 1.0, 2.2  # between objects, and for each


def survey_dive(objects: int, seed: int, rocking_deg: float = 0.0, reef: bool = False) -> Dive:
    """A dive in parallel lines over so many objects. A vehicle that rocks also yaws, by as much."""
    rng = np.random.default_rng([seed, 3])
    lines = max(round(math.sqrt(objects) * 0.6), 2)
    length = objects * _AREA_EACH / (lines * _SPACING)
    targets: list[Target] = []
    while len(targets) < objects:
        x, y = rng.uniform(0, length), rng.uniform(-0.5, lines - 0.5) * _SPACING
        if all(math.dist((x + _LEAD, y), each.pose[:2]) > _CLEARANCE for each in targets):
            targets.append(random_target(rng, x + _LEAD, y))
    track = survey_lines(lines, length + 2 * _LEAD, rocking_deg)
    dive = Dive(len(track), seed=seed, poses=track, targets=tuple(targets), rocking_deg=rocking_deg)
    return on_reef(dive) if reef else dive


def survey_lines(lines: int, length: float, rocking_deg: float, stride: float = _STEP) -> tuple[Pose, ...]:
    """A track to and fro along x, each line to port of the first, at `stride` metres a frame."""
    # Each turn starts and ends gently, and carries the sonar across to the next line.
    turn = np.sin(np.linspace(0, np.pi, _TURN_FRAMES)) ** 0.5
    turn *= np.pi / turn.sum()
    creep = _SPACING / np.sin(turn.cumsum()).sum()
    poses, straight = [Pose()], round(length / stride)
    for line in range(lines):
        speeds = np.minimum(np.minimum(np.arange(straight), np.arange(straight)[::-1]) / 400 + creep, stride)
        steps = [Pose(speed) for speed in speeds.tolist()]
        if line < lines - 1:
            steps += [Pose(creep, 0, angle * (-1) ** line) for angle in turn.tolist()]
        for step in steps:
            poses.append(poses[-1] @ step)
    yaws = math.radians(rocking_deg) * np.sin(np.arange(len(poses)) * math.tau / _YAW_FRAMES)
    return tuple(pose @ Pose(yaw=yaw) for pose, yaw in zip(poses, yaws.tolist(), strict=True))
