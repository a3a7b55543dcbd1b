"""The seabed's texture in one frame, with all that moves along with the sonar taken out."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import cv2
import numpy as np

from edge.frame import Frame
from edge.kernels.align import pick_points
from edge.stages.fan import FAN_SHAPE, ScanTable, fan_image, thinned

_SHAPE = (FAN_SHAPE[0] // 2, FAN_SHAPE[1] // 2)
_LEVELS = 3
_QUIET_LEVELS = 3.0  # contrast under this many grey levels is not amplified to match the rest


@dataclass(frozen=True)
class Layer:
    """One level of a texture pyramid, laid out like a fan image."""

    image: np.ndarray
    mask: np.ndarray
    top: float
    metres_per_px: float

    @cached_property
    def points(self) -> np.ndarray:
        step = 2 if self.image.shape == _SHAPE else 1
        return pick_points(self.image, self.mask, self.top, self.metres_per_px, step)


Texture = list[Layer]  # fine to coarse


def texture(frame: Frame) -> Texture:
    frame = thinned(frame, _SHAPE[0])
    # The fan's edge is never drawn, so it cannot pull a match toward no motion.
    fan = fan_image(replace(frame, samples=_evenly_lit(frame.samples)), _SHAPE, on_seabed=True, masked=False)
    image, layers = fan.image.astype(np.float32), []
    for level, mask in enumerate(_masks(fan.table)):
        coarser = _halved(image)
        detail = cv2.GaussianBlur(image, (5, 5), 1.0) - _broad(coarser, 2.0, image)
        energy = _broad(_halved(detail * detail), 3.0, image)
        detail /= np.sqrt(energy + _QUIET_LEVELS**2)
        layers.append(Layer(detail, mask, fan.top, fan.metres_per_px * 2**level))
        image = coarser
    return layers


def _evenly_lit(samples: np.ndarray) -> np.ndarray:
    """Remove the arcs and spokes of uneven insonification. Medians leave objects out of the estimate."""
    levels = samples.astype(np.int16)
    levels -= np.sort(levels, axis=1)[:, levels.shape[1] // 2, None]
    levels -= np.sort(np.ascontiguousarray(levels.T), axis=1)[:, len(levels) // 2]
    return np.clip(levels + 112, 0, 255).astype(np.uint8)


def _halved(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2), interpolation=cv2.INTER_AREA)


def _broad(halved: np.ndarray, sigma: float, like: np.ndarray) -> np.ndarray:
    """A wide blur, done cheaply at half size."""
    return cv2.resize(cv2.GaussianBlur(halved, (0, 0), sigma), like.shape[::-1])


@lru_cache(maxsize=8)
def _masks(table: ScanTable) -> list[np.ndarray]:
    masks, mask = [], table.mask
    for level in range(_LEVELS):
        side = 5 if level == 0 else 3
        masks.append(cv2.erode(mask, np.ones((side, side), np.uint8), borderValue=0))
        mask = _halved(mask)
    return masks
