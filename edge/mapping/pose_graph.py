"""The pose graph: patches, the measured motions that link them, and the poses that fit those best."""

from array import array
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import spsolve

from edge.core.pose import Pose

_ITERATIONS, _SETTLED = 8, 1e-4
_OUTLIER = 3.0  # standard deviations at which a loop has half its weight


class Constraint(NamedTuple):
    first: int
    second: int
    motion: Pose  # the second's pose in the first's frame
    # Where on the seabed it was measured, in the first's frame. At the sonar, sway and yaw would trade.
    place: tuple[float, float]
    shift_sigma: float
    yaw_sigma: float
    travel: float  # as much as would drift by as much
    closes: bool  # whether it comes from recognising a place, and so could be wrong


_COLUMNS = 11


class PoseGraph:
    def __init__(self) -> None:
        self._constraints = array("d")

    def add(self, constraint: Constraint) -> None:
        self._constraints.extend(
            (constraint.first, constraint.second, *constraint.motion, *constraint.place, *constraint[4:])
        )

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
        ends, (x, y, yaw, ahead, port, shift_sigma, yaw_sigma, _, closes) = (
            table[:, :2].astype(int),
            table[:, 2:].T,
        )
        places = np.column_stack([ahead + 1j * port, (ahead - x + 1j * (port - y)) * np.exp(-1j * yaw)])
        rows = 3 * np.arange(len(table))[:, None, None] + np.array([0, 1, 2, 0, 1])
        columns = 3 * ends[..., None] + np.array([0, 1, 2, 2, 2])
        unknowns, signs = (3 * free[:, None] + np.arange(3)).ravel(), np.array([1.0, -1.0])
        for iteration in range(_ITERATIONS):
            arms = places * np.exp(1j * poses[ends, 2])
            gap = (poses[ends, 0] + 1j * poses[ends, 1] + arms) @ signs
            turn = np.angle(np.exp(1j * (poses[ends, 2] @ signs + yaw)))
            scales = 1 / np.column_stack([shift_sigma, shift_sigma, yaw_sigma])
            errors = np.column_stack([gap.real, gap.imag, turn])
            if iteration:  # a new loop starts far from fitting, so it is doubted only once it has pulled
                scales /= np.sqrt(1 + closes * np.square(errors * scales / _OUTLIER).sum(axis=1))[:, None]
            slopes = np.dstack([*np.ones((3, *arms.shape)), -arms.imag, arms.real]) * signs[:, None]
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
