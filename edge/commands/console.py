"""Watch and steer a dive in a browser, or go through a finished survey."""

import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from edge.commands.options import ENDPOINTS, add_option, add_setting, add_settings, settings_from
from edge.util.errors import UserError
from edge.util.stopping import Stop


def add_arguments(parser: ArgumentParser) -> None:
    sources = f"a gateway's endpoint (default: {ENDPOINTS['gateway']}), or a folder of results"
    parser.add_argument("source", nargs="?", metavar="SOURCE", help=sources)
    add_option(parser, "--port", "on 127.0.0.1; 0 takes any free one", default=5680, type=int)
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")
    add_setting(parser, "stream", "key")
    add_settings(parser)


def main(options: Namespace) -> None:
    import webbrowser
    from contextlib import closing

    from edge.console.server import serving
    from edge.console.sources import FinishedSurvey, LiveDive
    from edge.console.state import ConsoleState

    stream = (settings := settings_from(options)).stream
    name = options.source or stream.gateway
    if not 0 <= options.port < 65536:
        raise UserError(f"{options.port} is no port")
    with (
        Stop() as stop,
        closing(LiveDive(name, stream.key) if "://" in name else FinishedSurvey(Path(name))) as source,
        serving(state := ConsoleState(source), options.port) as address,
    ):
        if isinstance(source, FinishedSurvey):
            source.apply(settings)
        print(f"The console is at {address}", flush=True)
        # Without a screen, a text browser would take over the terminal.
        has_screen = sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
        if has_screen and sys.stdout.isatty() and not options.no_browser:
            webbrowser.open(address)
        while not stop.requested:
            state.turn()
