"""The placed segments of a site as one north-up GeoTIFF."""

import json
from collections import defaultdict
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge.core.placement import Placement
from edge.mapping.survey_file import SurveyFile
from edge.outputs.cloud_tiff import Tags, TilePlace, text_tag, write_cloud_tiff
from edge.outputs.earth import Projection
from edge.outputs.segment_mosaic import SegmentMosaic
from edge.util.errors import UserError

# A TIFF lists every tile of its bounding box, even the empty ones, so a wide site has larger tiles.
_SIDES, _MOST_TILES = (512, 1024, 2048), 1 << 20
_WIDEST_SITE = 100_000.0  # metres
_MOST_ZOOM = 4  # by which the coarsest segment is enlarged
_CUT = 5e6  # metres across a grid. So wide a site lies at both its edges, as Mercator's can at 180°.


class PlacedMosaic(NamedTuple):
    """A segment's mosaic, with its place on the Earth."""

    mosaic: SegmentMosaic
    placement: Placement


def placed_sites(file: SurveyFile) -> list[list[PlacedMosaic]]:
    """The placed segments, with those together that one file can hold. The largest always comes first."""
    sites: list[list[PlacedMosaic]] = []
    for segment in file.segments():
        if placement := file.placement(segment.number):
            placed = PlacedMosaic(SegmentMosaic(file, segment), placement)
            if site := next((each for each in sites if _fit_one_file([*each, placed])), None):
                site.append(placed)
            else:
                sites.append([placed])
    return sites


def suited_projection(site: list[PlacedMosaic], crs: str | None) -> Projection:
    """Raises `UserError` if that coordinate system does not suit the site."""
    projection, start = Projection(site[0].placement, crs), np.vstack([np.zeros(2), np.eye(2)])
    if crs and projection.crs.is_projected:
        corners = ((at, np.vstack([start, mosaic.tile_corners().reshape(-1, 2)])) for mosaic, at in site)
        spans = np.ptp(np.vstack([projection.coordinates(*each) for each in corners]), axis=0)
        if not spans.max() * projection.crs.axis_info[0].unit_conversion_factor < _CUT:
            raise UserError(f"{projection} does not suit this site, which it cuts in two")
    return projection


def site_projection(site: list[PlacedMosaic], crs: str | None) -> tuple[Projection, str | None]:
    """The one that was chosen, or else the UTM zone and why. A bad choice must not cost a dive its files."""
    try:
        return suited_projection(site, crs), None
    except UserError as error:
        return Projection(site[0].placement), str(error)


def write_site_mosaic(site: list[PlacedMosaic], projection: Projection, path: Path) -> None:
    """Where segments overlap, the larger one is shown."""
    metres_per_px = _metres_per_px(site)
    units = projection.units_a_metre(site[0].placement)
    east, north = (float(f"{each * metres_per_px:.3g}") for each in units)
    step = np.array([east, -north])  # of the coordinates, from one column or row to the next
    boxes = [_tile_boxes(each, projection, step) for each in site]
    every = np.concatenate(boxes)
    first, size = every.min(axis=(0, 1)), np.ptp(every, axis=(0, 1)) + 1
    side = next((each for each in _SIDES if np.prod(size / each) <= _MOST_TILES), _SIDES[-1])
    shown: dict[TilePlace, list[PlacedMosaic]] = defaultdict(list)
    for placed, own in zip(site, boxes, strict=True):
        for place in _places((own - first) // side):
            shown[place].append(placed)

    def tile_at(place: TilePlace) -> np.ndarray:
        """Within one tile, any projection is affine."""
        tile, pixels = np.zeros((side, side), np.uint8), np.array([(0, 0), (side, 0), (0, side)])
        coordinates = (first + np.multiply(place[::-1], side) + pixels + 0.5) * step
        for mosaic, placement in shown[place]:
            origin, right, below = projection.places(placement, coordinates)
            matrix = np.column_stack([(right - origin) / side, (below - origin) / side, origin])
            mosaic.draw_under(tile, np.vstack([matrix, (0, 0, 1)]))
        return tile

    segments = [each.mosaic.segment.number for each in site]
    facts = {"format": 2, "metres_per_px": metres_per_px, "scale_assumed": False, "segments": segments}
    tags = _geo_tags(projection, first * step, step) | {270: text_tag(json.dumps(facts))}
    write_cloud_tiff(path, (int(size[1]), int(size[0])), side, shown, tile_at, tags)


def _metres_per_px(site: list[PlacedMosaic]) -> float:
    scales = [each.mosaic.segment.metres_per_px for each in site]
    return max(min(scales), max(scales) / _MOST_ZOOM)


def _fit_one_file(site: list[PlacedMosaic]) -> bool:
    latitudes, longitudes, _ = np.transpose([each.placement for each in site])
    origins = site[0].placement._replace(heading=0.0).places(latitudes, longitudes)
    spans = np.ptp([origins.real, origins.imag], axis=1)
    return spans.max() < _WIDEST_SITE and np.prod(spans / _metres_per_px(site) / _SIDES[-1]) <= _MOST_TILES


def _tile_boxes(placed: PlacedMosaic, projection: Projection, step: np.ndarray) -> np.ndarray:
    """For each stored tile, the least and the greatest (column, row) that it reaches."""
    corners = placed.mosaic.tile_corners()
    if not len(corners):  # it saw only open water
        corners = np.zeros((1, 4, 2))
    pixels = projection.coordinates(placed.placement, corners.reshape(-1, 2)).reshape(-1, 4, 2) / step
    return np.floor(np.stack([pixels.min(axis=1), pixels.max(axis=1)], axis=1)).astype(np.int64)


def _places(boxes: np.ndarray) -> set[TilePlace]:
    spans = (
        (range(top, bottom + 1), range(left, right + 1)) for (left, top), (right, bottom) in boxes.tolist()
    )
    return {place for rows, columns in spans for place in product(rows, columns)}


def _geo_tags(projection: Projection, corner: np.ndarray, step: np.ndarray) -> Tags:
    model, system_key = (2, 2048) if projection.crs.is_geographic else (1, 3072)
    # Version 1.1.1 with three keys: the kind of model, pixels as areas, and the system's EPSG code.
    keys = (1, 1, 1, 3, 1024, 0, 1, model, 1025, 0, 1, 1, system_key, 0, 1, projection.epsg)
    return {
        33550: np.array([*np.abs(step), 0.0]),
        33922: np.array([0, 0, 0, *corner, 0.0]),
        34735: np.array(keys, np.uint16),
    }
