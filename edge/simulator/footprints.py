"""Where a simulated object appears in a frame."""

from dataclasses import dataclass, field
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from edge.core.frame import Frame
from edge.core.pose import Pose
from edge.kernels import kernel
from edge.simulator.echo import swell_height
from edge.simulator.seabed import Seabed, Target
from edge.simulator.shapes import BALL, SHAPES, thickness

_GRID = np.linspace(-0.99, 0.99, 31)


class Viewpoint(NamedTuple):
    """How the sonar truly stood over the seabed, which a frame's altitude and tilt tell only in part."""

    height: float  # over the seabed's mean plane
    attitude: np.ndarray  # its columns are the sonar's axes
    seabed: Seabed


@dataclass(frozen=True)
class SimulatedFrame(Frame):
    """A frame that keeps its true viewpoint, by which objects can be found in it."""

    viewpoint: Viewpoint = field(kw_only=True, repr=False)


def echo_outline(target: Target, sonar: Pose, frame: SimulatedFrame) -> tuple[np.ndarray, np.ndarray]:
    """The ranges and bearings of points all over the object's echo, which may lie outside the fan.

    Its shadow is left out. The points are in no order.
    """
    height, attitude, seabed = frame.viewpoint
    surface = _surface(target.kind) * (target.length / 2, target.width / 2, target.height)
    places = target.pose.apply(surface[:, :2])
    offsets = places - sonar[:2]
    feet = np.column_stack([offsets, _swell_heights(seabed, places) + offsets @ seabed.gradient - height])
    rises = target.clearance + surface[:, 2]
    # The ray caster draws each point in the beam that its foot is in.
    ahead, to_port, _ = (feet @ attitude).T
    return np.hypot(np.hypot(*offsets.T), feet[:, 2] + rises), np.arctan2(to_port, ahead)


def echo_box(target: Target, sonar: Pose, frame: SimulatedFrame) -> np.ndarray:
    """(x_min, y_min, x_max, y_max) around the object's echo, in slant range. Its shadow is left out."""
    ranges, bearings = echo_outline(target, sonar, frame)
    seen = ranges * np.stack([np.cos(bearings), np.sin(bearings)])
    return np.concatenate([seen.min(axis=1), seen.max(axis=1)])


@cache
def _surface(kind: str) -> np.ndarray:
    """Points on a shape's top and bottom: along, across, and the share of its height."""
    shape = SHAPES.index(kind)
    points = []
    for along, across in product(_GRID.tolist(), repeat=2):
        if thick := thickness(float(shape), along, across):
            bottom = (1 - thick) / 2 if shape >= BALL else 0
            points += [(along, across, bottom), (along, across, bottom + thick)]
    return np.array(points)


@kernel
def _swell_heights(seabed: Seabed, places: np.ndarray) -> np.ndarray:
    return np.array([swell_height(seabed, x, y) for x, y in places])
