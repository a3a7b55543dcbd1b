"""Dense rigid alignment of one texture image with points picked from another."""

import math

import numpy as np

from edge.kernels import kernel

_ZERO, _ONE = np.float32(0), np.float32(1)
_FAINT = 0.08  # textures this weak are rounding and filter artefacts, and must not count as agreeing


@kernel
def pick_points(
    texture: np.ndarray, mask: np.ndarray, top: float, left: float, metres_per_px: float, step: int
) -> np.ndarray:
    """A column for every `step`th pixel in the mask: x, y, its value, and its change with x, y and yaw."""
    height, width = texture.shape
    points = np.empty((6, (height // step + 1) * (width // step + 1)), np.float32)
    count = 0
    for row in range(1, height - 1, step):
        for column in range(1, width - 1, step):
            if mask[row, column]:
                x, y = top - (row + 0.5) * metres_per_px, left - (column + 0.5) * metres_per_px
                by_x = (texture[row - 1, column] - texture[row + 1, column]) / (2 * metres_per_px)
                by_y = (texture[row, column - 1] - texture[row, column + 1]) / (2 * metres_per_px)
                for place, value in enumerate((x, y, np.float64(texture[row, column]), by_x, by_y)):
                    points[place, count] = value
                points[5, count] = x * by_y - y * by_x
                count += 1
    return points[:, :count].copy()


@kernel
def compare(
    points: np.ndarray,
    texture: np.ndarray,
    mask: np.ndarray,
    top: float,
    left: float,
    metres_per_px: float,
    motion: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, float, int]:
    """Carry `points` into `texture` by the 3 × 3 `motion`, and compare their values.

    Returns the normal equations of an inverse-compositional Gauss-Newton step in (x, y, yaw), the
    correlation of the two images, and the number of points that they share.
    """
    (height, width), total, one = texture.shape, points.shape[1], np.uint64(1)
    to_row = np.float32(-motion[0, 0] / metres_per_px), np.float32(-motion[0, 1] / metres_per_px)
    to_column = np.float32(-motion[1, 0] / metres_per_px), np.float32(-motion[1, 1] / metres_per_px)
    first_row, first_column = (
        np.float32((top - motion[0, 2]) / metres_per_px - 0.5),
        np.float32((left - motion[1, 2]) / metres_per_px - 0.5),
    )
    last_row, last_column = np.float32(height - 1.001), np.float32(width - 1.001)
    # Fetching is a loop of its own, so that the arithmetic before and after it can run in vectors.
    places, corners = np.empty((3, total), np.float32), np.empty((5, total), np.float32)
    for at in range(total):
        row = first_row + to_row[0] * points[0, at] + to_row[1] * points[1, at]
        column = first_column + to_column[0] * points[0, at] + to_column[1] * points[1, at]
        inside = (row >= 0) & (row <= last_row) & (column >= 0) & (column <= last_column)
        places[0, at], places[1, at] = row if inside else _ZERO, column if inside else _ZERO
        places[2, at] = inside
    for at in range(total):
        i, j = np.uint64(np.int32(places[0, at])), np.uint64(np.int32(places[1, at]))
        corners[0, at], corners[1, at] = texture[i, j], texture[i, j + one]
        corners[2, at], corners[3, at] = texture[i + one, j], texture[i + one, j + one]
        corners[4, at] = mask[i, j]
    xx = xy = xw = yy = yw = ww = ex = ey = ew = own = other = cross = count = _ZERO
    for at in range(total):
        shared = places[2, at] * min(corners[4, at], _ONE)
        down, across = places[0, at] - np.floor(places[0, at]), places[1, at] - np.floor(places[1, at])
        upper = corners[0, at] + across * (corners[1, at] - corners[0, at])
        lower = corners[2, at] + across * (corners[3, at] - corners[2, at])
        seen, value = shared * (upper + down * (lower - upper)), shared * points[2, at]
        error = seen - value
        # Cauchy weights: a fish or a moving shadow must not drag the fit.
        weight = shared / (_ONE + error * error)
        by_x, by_y, by_yaw = points[3, at], points[4, at], points[5, at]
        xx += weight * by_x * by_x
        xy += weight * by_x * by_y
        xw += weight * by_x * by_yaw
        yy += weight * by_y * by_y
        yw += weight * by_y * by_yaw
        ww += weight * by_yaw * by_yaw
        ex += weight * by_x * error
        ey += weight * by_y * error
        ew += weight * by_yaw * error
        own += value * value
        other += seen * seen
        cross += value * seen
        count += shared
    hessian = np.array([[xx, xy, xw], [xy, yy, yw], [xw, yw, ww]], np.float64)
    floor = _FAINT**2 * count + 1e-9
    return (
        hessian,
        np.array([ex, ey, ew], np.float64),
        cross / math.sqrt((own + floor) * (other + floor)),
        int(count),
    )
