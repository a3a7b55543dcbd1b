"""Applying the `[mounting]` settings to a frame."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np
from msgspec import structs

from edge.core.config import MountingSettings
from edge.core.frame import Frame, Geometry


def mounted(frame: Frame, mounting: MountingSettings) -> Frame:
    """The frame as an upright sonar would give it. An altitude in its header wins, since that can change."""
    if frame.altitude:
        frame = replace(frame, altitude_basis="measured")
    elif mounting.altitude:
        frame = replace(frame, altitude=mounting.altitude, altitude_basis="given")
    if mounting.tilt_deg is not None:
        frame = replace(frame, tilt=math.radians(mounting.tilt_deg), tilt_basis="given")
    elif frame.tilt:
        frame = replace(frame, tilt_basis="measured")
    if not mounting.upside_down:
        # numba would compile its kernels again for samples that are read-only or laid out otherwise.
        return replace(frame, samples=np.require(frame.samples, requirements=("C", "W")))
    return replace(
        frame,
        samples=np.ascontiguousarray(frame.samples[:, ::-1]),
        geometry=_mirrored(frame.geometry),
        pixels=frame.pixels and structs.replace(frame.pixels, mirrored=not frame.pixels.mirrored),
    )


@lru_cache(maxsize=8)
def _mirrored(geometry: Geometry) -> Geometry:
    return structs.replace(geometry, bearings=tuple(-bearing for bearing in reversed(geometry.bearings)))
