"""The one frame type that every source gives and every stage takes."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from edge.core.navigation import NO_NAVIGATION, UNAIDED, Aiding, Navigation
from edge.core.pixels import PictureTransform
from edge.core.readings import Reading

MAX_BEAMS = 512
MIN_SAMPLES = 32
MAX_SAMPLES = 8192
MAX_RANGE = 1000.0
MAX_BEARING = math.radians(80)
ARIS_FRAME_RATE = 15.0
Basis = Literal["measured", "given", "estimated", "assumed"]  # by a sensor, the settings, the images, or none


class Geometry(msgspec.Struct, frozen=True):
    """Where each sample lies. Beam 0 is the right-most, so bearings rise."""

    range_start: float
    range_step: float
    sample_count: int
    bearings: tuple[float, ...]
    scale_assumed: bool = False

    def __post_init__(self) -> None:
        # Each test is written so that NaN fails it.
        if not MIN_SAMPLES <= self.sample_count <= MAX_SAMPLES:
            raise ValueError(f"{self.sample_count} samples a beam is outside {MIN_SAMPLES} to {MAX_SAMPLES}")
        if not 2 <= len(self.bearings) <= MAX_BEAMS:
            raise ValueError(f"{len(self.bearings)} beams is outside 2 to {MAX_BEAMS}")
        if not (self.range_start >= 0 and self.range_step >= 1e-5 and self.range_end <= MAX_RANGE):
            raise ValueError(f"the range window {self.range_start:g} to {self.range_end:g} m is impossible")
        rising = all(right + 1e-5 < left for right, left in pairwise(self.bearings))
        if not (rising and -MAX_BEARING <= self.bearings[0] < 0 < self.bearings[-1] <= MAX_BEARING):
            raise ValueError("bearings must rise from starboard to port, within 80 degrees of ahead")

    @property
    def range_end(self) -> float:
        return self.range_start + self.range_step * (self.sample_count - 1)

    @property
    def shape(self) -> tuple[int, int]:
        return self.sample_count, len(self.bearings)


class Window(NamedTuple):
    """The ranges and bearings that a frame covers."""

    near: float
    far: float
    starboard: float
    port: float

    @classmethod
    def of(cls, geometry: Geometry) -> "Window":
        return cls(geometry.range_start, geometry.range_end, geometry.bearings[0], geometry.bearings[-1])

    def rounded(self) -> "Window":
        """So that the least change in the speed of sound makes no new one."""
        return Window(round(self.near, 2), round(self.far, 2), round(self.starboard, 3), round(self.port, 3))


class FramePlace(NamedTuple):
    """Where a frame is kept, so that its source can give it again."""

    recording: str  # the path of the file, or of the folder of images
    frame: int  # counted from 0 in that


@dataclass(frozen=True)
class Frame:
    """One image from the sonar, as uint8 samples: a row per range, near to far, and a column per beam."""

    index: int
    time: float
    samples: np.ndarray
    geometry: Geometry
    altitude: float = 0.0  # above the seabed; 0 when unknown
    header: bytes | None = None
    source: str | None = None
    pixels: PictureTransform | None = None
    tilt: float = 0.0  # downward; 0 when unknown
    gaps: tuple[tuple[int, int, int], ...] = ()  # samples that were lost, and filled in: first, end and ping
    navigation: Navigation = NO_NAVIGATION
    place: FramePlace | None = None
    input: int = 0  # which of several it is from
    readings: tuple[Reading, ...] = ()  # from a log or live, since the frame before
    # The pipeline fills in the rest.
    slope: float = 0.0  # at which the seabed rises ahead
    altitude_basis: Basis = "assumed"
    tilt_basis: Basis = "assumed"
    aiding: Aiding = UNAIDED

    @property
    def assumed_metres_per_px(self) -> float | None:
        return self.pixels.metres_per_px if self.pixels and self.geometry.scale_assumed else None
