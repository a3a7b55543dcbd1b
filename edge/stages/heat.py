"""The heat map: a proposer's scores, laid out like the fan image."""

import cv2
import numpy as np

from edge.core.frame import Frame, Geometry
from edge.engines.model import Description
from edge.stages.fan import Fan, fan_image
from edge.stages.polar import PolarImage


def heat_map(
    candidates: np.ndarray, description: Description, view: Fan | PolarImage, geometry: Geometry
) -> np.ndarray:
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
    heat = np.zeros(view.image.shape, np.uint8)
    corners = boxes.round().clip(0, max(heat.shape)).astype(int).tolist()
    for at in np.argsort(levels[marked]):
        (left, top), (right, bottom) = corners[at]
        heat[top:bottom, left:right] = levels[marked[at]]
    if isinstance(view, Fan):
        return heat * view.table.mask
    samples = cv2.resize(heat, geometry.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return fan_image(Frame(0, 0.0, samples, geometry)).image
