"""Scoring each drawn box also by how many neighbouring cells drew the same one.

Cells on an object agree on its box. Those on clutter, or on part of an object, each draw their own.
"""

from collections.abc import Sequence

import numpy as np

from edge.engines.graph import OnnxGraph

_SAME_BOX = 0.6
_ENOUGH = 3.0  # the summed score of agreeing cells at which a box keeps all of its own
_ALONE = 0.5  # the share that it keeps with none


def by_consensus(graph: OnnxGraph, table: str, grids: Sequence[Sequence[int]]) -> str:
    """Add the nodes that rescore `table`, and return the new table.

    It has six rows of candidates, with a column for each cell of each of `grids` in turn.
    """

    def area(low: str, high: str) -> str:
        """In units of 256 square pixels. TensorRT 10 may choose FP16 here, which square pixels overflow."""
        sides = graph.add("Mul", graph.add("Relu", graph.add("Sub", high, low)), 1 / 16)
        return graph.add("Mul", *graph.split(sides, [1, 1]))

    neighbours, present = _neighbours(grids)
    scores, lows, highs, labels = graph.split(table, [1, 2, 2, 1])
    boxes = graph.add("Concat", scores, lows, highs, area(lows, highs), axis=0)
    # A CPU gathers whole rows several times as fast as single values.
    gathered = graph.add("Gather", graph.add("Transpose", boxes, perm=[1, 0]), neighbours)
    _, our_lows, our_highs, our_areas = graph.split(graph.add("Unsqueeze", boxes, [1]), [1, 2, 2, 1])
    theirs = graph.add("Transpose", gathered, perm=[2, 0, 1])
    their_scores, their_lows, their_highs, their_areas = graph.split(theirs, [1, 2, 2, 1])
    shared = area(graph.add("Max", our_lows, their_lows), graph.add("Min", our_highs, their_highs))
    union = graph.add("Sub", graph.add("Add", graph.add("Add", our_areas, 1e-3), their_areas), shared)
    # A ramp, not a step, so that rounding in a lower precision cannot flip a whole vote.
    agrees = graph.add("HardSigmoid", graph.add("Div", shared, union), alpha=5.0, beta=0.5 - 5 * _SAME_BOX)
    votes = graph.add("Mul", graph.add("Mul", agrees, their_scores), present)
    total = graph.add("ReduceSum", votes, [1], keepdims=0)
    kept = graph.add("HardSigmoid", total, alpha=(1 - _ALONE) / _ENOUGH, beta=_ALONE)
    return graph.add("Concat", graph.add("Mul", scores, kept), lows, highs, labels, axis=0)


def _neighbours(grids: Sequence[Sequence[int]]) -> tuple[np.ndarray, np.ndarray]:
    """A column for each cell: the 3 × 3 cells about its place in every grid, and which of those exist."""
    places = np.hstack([(np.indices(grid).reshape(2, -1) + 0.5) / np.array(grid)[:, None] for grid in grids])
    columns, present, start = [], [], 0
    for grid in grids:
        sides = np.array(grid)[:, None, None]
        cells = (places[:, None] * sides).astype(int) + np.indices((3, 3)).reshape(2, 9, 1) - 1
        columns.append(start + np.ravel_multi_index(tuple(cells), grid, mode="clip"))
        present.append(((cells >= 0) & (cells < sides)).all(axis=0))
        start += grid[0] * grid[1]
    return np.vstack(columns), np.vstack(present).astype(np.float32)
