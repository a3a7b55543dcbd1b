"""Finding a fan that opens any way, or whose edges are partly dark or drawn over."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from edge.sources.fan_outline import CONTRAST, FanOutline, find_fan, surround_level, upright_fan

_TURNS = 0, 2, 1, 3
_BEARINGS = 64
_RINGING = 20  # pixels beyond an edge that a codec may disturb
_LIT = 0.3  # the least share of an arc that differs from the surround, inside the fan
_FAINT = 2 * CONTRAST  # levels. An edge below this may be where the echoes fade, and not the fan's own.
_SPARE = 0.1  # of the far radius: empty room in the picture that could hold more of the fan


class FoundFan(NamedTuple):
    """An outline, and how far it can be trusted."""

    outline: FanOutline
    is_near_faint: bool
    is_far_faint: bool
    may_reach_further: bool  # whether black ground could lie beyond its far edge
    has_whole_sides: bool = True


def search_fan(picture: np.ndarray) -> FoundFan:
    """The fan in a grey picture. Raises ValueError, saying why no upright one fits, if there is none."""
    reasons = []
    for partly_hidden, contrast in ((False, CONTRAST), (True, CONTRAST), (True, 0)):
        for turns in _TURNS:
            upright = np.ascontiguousarray(np.rot90(picture, -turns))
            try:
                fan = upright_fan(upright, contrast) if partly_hidden else _checked_fan(upright)
                # The lit ground in a polar picture can look like a fan from some side.
                if (turns or partly_hidden) and not _has_plain_surround(upright, fan):
                    raise ValueError("it has no plain surround")
            except ValueError as reason:
                reasons.append(reason)
                continue
            found = _with_dark_ends(upright, fan)
            outline = found.outline.turned(turns, upright.shape)
            return found._replace(outline=outline, has_whole_sides=not partly_hidden)
    raise reasons[0]


def _checked_fan(picture: np.ndarray) -> FanOutline:
    """The fan by its hull, unless text or dark ground at its edges has pulled that off the true sides."""
    fan = find_fan(picture)
    try:
        by_sides = upright_fan(picture, CONTRAST)
    except ValueError:
        return fan
    return fan if math.dist(fan[:2], by_sides[:2]) < 0.02 * fan.far else by_sides


def _has_plain_surround(picture: np.ndarray, fan: FanOutline) -> bool:
    rows, columns = np.indices(picture[::4, ::4].shape) * 4
    bearings = np.arctan2(np.abs(columns - fan.apex_column), fan.apex_row - rows)
    outside = picture[::4, ::4][bearings > fan.field_of_view / 2]
    return outside.size > rows.size / 10 and np.mean(np.abs(outside - surround_level(picture)) <= 2) > 0.75


def _with_dark_ends(picture: np.ndarray, fan: FanOutline) -> FoundFan:
    """The fan with any near or far ground that is too dark for an edge, yet differs from the surround."""
    half, surround = fan.field_of_view / 2, surround_level(picture)
    radii = np.arange(1.0, max(fan.apex_row, fan.far) + 2 * _RINGING)[:, None]
    difference = cv2.absdiff(picture, np.full_like(picture, surround))
    inside = cv2.remap(difference, *fan.pixels(radii, np.linspace(-half, half, _BEARINGS)), cv2.INTER_NEAREST)
    outside = fan.pixels(radii, (half + _RINGING / radii) * [-1, 1])
    noise = np.percentile(cv2.remap(difference, *outside, cv2.INTER_NEAREST), 80)
    lit = np.mean(inside > noise, axis=1) > _LIT
    near, far = max(round(fan.near), 1), round(fan.far)
    inward, outward = _reach(lit[:near][::-1]), _reach(lit[far:])
    whole = fan._replace(near=max(fan.near - inward, 0), far=fan.far + outward)
    near_level, far_level = np.median(inside[near + 3 : near + 12]), np.median(inside[far - 12 : far - 3])
    # A ragged edge is where the echoes end. The fan's own is an arc.
    end = round(whole.far)
    fades = np.mean(inside[end - 12 : end - 3] > noise) < 0.7 or (not outward and far_level < _FAINT)
    above = fan.apex_row - whole.far
    beside = min(fan.apex_column, picture.shape[1] - 1 - fan.apex_column) / math.sin(half) - whole.far
    below = len(picture) - (fan.apex_row - whole.near * math.cos(half))
    # If a longer fan would just fit the picture, the empty room may be black ground and not a margin.
    has_room = above > _SPARE * whole.far and (fades or (0.6 < beside / above < 1.6 and below < above / 3))
    is_near_faint, is_far_faint = inward or near_level < _FAINT, outward or fades or has_room
    return FoundFan(whole, bool(is_near_faint), bool(is_far_faint), bool(has_room))


def _reach(lit: np.ndarray) -> int:
    """How many arcs are lit before the first long gap, or 0 if they could be a codec's ringing."""
    at = np.concatenate([[-1], np.flatnonzero(lit), [len(lit) + 2 * _RINGING]])
    reach = int(at[np.argmax(np.diff(at) > _RINGING)]) + 1
    return reach if reach > _RINGING and lit[:reach].mean() > 0.5 else 0
