"""The guided filter of He, Sun and Tang, weighted by saliency.

The frame streams through rings of a few rows, so the eight passes of the textbook form stay in cache.
"""

import numpy as np

from edge.kernels import inlined, kernel

RADIUS = 2
_SIDE = 2 * RADIUS + 1
_RING = 8  # rows of fits: a power of two that holds a window
WINDOW_SHARE = np.float32(1 / _SIDE**2)


@kernel
def local_fit(
    level: float, sample: float, square: float, product: float, eps: float, salient: float
) -> tuple[float, float, float]:
    """From a window's means of guide, raw, guide² and guide × raw: its gain, offset and saliency."""
    variance = max(square - level * level, np.float32(1e-6))
    gain = (product - level * sample) / (variance + np.float32(eps))
    return gain, sample - gain * level, variance / (variance + np.float32(salient))


@kernel
def restored(level: float, gain: float, offset: float, saliency: float) -> np.int32:
    level += saliency * (gain * level + offset - level)
    return np.int32(min(max(level + np.float32(0.5), np.float32(0)), np.float32(255)))


@inlined
def _repeat_edges(rows: np.ndarray, beams: int) -> None:
    for plane in range(len(rows)):
        for margin in range(RADIUS):
            rows[plane, margin] = rows[plane, RADIUS]
            rows[plane, RADIUS + beams + margin] = rows[plane, RADIUS + beams - 1]


@inlined
def _mean_across(sums: np.ndarray, plane: int, beam: int) -> float:
    total = np.float32(0)
    for tap in range(_SIDE):
        total += sums[plane, beam + tap]
    return total * WINDOW_SHARE


@inlined
def _around(row: int, rows: int) -> tuple[int, ...]:
    """The rows of a window. The outer ones repeat."""
    return max(row - 2, 0), max(row - 1, 0), row, min(row + 1, rows - 1), min(row + 2, rows - 1)


@kernel
def guided_filter(raw: np.ndarray, guide: np.ndarray, eps: float, salient: float, out: np.ndarray) -> None:
    """Filter uint8 `raw` under float32 `guide`, into uint8 `out`.

    The result is mixed with the guide itself, in the share v / (v + `salient`) for a local variance v of
    the guide. Detail so returns on objects, and noise does not return on flat seabed. With `salient` = 0
    this is the plain guided filter.
    """
    rows, beams = raw.shape
    sums, ring = np.empty((4, beams + 2 * RADIUS), np.float32), np.empty((3, _RING, beams), np.float32)
    for row in range(rows + RADIUS):
        if row < rows:
            window = _around(row, rows)
            for beam in range(beams):
                levels = samples = squares = products = np.float32(0)
                for tap in range(_SIDE):
                    level, sample = guide[window[tap], beam], np.float32(raw[window[tap], beam])
                    levels += level
                    samples += sample
                    squares += level * level
                    products += level * sample
                sums[0, beam + RADIUS], sums[1, beam + RADIUS] = levels, samples
                sums[2, beam + RADIUS], sums[3, beam + RADIUS] = squares, products
            _repeat_edges(sums, beams)
            slot = row % _RING
            for beam in range(beams):
                ring[0, slot, beam], ring[1, slot, beam], ring[2, slot, beam] = local_fit(
                    _mean_across(sums, 0, beam),
                    _mean_across(sums, 1, beam),
                    _mean_across(sums, 2, beam),
                    _mean_across(sums, 3, beam),
                    eps,
                    salient,
                )
        if row >= RADIUS:
            done = row - RADIUS
            window = _around(done, rows)
            for plane in range(2):
                for beam in range(beams):
                    total = np.float32(0)
                    for tap in range(_SIDE):
                        total += ring[plane, window[tap] % _RING, beam]
                    sums[plane, beam + RADIUS] = total
            _repeat_edges(sums, beams)
            for beam in range(beams):
                gain, offset = _mean_across(sums, 0, beam), _mean_across(sums, 1, beam)
                out[done, beam] = restored(guide[done, beam], gain, offset, ring[2, done % _RING, beam])
