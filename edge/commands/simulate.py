"""Simulate a dive: write it as an .aris recording with its truth, or publish it live."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from edge.commands.options import (
    add_endpoint,
    add_option,
    add_overwrite,
    add_settings,
    check_output_file,
    positive,
    settings_from,
)
from edge.util.errors import UserError
from edge.util.stopping import Stop

MAX_SECONDS = 86_400


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="the recording to write; without it, publish"
    )
    add_overwrite(parser)
    add_endpoint(parser, "--publish", "frames", "to bind for frames")
    add_option(parser, "--seconds", default=20.0, type=positive(float, MAX_SECONDS))
    parser.add_argument(
        "--survey",
        type=positive(int, 1000),
        metavar="OBJECTS",
        help="in place of --seconds: lines over so many",
    )
    add_option(parser, "--model", default=3000, type=int, choices=(1200, 1800, 3000))
    add_option(parser, "--speckle", default="white", choices=("white", "correlated"))
    add_option(
        parser, "--ground", default="gravel", choices=("gravel", "ripples", "concrete", "rubble", "reef")
    )
    parser.add_argument(
        "--artefacts", action="store_true", help="add side lobes, multipath and fixed-pattern noise"
    )
    parser.add_argument(
        "--stretch",
        action="store_true",
        help="stretch each frame's levels, so that 1%% are black and 1%% white",
    )
    parser.add_argument(
        "--relief",
        type=positive(float, 0.15),
        default=0.0,
        metavar="M",
        help="the spread of the seabed's height",
    )
    parser.add_argument(
        "--rocking-deg", type=positive(float, 15), default=0.0, metavar="DEG", help="the most roll and pitch"
    )
    parser.add_argument(
        "--silt", type=positive(float, 1), metavar="SHARE", help="of the way that featureless silt covers"
    )
    parser.add_argument(
        "--navigation", action="store_true", help="also write a log of the vehicle's navigation sensors"
    )
    again = "which dive at the site: each is an hour later, and comes from another side"
    add_option(parser, "--dive", again, default=1, type=positive(int, 1000))
    add_option(parser, "--seed", "of seabed, track and noise", default=1, type=positive(int))
    add_settings(parser, "stream")


def main(options: Namespace) -> None:
    from edge.simulator.artefacts import USUAL_ARTEFACTS, Levels
    from edge.simulator.dive import SONARS, Dive
    from edge.simulator.files import truth_paths, write_dive, write_log
    from edge.simulator.reef import on_reef
    from edge.simulator.revisit import revisit
    from edge.simulator.sensors import Sensors, sensor_readings
    from edge.simulator.silt import with_silt
    from edge.simulator.site import DiveSite
    from edge.simulator.survey import survey_dive
    from edge.sources.logs.recorded import log_beside
    from edge.stream.sender import send_frames
    from edge.util.terminal import show_table, with_progress

    sonar = SONARS[options.model]
    length = max(round(options.seconds * sonar.frame_rate), 1)
    dive = Dive(length, sonar, seed=options.seed, rocking_deg=options.rocking_deg)
    if options.survey:
        if options.model != 3000:
            raise UserError("--survey spaces its lines for --model 3000")
        dive = survey_dive(options.survey, options.seed, options.rocking_deg)
    dive = replace(dive, speckle=options.speckle, relief=options.relief)
    dive = on_reef(dive) if options.ground == "reef" else replace(dive, ground=options.ground)
    if options.artefacts:
        dive = replace(dive, artefacts=USUAL_ARTEFACTS)
    if options.stretch:
        dive = replace(dive, levels=Levels(stretch=(1, 99)))
    if options.silt:
        dive = with_silt(dive, options.silt)
    dive = revisit(dive, options.dive)
    if options.out:
        if "stream.frames" in options:
            raise UserError("give --out or --publish, not both")
        clean, poses, objects = truth_paths(options.out)
        log = log_beside(options.out)
        for path in (options.out, clean, poses, objects, log):
            check_output_file(path, options.overwrite)
        log.unlink(missing_ok=True)  # `process` would take an earlier dive's log for this one's
        site = DiveSite() if options.navigation else None
        write_dive(dive, options.out, site)
        facts = {"Recording": f"{options.out}, {dive.frames} frames"}
        facts |= {"Clean frames": str(clean), "Poses": str(poses), "Objects": str(objects)}
        if site:
            write_log(sensor_readings(dive, Sensors(), site, options.seed), log)
            facts["Navigation"] = str(log)
    elif options.navigation:
        raise UserError("--navigation writes its log beside a recording: give --out")
    else:
        frames = (ping.frame for ping in with_progress(dive, dive.frames, "simulating"))
        with Stop() as stop:
            facts = send_frames(frames, "simulated dive", settings_from(options).stream, stop)
    show_table(f"Simulated an ARIS {options.model}", facts)
