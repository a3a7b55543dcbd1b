"""Where each patch lies: closing loops within a segment, and joining segments that prove to overlap."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from edge.core.pose import Pose
from edge.mapping.patch import Patch, PatchImage
from edge.mapping.pose_graph import Constraint, PoseGraph
from edge.mapping.recognise import patch_texture, reach_after, recognise

_LOOP_TRIES, _JOIN_TRIES, _RANDOM_TRIES = 3, 3, 2  # old patches that each new one is compared with
_IN_VIEW = 0.6  # in far ranges: how far apart the middles of two patches that overlap may lie
_AGREEING = 0.05  # in far ranges
_MOST_ZOOM = 2.0
# Tracking's error over one far range of travel: in far ranges, and in radians.
_SHIFT_SIGMA, _YAW_SIGMA = 0.003, 0.005
_MOVED_PX = 0.5  # a smaller correction is not worth redrawing for
_PATCHES_A_FIT = 100  # each fit costs as much as the map is large, so a large map is fitted less often


class LoopCloser:
    def __init__(self, picture_of: Callable[[int], PatchImage], keep: Callable[[Constraint], None]) -> None:
        """`keep` is told of each new link."""
        self.patches: list[Patch] = []
        self.joined: dict[int, int] = {}  # from each segment that is no more, to the one that has its frames
        self._graph, self._keep = PoseGraph(), keep
        self._texture = lru_cache(12)(lambda number: patch_texture(self.patches[number], picture_of(number)))
        # For each finished patch: its middle in its segment, the segment, and the travel to it in all.
        self._index = np.zeros((0, 4))
        # Where each segment would lie if the sonar had stood still while it was lost.
        self._guesses: dict[int, Pose] = {}
        self._unfitted: set[int] = set()  # segments with loops that their poses do not yet follow
        self._fitted_at, self._travel = 0, 0.0
        self.first_to_join = 0  # patches before this one are of a mosaic that the operator has put aside
        self._rng = np.random.default_rng(0)

    def restore(self, patches: list[Patch], constraints: list[Constraint]) -> None:
        """Take up a survey that was stored."""
        self.patches += patches
        travel = np.zeros(len(patches))
        for constraint in constraints:
            self._graph.add(constraint)
            travel[constraint.second] += 0 if constraint.closes else constraint.travel
        self._travel, self._guesses = float(travel.sum()), {patch.segment: Pose() for patch in patches}
        rows = [(*(patch.pose @ patch.middle)[:2], patch.segment, 0) for patch in patches]
        self._index = np.reshape(rows, (-1, 4))
        self._index[:, 3] = travel.cumsum()

    def add(self, patch: Patch, latest: Pose) -> None:
        """Start a patch. `latest` is the sonar's last pose in the patch before."""
        before = self.patches[-1] if self.patches else None
        if before and before.segment == patch.segment:
            motion, middle = before.pose.inverse() @ patch.pose, before.middle
            travel = math.dist((motion @ middle)[:2], middle[:2]) + abs(motion.yaw) * before.far / 4
            scale, self._travel = math.sqrt(travel / before.far + 0.05), self._travel + travel
            sigmas = _SHIFT_SIGMA * before.far * scale, _YAW_SIGMA * scale
            self._constraint(
                Constraint(before.number, patch.number, motion, middle[:2], *sigmas, travel, closes=False)
            )
        else:
            self._guesses[patch.segment] = (
                self._guesses[before.segment] @ before.pose @ latest if before else Pose()
            )
        self.patches.append(patch)

    def finish(self) -> list[Patch]:
        """Look for the latest patch's place on the map so far. Returns the patches that have moved."""
        new = self.patches[-1]
        self._index = np.vstack([self._index, (*(new.pose @ new.middle)[:2], new.segment, self._travel)])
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
                self._constraint(constraint)
                self._unfitted.add(new.segment)

    def _join(self, new: Patch) -> list[Patch]:
        others = np.flatnonzero(self._index[:, 2] != new.segment)
        others = others[others >= self.first_to_join]
        if not len(others):
            return []
        guesses = np.zeros((max(self._guesses) + 1, 3))
        guesses[list(self._guesses)] = list(self._guesses.values())
        x, y, yaw = guesses[self._index[:, 2].astype(int)].T
        places = x + 1j * y + self._index[:, :2] @ (1, 1j) * np.exp(1j * yaw)
        nearest = others[np.argsort(np.abs(places[others] - places[-1]))]
        tries = [*nearest[:_JOIN_TRIES], *self._rng.permutation(nearest[_JOIN_TRIES:])[:_RANDOM_TRIES]]
        constraints = [
            constraint
            for number in tries
            if (constraint := self._recognise(self.patches[number], new, math.inf))
        ]
        moved = []
        for segment in dict.fromkeys([self.patches[constraint.first].segment for constraint in constraints]):
            own = [
                constraint for constraint in constraints if self.patches[constraint.first].segment == segment
            ]
            middles = np.array(
                [self.patches[constraint.first].pose @ constraint.motion @ new.middle for constraint in own]
            )
            if np.ptp(middles[:, :2], axis=0).max() < _AGREEING * new.far:  # or the place is ambiguous
                moved += self._merge(own[0])
                constraints = [constraint for constraint in constraints if constraint not in own]
        return moved

    def _merge(self, constraint: Constraint) -> list[Patch]:
        """The later segment moves into the earlier one's frame."""
        old, new = self.patches[constraint.first], self.patches[constraint.second]
        shift, (kept, gone) = (
            old.pose @ constraint.motion @ new.pose.inverse(),
            sorted((old.segment, new.segment)),
        )
        shift = shift if gone == new.segment else shift.inverse()
        moved = [self.patches[number] for number in np.flatnonzero(self._index[:, 2] == gone)]
        for patch in moved:
            self._move(patch, kept, shift @ patch.pose)
        self._constraint(constraint)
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
            if math.hypot(change.x, change.y, change.yaw * patch.far / 2) > _MOVED_PX * patch.metres_per_px:
                self._move(patch, segment, pose)
                moved.append(patch)
        return moved

    def _move(self, patch: Patch, segment: int, pose: Pose) -> None:
        patch.segment, patch.pose = segment, pose
        self._index[patch.number, :3] = *(pose @ patch.middle)[:2], segment

    def _recognise(self, old: Patch, new: Patch, travel: float) -> Constraint | None:
        if not 1 / _MOST_ZOOM < old.metres_per_px / new.metres_per_px < _MOST_ZOOM:
            return None
        return recognise(old, new, (self._texture(old.number), self._texture(new.number)), travel)

    def _constraint(self, constraint: Constraint) -> None:
        self._graph.add(constraint)
        self._keep(constraint)
