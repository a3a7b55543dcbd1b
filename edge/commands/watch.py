"""Subscribe to the results of `run`, as a live table or as JSON lines."""

import sys
from argparse import ArgumentParser, Namespace

from edge.commands.options import ENDPOINTS, add_setting, add_settings, settings_from
from edge.util.stopping import Stop


def add_arguments(parser: ArgumentParser) -> None:
    default = f"(default: {ENDPOINTS['publish']}, or :5602 for a gateway)"
    parser.add_argument("endpoint", nargs="?", metavar="ENDPOINT", help=default)
    parser.add_argument(
        "--gateway", action="store_true", help="the endpoint is a gateway's, as over a tether"
    )
    parser.add_argument("--json", action="store_true", help="print a line a frame, as in frames.jsonl")
    parser.add_argument("--once", action="store_true", help="stop when `run` stops")
    add_setting(parser, "stream", "key")
    add_settings(parser)


def main(options: Namespace) -> None:
    from edge.client import Client, Proposals
    from edge.commands.monitor import Monitor
    from edge.util.terminal import live_table, show_table

    stream = settings_from(options).stream
    endpoint = options.endpoint or (stream.gateway if options.gateway else stream.publish)
    # Tiles are only counted, which is not worth a tether's room.
    topics = ["proposals", "status"] + ["mosaic"] * (not options.gateway)
    with Stop() as stop, Client(endpoint, topics, gateway=options.gateway, key=stream.key) as client:
        monitor = Monitor(endpoint, client.age)
        with live_table(monitor.rows, monitor.line, shown=not options.json) as refresh:
            while not (stop.requested or (options.once and monitor.stopped)):
                message = client.receive(0.1)
                if options.json and isinstance(message, Proposals):
                    sys.stdout.buffer.write(message.result.json_line())
                    sys.stdout.buffer.flush()
                monitor.update(message)
                refresh()
    totals = monitor.totals() | {"Malformed": f"{client.malformed} messages"}
    show_table("Watched", totals, stderr=options.json)
