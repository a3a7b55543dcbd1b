"""Scoring a survey's coverage against the ground that the simulator's sound truly reached."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import cv2
import numpy as np
import shapely

from edge.core.frame import Frame
from edge.core.ground import Ground
from edge.core.pose import Pose
from edge.core.results import TrackedPose
from edge.mapping.survey import Survey
from edge.mapping.survey_file import SurveyFile
from edge.outputs.coverage_file import SegmentCoverage, site_coverage
from edge.simulator.artefacts import LEVELS_PER_DB, Artefacts, Levels
from edge.simulator.dive import Dive

SPACING = 0.025  # of the spots of ground that are scored
_NOISELESS = Artefacts(noise_floor_db=-60)


class TrueCoverage(NamedTuple):
    """A grid of spots on the ground: whether each was ever in the footprint, and ever lit in it."""

    places: np.ndarray
    swept: np.ndarray
    lit: np.ndarray


class CoverageScore(NamedTuple):
    """How the ground that a survey calls seen compares with the truth."""

    area_ratio: float  # of its area to the true one
    lit_seen: float  # the share of the lit ground that it calls seen
    dark_area: float  # in the footprint, but never lit
    dark_seen: float


def true_coverage(dive: Dive) -> TrueCoverage:
    """Ground is lit where its own echo, with no speckle, side lobes or multipath, is over the noise floor."""
    track, geometry = np.array(dive.track())[:, :2], dive.geometry()
    ends = track.min(axis=0) - geometry.range_end, track.max(axis=0) + geometry.range_end
    places = np.dstack(np.meshgrid(*(np.arange(*each, SPACING) for each in zip(*ends, strict=True))))
    swept, lit = np.zeros((2, *places.shape[:2]), bool)
    for frame, pose, clean in replace(dive, artefacts=_NOISELESS, levels=Levels()):
        own = pose.inverse().apply(places)
        ranges, bearings = Ground.under(frame).looks(own)
        rows = np.rint((ranges - geometry.range_start) / geometry.range_step).astype(int)
        beams = np.interp(bearings, geometry.bearings, np.arange(clean.shape[1]), -1, -1).round().astype(int)
        inside = (rows >= 0) & (rows < len(clean)) & (beams >= 0) & (own[..., 0] > 0)
        # The shadow of a pebble, which is shorter than a spot is wide, hides nothing.
        levels = cv2.medianBlur(clean, 5)[rows[inside], beams[inside]]
        lit[inside] |= levels > dive.artefacts.noise_floor_db * LEVELS_PER_DB
        swept |= inside
    return TrueCoverage(places, swept, lit)


def mapped_coverage(views: Iterable[tuple[Frame, Pose]]) -> SegmentCoverage:
    """Of a survey of these frames at these poses."""
    with TemporaryDirectory() as folder:
        survey = Survey(path := Path(folder) / "survey", 0.5)
        for frame, pose in views:
            survey.add([(frame, TrackedPose(*pose, 0))], [])
        survey.close()
        with closing(SurveyFile(path)) as file:
            return site_coverage(file)[0]


def coverage_score(coverage: SegmentCoverage, truth: TrueCoverage) -> CoverageScore:
    shapely.prepare(coverage.seen)
    seen = shapely.contains_xy(coverage.seen, *truth.places[truth.swept].T)
    lit = truth.lit[truth.swept]
    ratio = coverage.seen_area / (lit.sum() * SPACING**2)
    return CoverageScore(ratio, seen[lit].mean(), (~lit).sum() * SPACING**2, seen[~lit].mean())
