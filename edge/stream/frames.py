"""The one place where a frame becomes a message, and a message a frame."""

from dataclasses import fields
from typing import Any

import numpy as np

from edge.aris.frames import gaps_and_navigation
from edge.core.frame import Frame
from edge.core.pixels import PolarTransform
from edge.messages.messages import SonarFrame

_FIELDS = [field.name for field in fields(Frame) if field.name in SonarFrame.__struct_fields__]


def frame_message(frame: Frame, stream: str, sequence: int, due: float, origin: str) -> SonarFrame:
    values: dict[str, Any] = {name: getattr(frame, name) for name in _FIELDS}
    values["samples"] = frame.samples.tobytes()
    if isinstance(frame.pixels, PolarTransform):
        values |= {"pixels": None, "polar_pixels": frame.pixels}
    return SonarFrame(stream=stream, sequence=sequence, due=due, origin=origin, **values)


def frame_of(message: SonarFrame) -> Frame:
    values = {name: getattr(message, name) for name in _FIELDS}
    values["pixels"] = message.pixels or message.polar_pixels
    # A copy, since numba would compile each kernel again for an array that is read-only.
    values["samples"] = np.frombuffer(message.samples, np.uint8).reshape(message.geometry.shape).copy()
    if message.navigation is None:
        values |= gaps_and_navigation(message.header)
        values["gaps"] = message.gaps or values["gaps"]
    return Frame(**values)
