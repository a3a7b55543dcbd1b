"""The stock alternative: the same models in FP32 on onnxruntime, and OpenCV for the rest."""

import math
from functools import cache, lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from edge.core.config import Settings
from edge.core.frame import Frame, Geometry
from edge.core.ground import Ground
from edge.core.pose import Pose
from edge.core.results import Proposal
from edge.engines.cpu import onnxruntime, open_session
from edge.engines.model import Model, image_inputs
from edge.engines.roles import DENOISER, PROPOSER
from edge.kernels.guided import RADIUS
from edge.stages.candidates import image_shape, listing
from edge.stages.denoise import GUIDE_EPS
from edge.stages.duplicates import drops_duplicates, one_box_each
from edge.stages.fan import FAN_SHAPE, Fan, scan_table
from edge.stages.polar import PolarImage, polar_shape
from edge.stages.propose import proposal, selection_rule

HAS_CONTRIB = hasattr(cv2, "ximgproc")
GUIDED_FILTER = "cv2.ximgproc.guidedFilter" if HAS_CONTRIB else "cv2.blur and NumPy"
_FEATURES = 500
_RIM_PX = 21
_INLIER_PX = 3.0
_MOSAIC_SIDE = 4096
_NEW_LOOK = 0.2

Network = tuple[Model, onnxruntime.InferenceSession]


class FanMaps(NamedTuple):
    """What `cv2.remap` needs to draw one geometry's fan image, and that fan's masks."""

    beams: np.ndarray
    samples: np.ndarray
    mask: np.ndarray
    sums: np.ndarray
    core: np.ndarray  # the mask without its rim, which moves with the sonar
    blank: Fan


@lru_cache(maxsize=8)
def maps_for(geometry: Geometry) -> FanMaps:
    table = scan_table(geometry, Ground(), FAN_SHAPE)
    fan, (rows, columns) = table.fan(table.mask, geometry.range_step), np.indices(FAN_SHAPE) + 0.5
    x, y = fan.top - rows * fan.metres_per_px, (FAN_SHAPE[1] / 2 - columns) * fan.metres_per_px
    samples = np.where(table.mask, (np.hypot(x, y) - geometry.range_start) / geometry.range_step, -9)
    beams = np.interp(np.arctan2(y, x), geometry.bearings, np.arange(len(geometry.bearings)))
    core = cv2.erode(table.mask, np.ones((_RIM_PX, _RIM_PX), np.uint8), borderValue=0)
    return FanMaps(beams.astype("f4"), samples.astype("f4"), table.mask, table.fan_sums, core, fan)


def opencv_guided_filter(raw: np.ndarray, guide: np.ndarray) -> np.ndarray:
    """The plain filter. It is spared our mixing by saliency."""
    if HAS_CONTRIB:
        return cv2.ximgproc.guidedFilter(guide, raw, RADIUS, GUIDE_EPS)

    def mean(image: np.ndarray) -> np.ndarray:
        return cv2.blur(image, (2 * RADIUS + 1,) * 2, borderType=cv2.BORDER_REPLICATE)

    raw = raw.astype(np.float32)
    mean_guide, mean_raw = mean(guide), mean(raw)
    gain = (mean(guide * raw) - mean_guide * mean_raw) / (mean(guide * guide) - mean_guide**2 + GUIDE_EPS)
    return cv2.convertScaleAbs(mean(gain) * guide + mean(mean_raw - gain * mean_guide))


def fan_cover(sums: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The share of each box that lies in the fan, from the integral image of its mask."""
    left, top, right, bottom = np.moveaxis(np.rint(boxes).astype(int), -1, 0)
    inside = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    return inside / np.maximum((right - left) * (bottom - top), 1)


def stock_obstacle(settings: Settings) -> str | None:
    model = DENOISER.model(settings)
    if model.description.strip[1]:
        return f"{model.name} takes one size only, and the stock stack runs whole frames"
    return None


class StockStack:
    """Denoises, proposes, registers and paints a frame with library calls alone."""

    def __init__(self, settings: Settings) -> None:
        """`settings` must have no `stock_obstacle`."""
        self._settings, self._threads = settings.proposals, (threads := settings.engine.threads)
        self._denoiser, self._proposer = (
            self._opened(DENOISER.reference(settings)),
            PROPOSER.reference(settings),
        )
        self._listed = cache(self._listing)
        self._listed(image_shape(self._proposer.description)[1])
        cv2.setNumThreads(threads)
        self._orb = cv2.ORB_create(_FEATURES, nlevels=1, fastThreshold=5)  # the scale does not change
        self._matcher = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True)
        self._before: tuple[np.ndarray, np.ndarray] | None = None
        self.pose = Pose()
        self._mosaic = np.zeros((_MOSAIC_SIDE, _MOSAIC_SIDE), np.float32)

    def denoise(self, raw: np.ndarray) -> np.ndarray:
        description = self._denoiser[0].description
        whole = np.pad(raw, [(0, -side % description.multiple) for side in raw.shape], "reflect")
        guide = self._infer(self._denoiser, whole)[0, : len(raw), : raw.shape[1]]
        return opencv_guided_filter(raw, guide / np.float32(description.input_scale))

    def propose(self, raw: Frame, denoised: np.ndarray, maps: FanMaps) -> tuple[np.ndarray, list[Proposal]]:
        """The denoised fan image, and the proposals."""
        description, settings = self._proposer.description, self._settings
        fan = cv2.remap(denoised, maps.beams, maps.samples, cv2.INTER_LINEAR)
        samples = raw.samples if description.sees_raw else denoised
        view: Fan | PolarImage = maps.blank
        if description.polar_cell:
            image = cv2.resize(samples, polar_shape(samples.shape[1])[::-1])
            view = PolarImage(image, raw.geometry)
        else:
            image = (
                fan if samples is denoised else cv2.remap(samples, maps.beams, maps.samples, cv2.INTER_LINEAR)
            )
        candidates = self._infer(self._listed(image.shape[1]), image)
        threshold, cover, iou = selection_rule(description, settings)
        above = candidates[:, candidates[0] > threshold].T
        above[:, 1:5] = above[:, 1:5].clip(0, image.shape[::-1] * 2)
        if not description.polar_cell:
            above = above[fan_cover(maps.sums, above[:, 1:5]) >= cover]
        sized = np.hstack([above[:, 1:3], above[:, 3:5] - above[:, 1:3]])
        kept = above[list(cv2.dnn.NMSBoxes(sized, above[:, 0], threshold, iou))]
        kept = one_box_each(kept, settings) if drops_duplicates(description, settings) else kept
        best = kept[: settings.max_proposals]
        return fan, [proposal(float(row[0]), view.outline(row[1:5]), raw.pixels) for row in best]

    def register(self, image: np.ndarray, maps: FanMaps) -> bool:
        """Move `pose` on by ORB and RANSAC. False if they found no motion."""
        corners, descriptors = self._orb.detectAndCompute(image, maps.core)
        if descriptors is None:
            return False
        points = maps.blank.places(cv2.KeyPoint_convert(corners))
        before, self._before = self._before, (points, descriptors)
        if before is None:
            return True
        matches = self._matcher.match(before[1], descriptors)
        pairs = np.array([(each.queryIdx, each.trainIdx) for each in matches])
        if len(pairs) < 3:
            return False
        new, old = points[pairs[:, 1]], before[0][pairs[:, 0]]
        slack = _INLIER_PX * maps.blank.metres_per_px
        fit, _ = cv2.estimateAffinePartial2D(new, old, ransacReprojThreshold=slack)
        if fit is not None:
            self.pose @= Pose(float(fit[0, 2]), float(fit[1, 2]), math.atan2(fit[1, 0], fit[0, 0]))
        return fit is not None

    def paint(self, image: np.ndarray, maps: FanMaps) -> np.ndarray:
        """Blend the fan into a mosaic, which wraps around. Returns the part that it has touched."""
        warp = (self.pose.matrix() @ maps.blank.matrix)[1::-1] / -maps.blank.metres_per_px
        corners = np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * FAN_SHAPE[::-1] @ warp[:, :2].T + warp[:, 2]
        low, size = np.floor(corners.min(axis=0)), np.ceil(np.ptp(corners, axis=0)).astype(int).tolist()
        warp[:, 2] -= low
        left, top = (low % (_MOSAIC_SIDE - 2 * max(FAN_SHAPE))).astype(int)
        part = self._mosaic[top : top + size[1], left : left + size[0]]
        seen = cv2.warpAffine(maps.mask, warp, size, flags=cv2.INTER_NEAREST)
        return cv2.accumulateWeighted(cv2.warpAffine(image, warp, size), part, _NEW_LOOK, seen)

    def _listing(self, columns: int) -> Network:
        scales = self._settings.scales or self._proposer.description.scales
        return self._opened(listing(self._proposer, scales, columns))

    def _opened(self, model: Model) -> Network:
        return model, open_session(model.graph, self._threads, model.name)

    @staticmethod
    def _infer(network: Network, pixels: np.ndarray) -> np.ndarray:
        model, session = network
        scaled = pixels[None, None] * np.float32(model.description.input_scale)
        return session.run(None, {image_inputs(model.graph.graph)[0].name: scaled})[0][0]
