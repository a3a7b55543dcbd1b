"""The published case, simulated: `python -m bench.plate`. An ARIS 1800 scans a concrete plate sideways."""

import math
import tempfile
from argparse import ArgumentParser
from collections.abc import Sequence
from contextlib import closing
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np

from bench.harness.stages import denoised, open_stages, parse_with_settings, raw_tracker
from bench.peers.registrars import Registrar, registrars
from edge.core.frame import Frame
from edge.core.pose import Pose
from edge.engines.roles import DENOISER, MATCHER
from edge.mapping.survey import Survey
from edge.mapping.survey_file import NAME, SurveyFile
from edge.outputs.mosaic_files import overview
from edge.simulator.seabed import Target
from edge.simulator.structures import plate_dive
from edge.stages.denoise import Denoiser
from edge.stages.match import Matcher, matcher_view
from edge.util.terminal import show_table
from edge.validation.matching import pose_error_px
from export.script import run_script

_LENGTH = 4.0
_TOLERANCE_PX = 15  # as on the real runs
_BOLTS = [(x, y) for x in (2.0, 3.2) for y in (0.2, 3.7)]


def registered(frames: Sequence[Frame], poses: tuple[Pose, ...], registrar: Registrar, gap: int) -> float:
    hits, fan = [], matcher_view(frames[0])
    for at in range(0, len(frames) - gap, 6):
        motion = registrar.motion(registrar.prepare(frames[at]), registrar.prepare(frames[at + gap]))
        truth = poses[at].inverse() @ poses[at + gap]
        hits.append(motion is not None and pose_error_px(motion, truth, fan) < _TOLERANCE_PX)
    return float(np.mean(hits))


def length_errors(denoise: Denoiser, matcher: Matcher, seed: int) -> np.ndarray:
    """Of each distance between four bolts, as found in the mosaic, as a share of the truth."""
    bolts = tuple(Target("crate", Pose(*place), 0.05, 0.05, 0.005) for place in _BOLTS)
    with tempfile.TemporaryDirectory() as folder:
        survey, track = Survey(Path(folder) / NAME, 0.5), raw_tracker(denoise, matcher)
        for ping in plate_dive(_LENGTH, seed, bolts):
            survey.add(denoised(track(ping.frame), denoise), [])
        survey.close()
        with closing(SurveyFile(Path(folder) / NAME)) as file:
            mosaic = overview(file, file.segments()[0])
    bright = cv2.blur(mosaic.image, (7, 7)) > np.median(mosaic.image[mosaic.image > 0]) + 20
    _, _, stats, centres = cv2.connectedComponentsWithStats(bright.view(np.uint8))
    largest = centres[1:][np.argsort(-stats[1:, cv2.CC_STAT_AREA])[: len(bolts)]]
    found = (mosaic.top, mosaic.left) - (largest[:, ::-1] + 0.5) * mosaic.metres_per_px
    found = [min(found, key=lambda place: math.dist(place, bolt)) for bolt in _BOLTS]
    ours, truth = ([math.dist(*pair) for pair in combinations(places, 2)] for places in (found, _BOLTS))
    return np.divide(ours, truth) - 1


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=31)
    options, settings = parse_with_settings(parser)
    dive = plate_dive(_LENGTH, options.seed)
    raw = [ping.frame for ping in dive]
    with open_stages(settings, DENOISER, MATCHER) as (denoise, matcher):
        for kind, frames in (("raw", raw), ("denoised", [denoise(frame) for frame in raw])):
            rows = {
                name: ", ".join(f"{registered(frames, dive.track(), registrar, gap):.0%}" for gap in (8, 32))
                for name, registrar in registrars(matcher).items()
            }
            show_table(f"Simulated plate: {kind} pairs registered, 10 cm and 38 cm apart", rows)
        errors = length_errors(denoise, matcher, options.seed)
    show_table("Lengths in the mosaic", {"Errors": ", ".join(f"{error:+.2%}" for error in errors)})


if __name__ == "__main__":
    run_script(main)
