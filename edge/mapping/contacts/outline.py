"""Finding an object's highlight and shadow about its box, in one frame's polar samples."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from edge.core.frame import Frame
from edge.mapping.contacts.sightings import Sighting

_ROWS = 48  # at least so many are kept over a box's longer side, when samples are averaged in range
# In longer sides of the box:
_FLANK = 0.4  # the seabed around it, which sets the levels
_SPILL = 0.03  # how far outside it the object may reach
_LEAST_SPAN = 0.4  # a smaller highlight is a glint, on an object that is not seen
_MARGIN = 0.2  # by which any box may reach further behind the highlight than in front
# In spreads of the seabed's level:
_LEAST_CONTRAST, _LEAST_DARKNESS = 2.5, 2.5  # of a highlight, and of a shadow
_LEAST_SPREAD = 2.0  # in grey levels
_BRIGHTEST, _DARKEST = 97, 25  # the percentiles that are the levels of the highlight and the shadow
_BETWEEN_SHADOWS = 65  # and that of the seabed beside the box, where other things cast theirs
_EDGE, _CORE = 0.45, 0.75  # of the way from the seabed's level to the highlight's
_MOST_HIDDEN = (
    0.55  # of the highlight's depth. A box that reaches more than this further holds a hidden part.
)
_LEAST_PIECE = 0.03  # of the largest piece of highlight
_MOST_OUTSIDE = 0.3  # the share of a piece that may lie outside the box
_LONGEST_SHADOW = 3.0  # where it may end, in ranges of its object
_LEAST_ROWS = 4  # of a shadow, and of the lit seabed that ends it
# Against a gain of 1 for a row of shadow: the most that a lit row costs, and one where no shadow could show
_LIT_COST, _UNLIT_COST = 4, 0.1
_GRAZING = 3  # beams at each side of an object
_LEAST_SHADOWED = 0.5  # the share of the object's beams that must have a shadow
_TALLEST = 0.8  # the quantile of their heights that is the object's


class Outline(NamedTuple):
    """What one frame shows of an object, in terms that hold whatever the altitude proves to be."""

    bearings: np.ndarray
    nears: np.ndarray  # at each of those, the range at which its highlight starts
    fars: np.ndarray  # and at which that ends, or its shadow starts
    shows_far_side: bool
    rise: float | None = None  # its height, as a share of the sonar's

    @property
    def breadth(self) -> float:
        """Across the beams."""
        return float(np.ptp(self.bearings) * self.nears.mean())

    @property
    def depth(self) -> float:
        """Along them."""
        return float(self.fars.max() - self.nears.min())


class _Crop(NamedTuple):
    levels: np.ndarray  # a row for each range, and a column for each bearing
    ranges: np.ndarray
    bearings: np.ndarray
    outside: np.ndarray  # how far each sample lies outside the box, in its longer sides


class _Seabed(NamedTuple):
    levels: np.ndarray  # a column: beside the box, at each range
    level: float  # about the box
    spread: float


def outline_in(frame: Frame, sighting: Sighting) -> Outline | None:
    """None if no highlight stands out from the seabed, or if too little of the object shows."""
    crop = _cropped(frame, sighting)
    if not (seabed := _seabed(crop, sighting.proposal.range)):
        return None
    highlight = _highlight(crop, seabed)
    (columns,) = np.nonzero(highlight.any(axis=0))
    if len(columns) < 2 or highlight[[0, -1]].any() or highlight[:, [0, -1]].any():
        return None
    nears = highlight[:, columns].argmax(axis=0)
    fars = len(highlight) - 1 - highlight[::-1, columns].argmax(axis=0)
    fars, rise = _shadow(crop, seabed, columns, fars)
    # The proposer has learnt whole objects, so its box tells when only a near face echoes, as of a real tyre.
    near, far = crop.ranges[nears.min()], crop.ranges[fars.max()]
    hidden = 2 * sighting.proposal.range - near - far
    shows_far_side = bool(hidden < max(_MARGIN * sighting.size, _MOST_HIDDEN * (far - near)))
    outline = Outline(crop.bearings[columns], crop.ranges[nears], crop.ranges[fars], shows_far_side)
    if math.hypot(outline.breadth, outline.depth) < _LEAST_SPAN * sighting.size:
        return None
    if shows_far_side:
        return outline._replace(rise=rise)
    return outline if outline.breadth > outline.depth + hidden / 2 else None  # else its length is hidden too


def _cropped(frame: Frame, sighting: Sighting) -> _Crop:
    """The box, the seabed around it, and the room behind it for a shadow."""
    geometry, proposal, size = frame.geometry, sighting.proposal, sighting.size
    reach, step = (0.6 + _FLANK) * size, geometry.range_step
    first, end = (
        min(max(round((each - geometry.range_start) / step), 0), geometry.sample_count)
        for each in (proposal.range - reach, _LONGEST_SHADOW * proposal.range + reach)
    )
    bearings = np.array(geometry.bearings)
    beams = np.abs(bearings - proposal.bearing) * proposal.range < reach
    factor = max(int(size / _ROWS / step), 1)
    rows, bearings = (end - first) // factor, bearings[beams]
    samples = frame.samples[first : first + rows * factor, beams]
    levels = samples.reshape(rows, factor, len(bearings)).mean(axis=1, dtype=np.float32)
    ranges = geometry.range_start + step * (first + factor * np.arange(rows) + (factor - 1) / 2)
    x, y = np.outer(ranges, np.cos(bearings)), np.outer(ranges, np.sin(bearings))
    x_min, y_min, x_max, y_max = proposal.box
    outside = np.maximum(np.maximum(x_min - x, x - x_max), np.maximum(y_min - y, y - y_max)) / size
    return _Crop(levels, ranges, bearings, outside)


def _seabed(crop: _Crop, middle: float) -> _Seabed | None:
    """From beside the box and in front of its `middle` range, where its shadow cannot fall."""
    in_box = crop.outside <= 0
    is_beside = ~in_box.any(axis=0)
    around = crop.levels[~in_box & (crop.outside < _FLANK) & ((crop.ranges < middle)[:, None] | is_beside)]
    if not (around.size and in_box.any() and is_beside.any()):
        return None
    low, level, high = np.percentile(around, (16, 50, 84)).tolist()
    spread = max(min(high - level, level - low), _LEAST_SPREAD)  # rocks or their shadows widen one side
    beside = np.sort(crop.levels[:, is_beside])  # which is far quicker than a percentile of each row
    return _Seabed(beside[:, [beside.shape[1] * _BETWEEN_SHADOWS // 100]], level, spread)


def _highlight(crop: _Crop, seabed: _Seabed) -> np.ndarray:
    """The bright pieces that are the object's."""
    in_box = crop.outside <= 0
    above = crop.levels - np.maximum(seabed.levels, seabed.level)  # which takes out the arc of side lobes
    contrast = np.percentile(above[in_box], _BRIGHTEST)
    if contrast < _LEAST_CONTRAST * seabed.spread:
        return np.zeros_like(in_box)
    bright = (above > _EDGE * contrast) & (crop.outside < _FLANK)
    count, pieces = cv2.connectedComponents(bright.astype(np.uint8))
    areas, inside, cores = (
        np.bincount(pieces[each], minlength=count)
        for each in (bright, bright & in_box, bright & (above > _CORE * contrast))
    )
    own = (cores > 0) & (inside > (1 - _MOST_OUTSIDE) * areas) & (inside >= _LEAST_PIECE * inside.max())
    return own[pieces] & own[inside.argmax()] & (crop.outside < _SPILL)


def _shadow(
    crop: _Crop, seabed: _Seabed, columns: np.ndarray, fars: np.ndarray
) -> tuple[np.ndarray, float | None]:
    """The object's last row in each of those columns, where its highlight's are `fars`, and its rise.

    There is no rise unless the shadow is seen to end on lit seabed.
    """
    levels, rows = cv2.blur(crop.levels, (3, 1))[:, columns], np.arange(len(crop.ranges))[:, None]
    is_behind = rows > fars
    dark = np.percentile(levels[is_behind & (rows <= fars + _ROWS // 2)], _DARKEST)
    darkness = cv2.blur(seabed.levels, (1, _ROWS // 2)) - dark
    is_lit = darkness > _LEAST_DARKNESS * seabed.spread
    # In each beam, the shadow is the run of rows that gains most. It starts in the box, beyond any dim top.
    gains = np.where(
        is_lit, np.clip((dark + darkness / 2 - levels) / seabed.spread, -_LIT_COST, 1), -_UNLIT_COST
    )
    sums = (gains * is_behind).cumsum(axis=0)
    at_starts = np.where((rows == fars) | is_behind & (crop.outside[:, columns] < _SPILL), sums, np.inf)
    runs = sums - np.minimum.accumulate(at_starts)
    ends = runs.argmax(axis=0)
    starts = np.where(rows <= ends, at_starts, np.inf).argmin(axis=0)
    has_shadow = runs.max(axis=0) >= _LEAST_ROWS
    is_cut = has_shadow & ~np.append(is_lit, [False] * _LEAST_ROWS)[ends + _LEAST_ROWS]
    if has_shadow.mean() < _LEAST_SHADOWED:
        return fars, None
    starts = np.where(has_shadow, starts, fars)
    # The outermost beams graze the shadow's side, and find its start too far off.
    inner = cv2.medianBlur(starts[None].astype(np.float32), 5)[0].astype(int)
    fars[_GRAZING:-_GRAZING] = np.maximum(fars, np.minimum(inner, starts))[_GRAZING:-_GRAZING]
    if is_cut.mean() > (1 - _TALLEST) / 2:
        return fars, None
    # By similar triangles, a shadow's share of the range to its end is its object's of the sonar's height.
    return fars, float(np.quantile((1 - crop.ranges[starts] / crop.ranges[ends])[has_shadow], _TALLEST))
