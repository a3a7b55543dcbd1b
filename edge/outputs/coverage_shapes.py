"""Outlining the ground that coverage tiles show as seen, and finding the gaps in it."""

from functools import reduce

import cv2
import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import Delaunay
from shapely.geometry.base import BaseGeometry

from edge.core.pose import Pose
from edge.core.raster import Raster

WIDEST_GAP = 8  # in far ranges, unless seen ground lies all round it
_GAP_WIDTHS = np.geomspace(WIDEST_GAP / 256, WIDEST_GAP, 9)
_LEAST_DEPTH = 0.5  # of a gap, in lengths of its open side. The inside of a bend in the track is shallower.
_LEAST_MOUTH = 1 / 24  # in far ranges, so that a notch of a few pixels is no gap
_SPACING = 1 / 64  # in far ranges: the most between the corners of triangles along an outline


def outline(tiles: list[Raster], least: int, most: int) -> BaseGeometry:
    """Of the pixels whose values lie between those, in tiles of one size and scale."""
    masks = {}
    for tile in tiles:
        width = len(tile.image) * tile.metres_per_px
        masks[round(-tile.top / width), round(-tile.left / width)] = (
            cv2.inRange(tile.image, least, most) // 255
        )
    if not any(mask.any() for mask in masks.values()):
        return shapely.MultiPolygon()
    across = _edges_across(masks)
    down = _edges_across({key[::-1]: mask.T for key, mask in masks.items()})[..., ::-1]
    faces = shapely.get_parts(shapely.polygonize(shapely.linestrings(np.vstack([across, down]))))
    inner = np.floor(shapely.get_coordinates(shapely.point_on_surface(faces))).astype(int)
    keys, pixels = (map(tuple, each.tolist()) for each in np.divmod(inner, len(tile.image)))
    inside = [key in masks and bool(masks[key][pixel]) for key, pixel in zip(keys, pixels, strict=True)]
    return shapely.transform(shapely.multipolygons(faces[inside]), lambda at: -at * tile.metres_per_px)


def gaps_in(own: BaseGeometry, others: list[BaseGeometry], far: float) -> BaseGeometry:
    """The unseen ground beside `own` that seen ground encloses, or lines on both sides."""
    if own.is_empty:
        return shapely.MultiPolygon()
    area = _filled(seen := reduce(shapely.union, others, own))
    gaps = polygons(_filled(area.union(shapely.union_all(_bays(area, far)))).difference(seen))
    shapely.prepare(own)
    return shapely.MultiPolygon([gap for gap in gaps if not others or own.dwithin(gap, _SPACING * far)])


def polygons(shape: BaseGeometry) -> list[shapely.Polygon]:
    """Without the lines and points that are left where shapes only touch."""
    return [part for part in shapely.get_parts(shapely.get_parts(shape)) if part.area]


def moved(shape: BaseGeometry, pose: Pose) -> BaseGeometry:
    return shapely.make_valid(shapely.transform(shape, pose.apply))


def _edges_across(masks: dict[tuple[int, int], np.ndarray]) -> np.ndarray:
    """The (row, column) of both ends of each straight edge between one row of pixels and the next."""
    blank = np.zeros_like(next(iter(masks.values())))
    keys = sorted(masks.keys() | {(row + 1, column) for row, column in masks})
    own = np.stack([masks.get(key, blank) for key in keys])
    above = np.stack([masks.get((row - 1, column), blank)[-1:] for row, column in keys])
    # With their signs, edges end wherever two pixels meet by their corners alone.
    steps = np.pad(np.diff(own.view(np.int8), axis=1, prepend=above.view(np.int8)), ((0, 0), (0, 0), (1, 1)))
    changes = steps[..., 1:] != steps[..., :-1]
    ends = np.stack(
        [np.argwhere(changes & (side != 0)) for side in (steps[..., 1:], steps[..., :-1])], axis=1
    )
    return np.array(keys)[ends[..., 0]] * len(blank) + ends[..., 1:]


def _filled(shape: BaseGeometry) -> BaseGeometry:
    return shapely.union_all([shapely.Polygon(part.exterior) for part in polygons(shape)])


def _bays(area: BaseGeometry, far: float) -> np.ndarray:
    """The triangles that fill an outline's deep bays. Closing it with a buffer would take quadratic time."""
    border = area.envelope.buffer(2 * WIDEST_GAP * far).envelope  # so that every mouth has a triangle beyond
    mesh = Delaunay(np.unique(shapely.get_coordinates([area.segmentize(_SPACING * far), border]), axis=0))
    corners, beyond = mesh.points[mesh.simplices], mesh.neighbors
    sides = np.roll(corners, 1, axis=1) - np.roll(corners, 2, axis=1)  # in the order of `beyond`
    lengths, areas = np.linalg.norm(sides, axis=2), np.abs(np.linalg.det(sides[:, :2])) / 2
    shapely.prepare(area)
    outside = ~shapely.intersects_xy(area, corners.mean(axis=1))
    left = outside.copy()
    for width in _GAP_WIDTHS * far:  # the narrowest first, as a wider mouth may hide a bay in a shallow one
        narrow = left & (lengths.max(axis=1) <= width)
        own, side = np.nonzero(narrow[:, None] & narrow[beyond])
        links = coo_array((np.ones(len(own)), (own, beyond[own, side])), (len(left),) * 2)
        _, bay = connected_components(links, directed=False)
        mouths = lengths * (left & ~narrow)[beyond]
        openings = np.bincount(bay, mouths.sum(axis=1)).clip(_LEAST_MOUTH * far)
        is_deep = np.bincount(bay, areas) > _LEAST_DEPTH * openings**2
        left &= ~(narrow & is_deep[bay])
    return shapely.polygons(corners[outside & ~left & (areas > 0)])
