"""Blending a polar frame into a mosaic tile."""

import numpy as np

from edge.kernels import kernel
from edge.kernels.scan import Polar, locate

LEVEL_SCALE = 256  # a tile keeps grey levels in 8.8 fixed point, so that small updates are not lost
_LOOK_WEIGHT = 1024
MAX_WEIGHT = 12 * _LOOK_WEIGHT  # old looks fade once a spot has had this many good ones


@kernel
def paint(
    tile: np.ndarray,
    to_sonar: np.ndarray,
    bounds: tuple[int, int, int, int],
    polar: Polar,
    samples: np.ndarray,
    row_weights: np.ndarray,
    beam_weights: np.ndarray,
) -> bool:
    """Update the running mean and weight in `tile` (row, column, 2), and say whether the fan touched it.

    `to_sonar` takes (row, column, 1) to the sonar's (x, y) in range steps. `bounds` are the first and end
    row, then the first and end column, to visit.
    """
    touched = False
    one = np.uint32(1)
    for row in range(np.uint32(bounds[0]), np.uint32(bounds[1])):
        for column in range(np.uint32(bounds[2]), np.uint32(bounds[3])):
            x = to_sonar[0, 0] * row + to_sonar[0, 1] * column + to_sonar[0, 2]
            y = to_sonar[1, 0] * row + to_sonar[1, 1] * column + to_sonar[1, 2]
            sample, beam, inside = locate(polar, x, y)
            if not inside:
                continue
            i, j = np.uint32(sample), np.uint32(beam)
            along, across = sample - i, beam - j
            near = samples[i, j] * (1 - across) + samples[i, j + one] * across
            far = samples[i + one, j] * (1 - across) + samples[i + one, j + one] * across
            level = (near + along * (far - near)) * LEVEL_SCALE
            weight = 1 + np.int32(row_weights[i] * beam_weights[j] * _LOOK_WEIGHT)
            mean, total = tile[row, column, 0], tile[row, column, 1] + weight
            tile[row, column, 0] = np.int32(mean + (level - mean) * weight / total + 0.5)
            tile[row, column, 1] = np.int32(min(total, MAX_WEIGHT))
            touched = True
    return touched
