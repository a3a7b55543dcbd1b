"""Object proposals: objectness of every window in one pass, kept inside the fan, thinned by NMS."""

import math
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from edge.config import ProposalSettings
from edge.engines import Backend
from edge.engines.model import BUNDLED, Description, load_model
from edge.errors import UserError
from edge.frame import PixelTransform
from edge.kernels.nms import suppress
from edge.results import Proposal
from edge.stages.fan import FAN_SHAPE, Fan, ScanTable

_MIN_COVER = 0.5  # the share of a window that must lie in the fan


class Proposer:
    def __init__(self, backend: Backend, settings: ProposalSettings) -> None:
        self.model = load_model(Path(settings.model or BUNDLED / "objectness.int8.onnx"), "objectness")
        self._settings = settings
        self._engine = backend.load(self.model, FAN_SHAPE)
        self._windows = windows(self.model.description)
        if self._engine.output_shape != (1, 1, *self._windows.shape[:2]):
            raise UserError(f"{self.model.name} does not give one score for each window that it describes")
        self._scores = np.empty(self._windows.shape[:2], np.float32)

    def __call__(self, fan: Fan, pixels: PixelTransform | None) -> list[Proposal]:
        in_fan = proposable(fan.table, self.model.description)
        boxes, scores, settings = self._windows[in_fan], self.scores(fan)[in_fan], self._settings
        kept = suppress(boxes, scores, settings.threshold, settings.nms_iou, settings.max_proposals)
        return [proposal(float(scores[at]), fan.to_sonar(boxes[at]), pixels) for at in kept]

    def scores(self, fan: Fan) -> np.ndarray:
        """The objectness of every window, valid until the next call."""
        self._engine.run(fan.image, self._scores)
        return self._scores


def proposal(score: float, box: tuple[float, float, float, float], pixels: PixelTransform | None) -> Proposal:
    x_min, y_min, x_max, y_max = (round(side, 4) for side in box)
    x, y = (x_min + x_max) / 2, (y_min + y_max) / 2
    return Proposal(
        score=round(score, 4),
        box=(x_min, y_min, x_max, y_max),
        range=round(math.hypot(x, y), 4),
        bearing=round(math.atan2(y, x), 5),
        box_px=pixels.box_px(box) if pixels else None,
    )


def windows(description: Description) -> np.ndarray:
    """(left, top, right, bottom) of the window behind each output cell."""
    (height, width), stride = description.window, description.stride
    if min(height, width, stride) < 1:
        raise UserError("an objectness model must state its window and stride")
    tops, lefts = np.mgrid[: FAN_SHAPE[0] - height + 1 : stride, : FAN_SHAPE[1] - width + 1 : stride]
    return np.stack([lefts, tops, lefts + width, tops + height], axis=-1).astype(np.float64)


@lru_cache(maxsize=8)
def proposable(table: ScanTable, description: Description) -> np.ndarray:
    """Which windows lie far enough in the fan to be proposed."""
    return window_cover(table, description) >= _MIN_COVER


def window_cover(table: ScanTable, description: Description) -> np.ndarray:
    """The share of each window that lies in the fan."""
    left, top, right, bottom = np.moveaxis(windows(description).astype(int), -1, 0)
    sums = cv2.integral(table.mask)
    inside = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    return inside / math.prod(description.window)
