"""The heat map: a proposer's scores, laid out like the fan image."""

import numpy as np

from edge.engines.model import Description
from edge.stages.fan import FAN_SHAPE


def heat_map(candidates: np.ndarray, description: Description, mask: np.ndarray) -> np.ndarray:
    """Draw the candidates' scores, with 255 for a score of 1.

    As in the paper, a window marks a square of its stride at its centre. A drawn box marks all of itself.
    Where marks overlap the highest shows.
    """
    levels = np.nan_to_num(candidates[0] * 255).clip(0, 255).round()
    marked = np.flatnonzero((levels > 0) & np.isfinite(candidates).all(axis=0))
    boxes = candidates[1:5, marked].T.reshape(-1, 2, 2)
    if description.kind == "objectness":
        centres = boxes.mean(axis=1, keepdims=True)
        boxes = centres + (boxes - centres) * (description.stride / np.array(description.window[::-1]))
    corners, heat = boxes.round().clip(0, max(FAN_SHAPE)).astype(int).tolist(), np.zeros(FAN_SHAPE, np.uint8)
    for at in np.argsort(levels[marked]):
        (left, top), (right, bottom) = corners[at]
        heat[top:bottom, left:right] = levels[marked[at]]
    return heat * mask
