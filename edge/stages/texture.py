"""The seabed's texture, with all that moves along with the sonar taken out."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import cv2
import numpy as np

from edge.core.frame import Frame, Geometry
from edge.core.ground import Ground
from edge.core.pose import Pose
from edge.core.raster import Raster
from edge.kernels.align import pick_points
from edge.kernels.levels import levelled, medians_across, medians_down, remove_components
from edge.stages.fan import FAN_SHAPE, ScanTable, fan_image, thinned

_SHAPE = (FAN_SHAPE[0] // 2, FAN_SHAPE[1] // 2)
# A shorter window, in metres, has too few samples for those pixels, which would then hold only speckle.
_SHORT_WINDOW, _SHORT_SHAPE = 0.6, (_SHAPE[0] // 2, _SHAPE[1] // 2)
_WIDE_FAN, _WIDE_SHAPE = math.radians(60), (160, 288)
_STRETCHES = 8  # across the beams
_LIT_SHARE = 0.3  # of the way from the darkest rows to the brightest
_FINEST_BEAMS = 256  # more lie so close together that they are blurred as if there were this many
_STEEP = math.radians(37)  # from where the tops of objects move markedly faster than the seabed
_LEVELS = 3
_LEVEL = 112  # the grey of plain seabed
_PATTERN_RANK = 5  # more would leave too little of a faint seabed
_COARSE_POLAR = (32, 76)  # beams and rows, few enough for speckle to average out
_STANDS_OUT = 2.5
# Speckle alone leaves the coarsest layer a mean square under the first. If it is correlated, it leaves more,
# in proportion to the finest layer's once that is over the second.
_BARE, _SPECKLE = 0.09, 0.29
_QUIET_LEVELS = 3.0  # contrast under this many grey levels is not amplified to match the rest
_LOUD_LEVELS = 10.0  # contrast over this is played down: highlights and shadows shift with the viewpoint


@dataclass(frozen=True)
class Layer(Raster):
    """One level of a texture pyramid, laid out like a fan image."""

    mask: np.ndarray
    energy: np.ndarray  # of the detail before it was evened out, at half the size
    step: int  # between the pixels that alignment uses
    ground_only: bool = False  # whether it leaves out all that stands out

    @cached_property
    def points(self) -> np.ndarray:
        mask = self.ground if self.ground_only else self.mask
        return pick_points(self.image, mask, self.top, self.left, self.metres_per_px, self.step)

    @cached_property
    def ground(self) -> np.ndarray:
        """The mask, less all that stands out."""
        usual = np.percentile(self.energy[self.mask[::2, ::2] > 0], 30) if self.mask[::2, ::2].any() else 0
        return self.mask & (cv2.resize(self.energy, self.mask.shape[::-1]) < _STANDS_OUT * usual)

    @cached_property
    def pixels(self) -> int:
        return max(cv2.countNonZero(self.mask), 1)

    @property
    def area(self) -> float:
        return self.pixels * self.metres_per_px**2

    @cached_property
    def middle(self) -> Pose:
        return Pose(*self.corner(len(self.image) / 2, self.image.shape[1] / 2))

    def drawn(self, values: np.ndarray, pose: Pose, onto: Raster) -> np.ndarray:
        """`values` of this layer's pixels, with the layer at `pose`, in the pixels of `onto`."""
        return cv2.warpAffine(values, self.warp_onto(onto, pose), onto.image.shape[::-1])


Texture = list[Layer]  # fine to coarse


def is_wide(geometry: Geometry) -> bool:
    return geometry.bearings[-1] - geometry.bearings[0] > _WIDE_FAN


def texture(frame: Frame) -> Texture:
    frame = _smoothed(frame)
    unlit = _water_column(frame)
    return _on_seabed(frame, _evenly_lit(frame.samples, unlit), unlit)


def residual_texture(frame: Frame) -> Texture:
    """The texture that no pattern of the sonar's own can account for.

    Spokes, rings, stripes and crosstalk are each a profile in range times a profile across the beams, or a
    sum of two. So a few principal components hold all of them, but only a part of a seabed.
    """
    frame = _thinned(frame)  # with no blur, which would let speckle agree by chance more often
    rows, beams = frame.samples.shape
    levels = frame.samples.astype(np.float32)
    # Long spokes and wide rings go first, so that no component is spent on them.
    for window in (1, rows // 4 | 1), (beams | 1, 1):
        levels -= cv2.blur(levels, window)
    remove_components(levels, _PATTERN_RANK)
    return _on_seabed(frame, cv2.add(levels, _LEVEL, dtype=cv2.CV_8U), _water_column(frame))


def pattern_share(frame: Frame) -> float:
    """The share of a frame's coarse contrast that its first three principal components hold."""
    even = _evenly_lit(_smoothed(frame).samples).astype(np.float32)
    levels = cv2.resize(even, _COARSE_POLAR, interpolation=cv2.INTER_AREA)
    for axis in 0, 1:
        levels -= levels.mean(axis, keepdims=True)
    energies = np.linalg.svd(levels, compute_uv=False) ** 2
    return float(energies[:3].sum() / max(energies.sum(), 1e-9))


def _full_shape(geometry: Geometry) -> tuple[int, int]:
    return _WIDE_SHAPE if is_wide(geometry) else _SHAPE


def _thinned(frame: Frame) -> Frame:
    return thinned(frame, _full_shape(frame.geometry)[0])


def _smoothed(frame: Frame) -> Frame:
    """Raw samples, blurred over about a pixel of the texture. That takes out most of their speckle."""
    frame = _thinned(frame)
    sigma = max(frame.samples.shape[1] / _FINEST_BEAMS, 1.0)
    return replace(frame, samples=cv2.GaussianBlur(frame.samples, (4 * round(sigma) + 1, 5), sigma, sigmaY=1))


def _water_column(frame: Frame) -> int:
    """How many rows of a wide fan lie short of the lit seabed. They hold only the sonar's own pattern."""
    if not is_wide(frame.geometry):
        return 0
    # The brightest stretch of each row counts, so that an object that stands above the seabed is kept.
    stretches = cv2.resize(frame.samples, (_STRETCHES, len(frame.samples)), interpolation=cv2.INTER_AREA)
    levels = stretches.max(axis=1)
    dark, lit = np.percentile(levels, (5, 90))
    # The transmitted pulse can light the first rows, so this is the best split and not the first rise.
    return int(np.cumsum(np.sign(levels - dark - _LIT_SHARE * (lit - dark))).argmin())


def _on_seabed(frame: Frame, samples: np.ndarray, unlit: int) -> Texture:
    geometry = frame.geometry
    shape = (
        _full_shape(geometry) if geometry.range_end - geometry.range_start > _SHORT_WINDOW else _SHORT_SHAPE
    )
    # The fan's edge is never drawn, so it cannot pull a match toward no motion.
    fan = fan_image(replace(frame, samples=samples), shape, on_seabed=True, masked=False)
    finest, *coarser = pyramid(fan, _fan_masks(fan.table, unlit))
    return [replace(finest, ground_only=True) if Ground.under(frame).tilt > _STEEP else finest, *coarser]


def pyramid(raster: Raster, masks: list[np.ndarray]) -> Texture:
    """Bands of detail an octave apart, each with its contrast evened out. The sides are multiples of 8."""
    image, layers = raster.image.astype(np.float32), []
    for level, mask in enumerate(masks):
        coarser = _halved(image)
        broad = cv2.GaussianBlur(coarser, (0, 0), 2.0)  # a wide blur, done cheaply at half size
        detail = cv2.GaussianBlur(image, (5, 5), 1.0) - cv2.resize(broad, image.shape[::-1])
        energy = cv2.GaussianBlur(_halved(detail * detail), (0, 0), 3.0)
        gain = ((energy + _QUIET_LEVELS**2) * (1 + energy / _LOUD_LEVELS**2)) ** -0.5
        detail *= cv2.resize(gain, image.shape[::-1])
        scale = raster.metres_per_px * 2**level
        layers.append(Layer(raster.top, raster.left, scale, detail, mask, energy, 1 if level else 2))
        image = coarser
    return layers


def pyramid_masks(mask: np.ndarray) -> list[np.ndarray]:
    masks = []
    for level in range(_LEVELS):
        side = 5 if level == 0 else 3
        masks.append(cv2.erode(mask, np.ones((side, side), np.uint8), borderValue=0))
        mask = _halved(mask)
    return masks


def blended(ours: Texture, theirs: Texture, motion: Pose, share: float) -> Texture:
    """`ours`, with a `share` of `theirs`, which lies at `motion`. Speckle averages out, and texture stays."""
    layers = []
    for own, other in zip(ours, theirs, strict=True):
        image, seen = (other.drawn(values, motion, own) for values in (other.image, other.mask))
        layers.append(replace(own, image=cv2.accumulateWeighted(image, own.image.copy(), share, seen)))
    return layers


def _evenly_lit(samples: np.ndarray, unlit: int = 0) -> np.ndarray:
    """Remove the arcs and spokes of uneven insonification. Medians leave objects out of the estimate."""
    by_row = medians_across(samples)
    by_beam = medians_down(samples[unlit:], by_row[unlit:], 1)
    even = cv2.add(levelled(samples, by_row, by_beam), _LEVEL, dtype=cv2.CV_8U)
    even[:unlit] = _LEVEL
    return even


def _halved(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2), interpolation=cv2.INTER_AREA)


@lru_cache(maxsize=8)
def _fan_masks(table: ScanTable, unlit: int) -> list[np.ndarray]:
    offsets, _, mask = table.pixels
    return pyramid_masks(mask & (offsets >= unlit * table.polar.beam_count))


def has_texture(layers: Texture, bare: float = _BARE) -> bool:
    """False for open water and plain silt, where only speckle is left."""
    finest, coarsest = (cv2.norm(each.image, cv2.NORM_L2SQR, each.mask) / each.pixels for each in layers[::2])
    return coarsest > bare * max(finest / _SPECKLE, 1)
