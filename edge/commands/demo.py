"""Fly a simulated dive through the real processes and sockets, to the console and a report."""

import logging
import shlex
import time
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from itertools import count
from pathlib import Path
from subprocess import TimeoutExpired

from edge.commands.launcher import Launcher
from edge.commands.options import (
    add_option,
    add_overwrite,
    add_settings,
    check_output_file,
    positive,
    settings_arguments,
    settings_from,
)

_log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="(default: the first free of demo, demo-2, ...)"
    )
    add_overwrite(parser)
    add_option(parser, "--seconds", default=20.0, type=positive(float, 3600))
    parser.add_argument("--no-browser", action="store_true", help="only print the console's address")
    add_settings(parser, "proposals", "engine")


def main(options: Namespace) -> None:
    from edge.client import Client
    from edge.outputs.earlier import earlier_results
    from edge.simulator.dive import Dive
    from edge.simulator.files import truth_paths, write_dive

    settings_from(options)  # so that a bad setting is refused before the work
    folders = (Path(f"demo-{n}".removesuffix("-1")) for n in count(1))
    out = options.out or next(path for path in folders if not path.exists())
    recording = out / "dive.aris"
    earlier_results(out, options.overwrite)
    for path in (recording, *truth_paths(recording)):
        check_output_file(path, options.overwrite)
    with Launcher() as launcher:
        _log.info("starting. The first start is slow, as it compiles the kernels")
        overrides = settings_arguments(options, "proposals", "engine")
        run = launcher.start_run(f"--out={out}", "--overwrite", *overrides)
        launcher.start_gateway()
        write_dive(Dive(max(round(options.seconds * Dive.sonar.frame_rate), 1), seed=1), recording)
        with Client(launcher.results, ["status"]) as client:
            while launcher.running() and not client.receive(0.2):
                pass
        browser = ["--no-browser"] if options.no_browser else []
        launcher.start("console", launcher.gateway, "--port=0", *browser, shown=True)
        time.sleep(1)  # for its address to be printed above the table
        watch = launcher.start("watch", launcher.results, "--once", shown=True)
        time.sleep(0.5)  # for `watch` to subscribe
        launcher.start_replay(recording)
        while launcher.running() and run.returncode is None:
            time.sleep(0.1)
        with suppress(TimeoutExpired):  # it hears no end if it subscribed too late
            watch.wait(2)
        print(launcher.output("run"), end="")
    print(f"All of this is simulated. Open {(out / 'report.html').resolve().as_uri()}")
    print(f"To go through the survey again: aris-edge console {shlex.quote(str(out))}")
