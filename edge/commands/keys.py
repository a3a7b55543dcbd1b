"""Make the pair of keys that protects a stream beyond loopback."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, metavar="DIR", help="where to write vehicle.key and operator.key"
    )


def main(options: Namespace) -> None:
    from edge.stream.keys import make_keys
    from edge.util.terminal import show_table

    vehicle, operator = make_keys(options.folder)
    uses = {
        "On the vehicle": f"aris-edge gateway --listen tcp://0.0.0.0:5602 --key {vehicle}",
        "At the operator's end": f"aris-edge console tcp://VEHICLE:5602 --key {operator}",
    }
    show_table("Made two keys. Keep both secret", uses)
