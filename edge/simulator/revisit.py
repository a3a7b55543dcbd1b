"""Further simulated dives at one site."""

import math
from dataclasses import replace

import numpy as np

from edge.core.pose import Pose
from edge.simulator.dive import Dive

_TURN, _INTERVAL = math.radians(110), 3600.0  # from each dive to the next


def revisit(first: Dive, number: int) -> Dive:
    """The dive of that number, from 1: later, and over the same seabed and objects from another side."""
    if number == 1:
        return first
    objects = first.objects()
    middle = Pose(*np.mean([each.pose[:2] for each in objects], axis=0).tolist())
    turn = middle @ Pose(yaw=(number - 1) * _TURN) @ middle.inverse()
    poses = tuple(turn @ pose for pose in first.track())
    return replace(
        first, poses=poses, targets=objects, start_time=first.start_time + (number - 1) * _INTERVAL
    )
