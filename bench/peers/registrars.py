"""Ways of registering two frames with no guess: ours, and the usual ones done with care."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import cv2
import numpy as np

from edge.core.frame import Frame
from edge.core.pose import Pose
from edge.stages.fan import Fan, fan_image
from edge.stages.match import MATCH_ROWS, Matcher, matcher_view, rigid_motion
from edge.stages.pairing import TexturedFrame, wide_search
from edge.stages.register import refine, search
from edge.stages.texture import Layer, texture

_ORB_INLIER_PX = 4.0
_WIDE_SHAPE = (400, 720)
_FOURIER_YAWS = np.radians(np.arange(-15, 15.1, 1.0))


class Registrar(NamedTuple):
    """One way of finding the motion between two frames: what it makes of each, and how it compares them."""

    prepare: Callable[[Frame], Any]
    motion: Callable[[Any, Any], Pose | None]  # the second's pose in the first's frame

    def chained(self, frames: Iterable[Frame]) -> Iterator[Pose]:
        """Where a pair fails, the last step is repeated."""
        pose, step, before = Pose(), Pose(), None
        for view in map(self.prepare, frames):
            if before is not None:
                step = self.motion(before, view) or step
            pose, before = pose @ step, view
            yield pose


def registrars(matcher: Matcher) -> dict[str, Registrar]:
    def view(frame: Frame) -> TexturedFrame:
        return TexturedFrame(frame, texture(frame))

    def refined(first: TexturedFrame, second: TexturedFrame) -> Pose | None:
        guess = matcher(first.frame, second.frame)
        return guess and refine(first.texture, second.texture, guess).motion

    return {
        "ORB + RANSAC": ORB,
        "Matcher": Registrar(matcher_view, lambda *fans: rigid_motion(matcher.matches(*fans), *fans)),
        "Matcher, refined": Registrar(view, refined),
        "Correlation, refined": Registrar(texture, lambda *textures: search(*textures).motion),
        "aris-edge": Registrar(view, lambda first, second: wide_search(first, second, matcher).motion),
    }


class _Features(NamedTuple):
    fan: Fan
    points: np.ndarray
    descriptors: np.ndarray | None


def _orb_features(frame: Frame) -> _Features:
    """Scale does not change, so it needs few levels."""
    return _described(frame, matcher_view(frame), blur_px=2, nlevels=4, fastThreshold=2)


def _described(frame: Frame, fan: Fan, blur_px: float, **orb: int) -> _Features:
    """On a blurred image, away from the fan's edge."""
    core = cv2.erode(fan.table.mask, np.ones((21, 21), np.uint8), borderValue=0)
    filled = np.where(fan.table.mask, fan.image, np.median(frame.samples).astype(np.uint8))
    image = cv2.GaussianBlur(filled, (0, 0), blur_px)
    corners, descriptors = cv2.ORB_create(1500, **orb).detectAndCompute(image, core)
    return _Features(fan, np.reshape([corner.pt for corner in corners], (-1, 2)) + 0.5, descriptors)


def _orb_matches(first: _Features, second: _Features) -> np.ndarray:
    """In the form of a matcher's output."""
    if first.descriptors is None or second.descriptors is None:
        return np.empty((MATCH_ROWS, 0))
    pairs = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(first.descriptors, second.descriptors)
    rows = [(257 - m.distance, *first.points[m.queryIdx], *second.points[m.trainIdx]) for m in pairs]
    return np.reshape(rows, (-1, MATCH_ROWS)).T


def _orb_motion(first: _Features, second: _Features) -> Pose | None:
    return rigid_motion(_orb_matches(first, second), first.fan, second.fan, _ORB_INLIER_PX)


def orb_similarity(first: Frame, second: Frame) -> np.ndarray | None:
    """ORB + RANSAC on wide fans, with the scale free: the 2 × 3 map from the first's places to the second's.

    Its settings are the best of five that were tried on real frames.
    """
    ours, theirs = (
        _described(frame, fan_image(frame, _WIDE_SHAPE), blur_px=1.5, fastThreshold=5)
        for frame in (first, second)
    )
    pixels = _orb_matches(ours, theirs)[1:].T - 0.5
    if len(pixels) < 2:
        return None
    places = ours.fan.places(pixels[:, :2]), theirs.fan.places(pixels[:, 2:])
    tolerance = _ORB_INLIER_PX * ours.fan.metres_per_px
    return cv2.estimateAffinePartial2D(*places, ransacReprojThreshold=tolerance)[0]


def _tapered(frame: Frame) -> Layer:
    """The evenly lit, band-passed image that our own alignment uses, faded toward the fan's edge."""
    layer = texture(frame)[0]
    inside = cv2.distanceTransform(np.pad(layer.mask, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    return replace(layer, image=layer.image * np.minimum(inside / 8, 1))


def _fourier_motion(first: Layer, second: Layer) -> Pose:
    """Phase correlation at each trial yaw, under a low-pass filter, with peaks found between the steps."""
    shape, middle = first.image.shape, second.middle
    down, across = np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1])
    low_pass, spectrum = np.exp(-(down**2 + across**2) / 0.02), np.fft.rfft2(first.image)

    def shift_at(yaw: float) -> tuple[float, Pose]:
        turned = middle @ Pose(yaw=yaw) @ middle.inverse()
        product = spectrum * np.fft.rfft2(second.drawn(second.image, turned, first)).conj()
        surface = np.fft.irfft2(product / (np.abs(product) + 1e-9) * low_pass, shape)
        row, column = map(int, np.unravel_index(surface.argmax(), shape))
        lines = ((surface[:, column], row), (surface[row], column))
        x, y = (
            math.remainder(at + _vertex(line.take([at - 1, at, at + 1], mode="wrap")), len(line))
            for line, at in lines
        )
        return surface[row, column], Pose(-x * first.metres_per_px, -y * first.metres_per_px) @ turned

    heights = np.array([shift_at(yaw)[0] for yaw in _FOURIER_YAWS])
    best = int(heights[1:-1].argmax()) + 1
    peak = best + _vertex(heights[best - 1 : best + 2])
    return shift_at(float(np.interp(peak, range(len(heights)), _FOURIER_YAWS)))[1]


def _vertex(three: np.ndarray) -> float:
    curvature = min(three[0] - 2 * three[1] + three[2], -1e-12)
    return float(np.clip((three[0] - three[2]) / (2 * curvature), -1, 1))


ORB = Registrar(_orb_features, _orb_motion)
FOURIER = Registrar(_tapered, _fourier_motion)
