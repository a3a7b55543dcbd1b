"""Blending pictures of one place, by sums (2, row, column) of weighted levels and of weights."""

import numpy as np

from edge.kernels import kernel


@kernel
def add_look(
    sums: np.ndarray, levels: np.ndarray, log_weight: np.ndarray, weight_of_log_weight: np.ndarray
) -> None:
    weights = np.empty(levels.shape[1], np.float32)
    for row in range(len(levels)):
        for column in range(len(weights)):
            weights[column] = weight_of_log_weight[log_weight[row, column]]
        for column in range(len(weights)):
            sums[0, row, column] += weights[column] * np.float32(levels[row, column])
            sums[1, row, column] += weights[column]


@kernel
def levels_of(sums: np.ndarray) -> np.ndarray:
    """The blended grey levels, with 0 where there is no weight."""
    levels = np.empty(sums.shape[1:], np.uint8)
    for row in range(len(levels)):
        for column in range(sums.shape[2]):
            mean = sums[0, row, column] / max(sums[1, row, column], np.float32(1e-30))
            levels[row, column] = np.int32(mean + np.float32(0.5))
    return levels
