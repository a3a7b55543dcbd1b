"""Where a simulated object appears in a frame."""

import numpy as np

from edge.core.frame import Frame
from edge.core.ground import Ground
from edge.core.pose import Pose
from edge.simulator.seabed import Target

_TURN = np.linspace(0, 2 * np.pi, 16, endpoint=False)


def echo_box(target: Target, sonar: Pose, frame: Frame) -> np.ndarray:
    """(x_min, y_min, x_max, y_max) around the object's echo, in slant range. Its shadow is left out."""
    outline = np.column_stack([np.cos(_TURN), np.sin(_TURN)])
    if target.kind == "crate":
        outline /= np.abs(outline).max(axis=1, keepdims=True)
    points = (sonar.inverse() @ target.pose).apply(outline * (target.length / 2, target.width / 2))
    foot_and_top = (Ground(frame.altitude - rise, frame.tilt).looks(points) for rise in (0, target.height))
    ranges, bearings = np.hstack(list(foot_and_top))
    seen = ranges * np.stack([np.cos(bearings), np.sin(bearings)])
    return np.concatenate([seen.min(axis=1), seen.max(axis=1)])
