"""Act as an ARIS on the network, showing a recording or a simulated seabed, to rehearse with `sonar`."""

import logging
from argparse import ArgumentParser, Namespace
from contextlib import closing
from ipaddress import IPv4Address
from pathlib import Path

from edge.commands.options import add_option, add_settings, positive, settings_from
from edge.util.errors import UserError
from edge.util.stopping import Stop

_log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "input", type=Path, nargs="?", help="a recording, or a folder of them (default: simulate)"
    )
    parser.add_argument("--loop", action="store_true", help="start the recording again at its end")
    add_option(parser, "--model", "to simulate", default=3000, type=int, choices=(1200, 1800, 3000))
    add_option(parser, "--serial", default=1, type=positive(int))
    parser.add_argument(
        "--loss", type=positive(float, 1), default=0.0, metavar="SHARE", help="of packets, such as 0.01"
    )
    add_option(parser, "--celsius", "its temperature; its limit is 80", default=45.0, type=float)
    add_option(parser, "--address", "its own", default=IPv4Address("127.0.0.1"), type=IPv4Address)
    parser.add_argument(
        "--beacons-to", type=IPv4Address, metavar="ADDRESS", help="(default: its own address)"
    )
    parser.add_argument("--open-to-network", action="store_true", help="allow addresses beyond loopback")
    add_settings(parser)


def main(options: Namespace) -> None:
    from edge.sonar.emulator import EmulatedSonar, Emulator
    from edge.sonar.scenes import SimulatedScene, recorded_model, recorded_scene
    from edge.sources import open_source
    from edge.util.terminal import show_table

    settings = settings_from(options)
    beacons_to = options.beacons_to or options.address
    if not (options.open_to_network or (options.address.is_loopback and beacons_to.is_loopback)):
        raise UserError(
            "the sonar's protocol has no keys: to act as one beyond loopback, give --open-to-network"
        )
    if options.input:
        source = open_source(options.input, settings.pictures)
        model = recorded_model(source) or options.model
        scene = recorded_scene(source, options.loop)
    else:
        model = options.model
        scene = SimulatedScene(model, options.serial)
    address = str(options.address)
    beacons = str(beacons_to), settings.sonar.beacon_port
    sonar = EmulatedSonar(
        model, options.serial, address, settings.sonar.command_port, beacons, options.loss, options.celsius
    )
    with Stop() as stop, closing(Emulator(sonar, scene)) as emulator:
        _log.info("ready: an emulated ARIS %d, serial %d, at %s", model, options.serial, address)
        emulator.serve(stop)
    frames = f"{emulator.frames} sent, {emulator.headless} of them without their header"
    show_table("Emulator", {"Frames": frames})
