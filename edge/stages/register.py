"""Registering two textures: a wide search where there is no good guess, then dense refinement."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from edge.core.pose import Pose
from edge.core.raster import Raster
from edge.kernels.align import compare
from edge.stages.texture import Layer, Texture

_SETTLED_PX = 0.02
_FAN_YAWS = np.radians(np.arange(-20, 21, 4)).tolist()  # further turns leave two fans no overlap
_CANVAS = 1.6  # times the layers' size, which leaves room for shifts of over half of it
_CANDIDATES = 3
APART = 0.06  # the displacement beyond which two alignments are rivals, and not the same one
_FEWEST_GROUND_PX, _SPECKLE = 1000, 0.1


class Match(NamedTuple):
    """How two textures lie to each other, and how well they agree there."""

    motion: Pose  # the new frame's pose in the reference's frame
    correlation: float
    overlap: float  # the share of the smaller view that both see

    @property
    def evidence(self) -> float:
        return self.correlation * math.sqrt(self.overlap)


def refine(reference: Texture, current: Texture, guess: Pose) -> Match:
    """The best alignment near `guess`."""
    match = Match(guess, 0.0, 0.0)
    for ours, theirs in zip(reference[::-1], current[::-1], strict=True):
        match = _align(ours, theirs, match.motion)
    return match


def search(
    reference: Texture,
    current: Texture,
    yaws: Iterable[float] = _FAN_YAWS,
    guess: Pose | None = None,
    reach: float = 0.0,
) -> Match:
    """The best alignment near one of `yaws`: at any shift, or else within `reach` of `guess`."""
    best = max(candidates(reference, current, yaws, guess, reach), key=lambda match: match.evidence)
    return refine(reference[:1], current[:1], best.motion)


def candidates(
    reference: Texture, current: Texture, yaws: Iterable[float], guess: Pose | None = None, reach: float = 0.0
) -> list[Match]:
    """The few best alignments that `search` chooses from. They are of all layers but the finest."""
    peaks: list[Pose] = []
    for peak in _correlation_peaks(reference[-1], current[-1], list(yaws), guess, reach):
        if all(displacement(peak, other, current[0].top) > APART for other in peaks):
            peaks.append(peak)
        if len(peaks) == _CANDIDATES:
            break
    return [refine(reference[1:], current[1:], peak) for peak in peaks]


def displacement(one: Pose, other: Pose, far: float) -> float:
    """How far two motions put the seabed apart, as a share of the far range.

    It is measured where the seabed is seen, since sway and yaw trade against each other at the sonar.
    """
    x, y, yaw = one.inverse() @ other
    return math.hypot(x, y + yaw * far * 0.6, yaw * far * 0.3) / far


def match_at(reference: Texture, current: Texture, motion: Pose) -> Match:
    """How well the two agree at just that motion."""
    return _align(reference[0], current[0], motion, iterations=1)._replace(motion=motion)


def ground_correlation(reference: Texture, current: Texture, motion: Pose) -> float:
    """How well the two agree between the objects.

    One fish, or one pile like the last, can correlate well by itself. The ground around it tells them apart.
    """
    ours, theirs = reference[0], current[0]
    shared = (theirs.drawn(theirs.ground, motion, ours) & ours.ground).view(bool)
    own, other = ours.image[shared], theirs.drawn(theirs.image, motion, ours)[shared]
    floor = _FEWEST_GROUND_PX * _SPECKLE  # a scrap of ground proves nothing
    return float(own @ other / math.sqrt((own @ own + floor) * (other @ other + floor)))


def _align(reference: Layer, current: Layer, motion: Pose, iterations: int = 12) -> Match:
    into_current = motion.inverse()
    correlation, shared = 0.0, 0
    layer = current.image, current.mask, current.top, current.left, current.metres_per_px
    for _ in range(iterations):
        hessian, gradient, correlation, shared = compare(reference.points, *layer, into_current.matrix())
        solved, step = cv2.solve(hessian, gradient[:, None], flags=cv2.DECOMP_CHOLESKY)
        if not solved or correlation <= 0:
            return Match(motion, 0.0, 0.0)
        # Speckle steepens the reference's gradients and so shortens each step, by about the correlation.
        x, y, yaw = (step.ravel() / max(correlation, 0.6)).tolist()
        into_current = into_current @ Pose(x, y, yaw).inverse()
        swing = yaw * reference.top / 2
        if math.hypot(x, y + swing, swing) < _SETTLED_PX * reference.metres_per_px:
            break
    smaller = min(1.0, current.area / reference.area)
    return Match(into_current.inverse(), correlation, shared / reference.points.shape[1] / smaller)


def _correlation_peaks(
    reference: Layer, current: Layer, yaws: list[float], guess: Pose | None, reach: float
) -> list[Pose]:
    """The shift that cross-correlation gives at each trial yaw, the best first."""
    scale = reference.metres_per_px
    height, width = np.multiply(current.image.shape, min(current.metres_per_px / scale, 2))
    cos, sin = np.abs(np.cos(yaws)), np.abs(np.sin(yaws))
    turned = np.array([(height * cos + width * sin).max(), (width * cos + height * sin).max()])
    sides = np.maximum(reference.image.shape, turned) * _CANVAS
    rows, columns = shape = tuple(2 * cv2.getOptimalDFTSize(int(side / 2)) for side in sides)
    middle = reference.middle
    top, left = middle.x + rows * scale / 2, middle.y + columns * scale / 2
    canvas = Raster(top, left, scale, np.empty(shape, np.uint8))
    spectrum = cv2.dft(reference.drawn(reference.image * reference.mask, Pose(), canvas))
    shifts = [-np.fft.fftfreq(side, 1 / side) * scale for side in shape]
    allowed = None
    if guess is not None:
        x, y, _ = middle.inverse() @ guess @ current.middle
        allowed = (np.hypot(shifts[0][:, None] - x, shifts[1] - y) <= reach + scale).astype(np.uint8)
    peaks, masked = [], current.image * current.mask
    for yaw in yaws:
        centred = middle @ Pose(yaw=yaw) @ current.middle.inverse()
        product = cv2.mulSpectrums(spectrum, cv2.dft(current.drawn(masked, centred, canvas)), 0, conjB=True)
        _, peak, _, (column, row) = cv2.minMaxLoc(cv2.idft(product, flags=cv2.DFT_REAL_OUTPUT), allowed)
        peaks.append((peak, Pose(float(shifts[0][row]), float(shifts[1][column])) @ centred))
    return [pose for _, pose in sorted(peaks, reverse=True)]
