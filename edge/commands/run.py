"""Run the real-time loop: frames in from ZeroMQ; proposals, pose, mosaic and status out."""

import logging
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from edge.commands.options import add_endpoint, add_overwrite, add_settings, settings_from
from edge.util.errors import UserError
from edge.util.stopping import Stop

if TYPE_CHECKING:
    from edge.outputs.folder import OutputFolder
    from edge.outputs.run_info import RunInfo

_log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add_endpoint(parser, "--frames", "frames", "to connect to for frames (default: tcp://127.0.0.1:5600)")
    add_endpoint(parser, "--publish", "publish", "to bind for results (default: tcp://127.0.0.1:5601)")
    place = parser.add_mutually_exclusive_group()
    place.add_argument("--out", type=Path, metavar="DIR", help="also keep the results in this folder")
    place.add_argument(
        "--dives",
        type=Path,
        metavar="DIR",
        help="or in a new folder under this one, unless its latest was just cut short",
    )
    parser.add_argument("--resume", action="store_true", help="carry on with the survey in --out")
    add_overwrite(parser)
    parser.add_argument("--once", action="store_true", help="stop when the sender says it has finished")
    add_settings(parser, "proposals", "engine", "stream")


def main(options: Namespace) -> None:
    import gc

    import zmq

    from edge.engines import open_backend
    from edge.live.control_server import ControlServer
    from edge.live.inbox import Inbox
    from edge.live.loop import Loop
    from edge.live.map_client import MapClient
    from edge.live.previews import warm_up_pictures
    from edge.mapping.database import NAME
    from edge.outputs.dives import take_up_dive
    from edge.outputs.earlier import earlier_results
    from edge.outputs.folder import OutputFolder
    from edge.outputs.run_info import UNFINISHED, run_info
    from edge.pipeline import Pipeline
    from edge.stream.keys import read_key
    from edge.stream.sockets import bound, publisher, subscriber
    from edge.util.sd_notify import SystemdNotifier
    from edge.util.terminal import show_table

    settings, notifier = settings_from(options), SystemdNotifier()
    stream, key = settings.stream, read_key(settings.stream.key)
    if options.resume and (options.overwrite or not options.out):
        raise UserError("--resume needs --out, and cannot go with --overwrite")
    if options.out and not (options.resume and (options.out / NAME).exists()):
        earlier_results(options.out, options.overwrite)
    with ExitStack() as stack:
        results = stack.enter_context(publisher(stream.publish, stream.open_to_network, zmq.XPUB, key))
        # Only this user can reach into it, so only this user's gateway can give orders.
        private = Path(stack.enter_context(TemporaryDirectory(prefix="aris-edge-")))
        requests = stack.enter_context(bound(f"ipc://{private}/controls", False, zmq.ROUTER, None))
        map_client = stack.enter_context(closing(MapClient(private)))  # it starts up while the engines do
        pipeline = Pipeline(stack.enter_context(closing(open_backend(settings.engine))), settings)
        warm_up_pictures(pipeline)
        # Keeps numba's many objects out of later collections, which would stall a frame.
        gc.collect()
        gc.freeze()
        info = run_info(pipeline, stream.frames, {}, [UNFINISHED])
        resume = options.resume or bool(options.dives)
        folder: OutputFolder | None = None

        def keep_in(out: Path | None) -> None:
            nonlocal folder
            folder = OutputFolder(out, options.overwrite, pipeline, resume) if out else None
            if folder:
                stack.callback(folder.close)
            opened = map_client.open((out or private) / NAME, info)
            pipeline.break_track(opened.next_segment)
            pipeline.propose.adjust(opened.adjusted.threshold, opened.adjusted.max_proposals)

        faults = []
        if options.dives:
            faults = take_up_dive(options.dives, keep_in)
        else:
            keep_in(options.out)
        stop = stack.enter_context(Stop())
        # Subscribing only now tells the sender that frames can be kept up with.
        inbox = Inbox(stack.enter_context(subscriber(stream.frames, key=key)))
        _log.info(
            "ready: frames from %s, results on %s, %s", stream.frames, stream.publish, pipeline.backend.name
        )
        loop = Loop(
            pipeline,
            inbox,
            results,
            ControlServer(requests, pipeline, map_client),
            map_client,
            folder,
            faults,
        )
        notifier.ready()
        try:
            loop.run(stop, options.once, notifier)
        finally:  # whatever stopped the loop, the map so far is kept
            notifier.stopping()
            loop.finish()
            title = inbox.origin or stream.frames
            info = run_info(pipeline, title, loop.facts(), loop.warnings(), map_client.timings)
            facts = _concluded(info, folder, map_client.path)
    show_table(f"Results are in {folder.path}" if folder else "Run", facts)
    if map_client.fault or map_client.lost:
        raise UserError(f"the map is not whole. {info.warnings[-1]}")


def _concluded(info: "RunInfo", folder: "OutputFolder | None", survey: Path) -> dict[str, str]:
    """These are imported only now, as every moment of a start counts."""
    from msgspec.structs import replace

    from edge.mapping.survey_file import SurveyFile
    from edge.outputs.results import conclude
    from edge.outputs.summary import summary

    if folder:
        return conclude(folder.path, replace(info, frames=info.frames + folder.earlier_frames))
    with closing(SurveyFile(survey)) as file:
        return summary(info, file) | info.timings
