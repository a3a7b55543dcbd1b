"""The part of an image that a review says nothing of, as rectangles of whole pixels."""

import numpy as np


def unreviewed(shape: tuple[int, int], reviewed: list[np.ndarray], doubtful: list[np.ndarray]) -> np.ndarray:
    """Rows of (left, top, right, bottom), over the `doubtful` boxes and all that is outside the `reviewed`.

    Each is as large as it can be, and so they overlap: COCO ignores a box only if one crowd holds most of it.
    """
    limits = shape[::-1] * 2
    free = np.array([(0, 0, *limits[:2])])
    for left, top, right, bottom in _whole_pixels(reviewed, limits):
        is_cut = (free[:, :2] < (right, bottom)).all(axis=1) & (free[:, 2:] > (left, top)).all(axis=1)
        pieces = np.tile(free[is_cut], (4, 1, 1))
        for side, edge in enumerate((right, bottom, left, top)):
            pieces[side, :, side] = edge
        free = _largest(np.vstack([free[~is_cut], *pieces]))
    return _largest(np.vstack([free, _whole_pixels(doubtful, limits)]))


def painted(shape: tuple[int, int], boxes: np.ndarray | list[np.ndarray]) -> np.ndarray:
    """True in the boxes."""
    mask = np.zeros(shape, bool)
    for left, top, right, bottom in _whole_pixels(boxes, shape[::-1] * 2):
        mask[top:bottom, left:right] = True
    return mask


def _whole_pixels(boxes: np.ndarray | list[np.ndarray], limits: tuple[int, ...]) -> np.ndarray:
    rows = np.reshape(boxes, (-1, 4)).clip(0, limits)
    return np.hstack([np.floor(rows[:, :2]), np.ceil(rows[:, 2:])]).astype(int)


def _largest(boxes: np.ndarray) -> np.ndarray:
    """Without those that are empty, or lie in another."""
    boxes = np.unique(boxes[(boxes[:, 2:] > boxes[:, :2]).all(axis=1)], axis=0)
    within = (boxes[:, None, :2] >= boxes[:, :2]) & (boxes[:, None, 2:] <= boxes[:, 2:])
    return boxes[within.all(axis=2).sum(axis=1) == 1]
