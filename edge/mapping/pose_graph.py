"""The pose graph: the constraints between patches, and the poses that fit them best."""

from array import array

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import spsolve

from edge.core.pose import rotated
from edge.mapping.patch import Constraint

_ITERATIONS, _SETTLED = 8, 1e-4
_OUTLIER = 3.0  # standard deviations at which a loop has half its weight
_COLUMNS = 11


class PoseGraph:
    """Holds constraints as one table of numbers, and fits poses to them."""

    def __init__(self) -> None:
        self._constraints = array("d")

    def add(self, new: Constraint) -> None:
        self._constraints.extend((new.first, new.second, *new.motion, *new.place, *new[4:]))

    def travel_from(self, patch: int, count: int) -> np.ndarray:
        """To each of `count` patches, by the shortest way. Infinite for those of other segments."""
        table = self._table()
        ends = tuple(table[:, :2].astype(int).T)
        lengths = sparse.csr_array((table[:, 9] + 1e-6, ends), shape=(count, count))
        lengths.indices, lengths.indptr = lengths.indices.astype(np.int32), lengths.indptr.astype(np.int32)
        return dijkstra(lengths, directed=False, indices=patch)

    def fitted(self, poses: np.ndarray, free: np.ndarray) -> np.ndarray:
        """`poses`, a row of (x, y, yaw) for each patch, with those in `free` moved by Gauss-Newton."""
        table, poses = self._table(), poses.copy()
        table = table[np.isin(table[:, :2], free).any(axis=1)]
        ends, shift, yaw, place = table[:, :2].astype(int), table[:, 2:4], table[:, 4], table[:, 5:7]
        sigmas, closes = table[:, [7, 7, 8]], table[:, 10]
        places = np.stack([place, rotated(place - shift, -yaw)], axis=1)  # in each end's own frame
        rows = 3 * np.arange(len(table))[:, None, None] + np.array([0, 1, 2, 0, 1])
        columns = 3 * ends[..., None] + np.array([0, 1, 2, 2, 2])
        unknowns, signs = (3 * free[:, None] + np.arange(3)).ravel(), np.array([1.0, -1.0])
        for iteration in range(_ITERATIONS):
            arms, turn = rotated(places, poses[ends, 2]), poses[ends, 2] @ signs + yaw
            errors = np.column_stack(
                [signs @ (poses[ends, :2] + arms), np.arctan2(np.sin(turn), np.cos(turn))]
            )
            scales = 1 / sigmas
            if iteration:  # a new loop starts far from fitting, so it is doubted only once it has pulled
                scales /= np.sqrt(1 + closes * np.square(errors * scales / _OUTLIER).sum(axis=1))[:, None]
            slopes = np.dstack([*np.ones((3, *ends.shape)), -arms[..., 1], arms[..., 0]]) * signs[:, None]
            entries = (slopes * scales.ravel()[rows]).ravel()
            at = np.broadcast_to(rows, columns.shape).ravel(), columns.ravel()
            jacobian = sparse.csc_matrix((entries, at), shape=(errors.size, poses.size))[:, unknowns]
            step = spsolve((jacobian.T @ jacobian).tocsc(), -jacobian.T @ (errors * scales).ravel())
            poses[free] += step.reshape(-1, 3)
            if iteration and np.abs(step).max() < _SETTLED:
                break
        return poses

    def _table(self) -> np.ndarray:
        return np.array(self._constraints).reshape(-1, _COLUMNS)
