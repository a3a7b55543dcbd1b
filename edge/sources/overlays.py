"""Finding what a viewer drew over its fan: range rings, bearing lines and text."""

from collections.abc import Sequence

import cv2
import numpy as np

from edge.sources.fan_outline import FanOutline

_BESIDE = 4  # pixels from a line's centre to ground that it leaves clear
_ALONG = 96  # points at which a line is tried
_LINE_CONTRAST = 15  # levels by which most of a line stands out on both sides
_STROKE = np.ones((9, 9), np.uint8)  # wider than any line or letter's stroke
_BLOB = np.ones((6, 6), np.uint8)  # fits in no letter
_STEADY_CONTRAST = 25
_FEWEST_STEADY = 40  # pixels that touch. Chance makes smaller marks, and now and then one this large.
_FEWEST_PICTURES = 4  # that show what holds still
_BLACK = 25
_WHITE = 235
_BESIDE_LETTER = 145  # the level two pixels away. An echo that is as bright falls off more slowly.
_FEWEST_LETTER = 14  # pixels
_FEWEST_LETTERED = 200  # pixels in a picture


def fixed_overlay(pictures: Sequence[np.ndarray], fan: FanOutline) -> np.ndarray:
    """A mask of what is drawn at the same place in all these pictures."""
    stack = np.array(pictures)
    mask = _lines(stack.mean(axis=0, dtype=np.float32), fan)
    if len(stack) >= _FEWEST_PICTURES:
        mask |= _steady_strokes(stack, fan) | _lines(
            np.ptp(stack, axis=0).astype(np.float32), fan, signs=(-1,)
        )
    return grown(mask)


def is_lettered(picture: np.ndarray) -> bool:
    """Whether it has white strokes whose edges are too sharp for echoes."""
    return int(lettering(picture, _BESIDE_LETTER).sum()) > _FEWEST_LETTERED


def lettering(picture: np.ndarray, brightest_beside: float = 255) -> np.ndarray:
    """A mask of the thin, evenly white strokes in one picture, such as a clock's digits."""
    white, around = (picture >= _WHITE).view(np.uint8), np.ones((5, 5), np.uint8)
    count, labels, stats, _ = cv2.connectedComponentsWithStats(white, ltype=cv2.CV_32S)
    rim = (cv2.dilate(white, around) > grown(white)).nonzero()
    owners = cv2.dilate(labels.astype(np.float32), around)[rim].astype(int)
    beside = np.bincount(owners, picture[rim], count) / np.bincount(owners, minlength=count).clip(min=1)
    areas = stats[:, cv2.CC_STAT_AREA]
    is_flat = np.bincount(labels[picture == 255], minlength=count) > 0.4 * areas
    is_stroke = (beside < np.where(is_flat, brightest_beside, brightest_beside / 2)) & (
        areas >= _FEWEST_LETTER
    )
    in_blobs = np.bincount(labels[cv2.morphologyEx(white, cv2.MORPH_OPEN, _BLOB) > 0], minlength=count)
    is_stroke &= in_blobs < areas / 2
    is_stroke[0] = False
    return grown(is_stroke[labels].view(np.uint8))


def grown(mask: np.ndarray) -> np.ndarray:
    """With the pixels that anti-aliasing and compression tint."""
    return cv2.dilate(mask, np.ones((3, 3), np.uint8))


def _lines(picture: np.ndarray, fan: FanOutline, signs: tuple[int, ...] = (1, -1)) -> np.ndarray:
    """Rings about the apex and lines through it, which are mostly brighter (sign 1) or darker (-1)."""
    mask, half = np.zeros(picture.shape, np.uint8), fan.field_of_view / 2
    radii, across = np.arange(fan.near, fan.far + 1)[:, None], np.linspace(-half, half, _ALONG)
    bearings = np.linspace(-half, half, round(fan.field_of_view * fan.far) + 1)[:, None]
    along = np.linspace(max(fan.near, fan.far / 8), fan.far, _ALONG)
    sides = 0, -_BESIDE, _BESIDE
    rings = [fan.pixels(radii + side, across) for side in sides]
    rays = [fan.pixels(along, bearings + side / along) for side in sides]
    for lines in (rings, rays):
        on, *beside = (cv2.remap(picture, *pixels, cv2.INTER_LINEAR) for pixels in lines)
        contrast = np.max(
            [_mostly(np.minimum(*(sign * (on - side) for side in beside))) for sign in signs], axis=0
        )
        # A line as bright as the ground is still flat, where speckle is not.
        is_flat = (
            (_roughness(on) < 1)
            & (np.minimum(*map(_roughness, beside)) > 8)
            & (np.median(on, axis=1) < _WHITE)
        )
        points = np.stack(lines[0], axis=-1)[(contrast > _LINE_CONTRAST) | is_flat]
        cv2.polylines(mask, list((points * 16).round().astype(np.int32)), False, 1, shift=4)
    return mask


def _roughness(values: np.ndarray) -> np.ndarray:
    return np.median(np.abs(np.diff(values, axis=1)), axis=1)


def _mostly(values: np.ndarray) -> np.ndarray:
    """What four fifths of each row reach."""
    return np.sort(values, axis=1)[:, values.shape[1] // 5]


def _steady_strokes(stack: np.ndarray, fan: FanOutline) -> np.ndarray:
    """Thin marks that hold their level while the speckle around them changes, as no echo does."""
    lowest, highest = stack.min(axis=0), stack.max(axis=0)
    change = highest - lowest
    is_steady = 3 * change.astype(np.uint16) < cv2.morphologyEx(change, cv2.MORPH_CLOSE, _STROKE)
    is_steady &= cv2.morphologyEx(change, cv2.MORPH_BLACKHAT, _STROKE) > _STEADY_CONTRAST
    brighter = cv2.morphologyEx(lowest, cv2.MORPH_TOPHAT, _STROKE) > 2 * _STEADY_CONTRAST
    darker = cv2.morphologyEx(highest, cv2.MORPH_BLACKHAT, _STROKE) > 2 * _STEADY_CONTRAST
    marks = (is_steady & (brighter | (darker & (highest < _BLACK)))).view(np.uint8) & interior(
        fan, change.shape
    )
    _, labels, stats, _ = cv2.connectedComponentsWithStats(grown(marks))
    sizes = np.bincount(labels[marks > 0], minlength=len(stats))
    is_drawn_on = sizes[sizes >= _FEWEST_STEADY].sum() >= 2 * _FEWEST_STEADY
    return marks & ((sizes >= _FEWEST_LETTER) & is_drawn_on)[labels]


def interior(fan: FanOutline, shape: tuple[int, ...]) -> np.ndarray:
    """A mask of the fan, less its edge."""
    bearings = np.linspace(-0.5, 0.5, _ALONG) * fan.field_of_view
    near, far = (np.column_stack(fan.pixels(np.array(radius), bearings)) for radius in (fan.near, fan.far))
    mask = cv2.fillPoly(np.zeros(shape, np.uint8), [np.vstack([near, far[::-1]]).round().astype(np.int32)], 1)
    return cv2.erode(mask, _STROKE, borderValue=0)
