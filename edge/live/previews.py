"""Pictures of what the sonar sees now, which are made only while someone subscribes."""

from collections.abc import Iterator

import zmq

from edge.aris.warmup import warmup_frames
from edge.core.tiles import jpeg
from edge.messages.messages import RESULT_TOPICS, FanJpeg, HeatMap, Message, RawPreview, Stamp
from edge.pipeline import Perception, Pipeline
from edge.stages.fan import fan_image
from edge.stages.view import detailed_fan

_JPEG_QUALITY = 60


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
            fan = detailed_fan(frame)
        picture = jpeg(fan.image, _JPEG_QUALITY, smallest=True)
        yield kind(**stamp, metres_per_px=fan.metres_per_px, top=fan.top, jpeg=picture)


def warm_up_pictures(pipeline: Pipeline) -> None:
    """Compile or load their kernels now. The first to be asked for would otherwise cost frames."""
    frame = warmup_frames()[0]
    jpeg(fan_image(frame).image, _JPEG_QUALITY, smallest=True)
    pipeline.propose.heat_map()
