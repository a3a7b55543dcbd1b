"""Run the real-time loop: frames in from ZeroMQ; proposals, pose, mosaic and status out."""

import logging
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from edge.commands.options import add_endpoint, add_overwrite, add_settings, settings_from
from edge.errors import UserError
from edge.stopping import Stop

if TYPE_CHECKING:
    from edge.outputs.account import Account
    from edge.outputs.folder import OutputFolder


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
    from edge.mapping.database import NAME
    from edge.outputs.account import UNFINISHED, account_of
    from edge.outputs.dives import take_up_dive
    from edge.outputs.earlier import earlier_results
    from edge.outputs.folder import OutputFolder
    from edge.pipeline import Pipeline
    from edge.stream.charting import Charting
    from edge.stream.desk import Desk
    from edge.stream.inbox import Inbox
    from edge.stream.keys import read_key
    from edge.stream.loop import Loop
    from edge.stream.previews import warm_up_pictures
    from edge.stream.sockets import bound, publisher, subscriber
    from edge.supervisor import Supervisor
    from edge.terminal import show_table

    settings, supervisor = settings_from(options), Supervisor()
    stream, key = settings.stream, read_key(settings.stream.key)
    if options.resume and (options.overwrite or not options.out):
        raise UserError("--resume needs --out, and cannot go with --overwrite")
    if options.out and not (options.resume and (options.out / NAME).exists()):
        earlier_results(options.out, options.overwrite)
    with ExitStack() as stack:
        results = stack.enter_context(publisher(stream.publish, stream.open_to_network, zmq.XPUB, key))
        # Only this user can reach into it, so only this user's gateway can give orders.
        private = Path(stack.enter_context(TemporaryDirectory(prefix="aris-edge-")))
        requests = stack.enter_context(bound(f"ipc://{private}/desk", False, zmq.ROUTER, None))
        charting = stack.enter_context(closing(Charting(private)))  # it starts up while the engines do
        pipeline = Pipeline(stack.enter_context(closing(open_backend(settings.engine))), settings)
        warm_up_pictures(pipeline)
        # Keeps numba's many objects out of later collections, which would stall a frame.
        gc.collect()
        gc.freeze()
        account = account_of(pipeline, stream.frames, {}, [UNFINISHED])
        resume = options.resume or bool(options.dives)
        folder: OutputFolder | None = None

        def keep_in(out: Path | None) -> None:
            nonlocal folder
            folder = OutputFolder(out, options.overwrite, pipeline, resume) if out else None
            if folder:
                stack.callback(folder.close)
            opened = charting.open((out or private) / NAME, account)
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
        logging.warning(
            "ready: frames from %s, results on %s, %s", stream.frames, stream.publish, pipeline.backend.name
        )
        loop = Loop(pipeline, inbox, results, Desk(requests, pipeline, charting), charting, folder, faults)
        supervisor.ready()
        try:
            loop.run(stop, options.once, supervisor)
        finally:  # whatever stopped the loop, the map so far is kept
            supervisor.stopping()
            loop.finish()
            title = inbox.origin or stream.frames
            account = account_of(pipeline, title, loop.facts(), loop.warnings(), charting.timings)
            facts = _concluded(account, folder, charting.path)
    show_table(f"Results are in {folder.path}" if folder else "Run", facts)
    if charting.fault or charting.lost:
        raise UserError(f"the map is not whole. {account.warnings[-1]}")


def _concluded(account: "Account", folder: "OutputFolder | None", survey: Path) -> dict[str, str]:
    """These are imported only now, as every moment of a start counts."""
    from msgspec.structs import replace

    from edge.mapping.survey_file import SurveyFile
    from edge.outputs.results import conclude
    from edge.outputs.summary import summary

    if folder:
        return conclude(folder.path, replace(account, frames=account.frames + folder.earlier_frames))
    with closing(SurveyFile(survey)) as file:
        return summary(account, file) | account.timings
