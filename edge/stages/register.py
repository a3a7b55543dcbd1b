"""Registering two frames' textures: a wide search where there is no guess, then dense refinement."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from edge.kernels.align import compare
from edge.pose import Pose
from edge.stages.texture import Layer, Texture

_SETTLED_PX = 0.02
_SEARCH_YAWS = np.radians(np.arange(-20, 21, 4))
_SEARCH_SIZE = (128, 96)  # the coarsest layer, and room for shifts of over half its size
_SEARCH_CANDIDATES = 3


class Match(NamedTuple):
    motion: Pose  # the new frame's pose in the reference's frame
    correlation: float
    overlap: float  # the share of the smaller view that both see


def refine(reference: Texture, current: Texture, guess: Pose) -> Match:
    """The best alignment near `guess`."""
    match = Match(guess, 0.0, 0.0)
    for ours, theirs in zip(reference[::-1], current[::-1], strict=True):
        match = _align(ours, theirs, match.motion)
    return match


def search(reference: Texture, current: Texture) -> Match:
    """The best alignment at any shift, and at any turn that leaves the fans overlapping."""
    guesses = _correlation_peaks(reference[-1], current[-1])
    matches = [refine(reference[1:], current[1:], guess) for guess in guesses]
    best = max(matches, key=lambda match: match.correlation * math.sqrt(match.overlap))
    return _align(reference[0], current[0], best.motion)


def unmoved(reference: Texture, current: Texture) -> Match:
    """How well the two agree with no motion at all."""
    return _align(reference[0], current[0], Pose(), iterations=1)._replace(motion=Pose())


def _align(reference: Layer, current: Layer, motion: Pose, iterations: int = 12) -> Match:
    into_current = motion.inverse()
    correlation, shared = 0.0, 0
    for _ in range(iterations):
        hessian, gradient, correlation, shared = compare(
            reference.points,
            current.image,
            current.mask,
            current.top,
            current.metres_per_px,
            into_current.matrix(),
        )
        solved, step = cv2.solve(hessian, gradient[:, None], flags=cv2.DECOMP_CHOLESKY)
        if not solved or correlation <= 0:
            return Match(motion, 0.0, 0.0)
        # Speckle steepens the reference's gradients and so shortens each step, by about the correlation.
        x, y, yaw = (step.ravel() / max(correlation, 0.6)).tolist()
        into_current = into_current @ Pose(x, y, yaw).inverse()
        if (
            math.hypot(x, y + yaw * reference.top / 2, yaw * reference.top / 2)
            < _SETTLED_PX * reference.metres_per_px
        ):
            break
    smaller = min(1.0, _area(current) / _area(reference))
    return Match(into_current.inverse(), correlation, shared / len(reference.points) / smaller)


def _area(layer: Layer) -> float:
    return max(cv2.countNonZero(layer.mask), 1) * layer.metres_per_px**2


def _correlation_peaks(reference: Layer, current: Layer) -> list[Pose]:
    """The few best of the shifts that cross-correlation gives at each trial yaw."""
    rows, columns = _SEARCH_SIZE
    spectrum = cv2.dft(_drawn(reference, reference, Pose()))
    centre = Pose(current.top - len(current.image) * current.metres_per_px / 2)
    peaks = []
    for yaw in _SEARCH_YAWS.tolist():
        turned = centre @ Pose(yaw=yaw) @ centre.inverse()  # about the middle, to stay on the canvas
        product = cv2.mulSpectrums(spectrum, cv2.dft(_drawn(current, reference, turned)), 0, conjB=True)
        _, height, _, (column, row) = cv2.minMaxLoc(cv2.idft(product, flags=cv2.DFT_REAL_OUTPUT))
        down, right = math.remainder(row, rows), math.remainder(column, columns)
        peaks.append(
            (height, Pose(-down * reference.metres_per_px, -right * reference.metres_per_px) @ turned)
        )
    return [pose for _, pose in sorted(peaks, reverse=True)[:_SEARCH_CANDIDATES]]


def _drawn(layer: Layer, grid: Layer, pose: Pose) -> np.ndarray:
    """`layer` at `pose`, on the search canvas, in the pixels of `grid`."""
    warp = np.linalg.inv(_pixels_to_sonar(grid)) @ pose.matrix() @ _pixels_to_sonar(layer)
    return cv2.warpAffine(layer.image * layer.mask, warp[:2], _SEARCH_SIZE[::-1])


def _pixels_to_sonar(layer: Layer) -> np.ndarray:
    pitch, middle = layer.metres_per_px, layer.image.shape[1] / 2 - 0.5
    return np.array([[0, -pitch, layer.top - pitch / 2], [-pitch, 0, middle * pitch], [0, 0, 1]])
