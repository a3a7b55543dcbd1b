"""Serve the results of `run` over a thin tether, each client at its own pace, and carry their controls."""

import logging
import os
from argparse import ArgumentParser, Namespace
from contextlib import closing

from edge.commands.options import add_endpoint, add_settings, settings_from
from edge.util.stopping import Stop

_log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add_endpoint(parser, "--results", "publish", "where `run` publishes")
    add_endpoint(parser, "--listen", "gateway", "to bind for clients")
    add_endpoint(parser, "--frames", "frames", "where `sonar` publishes, until `run` says")
    add_settings(parser, "stream")


def main(options: Namespace) -> None:
    import zmq

    from edge.stream.keys import read_key
    from edge.stream.sockets import bound, is_local, subscriber
    from edge.tether.gateway import Gateway
    from edge.tether.sonar_listener import SonarListener
    from edge.util.sd_notify import SystemdNotifier

    stream = settings_from(options).stream
    key = read_key(stream.key)
    obeys = bool(key) or is_local(stream.gateway)
    os.nice(5)  # the loop comes first
    with (
        Stop() as stop,
        bound(stream.gateway, stream.open_to_network, zmq.ROUTER, key) as clients,
        subscriber(stream.publish, ()) as results,
        closing(SonarListener(stream.frames, key)) as sonar,
    ):
        access = "with a key" if key else "with no key" + ", and so no controls" * (not obeys)
        _log.info("ready: results from %s, clients on %s, %s", stream.publish, stream.gateway, access)
        (notifier := SystemdNotifier()).ready()
        Gateway(results, sonar, clients, obeys).serve(stop, notifier)
