"""Measuring and taking out the arcs and spokes of uneven insonification."""

import numpy as np

from edge.kernels import kernel

_LOWEST, _BITS = -256, 9  # they cover the difference of two grey levels
_ITERATIONS = 3


@kernel
def medians_across(samples: np.ndarray) -> np.ndarray:
    """Each row's upper median. Counting settles it bit by bit, in vectors, where sorting would not."""
    medians = np.empty(len(samples), np.int16)
    for row in range(len(samples)):
        median = 0
        for bit in range(7, -1, -1):
            trial, under = np.uint8(median + (1 << bit)), np.uint16(0)
            for beam in range(samples.shape[1]):
                under = np.uint16(under + (samples[row, beam] < trial))
            median += (under <= samples.shape[1] // 2) << bit
        medians[row] = median
    return medians


@kernel
def medians_down(samples: np.ndarray, by_row: np.ndarray, every: int) -> np.ndarray:
    """The upper median of each beam's `every`th rows, once the whole numbers `by_row` are taken from them."""
    rows, beams = (len(samples) + every - 1) // every, samples.shape[1]
    medians, under = np.full(beams, _LOWEST, np.int16), np.empty(beams, np.int16)
    for bit in range(_BITS - 1, -1, -1):
        under[:] = 0
        for row in range(rows):
            rise = np.int16(by_row[row * every] + (1 << bit))
            for beam in range(beams):
                under[beam] += np.int16(samples[row * every, beam]) < np.int16(medians[beam] + rise)
        for beam in range(beams):
            medians[beam] += (under[beam] <= rows // 2) << bit
    return medians


@kernel
def levelled(samples: np.ndarray, by_row: np.ndarray, by_beam: np.ndarray) -> np.ndarray:
    levels = np.empty(samples.shape, np.float32)
    for row in range(len(samples)):
        for beam in range(samples.shape[1]):
            levels[row, beam] = np.float32(samples[row, beam]) - by_row[row] - by_beam[beam]
    return levels


@kernel
def remove_components(levels: np.ndarray, count: int) -> None:
    """Take the first `count` principal components out of `levels`, in place. Power iteration finds each."""
    rows, beams = levels.shape
    for _ in range(count):
        across = np.cos(np.arange(beams) ** 2).astype(np.float32)  # a chirp has a part in every direction
        for iteration in range(_ITERATIONS + 1):
            unit = across / np.sqrt(np.sum(across * across) + np.float32(1e-9))
            across[:] = 0
            for row in range(rows):
                weight = np.float32(0)
                for beam in range(beams):
                    weight += levels[row, beam] * unit[beam]
                if iteration < _ITERATIONS:
                    for beam in range(beams):
                        across[beam] += weight * levels[row, beam]
                else:
                    for beam in range(beams):
                        levels[row, beam] -= weight * unit[beam]
