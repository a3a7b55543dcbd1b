"""A learned matcher's guess at the motion between two frames: matched points, then a robust rigid fit."""

import math

import cv2
import numpy as np

from edge.core.frame import Frame
from edge.core.pose import Pose
from edge.engines import CAPACITY, Backend
from edge.engines.model import Model
from edge.stages.fan import FAN_SHAPE, Fan, fan_image
from edge.util.errors import UserError

MATCH_ROWS = 5  # confidence, then the column and row in each image
_MOST_MATCHES, _FEWEST_INLIERS = 512, 8
_INLIER_PX = 8.0  # a coarse matcher places points no better than its cells
_MAX_ZOOM = 0.05


class Matcher:
    """The stage that runs the learned matcher on two frames, to find their motion with no guess."""

    def __init__(self, backend: Backend, model: Model) -> None:
        self.model, self._backend = model, backend
        self.engines = [backend.load(model, FAN_SHAPE)]
        self._shape = self.engines[0].output_shape
        if not (self._shape[:-1] == (1, MATCH_ROWS) and 0 < self._shape[-1] <= CAPACITY):
            raise UserError(f"{model.name} does not give 1 × {MATCH_ROWS} × at most {CAPACITY} matches")
        self._pair = backend.buffer(2 * math.prod(FAN_SHAPE), np.uint8)
        self._matches = backend.buffer(math.prod(self._shape), np.float32)

    def __call__(self, reference: Frame, current: Frame) -> Pose | None:
        """`current`'s pose in `reference`'s frame, if the matches agree on one."""
        fans = matcher_view(reference), matcher_view(current)
        return rigid_motion(self.matches(*fans), *fans)

    def matches(self, reference: Fan, current: Fan) -> np.ndarray:
        pair = self._pair.upload(np.stack([reference.image, current.image]))
        self.engines[0].run(pair, self._matches.view(self._shape))
        matches = self._matches.download(self._shape)
        self._backend.wait()
        return matches[0].copy()


def matcher_view(frame: Frame) -> Fan:
    return fan_image(frame, on_seabed=True)


def rigid_motion(
    matches: np.ndarray, reference: Fan, current: Fan, inlier_px: float = _INLIER_PX
) -> Pose | None:
    matches = matches[:, np.isfinite(matches).all(axis=0) & (matches[0] > 0)]
    ours, theirs = matches[1:3].T, matches[3:5].T
    # The black around the fan, and its edge, move with the sonar, and would vote for no motion.
    seen = np.flatnonzero(_well_inside(ours, reference) & _well_inside(theirs, current))
    best = seen[np.argsort(-matches[0, seen], kind="stable")[:_MOST_MATCHES]]
    if len(best) < _FEWEST_INLIERS:
        return None
    ours, theirs = reference.places(ours[best] - 0.5), current.places(theirs[best] - 0.5)
    tolerance = inlier_px * reference.metres_per_px
    fit, inliers = cv2.estimateAffinePartial2D(theirs, ours, ransacReprojThreshold=tolerance)
    if fit is None or inliers.sum() < _FEWEST_INLIERS or abs(math.hypot(*fit[:, 0]) - 1) > _MAX_ZOOM:
        return None
    turn, agreeing = Pose(yaw=math.atan2(fit[1, 0], fit[0, 0])), inliers.ravel() > 0
    x, y = (ours[agreeing] - turn.apply(theirs[agreeing])).mean(axis=0).tolist()
    return Pose(x, y, turn.yaw)


def _well_inside(points: np.ndarray, fan: Fan) -> np.ndarray:
    side = 2 * int(_INLIER_PX) + 1
    core = cv2.erode(fan.table.mask, np.ones((side, side), np.uint8), borderValue=0)
    columns, rows = points.clip(0, np.array(FAN_SHAPE[::-1]) - 1).astype(int).T
    return core[rows, columns] > 0
