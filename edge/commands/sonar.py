"""Get frames from a live ARIS, record them, and publish them."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from contextlib import ExitStack, closing

from edge.commands.options import add_endpoint, add_settings, settings_from
from edge.util.stopping import Stop


def add_arguments(parser: ArgumentParser) -> None:
    add_endpoint(parser, "--publish", "frames", "to bind for frames")
    parser.add_argument(
        "--out",
        dest="recording.folder",
        default=SUPPRESS,
        metavar="DIR",
        help="for the recordings (default: recordings)",
    )
    parser.add_argument(
        "--no-record", dest="recording.enabled", action="store_false", default=SUPPRESS, help="only publish"
    )
    add_settings(parser, "sonar", "stream")


def main(options: Namespace) -> None:
    from edge.sonar.link import SonarLink
    from edge.sonar.recorder import Recorder
    from edge.sonar.service import SonarService
    from edge.stream.keys import read_key
    from edge.stream.requests import request_socket
    from edge.stream.sockets import publisher
    from edge.util.sd_notify import SystemdNotifier
    from edge.util.terminal import show_table

    settings, notifier = settings_from(options), SystemdNotifier()
    stream = settings.stream
    with ExitStack() as stack:
        stop = stack.enter_context(Stop())
        out = stack.enter_context(publisher(stream.frames, stream.open_to_network, key=read_key(stream.key)))
        requests, recording = stack.enter_context(request_socket()), settings.recording
        recorder = stack.enter_context(closing(Recorder(recording))) if recording.enabled else None
        link = stack.enter_context(closing(SonarLink(settings.sonar)))
        service = SonarService(link, recorder, out, requests)
        notifier.ready()
        service.serve(stop, notifier)
        notifier.stopping()
        last = service.status()
    facts = {
        "Frames": f"{last.frames}; {last.incomplete} incomplete, {last.lost} lost",
        "Foreign packets": str(last.foreign),
    }
    if recorder:
        facts["Recorded"] = f"{recorder.recorded}, in {settings.recording.folder}"
    show_table("Sonar", facts)
