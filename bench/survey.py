"""Tracking and loop closure on a simulated survey, scored with evo: `python -m bench.survey`."""

import math
from argparse import ArgumentParser
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from evo.core import metrics
from evo.core.trajectory import PosePath3D

from bench.harness.clip import rough_survey
from bench.harness.stages import denoised, open_stages, parse_with_settings, raw_tracker
from bench.peers.registrars import FOURIER, ORB
from edge.core.pose import Pose
from edge.engines.roles import DENOISER, MATCHER
from edge.mapping.survey import Survey
from edge.mapping.survey_file import NAME, SurveyFile
from edge.simulator.seabed import GROUNDS
from edge.util.terminal import show_table, with_progress
from export.script import run_script

_OBJECTS = 40  # which makes 105 m
_STRETCH = 20.0
_PEER_GAPS = (4, 8)  # frames from one of a peer's keyframes to the next. It gets the better.


class TrackError(NamedTuple):
    """How far an estimated track is from the true one."""

    drift: float  # the mean error of a pose relative to one 20 m before, as a share of that
    drift_deg: float
    error: float  # the root mean square error after one rigid alignment, as a share of the whole distance
    error_deg: float

    def __str__(self) -> str:
        return (
            f"drift {self.drift:.2%} and {self.drift_deg:.2f}° in {_STRETCH:g} m; "
            f"error {self.error:.3%} and {self.error_deg:.2f}°"
        )


def scored(truth: Sequence[Pose], estimate: Sequence[Pose], stretch: float = _STRETCH) -> TrackError:
    reference, ours = _path(truth), _path(estimate)
    ours.align(reference)
    figures = []
    for relation in (metrics.PoseRelation.translation_part, metrics.PoseRelation.rotation_angle_deg):
        rpe = metrics.RPE(relation, stretch, metrics.Unit.meters, all_pairs=True, pairs_from_reference=True)
        for metric, statistic in ((rpe, "mean"), (metrics.APE(relation), "rmse")):
            metric.process_data((reference, ours))
            figures.append(metric.get_statistic(metrics.StatisticsType(statistic)))
    return TrackError(figures[0] / stretch, figures[2], figures[1] / reference.path_length, figures[3])


def _path(poses: Sequence[Pose]) -> PosePath3D:
    turns = [(math.cos(pose.yaw / 2), 0, 0, math.sin(pose.yaw / 2)) for pose in poses]
    return PosePath3D(np.array([(pose.x, pose.y, 0) for pose in poses]), np.array(turns))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=41)
    parser.add_argument("--ground", choices=GROUNDS, default="gravel")
    parser.add_argument("--speckle", choices=("white", "correlated"), default="white")
    options, settings = parse_with_settings(parser)
    dive = replace(rough_survey(_OBJECTS, options.seed), ground=options.ground, speckle=options.speckle)
    truth = dive.track()
    tracked, kept = [], []
    with open_stages(settings, DENOISER, MATCHER) as (denoise, matcher), TemporaryDirectory() as folder:
        survey, track = Survey(Path(folder) / NAME, 0.5), raw_tracker(denoise, matcher)
        for ping in with_progress(dive, len(truth), "flying"):
            placed = denoised(track(ping.frame), denoise)
            survey.add(placed, [])
            tracked += [tracked.pose for _, tracked in placed if tracked.segment == 0]
            if ping.frame.index % _PEER_GAPS[0] == 0:
                kept.append(denoise(ping.frame))
        survey.close()
        with closing(SurveyFile(Path(folder) / NAME)) as file:
            mapped, loops = [each.pose for each in file.track(0)], file.loop_count()
    rows: dict[str, object] = {"Tracked": f"{len(tracked)} of {len(truth)} frames, with {loops} loops"}
    if len(tracked) == len(truth):
        rows |= {"Without loop closure": scored(truth, tracked), "With it": scored(truth, mapped)}
    for name, peer in (("ORB + RANSAC", ORB), ("Fourier", FOURIER)):
        chains = ((truth[::gap], list(peer.chained(kept[:: gap // _PEER_GAPS[0]]))) for gap in _PEER_GAPS)
        rows[name] = min(scored(*chain) for chain in chains)
    title = f"Simulated {_path(truth).path_length:.0f} m of {options.ground}, seed {options.seed}"
    show_table(title, {name: str(value) for name, value in rows.items()})


if __name__ == "__main__":
    run_script(main)
