"""Laying maps out, so that every find has a legible number on one of them. Lengths are in a page's units."""

from typing import NamedTuple

import numpy as np

from edge.outputs.map_areas import MapArea

OVERVIEW, DETAIL, SMALL = (900, 740), (900, 520), (420, 310)  # a map's width and greatest height
_LEAST_HEIGHT, _MARGIN = 310, 36
_LABEL_HEIGHT, _DIGIT_WIDTH, _LABEL_PADDING = 22, 10, 10
_RADII = 7, 36  # the least and the greatest of a find's ring
_MOST_FINDS = 60  # on a map
_SURROUNDINGS = 2.0  # metres that a map of some finds shows about them
_COARSE, _MOST_TO_SHARPEN = 0.1, 16  # metres a unit. Coarser maps are parted, until there are so many.
# Where a number may go: on which side of its ring, and how far from it
_SIDES = np.tile([(1, -1), (-1, -1), (1, 1), (-1, 1), (1, 0), (-1, 0), (0, -1), (0, 1)], (2, 1))
_LEADERS = np.repeat([3, 28], len(_SIDES) // 2)


class MapView(NamedTuple):
    """The part of an area that a map shows."""

    corner: np.ndarray  # in metres across and down
    scale: float  # metres a unit
    size: np.ndarray  # its width and height

    @classmethod
    def around(cls, points: np.ndarray, most: tuple[int, int], padding: float = 0.05) -> "MapView":
        """`padding` is in metres."""
        spans = np.ptp(points, axis=0) + 2 * padding
        scale = float(np.max(spans / np.subtract(most, 2 * _MARGIN)))
        size = np.array([most[0], max(round(spans[1] / scale) + 2 * _MARGIN, _LEAST_HEIGHT)])
        return cls((points.min(axis=0) + points.max(axis=0) - size * scale) / 2, scale, size)

    @property
    def far_corner(self) -> np.ndarray:
        return self.corner + self.size * self.scale

    def units(self, points: np.ndarray) -> np.ndarray:
        return (points - self.corner) / self.scale


class MapSheet(NamedTuple):
    """One map of an area."""

    area: MapArea
    view: MapView
    own: np.ndarray  # the indices of the finds whose cards lead here


def map_sheets(area: MapArea, most: tuple[int, int]) -> list[MapSheet]:
    """The whole area first. If that is too crowded or too coarse, closer ones follow, and own its finds."""
    whole = MapSheet(area, MapView.around(area.outline, most), np.arange(len(area.finds)))
    if not area.finds or (_is_legible(whole) and whole.view.scale <= _COARSE):
        return [whole]
    legible: list[MapSheet] = []
    waiting = [_closer(area, whole.own)]
    while waiting:  # the coarsest first
        sheet = waiting.pop(int(np.argmax([each.view.scale for each in waiting])))
        may_sharpen = sheet.view.scale > _COARSE and len(waiting) + len(legible) + 1 < _MOST_TO_SHARPEN
        if len(sheet.own) > 1 and (may_sharpen or not _is_legible(sheet)):
            waiting += [_closer(area, half) for half in _halves(area.points, sheet.own)]
        else:
            legible.append(sheet)
    rows = whole.view.size[1] * whole.view.scale / max(len(legible) ** 0.5, 1)
    legible.sort(key=lambda each: ((each.view.corner[1] - whole.view.corner[1]) // rows, each.view.corner[0]))
    return [whole._replace(own=whole.own[:0]), *legible]


def ring_radius(sheet: MapSheet, index: int) -> float:
    return float(np.clip(0.7 * sheet.area.finds[index].size / sheet.view.scale, *_RADII))


def label_boxes(sheet: MapSheet, indices: np.ndarray) -> dict[int, np.ndarray]:
    """The left, top, right and bottom of each find's number, where there is room beside its ring.

    The earlier ones have the first choice, and none covers a find of the sheet's own.
    """
    centres, (width, height) = sheet.view.units(sheet.area.points), sheet.view.size
    taken, boxes = np.hstack([centres[sheet.own] - _RADII[0], centres[sheet.own] + _RADII[0]]), {}
    for index, centre in zip(indices.tolist(), centres[indices], strict=True):
        size = np.array([_DIGIT_WIDTH * len(str(sheet.area.finds[index].id)) + _LABEL_PADDING, _LABEL_HEIGHT])
        reach = (ring_radius(sheet, index) + _LEADERS) / np.hypot(*_SIDES.T)
        middles = centre + _SIDES * (reach[:, None] + size / 2)
        low, high = middles - size / 2, middles + size / 2
        overlaps = ((low[:, None] < taken[:, 2:]) & (high[:, None] > taken[:, :2])).all(axis=2).any(axis=1)
        is_inside = (low >= 0).all(axis=1) & (high <= (width, height)).all(axis=1)
        if len(free := np.flatnonzero(is_inside & ~overlaps)):
            boxes[index] = np.hstack([low[free[0]], high[free[0]]])
            taken = np.vstack([taken, boxes[index]])
    return boxes


def _closer(area: MapArea, own: np.ndarray) -> MapSheet:
    return MapSheet(area, MapView.around(area.points[own], DETAIL, _SURROUNDINGS), own)


def _is_legible(sheet: MapSheet) -> bool:
    return len(sheet.own) <= _MOST_FINDS and len(label_boxes(sheet, sheet.own)) == len(sheet.own)


def _halves(points: np.ndarray, own: np.ndarray) -> list[np.ndarray]:
    """Across the way that fills a map more: near the middle, or else where the finds lie well apart."""
    along = points[own, np.argmax(np.ptp(points[own], axis=0) / DETAIL)]
    order, before = np.argsort(along), np.arange(1, len(own))
    gaps = np.diff(along[order]) + np.ptp(along) / 10 + 1e-9
    cut = 1 + np.argmax(gaps * np.minimum(before, before[::-1]))
    return [np.sort(half) for half in np.split(own[order], [cut])]
