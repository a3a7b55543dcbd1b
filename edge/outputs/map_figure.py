"""One of the report's maps, as all that its template draws."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from edge.core.raster import Grid
from edge.core.results import Contact
from edge.outputs.map_areas import TO_PAGE
from edge.outputs.map_sheets import MapSheet, MapView, label_boxes, ring_radius
from edge.outputs.report_pictures import picture_address, round_length

_PX_A_UNIT, _QUALITY = 1.4, 75  # which prints at 190 dots an inch
_GRID_SPACING = 330  # the most units between grid lines
_MOST_NEIGHBOURS = 80  # other maps' finds, that are numbered too
_LEAST_GAP = 12  # square units, under which its outline would hide it
_DOT = 3.0  # the radius of a find that has no number


class MapMarker(NamedTuple):
    """A find on a map."""

    find: Contact
    centre: list[float]
    radius: float
    label: list[float] | None  # the left, top, right and bottom of its number
    is_own: bool  # whether its card leads here

    @property
    def leader(self) -> list[float]:
        """The two ends of a line from its ring to the middle of its number."""
        middle = np.reshape(self.label or self.centre, (-1, 2)).mean(axis=0)
        way = middle - self.centre
        return np.hstack([self.centre + way * self.radius / np.hypot(*way), middle]).round(1).tolist()


class MapFigure(NamedTuple):
    """A map in the page's units, from its top left corner."""

    number: int
    sheet: MapSheet
    picture: str
    tracks: list[str]  # the points of each line
    gaps: list[str]  # and of each ring about a gap
    markers: list[MapMarker]
    across: list[tuple[float, str]]  # each grid line's place and coordinate
    down: list[tuple[float, str]]
    bar: float  # the scale bar's metres
    closer: dict[int, list[float]]  # by number, the left, top, width and height of closer maps' finds


def map_figures(sheets: list[MapSheet], first: int) -> list[MapFigure]:
    """An area's, numbered from `first`."""
    whole, closer = sheets[0].view, {}
    for number, sheet in enumerate(sheets[1:], first + 1):
        finds = whole.units(sheet.area.points[sheet.own])
        low, high = finds.min(axis=0) - 2 * _DOT, finds.max(axis=0) + 2 * _DOT
        closer[number] = np.hstack([low, high - low]).round(1).tolist()
    return [_figure(first + at, sheet, {} if at else closer) for at, sheet in enumerate(sheets)]


def _figure(number: int, sheet: MapSheet, closer: dict[int, list[float]]) -> MapFigure:
    area, view = sheet.area, sheet.view
    image = np.zeros((view.size[::-1] * _PX_A_UNIT).round().astype(int), np.uint8)
    top, left = (view.corner @ TO_PAGE).tolist()
    for mosaic, pose in area.parts:
        mosaic.draw_under(image, pose.inverse().matrix() @ Grid(top, left, view.scale / _PX_A_UNIT).matrix)
    gaps = _within(view, area.gaps)
    rings = shapely.get_rings(gaps[shapely.area(gaps) > _LEAST_GAP * view.scale**2])
    return MapFigure(
        number,
        sheet,
        picture_address(image, area.levels, 255, _QUALITY),
        [_points(view, line) for line in _within(view, area.tracks)],
        [_points(view, ring) for ring in rings],
        list(_markers(sheet)),
        *_grid_lines(sheet),
        round_length(view.size[0] * view.scale / 3),
        closer,
    )


def _within(view: MapView, shapes: list[BaseGeometry]) -> np.ndarray:
    clipped = shapely.clip_by_rect(np.array(shapes, object), *view.corner, *view.far_corner)
    parts = shapely.simplify(shapely.get_parts(clipped), view.scale / 2, preserve_topology=False)
    return shapely.get_parts(parts[~shapely.is_empty(parts)])


def _points(view: MapView, line: BaseGeometry) -> str:
    return " ".join(f"{u:.1f},{v:.1f}" for u, v in view.units(shapely.get_coordinates(line)).tolist())


def _markers(sheet: MapSheet) -> Iterator[MapMarker]:
    """A map that has closer ones numbers no find."""
    centres = sheet.view.units(sheet.area.points)
    others = np.setdiff1d(
        np.flatnonzero(((centres > 0) & (centres < sheet.view.size)).all(axis=1)), sheet.own
    )
    numbered = np.concatenate([sheet.own, others[: _MOST_NEIGHBOURS * bool(len(sheet.own))]])
    boxes = label_boxes(sheet, numbered)
    for indices, is_own in (others, False), (sheet.own, True):
        for index in indices.tolist():
            label = boxes[index].round(1).tolist() if index in boxes else None
            radius = round(ring_radius(sheet, index), 1) if label else _DOT
            yield MapMarker(sheet.area.finds[index], centres[index].round(1).tolist(), radius, label, is_own)


def _grid_lines(sheet: MapSheet) -> tuple[list[tuple[float, str]], list[tuple[float, str]]]:
    """Of longitude and latitude as they meet the top and left edges, or else of y and x."""
    view, (width, height) = sheet.view, sheet.view.size.tolist()
    corners = (view.corner + np.array([(0, 0), (width, 0), (0, height)]) * view.scale) @ TO_PAGE
    if not sheet.area.placement:
        (top, left), (_, right), (bottom, _) = corners.tolist()
        return (
            [(at, f"y {value:.{digits}f} m") for at, value, digits in _ticks(left, right, width)],
            [(at, f"x {value:.{digits}f} m") for at, value, digits in _ticks(top, bottom, height)],
        )
    (top, _, bottom), (left, right, _) = sheet.area.placement.positions(corners)
    right = left + math.remainder(right - left, 360)
    return (
        [(at, _degrees(value, digits, "EW")) for at, value, digits in _ticks(left, right, width)],
        [(at, _degrees(value, digits, "NS")) for at, value, digits in _ticks(top, bottom, height)],
    )


def _ticks(start: float, end: float, length: int) -> Iterator[tuple[float, float, int]]:
    """Each round value along an edge: its place, the value, and its decimals. None is near a corner."""
    step = round_length(max(abs(end - start) * min(_GRID_SPACING / length, 0.45), 1e-9))
    for count in range(math.ceil(min(start, end) / step), math.ceil(max(start, end) / step)):
        if 50 < (at := (count * step - start) / (end - start) * length) < length - 50:
            yield round(at, 1), count * step, max(-math.floor(math.log10(step)), 0)


def _degrees(value: float, digits: int, sides: str) -> str:
    value = math.remainder(value, 360)
    return f"{abs(value):.{digits}f}° {sides[value < 0]}"
