"""The `aris-edge` command. Each subcommand is an entry point that imports its heavy parts when it runs."""

import atexit
import gc
import logging
import os
import signal
import sqlite3
import sys
from argparse import ArgumentParser, Namespace
from importlib.metadata import entry_points

from edge import __version__
from edge.util.errors import UserError
from edge.util.log import configure_logging

_log = logging.getLogger(__name__)
_LIBRARY_DEFAULTS = {
    # On images this small, these thread pools only fight the engines for cores.
    "OPENCV_FOR_THREADS_NUM": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Damage is reported once, in our own words, and not by each decoder.
    "OPENCV_LOG_LEVEL": "SILENT",
    "OPENCV_FFMPEG_LOGLEVEL": "-8",
}


def parsed(arguments: list[str] | None) -> Namespace:
    parser = ArgumentParser(prog="aris-edge", description="Perception for ARIS imaging sonars.")
    parser.add_argument("--version", action="version", version=f"aris-edge {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for entry in sorted(entry_points(group="aris_edge.commands"), key=lambda entry: entry.name):
        command = entry.load()
        subparser = subparsers.add_parser(entry.name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(subparser)
        subparser.set_defaults(main=command.main)
    return parser.parse_args(arguments)


def main(arguments: list[str] | None = None) -> int:
    options = parsed(arguments)
    configure_logging()
    for name, value in _LIBRARY_DEFAULTS.items():
        os.environ.setdefault(name, value)
    os.environ["PROJ_NETWORK"] = "OFF"  # when on, PROJ may download grids
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    atexit.register(gc.freeze)  # Python would otherwise sweep numba's many objects as it ends
    try:
        options.main(options)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # the reader has what it wanted, as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except sqlite3.OperationalError as error:
        _log.error("cannot keep the survey file: %s", error)
        return 1
    except (UserError, OSError) as error:
        cause = str(error)
        if isinstance(error, OSError) and error.filename:
            cause = f"{error.filename}: {error.strerror}"
        _log.error("%s", " ".join(cause.splitlines()))
        return 1
    return 0
