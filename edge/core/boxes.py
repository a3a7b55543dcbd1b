"""The overlap and the outline of boxes, which are rows of two opposite corners, the lower first."""

from collections.abc import Sequence

import numpy as np

_ANGLES = np.arange(32) * np.pi / 16
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


def inscribed_ellipse(box: Sequence[float] | np.ndarray) -> np.ndarray:
    """N × 2 points around the ellipse in a box. Four of them touch its sides, so they have its bounds."""
    low, high = np.reshape(box, (2, 2))
    return (low + high) / 2 + _CIRCLE * (high - low) / 2


def pairwise_iou(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Intersection over union, with a row for each of `ours` and a column for each of `theirs`."""
    shared, own, other = _areas(ours, theirs)
    return shared / np.maximum(own + other - shared, 1e-12)


def pairwise_cover(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """The same, as a share of the smaller box of each pair."""
    shared, own, other = _areas(ours, theirs)
    return shared / np.maximum(np.minimum(own, other), 1e-12)


def _areas(ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    sides = np.minimum(ours[:, None, 2:], theirs[:, 2:]) - np.maximum(ours[:, None, :2], theirs[:, :2])
    own, other = ((boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (ours, theirs))
    return sides.clip(min=0).prod(axis=-1), own[:, None], other
