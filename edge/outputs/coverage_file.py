"""The ground that a survey saw and the gaps in it, as polygons, and `coverage.geojson`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from edge.core.placement import Placement
from edge.core.pose import Pose
from edge.core.tiles import UNSEEN
from edge.mapping.survey_file import SurveyFile
from edge.outputs.coverage_shapes import WIDEST_GAP, gaps_in, moved, polygons, seen_shapes

BANDS = (1, 10, 100)  # the fewest frames in each band of how often ground was seen
_DEGREE_STEP = 1e-8  # about a millimetre


@dataclass(frozen=True)
class SegmentCoverage:
    """What one segment saw and missed, in its own (x, y)."""

    seen: BaseGeometry
    gaps: BaseGeometry  # none that another placed segment saw, or lists
    # By their fewest frames. Ground that placed segments share is in the bands of the one that saw it most.
    bands: dict[int, BaseGeometry]

    @property
    def seen_area(self) -> float:
        return float(self.seen.area)

    @property
    def gap_area(self) -> float:
        return float(self.gaps.area)


class CoverageTotal(NamedTuple):
    """The square metres of a whole site."""

    seen_area: float
    gap_area: float


def site_coverage(file: SurveyFile) -> dict[int, SegmentCoverage]:
    """By segment. One is left out if any of it is from before format 4, which first kept the looks."""
    fars = file.covered_segments()
    levels = [fewest + UNSEEN for fewest in BANDS]
    shapes = {segment: seen_shapes(file.coverage_tiles(segment), levels) for segment in fars}
    placed = {segment: placement for segment in fars if (placement := file.placement(segment))}
    coverage: dict[int, SegmentCoverage] = {}
    for segment, own in shapes.items():
        near = dict(_neighbours(segment, placed, shapes, WIDEST_GAP * fars[segment]))
        theirs = {other: [moved(each, pose) for each in shapes[other]] for other, pose in near.items()}
        earlier = [other for other in near if other in coverage]
        bands = {}
        for at, fewest in enumerate(BANDS):
            better = [each for band in (own, *theirs.values()) for each in band[at + 1 : at + 2]]
            bands[fewest] = _without(own[at], better + [theirs[other][at] for other in earlier])
        gaps = gaps_in(shapely.union_all([own[0], *(each[0] for each in theirs.values())]), fars[segment])
        listed = [moved(coverage[other].gaps, near[other]) for other in earlier]
        coverage[segment] = SegmentCoverage(own[0], _without(gaps, listed), bands)
    return coverage


def site_total(coverage: dict[int, SegmentCoverage]) -> CoverageTotal:
    """Ground that placed segments share counts once. Whether an unplaced one shares any is unknown."""
    seen_area = sum(band.area for each in coverage.values() for band in each.bands.values())
    return CoverageTotal(float(seen_area), sum(each.gap_area for each in coverage.values()))


def write_coverage(file: SurveyFile, coverage: dict[int, SegmentCoverage], folder: Path) -> None:
    """Of the placed segments: a feature for each band of each, and for each gap. With none, no file."""
    placed = {segment: placement for segment in coverage if (placement := file.placement(segment))}
    if not placed:
        return
    features = []
    most_frames = [*(fewest - 1 for fewest in BANDS[1:]), None]
    for segment, placement in placed.items():
        bands, gaps = coverage[segment].bands, polygons(coverage[segment].gaps)
        parts = [("seen", *ends, bands[ends[0]]) for ends in zip(BANDS, most_frames, strict=True)]
        for kind, fewest, most, shape in parts + [("gap", 0, 0, gap) for gap in gaps]:
            if not (outline := _on_earth(shape, placement)).is_empty:
                facts = {"kind": kind, "segment": segment, "min_frames": fewest, "max_frames": most}
                geometry, properties = outline.__geo_interface__, facts | {"area": round(shape.area, 4)}
                features.append({"type": "Feature", "geometry": geometry, "properties": properties})
    collection = {"type": "FeatureCollection", "format": 1, "features": features}
    (folder / "coverage.geojson").write_bytes(msgspec.json.encode(collection) + b"\n")


def _neighbours(
    segment: int, placed: dict[int, Placement], shapes: dict[int, list[BaseGeometry]], reach: float
) -> Iterator[tuple[int, Pose]]:
    """The other placed segments that saw ground within reach of this one's, each with its pose in it."""
    for other in placed.keys() - {segment} if segment in placed else ():
        pose = placed[segment].pose_of(placed[other])
        if moved(shapes[other][0].envelope, pose).distance(shapes[segment][0].envelope) < reach:
            yield other, pose


def _without(shape: BaseGeometry, others: list[BaseGeometry]) -> BaseGeometry:
    return shapely.MultiPolygon(polygons(shape.difference(shapely.union_all(others))))


def _on_earth(shape: BaseGeometry, placement: Placement) -> BaseGeometry:
    """In longitude and latitude, wound as RFC 7946 asks, and cut in two where it crosses 180 degrees."""

    def positions(places: np.ndarray) -> np.ndarray:
        latitudes, longitudes = placement.positions(places)
        east = (longitudes - placement.longitude + 180) % 360 - 180
        return np.column_stack([placement.longitude + east, latitudes])

    whole = shapely.make_valid(shapely.transform(shape, positions))
    if not -180 <= whole.bounds[0] <= whole.bounds[2] <= 180:
        turns = (moved(whole, Pose(turn)) & shapely.box(-180, -90, 180, 90) for turn in (-360, 0, 360))
        whole = shapely.MultiPolygon([part for each in turns for part in polygons(each)])
    rounded = shapely.set_precision(shapely.MultiPolygon(polygons(whole)), _DEGREE_STEP)
    return shapely.MultiPolygon([shapely.geometry.polygon.orient(each) for each in polygons(rounded)])
