"""A frame as the operator is shown it, live or played back: its picture, and its outline on the seabed."""

import math

import numpy as np

from edge.core.frame import Frame, Window
from edge.core.ground import Ground
from edge.messages.messages import FieldOfView
from edge.stages.fan import Fan, detailed_shape, fan_image

_NEAR_CHORD = math.radians(30)  # of the footprint's outline. Those of its far arc are half as wide.


def detailed_fan(frame: Frame) -> Fan:
    return fan_image(frame, detailed_shape(frame.geometry))


def field_of_view(frame: Frame) -> FieldOfView:
    near, far, starboard, port = window = Window.of(frame.geometry)
    chords, ground = max(round((port - starboard) / _NEAR_CHORD), 1), Ground.under(frame)
    far_arc = ground.places(far, np.linspace(starboard, port, 2 * chords + 1))
    near_arc = ground.places(near, np.linspace(port, starboard, chords + 1))
    rim = np.vstack([near_arc[-1], far_arc, near_arc[:-1]]).round(2).tolist()
    return FieldOfView(*window.rounded(), rim)
