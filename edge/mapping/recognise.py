"""Recognising a place: whether two patches show the same seabed, and how they lie if so."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from edge.core.pose import Pose
from edge.core.raster import Raster
from edge.mapping.patch import Constraint, Patch, PatchImage
from edge.stages.register import Match, ground_correlation, refine, search
from edge.stages.texture import Texture, pyramid, pyramid_masks

# The most that tracking is taken to drift: metres and radians for each metre, over a floor in far ranges.
DRIFT, _YAW_DRIFT, _LEAST_REACH, _LEAST_TURN = 0.012, 0.001, 0.03, math.radians(2)
_YAW_STEP, _NAVIGATED_TURN = math.radians(5), math.radians(7)
_NARROW = 0.15  # in far ranges. A wider search has room for a look-alike.
_SHIFT_SIGMA = 0.004  # in far ranges
# In far ranges: the widths of a patch from an ARIS's widest to a 120° fan's, and the least side of a pixel.
# Beams are wider in a wide fan, and finer pixels would hold little but streaks of speckle.
_WIDTHS, _LEAST_PIXELS = (1.1, 1.7), (0.0, 1 / 265)


class _Proof(NamedTuple):
    overlap: float
    correlation: float
    ground: float  # the correlation between the objects


_NEAR = _Proof(0.08, 0.2, 0.15)
_FAR = _Proof(0.3, 0.6, 0.4)


class Search(NamedTuple):
    """Where a new patch may lie in an old one's frame."""

    guess: Pose
    reach: float  # of its middle, from there
    turn: float

    @classmethod
    def after(cls, travel: float, guess: Pose, far: float) -> "Search":
        """By how much tracking can drift between them."""
        return cls(guess, float(reach_after(travel, far)), min(_LEAST_TURN + _YAW_DRIFT * travel, math.pi))

    @classmethod
    def within(cls, uncertainty: float, guess: Pose, far: float) -> "Search":
        """By how surely navigation has placed them."""
        return cls(guess, _LEAST_REACH * far + uncertainty, _NAVIGATED_TURN)


ANYWHERE = Search(Pose(), math.inf, math.pi)


def patch_texture(patch: Patch, image: PatchImage, coarser: float = 1.0) -> Texture:
    """At half the patch's resolution, or `coarser` than that by a factor. A wide fan's is coarser anyway."""
    side = patch.grid.metres_per_px / patch.far
    coarser = max(coarser, float(np.interp(image.levels.shape[1] * side, _WIDTHS, _LEAST_PIXELS)) / side, 1.0)
    levels, seen = (_shrunk(each, coarser) for each in (image.levels, (image.log_weight > 0).view(np.uint8)))
    padding = [(0, -side % 16) for side in levels.shape]
    levels, seen = _shrunk(np.pad(levels, padding, "edge"), 2), _shrunk(np.pad(seen, padding), 2)
    scale = 2 * coarser * patch.grid.metres_per_px
    return pyramid(Raster(*patch.grid.corner(0, 0), scale, levels), pyramid_masks(seen))


def _shrunk(image: np.ndarray, factor: float) -> np.ndarray:
    if min(image.shape) < factor:  # a patch of open water is one pixel
        return image
    return cv2.resize(image, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def reach_after(travel: np.ndarray | float, far: float) -> np.ndarray:
    """How far off a pose may be, after so much travel. An error in yaw makes it grow ever faster."""
    return _LEAST_REACH * far + DRIFT * np.asarray(travel) + 0.1 * _YAW_DRIFT * np.power(travel, 1.5)


def recognise(old: Patch, new: Patch, textures: tuple[Texture, Texture], where: Search) -> Constraint | None:
    guess, reach, turn = where
    proof = _NEAR if reach < _NARROW * new.far else _FAR

    def proven(match: Match) -> bool:
        error = new.middle.inverse() @ guess.inverse() @ match.motion @ new.middle
        return (
            math.hypot(error.x, error.y) <= reach
            and abs(error.yaw) <= turn
            and match.overlap >= proof.overlap
            and match.correlation >= proof.correlation
            and ground_correlation(*textures, match.motion) >= proof.ground
        )

    if proof is _NEAR and proven(match := refine(*textures, guess)):
        return _constraint(old, new, textures, match)
    steps = round(turn / _YAW_STEP)
    yaws = guess.yaw + _YAW_STEP * np.arange(-steps, steps + 1)
    match = search(*textures, yaws.tolist(), guess if math.isfinite(reach) else None, reach)
    return _constraint(old, new, textures, match) if proven(match) else None


def _constraint(old: Patch, new: Patch, textures: tuple[Texture, Texture], match: Match) -> Constraint:
    ours, theirs = textures[0][1], textures[1][1]
    rows, columns = np.nonzero(theirs.drawn(theirs.mask, match.motion, ours) & ours.mask)
    places = ours.matrix[:2] @ [columns, rows, np.ones(len(rows))]
    sigma, radius = _SHIFT_SIGMA * max(old.far, new.far), math.sqrt(places.var(axis=1).sum())
    x, y = places.mean(axis=1).tolist()
    return Constraint(old.number, new.number, match.motion, (x, y), sigma, sigma / radius, new.far, "loop")
