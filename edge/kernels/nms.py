"""Greedy non-maximum suppression."""

import numpy as np

from edge.kernels import kernel


@kernel
def suppress(boxes: np.ndarray, scores: np.ndarray, threshold: float, iou: float, limit: int) -> np.ndarray:
    """Indices of up to `limit` boxes (left, top, right, bottom) that score over `threshold`, best first.

    A box is dropped when its IoU with a better, kept box is over `iou`. Equal scores keep their order.
    """
    candidates = np.flatnonzero(scores > threshold)
    kept = np.empty(min(limit, len(candidates)), np.int64)
    count = 0
    for candidate in candidates[np.argsort(-scores[candidates], kind="mergesort")]:
        if count == len(kept):
            break
        left, top, right, bottom = boxes[candidate]
        area = (right - left) * (bottom - top)
        for better in kept[:count]:
            width = min(right, boxes[better, 2]) - max(left, boxes[better, 0])
            height = min(bottom, boxes[better, 3]) - max(top, boxes[better, 1])
            if width > 0 and height > 0:
                other = (boxes[better, 2] - boxes[better, 0]) * (boxes[better, 3] - boxes[better, 1])
                if width * height > iou * (area + other - width * height):
                    break
        else:
            kept[count] = candidate
            count += 1
    return kept[:count]
