"""An object's own place, length, width and height: from one outline, and from many."""

from collections.abc import Iterable, Sequence
from statistics import median
from typing import NamedTuple

import cv2
import numpy as np

from edge.core.ground import Ground
from edge.mapping.contacts.outline import Outline

LEAST_FRAMES = 2  # that must give a measure
_MOST_SCATTER = 0.25  # their median deviation, as a share of the measure
_USUAL_HEIGHT = 0.25  # of an object's extent. It places the outline of one whose shadow does not tell.
_CORNERED = 0.78  # the share of an outline that four corners span: 0.64 for an ellipse, 1 for a rectangle
_FLAT_TOP = 1.4  # a thing with corners that is so many heights wide shows all of its top
_HIDDEN = 0.3  # in heights: how far a rounded one goes on into its own shadow
_SIGMAS = 4  # over an ellipse's axis


class Measures(NamedTuple):
    """Each is None if it could not be taken."""

    centre: complex | None  # x + iy
    length: float | None
    width: float | None
    height: float | None


def measured(outline: Outline, ground: Ground) -> Measures:
    """From one frame, in the sonar's frame of reference. With no altitude there is no height."""
    height = outline.rise * ground.height if outline.rise and ground.altitude else None
    top = height or min(_USUAL_HEIGHT * max(outline.breadth, outline.depth), ground.altitude / 2)
    at_top = ground._replace(altitude=ground.altitude - top)  # which is what echoes first, and last
    hull = _hull(at_top, outline, 0)
    middle, sides, _ = cv2.minAreaRect(hull)
    if _has_corners(hull) and min(sides) > _FLAT_TOP * top:
        centre, (width, length) = complex(*middle), sorted(sides)
    else:
        centre, (width, length) = _extents(_hull(at_top, outline, _HIDDEN * top))
    if not outline.shows_far_side:
        return Measures(None, length or None, None, None)
    return Measures(centre, length, width, height) if width else Measures(None, None, None, None)


def combined(frames: Sequence[Measures]) -> Measures:
    """The medians, of what enough frames agree on. Their centres must share a frame of reference."""
    length = _agreed(each.length for each in frames)
    width, height = _agreed(each.width for each in frames), _agreed(each.height for each in frames)
    centres = [each.centre for each in frames if each.centre is not None]
    if not (length and width) or 2 * len(centres) <= sum(bool(each.length) for each in frames):
        return Measures(None, length, None, height)  # its far side is usually hidden
    centre = complex(median(each.real for each in centres), median(each.imag for each in centres))
    return Measures(centre, length, min(width, length), height)


def _agreed(measures: Iterable[float | None]) -> float | None:
    if len(taken := [each for each in measures if each]) < LEAST_FRAMES:
        return None
    middle = median(taken)
    agree = median(abs(each - middle) for each in taken) <= _MOST_SCATTER * middle
    return round(float(middle), 3) if agree else None


def _hull(ground: Ground, outline: Outline, behind: float) -> np.ndarray:
    """The corners of its convex hull on the seabed, if it goes on so far behind its outline."""
    places = ground.places(np.array([outline.nears, outline.fars + behind]), outline.bearings)
    return cv2.convexHull(places.reshape(-1, 2).astype(np.float32))[:, 0]


def _has_corners(hull: np.ndarray) -> bool:
    """By the quadrilateral of its longest diagonal and the furthest corner on each side of that."""
    corners = hull @ (1, 1j)
    diagonals = np.subtract.outer(corners, corners).ravel()
    longest = diagonals[np.abs(diagonals).argmax()]
    return np.ptp((corners * longest.conjugate()).imag) / 2 > _CORNERED * cv2.contourArea(hull)


def _extents(hull: np.ndarray) -> tuple[complex, list[float]]:
    """Its middle, and its shorter and longer extent along its principal axes."""
    moments = cv2.moments(hull)
    scatter = np.array([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]])
    variances, axes = np.linalg.eigh(scatter / (moments["m00"] or 1))
    low, high = (hull @ axes).min(axis=0), (hull @ axes).max(axis=0)
    extents = np.minimum(
        high - low, _SIGMAS * np.sqrt(np.abs(variances))
    )  # which holds back a spur of clutter
    return complex(*axes @ (low + high) / 2), sorted(extents.tolist())
