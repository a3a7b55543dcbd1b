"""Blending a polar frame into a picture of the seabed."""

import numpy as np

from edge.kernels import kernel
from edge.kernels.scan import Polar, beam_at, locate

STEPS_AN_OCTAVE, STEP_OF_ONE = 6, 200  # a weight is stored as its logarithm, in a byte
_ZERO, _TINY = np.float32(0), np.float32(1e-30)
_MEMORY = np.float32(12)  # old looks at a spot fade once it has had this many that are as good


@kernel
def locate_row(polar: Polar, to_sonar: np.ndarray, row: int, column: int, places: np.ndarray) -> None:
    """Fill `places` with each pixel's sample and step, from that column on. Outside, the sample is -1."""
    x = to_sonar[0, 0] * column + to_sonar[0, 1] * row + to_sonar[0, 2]
    y = to_sonar[1, 0] * column + to_sonar[1, 1] * row + to_sonar[1, 2]
    x_step, y_step = to_sonar[0, 0], to_sonar[1, 0]
    for at in range(places.shape[1]):
        sample, step, inside = locate(polar, x + x_step * at, y + y_step * at)
        places[0, at], places[1, at] = sample if inside else -1, step


@kernel
def paint(
    canvas: np.ndarray,
    to_sonar: np.ndarray,
    polar: Polar,
    levels: np.ndarray,
    row_weights: np.ndarray,
    beam_weights: np.ndarray,
    bounds: tuple[int, int, int, int],
) -> None:
    """Update the running mean and weight in `canvas` (2, row, column).

    `to_sonar` takes (column, row, 1) to the sonar's (x, y) in range steps. `bounds` are the first row and
    column, then the end row and column, to visit.
    """
    first_column, width, one = np.uint64(bounds[1]), bounds[3] - bounds[1], np.uint64(1)
    places, looks = np.empty((2, width), np.float32), np.empty((6, width), np.float32)
    beam_at_slope = polar.beam_at_slope
    # Fetching is a loop of its own, so that the arithmetic before and after it can run in vectors.
    for row in range(bounds[0], bounds[2]):
        locate_row(polar, to_sonar, row, bounds[1], places)
        first, end = 0, width
        while first < end and places[0, first] < 0:
            first += 1
        while first < end and places[0, end - 1] < 0:
            end -= 1
        for at in range(np.uint64(first), np.uint64(end)):
            beam = np.float32(beam_at(beam_at_slope, places[1, at]))
            i, j = np.uint64(np.int32(max(places[0, at], _ZERO))), np.uint64(np.int32(beam))
            looks[0, at], looks[1, at] = levels[i, j], levels[i, j + one]
            looks[2, at], looks[3, at] = levels[i + one, j], levels[i + one, j + one]
            looks[4, at], looks[5, at] = beam, row_weights[i] * beam_weights[j]
        for at in range(np.uint64(first), np.uint64(end)):
            along, across = places[0, at] - np.floor(places[0, at]), looks[4, at] - np.floor(looks[4, at])
            near = looks[0, at] + across * (looks[1, at] - looks[0, at])
            far = looks[2, at] + across * (looks[3, at] - looks[2, at])
            weight = looks[5, at] if places[0, at] >= 0 else _ZERO
            mean, total = canvas[0, row, first_column + at], canvas[1, row, first_column + at]
            share = weight / max(total + weight, _TINY)
            canvas[0, row, first_column + at] = mean + (near + along * (far - near) - mean) * share
            canvas[1, row, first_column + at] = min(total + weight, max(total, _MEMORY * weight))


@kernel
def develop(
    canvas: np.ndarray, top: int, left: int, neutral: int, levels: np.ndarray, log_weight: np.ndarray
) -> None:
    """Fill two uint8 pictures from the part of `canvas` with that corner.

    Unseen pixels have no weight, and the `neutral` level, so that interpolation leaves no dark rim.
    """
    bits, one, most = canvas.view(np.int32), np.float32(1), np.float32(255)
    for row in range(len(levels)):
        for column in range(levels.shape[1]):
            at = np.uint64(left + column)
            # A float's bits are a line through its logarithm's whole numbers. A parabola bends it to 0.01.
            line = np.float32(bits[1, top + row, at]) * np.float32(2**-23) - np.float32(127)
            part = line - np.floor(line)
            octaves = line + np.float32(0.3466) * part * (one - part)
            step = min(max(octaves * np.float32(STEPS_AN_OCTAVE) + np.float32(STEP_OF_ONE), one), most)
            level = min(max(canvas[0, top + row, at], one), most) + np.float32(0.5)
            seen = canvas[1, top + row, at] > 0
            levels[row, column] = np.int32(level) if seen else neutral
            log_weight[row, column] = np.int32(step) if seen else 0


def weight_table(power: float) -> np.ndarray:
    """For each byte of `develop`'s `log_weight`: the weight that it stands for, to that power."""
    steps = np.arange(256)
    return (2 ** (power * (steps - STEP_OF_ONE) / STEPS_AN_OCTAVE) * (steps > 0)).astype(np.float32)
