"""Outlining the ground that coverage tiles show as seen, and finding the gaps in it."""

from collections.abc import Iterable

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from edge.core.pose import Pose
from edge.core.raster import Raster

WIDEST_GAP = 8  # in far ranges, unless seen ground lies all round it
_GAP_WIDTHS = WIDEST_GAP / 4 ** np.arange(4)
_LEAST_DEPTH = 0.5  # of a gap, in lengths of its open side. The inside of a bend in the track is shallower.
_TOUCHING = 1e-6
_TOLERANCE = 0.005  # of a width, by which an outline is simplified to bridge it


def seen_shapes(tiles: Iterable[Raster], levels: list[int]) -> list[BaseGeometry]:
    """For each level, the outline of the pixels that are at least that."""
    parts: list[list[BaseGeometry]] = [[] for _ in levels]
    side = 1.0
    for tile in tiles:
        side = tile.metres_per_px
        top, left = round(tile.top / side), round(tile.left / side)  # in whole pixels, edges meet exactly
        for own, level in zip(parts, levels, strict=True):
            rows, columns = np.nonzero(np.diff(tile.image >= level, axis=1, prepend=False, append=False))
            runs = shapely.box(
                top - rows[::2] - 1, left - columns[1::2], top - rows[::2], left - columns[::2]
            )
            own.append(shapely.union_all(runs).simplify(0))
    return [shapely.transform(shapely.union_all(own).simplify(0), lambda at: at * side) for own in parts]


def gaps_in(seen: BaseGeometry, far: float) -> BaseGeometry:
    """The unseen ground that seen ground encloses, or lines on both sides."""
    area = _filled(seen)
    for width in _GAP_WIDTHS[::-1] * far:
        rough = area.simplify(slack := _TOLERANCE * width)
        bridged = rough.buffer(width / 2).buffer(-width / 2 - 2 * slack)
        shapely.prepare(area)
        bays = [bay for bay in polygons(bridged.difference(area)) if _is_deep(bay, area)]
        area = _filled(shapely.union_all([area, *bays]))
    return shapely.MultiPolygon(polygons(area.difference(seen)))


def polygons(shape: BaseGeometry) -> list[shapely.Polygon]:
    """Without the lines and points that are left where shapes only touch."""
    return [part for part in shapely.get_parts(shapely.get_parts(shape)) if part.area]


def moved(shape: BaseGeometry, pose: Pose) -> BaseGeometry:
    return shapely.make_valid(shapely.transform(shape, pose.apply))


def _filled(shape: BaseGeometry) -> BaseGeometry:
    return shapely.union_all([shapely.Polygon(part.exterior) for part in polygons(shape)])


def _is_deep(bay: shapely.Polygon, area: BaseGeometry) -> bool:
    points = shapely.get_coordinates(bay.exterior)
    is_open = ~shapely.dwithin(area, shapely.points((points[1:] + points[:-1]) / 2), _TOUCHING)
    return bool(bay.area > _LEAST_DEPTH * (np.hypot(*np.diff(points, axis=0).T) @ is_open) ** 2)
