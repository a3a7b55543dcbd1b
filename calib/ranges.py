"""Choosing the magnitude at which each convolution's input saturates in INT8."""

from functools import partial

import cv2
import numpy as np

from calib.activations import NetworkInputs, conv_inputs
from edge.engines.model import Model
from edge.util.errors import UserError

_BINS, _LEVELS = 4096, 128


def channel_peaks(model: Model, images: NetworkInputs) -> dict[str, np.ndarray]:
    peaks: dict[str, np.ndarray] = {}
    for name, magnitudes in conv_inputs(model, images, "finding peaks"):
        peaks[name] = np.maximum(magnitudes.max(axis=1, initial=0), peaks.get(name, 0))
    if not all(np.isfinite(each).all() for each in peaks.values()):
        raise UserError(f"{model.name} gives NaN or infinity on these frames, even in FP32")
    return peaks


def activation_ranges(
    model: Model, images: NetworkInputs, peaks: dict[str, np.ndarray], method: str, percentile: float
) -> dict[str, float]:
    tops = {name: max(float(each.max()), 1e-6) * (1 + 1e-4) for name, each in peaks.items()}
    if method == "minmax":
        return tops
    counts = {name: np.zeros(_BINS) for name in tops}
    for name, magnitudes in conv_inputs(model, images, "gathering ranges"):
        counts[name] += cv2.calcHist([magnitudes], [0], None, [_BINS], [0, tops[name]]).ravel()
    bins_kept = least_divergent if method == "entropy" else partial(covering, percentile=percentile)
    return {name: tops[name] / _BINS * bins_kept(each) for name, each in counts.items()}


def covering(counts: np.ndarray, percentile: float) -> int:
    """How many of a histogram's bins hold this share of it."""
    return min(int(np.searchsorted(counts.cumsum(), counts.sum() * percentile / 100)) + 1, len(counts))


def least_divergent(counts: np.ndarray) -> int:
    """How many bins to keep so that clipping and rounding lose the least information (Kullback-Leibler)."""
    # A ReLU's zeros stay exact at any range, and would drown the rest.
    counts = np.append(counts[1], counts[1:])

    def divergence(kept: int) -> float:
        clipped, level = counts[:kept].copy(), np.arange(kept) * _LEVELS // kept
        clipped[-1] += counts[kept:].sum()
        used = clipped > 0
        means = np.bincount(level, counts[:kept]) / np.maximum(np.bincount(level, used), 1)
        rounded = means[level][used] + 1e-9
        shares = clipped[used] / clipped.sum()
        return float(np.sum(shares * np.log(shares * rounded.sum() / rounded)))

    # A flat region gives one tall bin, which only the narrowest range keeps apart. It must not win for that.
    fewest = max(covering(counts, 99.9), _LEVELS)
    return min(range(len(counts), fewest - 1, -16), key=divergence)
