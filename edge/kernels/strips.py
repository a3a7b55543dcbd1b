"""Cutting a frame into the overlapping strips of fixed size that the denoiser takes, and joining them."""

import numpy as np

from edge.kernels import is_sound, kernel


@kernel
def mirrored(at: int, length: int) -> int:
    """The index that fills place `at` when an axis is reflected about its ends, as often as needed."""
    if at < length:
        return at
    at %= 2 * length - 2
    return at if at < length else 2 * length - 2 - at


@kernel
def owner(row: int, step: int, reach: int, count: int) -> int:
    """The strip that has `row` at least `reach` from its cut ends."""
    return min(max(row - reach, 0) // step, count - 1)


@kernel
def cut_strips(raw: np.ndarray, step: int, first_beam: int, strips: np.ndarray) -> None:
    """Fill `strips` (strip, row, column), one every `step` rows of `raw`, from `first_beam` on."""
    rows, beams = raw.shape
    inside = min(beams - first_beam, strips.shape[2])
    for strip in range(strips.shape[0]):
        for row in range(strips.shape[1]):
            source = mirrored(strip * step + row, rows)
            samples = raw[source, first_beam:]
            for column in range(inside):
                strips[strip, row, column] = samples[column]
            for column in range(inside, strips.shape[2]):
                strips[strip, row, column] = raw[source, mirrored(first_beam + column, beams)]


@kernel
def join_strips(
    strips: np.ndarray,
    step: int,
    reach: int,
    first_beam: int,
    margin: int,
    gain: float,
    raw: np.ndarray,
    guide: np.ndarray,
    unsound: np.ndarray,
) -> None:
    """Fill `guide` with `gain` times `strips`. Where that is not finite, take `raw`, and raise `unsound`.

    The strips start at `first_beam`, and their first `margin` columns are left out.
    """
    rows, start = len(raw), first_beam + margin
    count = min(raw.shape[1] - start, strips.shape[2] - margin)
    failures = 0
    for row in range(rows):
        strip = owner(row, step, reach, len(strips))
        source = strips[strip, row - strip * step, margin:]
        samples, levels = raw[row, start:], guide[row, start:]
        for beam in range(count):
            level = source[beam] * np.float32(gain)
            sound = is_sound(level)
            levels[beam] = level if sound else np.float32(samples[beam])
            failures += not sound
    if failures:
        unsound[0] = 1
