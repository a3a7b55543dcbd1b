"""The stock stack as a process that speaks as `run` does, so that one harness measures both."""

import gc
import sys
import time
from collections.abc import Iterator

import cv2
import zmq

from bench.peers.stock import StockStack, maps_for
from edge.commands.cli import parsed
from edge.commands.options import settings_from
from edge.core.results import FrameResult, TrackedPose
from edge.core.tiles import jpeg
from edge.engines.cpu import onnxruntime
from edge.live.inbox import Arrival, Inbox
from edge.live.previews import Previews
from edge.messages.messages import Message, Nearby, Proposals, Stamp, Status, encode
from edge.stream.sockets import publisher, subscriber
from edge.util.timing import Timings

_STATUS_PERIOD = 0.5
_POLL_MS = 100
_QUALITY = 80


def answers(stack: StockStack, arrival: Arrival, nearby: bool) -> Iterator[Message]:
    frame = arrival.frame
    maps = maps_for(frame.geometry)
    timings = Timings()
    with timings("denoise"):
        denoised = stack.denoise(frame.samples)
    with timings("propose"):
        image, proposals = stack.propose(frame, denoised, maps)
    with timings("register"):
        tracked = TrackedPose(*stack.pose, 0) if stack.register(image, maps) else None
    stamp = Stamp(run="stock", index=frame.index, time=frame.time, arrival=arrival.time)
    result = FrameResult(index=frame.index, time=frame.time, pose=tracked, proposals=proposals)
    stages_ms = timings.latest_ms()
    yield Proposals(**stamp, sequence=frame.index, due=arrival.due, result=result, stages_ms=stages_ms)
    if tracked:
        part = stack.paint(image, maps)
        if nearby:
            picture = jpeg(cv2.convertScaleAbs(part), _QUALITY)
            yield Nearby(
                **stamp, segment=0, metres_per_px=maps.blank.metres_per_px, top=0, left=0, jpeg=picture
            )


def main() -> None:
    settings = settings_from(parsed(sys.argv[1:]))
    stack, next_status = StockStack(settings), 0.0
    gc.freeze()
    with (
        publisher(settings.stream.publish, False, zmq.XPUB) as results,
        subscriber(settings.stream.frames) as frames,
    ):
        inbox, previews = Inbox(frames), Previews(results)
        while True:
            frames.poll(_POLL_MS)
            if arrival := inbox.newest():
                for message in answers(stack, arrival, Nearby in previews.wanted()):
                    results.send_multipart(encode(message))
            if time.monotonic() >= next_status:
                next_status = time.monotonic() + _STATUS_PERIOD
                results.send_multipart(encode(_status(inbox)))


def _status(inbox: Inbox) -> Status:
    return Status(
        run="stock",
        state="tracking",
        sent=time.time(),
        frames=0,
        dropped=inbox.dropped,
        malformed=inbox.malformed,
        rate=0.0,
        latency_ms=None,
        backend=f"onnxruntime {onnxruntime.__version__} on the CPU",
        precision="fp32",
        precisions={"denoiser": "fp32", "proposer": "fp32"},
    )


if __name__ == "__main__":
    main()
