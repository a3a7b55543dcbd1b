"""Correcting the patches that were mapped before the altitude and tilt were known."""

from collections import deque
from dataclasses import replace
from functools import cache

import numpy as np

from edge.core.frame import Frame
from edge.core.ground import Ground, GroundHistory
from edge.core.pose import Pose
from edge.mapping.patch import Constraint, Patch
from edge.mapping.reprojection import (
    reprojected_looks,
    reprojected_motion,
    reprojected_patch,
)
from edge.mapping.survey_file import SurveyFile

_MOST_PATCHES = 50  # further back, the altitude was probably another


class PatchCorrection:
    """Carries what one patch holds from the seabed that it was mapped on, to a better estimate of that."""

    def __init__(self, patch: Patch, first: Frame, file: SurveyFile, history: GroundHistory) -> None:
        self.patch, self._first, self._file, self._history = patch, first, file, history
        self._times, self._poses, self._grounds = zip(*file.grounded_poses(patch.number), strict=True)
        self._change = cache(self._exact_change)

    def rewrite(self) -> None:
        """The patch's image and looks, and the poses in it."""
        patch, file, middle = self.patch, self._file, len(self._times) // 2
        old, new = self.grounds_at(self._times[middle])
        change = self._poses[middle], old, new, self._first.geometry
        patch.grid, image = reprojected_patch(patch, file.image(patch.number), *change)
        (patch.rows, patch.columns), patch.scaled = image.levels.shape, bool(new.altitude)
        file.put_image(patch.number, image)
        if looks := file.looks(patch.number):
            file.put_looks(patch.number, reprojected_looks(patch, looks, *change))
        file.reground_patch(patch.number, self._pose, self._frame_at)

    def constraint(self, constraint: Constraint) -> Constraint:
        """One that starts from this patch. Only the sonar's own depend on the seabed."""
        if constraint.kind in ("reckoned", "velocity"):
            return constraint
        motion = self._pose(self._times[-1 if constraint.is_odometry else 0], constraint.motion)
        return constraint._replace(motion=motion)

    def _pose(self, time: float, pose: Pose) -> Pose:
        """A sonar that hovers has thousands of poses that are much the same, and need the same correction."""
        if not self.patch.textured:
            return pose
        rough = Pose(round(pose.x, 2), round(pose.y, 2), round(pose.yaw, 3))
        later = tuple(Ground(*np.round(ground, 3).tolist()) for ground in self.grounds_at(time))
        return self._change(rough, later) @ pose

    def _exact_change(self, pose: Pose, later: tuple[Ground, Ground]) -> Pose:
        old, new = self.grounds_at(self._times[0])
        return reprojected_motion(pose, old, new, self._first.geometry, later) @ pose.inverse()

    def grounds_at(self, time: float) -> tuple[Ground, Ground]:
        """The old, and the new."""
        at = min(int(np.searchsorted(self._times, time)), len(self._times) - 1)
        return self._grounds[at], Ground.under(self._frame_at(time))

    def _frame_at(self, time: float) -> Frame:
        """The first frame, with the estimates for that time of whatever was not known."""
        frame, (altitude, tilt, slope) = self._first, self._history.at(time)
        if frame.altitude_basis in ("assumed", "estimated"):
            frame = replace(frame, altitude=altitude, slope=slope, altitude_basis="estimated")
        if tilt and frame.tilt_basis in ("assumed", "estimated"):
            frame = replace(frame, tilt=tilt, tilt_basis="estimated")
        return frame


class Regrounder:
    """Remembers this dive's latest patches that rest on a guess, and corrects them in the file."""

    def __init__(self, file: SurveyFile) -> None:
        self._file = file
        self._patches: deque[tuple[Patch, Frame]] = deque(maxlen=_MOST_PATCHES)  # with their first frames

    def start_patch(self, patch: Patch, first: Frame) -> None:
        if patch.surface == "seabed" and {first.altitude_basis, first.tilt_basis} & {"assumed", "estimated"}:
            self._patches.append((patch, first))

    def correct(self, history: GroundHistory, patches: list[Patch], dive: int) -> dict[int, PatchCorrection]:
        """All the `patches` must be finished. Returns the corrections by patch, in order."""
        own = (each for each in self._patches if each[0].dive == dive)
        corrections = {
            patch.number: PatchCorrection(patch, first, self._file, history) for patch, first in own
        }
        for correction in corrections.values():
            correction.rewrite()

        def corrected(constraint: Constraint) -> Constraint:
            if correction := corrections.get(constraint.first):
                constraint = correction.constraint(constraint)
            if constraint.is_odometry:
                patches[constraint.second].pose = patches[constraint.first].pose @ constraint.motion
            return constraint

        self._file.change_constraints(min(corrections, default=len(patches)), corrected)
        return corrections
