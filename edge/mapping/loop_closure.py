"""Where each patch lies: closing loops within a segment, and joining segments that prove to overlap."""

import math
from functools import lru_cache

import numpy as np

from edge.core.pose import Pose, rotated
from edge.mapping.patch import Constraint, Patch
from edge.mapping.pose_graph import PoseGraph
from edge.mapping.recognise import patch_texture, reach_after, recognise
from edge.mapping.survey_file import SurveyFile

_LOOP_TRIES, _JOIN_TRIES, _RANDOM_TRIES = 3, 3, 2  # old patches that each new one is compared with
_IN_VIEW = 0.6  # in far ranges: how far apart the middles of two patches that overlap may lie
_AGREEING = 0.05  # in far ranges
_MOST_ZOOM = 2.0
# Tracking's error over one far range of travel: in far ranges, and in radians.
_SHIFT_SIGMA, _YAW_SIGMA = 0.003, 0.005
_MOVED_PX = 0.5  # a smaller correction is not worth redrawing for
_PATCHES_A_FIT = 100  # each fit costs as much as the map is large, so a large map is fitted less often


class LoopCloser:
    """Adds each patch to the pose graph, and moves the `patches` when one proves to show a known place."""

    def __init__(self, patches: list[Patch], file: SurveyFile) -> None:
        """It takes up whatever the file holds, and puts each new constraint there."""
        self.patches = patches
        self._file = file
        self._graph = PoseGraph()
        self.joined: dict[int, int] = {}  # from each segment that is no more, to the one that has its frames
        self.first_to_join = file.note("first_to_join", int) or 0  # earlier patches are of an earlier mosaic
        self._texture = lru_cache(12)(lambda number: patch_texture(patches[number], file.image(number)))
        travel = np.zeros(len(patches))
        for constraint in file.constraints():
            self._graph.add(constraint)
            travel[constraint.second] += 0 if constraint.closes else constraint.travel
        # For each finished patch: its middle in its segment, the segment, and the travel to it in all.
        rows = [
            (*patch.centre, patch.segment, so_far)
            for patch, so_far in zip(patches, travel.cumsum(), strict=True)
        ]
        self._index = np.reshape(rows, (-1, 4))
        self._travel = float(travel.sum())
        # Where each segment would lie if the sonar had stood still while it was lost.
        self._guesses = {patch.segment: Pose() for patch in patches}
        self._unfitted: set[int] = set()  # segments with loops that their poses do not yet follow
        self._fitted_at = 0
        self._rng = np.random.default_rng(0)

    def start_new_mosaic(self) -> None:
        """No later patch will be joined to those so far."""
        self.first_to_join = len(self.patches)
        self._file.put_note("first_to_join", self.first_to_join)

    def add(self, patch: Patch, latest: Pose) -> None:
        """Start a patch. `latest` is the sonar's last pose in the patch before."""
        before = self.patches[-1] if self.patches else None
        if before and before.segment == patch.segment:
            motion, middle = before.pose.inverse() @ patch.pose, before.middle
            travel = math.dist((motion @ middle)[:2], middle[:2]) + abs(motion.yaw) * before.far / 4
            scale = math.sqrt(travel / before.far + 0.05)
            self._travel = self._travel + travel
            sigmas = _SHIFT_SIGMA * before.far * scale, _YAW_SIGMA * scale
            self._keep(Constraint(before.number, patch.number, motion, middle[:2], *sigmas, travel, False))
        else:
            guess = self._guesses[before.segment] @ before.pose @ latest if before else Pose()
            self._guesses[patch.segment] = guess
        self.patches.append(patch)

    def finish(self) -> list[Patch]:
        """Look for the latest patch's place on the map so far. Returns the patches that have moved."""
        new = self.patches[-1]
        self._index = np.vstack([self._index, (*new.centre, new.segment, self._travel)])
        self._close_loops(new)
        moved = self._join(new)
        if new.number - self._fitted_at >= new.number // _PATCHES_A_FIT:
            moved += self.fit()
        return [self.patches[number] for number in sorted({patch.number for patch in moved})]

    def fit(self) -> list[Patch]:
        """Make the poses follow every loop so far. Returns the patches that have moved."""
        unfitted, self._unfitted = self._unfitted, set()
        if unfitted:
            self._fitted_at = len(self.patches) - 1
        return [patch for segment in unfitted for patch in self._fit(segment)]

    def _close_loops(self, new: Patch) -> None:
        travel = self._graph.travel_from(new.number, len(self.patches))
        apart = np.linalg.norm(self._index[:, :2] - self._index[-1, :2], axis=1)
        left_behind = np.isfinite(travel) & (self._index[:, 3] < self._travel - new.far)
        near = np.flatnonzero(left_behind & (apart < _IN_VIEW * new.far + reach_after(travel, new.far)))
        near = near[apart[near] < 0.7 * (self._travel - self._index[near, 3])]  # the track has bent back
        for number in near[np.argsort(apart[near])][:_LOOP_TRIES].tolist():
            if constraint := self._recognise(self.patches[number], new, travel[number]):
                self._keep(constraint)
                self._unfitted.add(new.segment)

    def _join(self, new: Patch) -> list[Patch]:
        others = np.flatnonzero(self._index[:, 2] != new.segment)
        others = others[others >= self.first_to_join]
        if not len(others):
            return []
        guesses = np.zeros((max(self._guesses) + 1, 3))
        guesses[list(self._guesses)] = list(self._guesses.values())
        guesses = guesses[self._index[:, 2].astype(int)]
        places = guesses[:, :2] + rotated(self._index[:, :2], guesses[:, 2])
        nearest = others[np.argsort(np.linalg.norm(places[others] - places[-1], axis=1))]
        tries = [*nearest[:_JOIN_TRIES], *self._rng.permutation(nearest[_JOIN_TRIES:])[:_RANDOM_TRIES]]
        found, moved = (
            [each for at in tries if (each := self._recognise(self.patches[at], new, math.inf))],
            [],
        )
        for segment in dict.fromkeys([self.patches[each.first].segment for each in found]):
            own = [each for each in found if self.patches[each.first].segment == segment]
            middles = np.array([self.patches[each.first].pose @ each.motion @ new.middle for each in own])
            if np.ptp(middles[:, :2], axis=0).max() < _AGREEING * new.far:  # or the place is ambiguous
                moved += self._merge(own[0])
                found = [each for each in found if each not in own]
        return moved

    def _merge(self, constraint: Constraint) -> list[Patch]:
        """The later segment moves into the earlier one's frame."""
        old, new = self.patches[constraint.first], self.patches[constraint.second]
        kept, gone = sorted((old.segment, new.segment))
        shift = old.pose @ constraint.motion @ new.pose.inverse()
        shift = shift if gone == new.segment else shift.inverse()
        moved = [self.patches[number] for number in np.flatnonzero(self._index[:, 2] == gone)]
        for patch in moved:
            self._move(patch, kept, shift @ patch.pose)
        self._keep(constraint)
        self.joined = {each: kept if to == gone else to for each, to in self.joined.items()} | {gone: kept}
        self._unfitted = {kept if each == gone else each for each in self._unfitted}
        return moved

    def _fit(self, segment: int) -> list[Patch]:
        """The segment's first patch is its origin, and stays."""
        free = np.flatnonzero(self._index[:, 2] == segment)[1:]
        before = np.array([patch.pose for patch in self.patches])
        after, moved = self._graph.fitted(before, free), []
        for patch, (x, y, yaw) in ((self.patches[at], after[at].tolist()) for at in free):
            pose = Pose(x, y, math.remainder(yaw, math.tau))
            change = patch.middle.inverse() @ patch.pose.inverse() @ pose @ patch.middle
            if (
                math.hypot(change.x, change.y, change.yaw * patch.far / 2)
                > _MOVED_PX * patch.grid.metres_per_px
            ):
                self._move(patch, segment, pose)
                moved.append(patch)
        return moved

    def _move(self, patch: Patch, segment: int, pose: Pose) -> None:
        patch.segment, patch.pose = segment, pose
        self._index[patch.number, :3] = *patch.centre, segment

    def _recognise(self, old: Patch, new: Patch, travel: float) -> Constraint | None:
        if not 1 / _MOST_ZOOM < old.grid.metres_per_px / new.grid.metres_per_px < _MOST_ZOOM:
            return None
        return recognise(old, new, (self._texture(old.number), self._texture(new.number)), travel)

    def _keep(self, constraint: Constraint) -> None:
        self._graph.add(constraint)
        self._file.put_constraint(constraint)
