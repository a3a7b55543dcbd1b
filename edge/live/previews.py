"""What the sonar sees now: its outline, and pictures, which are made only while someone subscribes."""

import math
from collections.abc import Iterator

import numpy as np
import zmq

from edge.aris.warmup import warmup_frames
from edge.core.frame import Frame
from edge.core.ground import Ground
from edge.core.tiles import jpeg
from edge.messages.messages import (
    RESULT_TOPICS,
    FanJpeg,
    FieldOfView,
    HeatMap,
    Message,
    RawPreview,
    Stamp,
)
from edge.pipeline import Perception, Pipeline
from edge.stages.fan import detailed_shape, fan_image

_JPEG_QUALITY = 60
_NEAR_CHORD = math.radians(30)  # of the footprint's outline. Those of its far arc are half as wide.


class Previews:
    """Knows which topics have a subscriber."""

    def __init__(self, results: zmq.Socket) -> None:
        """`results` is an XPUB socket, which tells of each topic's first subscriber and of its last."""
        self._results = results
        self._prefixes: set[bytes] = set()

    def wanted(self) -> list[type[Message]]:
        while self._results.poll(0):
            event = self._results.recv()
            if any(topic.startswith(event[1:]) for topic in RESULT_TOPICS):
                (self._prefixes.add if event[:1] == b"\1" else self._prefixes.discard)(event[1:])
        return [kind for topic, kind in RESULT_TOPICS.items() if topic.startswith(tuple(self._prefixes))]


def pictures(
    kinds: list[type[FanJpeg]], pipeline: Pipeline, perception: Perception, stamp: Stamp
) -> Iterator[FanJpeg]:
    for kind in kinds:
        frame = perception.raw if kind is RawPreview else perception.denoised
        if kind is HeatMap:
            fan = fan_image(frame).holding(pipeline.propose.heat_map())
        else:
            fan = fan_image(frame, detailed_shape(frame.geometry))
        picture = jpeg(fan.image, _JPEG_QUALITY, smallest=True)
        yield kind(**stamp, metres_per_px=fan.metres_per_px, top=fan.top, jpeg=picture)


def warm_up_pictures(pipeline: Pipeline) -> None:
    """Compile or load their kernels now. The first to be asked for would otherwise cost frames."""
    frame = warmup_frames()[0]
    jpeg(fan_image(frame).image, _JPEG_QUALITY, smallest=True)
    pipeline.propose.heat_map()


def field_of_view(frame: Frame) -> FieldOfView:
    geometry = frame.geometry
    near, far, (starboard, *_, port) = geometry.range_start, geometry.range_end, geometry.bearings
    chords, ground = max(round((port - starboard) / _NEAR_CHORD), 1), Ground.under(frame)
    far_arc = ground.places(far, np.linspace(starboard, port, 2 * chords + 1))
    near_arc = ground.places(near, np.linspace(port, starboard, chords + 1))
    rim = np.vstack([near_arc[-1], far_arc, near_arc[:-1]]).round(2).tolist()
    return FieldOfView(round(near, 2), round(far, 2), round(starboard, 3), round(port, 3), rim)
