"""The overlap of boxes, which are rows of two opposite corners, the lower first."""

import numpy as np


def pairwise_iou(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Intersection over union, with a row for each of `ours` and a column for each of `theirs`."""
    sides = np.minimum(ours[:, None, 2:], theirs[:, 2:]) - np.maximum(ours[:, None, :2], theirs[:, :2])
    shared = sides.clip(min=0).prod(axis=-1)
    own, other = ((boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (ours, theirs))
    return shared / np.maximum(own[:, None] + other - shared, 1e-12)
