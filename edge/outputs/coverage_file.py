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
from edge.core.raster import Raster
from edge.core.tiles import SEEN_MOST, UNSEEN
from edge.mapping.survey_file import SurveyFile
from edge.outputs.coverage_shapes import WIDEST_GAP, gaps_in, moved, outline, polygons
from edge.outputs.geojson import write_features

BANDS = {1: 9, 10: 99, 100: None}  # of how often ground was seen: the fewest frames, and the most
_SLIVER = 1e-3  # area over outline, under which a shape is only what rounding has left
_DECIMALS = 8  # of a degree, which is about a millimetre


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

    def moved(self, pose: Pose) -> "SegmentCoverage":
        bands = {fewest: moved(band, pose) for fewest, band in self.bands.items()}
        return SegmentCoverage(moved(self.seen, pose), moved(self.gaps, pose), bands)


class CoverageTotal(NamedTuple):
    """The square metres of a whole site."""

    seen_area: float
    gap_area: float


def site_coverage(file: SurveyFile) -> dict[int, SegmentCoverage]:
    """By segment. One is left out if any of it is from before format 4, which first kept the looks."""
    fars = file.covered_segments()
    alone = {segment: _own_coverage(list(file.coverage_tiles(segment))) for segment in fars}
    placed = {segment: placement for segment in fars if (placement := file.placement(segment))}
    coverage: dict[int, SegmentCoverage] = {}
    for segment, own in alone.items():
        near = dict(_neighbours(segment, placed, alone, WIDEST_GAP * fars[segment]))
        theirs = {other: alone[other].moved(pose) for other, pose in near.items()}
        bands = {}
        for fewest, band in own.bands.items():
            better = [
                shape
                for other in near
                for frames, shape in theirs[other].bands.items()
                if frames > fewest or (frames == fewest and other in coverage)
            ]
            bands[fewest] = _without(band, better)
        gaps = gaps_in(own.seen, [each.seen for each in theirs.values()], fars[segment])
        listed = [moved(coverage[other].gaps, pose) for other, pose in near.items() if other in coverage]
        coverage[segment] = SegmentCoverage(own.seen, _without(gaps, listed), bands)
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
    for segment, placement in placed.items():
        bands, gaps = coverage[segment].bands, polygons(coverage[segment].gaps)
        parts = [("seen", fewest, most, bands[fewest]) for fewest, most in BANDS.items()]
        parts += [("gap", 0, 0, gap) for gap in gaps]
        outlines = _on_earth([shape for *_, shape in parts], placement)
        for (kind, fewest, most, shape), geometry in zip(parts, outlines, strict=True):
            if not shape.is_empty:
                facts = {"kind": kind, "segment": segment, "min_frames": fewest, "max_frames": most}
                properties = facts | {"area": round(shape.area, 4)}
                features.append({"geometry": geometry, "properties": properties})
    write_features(features, folder / "coverage.geojson")


def _own_coverage(tiles: list[Raster]) -> SegmentCoverage:
    """Of a segment by itself, with its gaps yet to be found."""
    bands = {
        fewest: outline(tiles, fewest + UNSEEN, most + UNSEEN if most else SEEN_MOST)
        for fewest, most in BANDS.items()
    }
    return SegmentCoverage(outline(tiles, UNSEEN + 1, SEEN_MOST), shapely.MultiPolygon(), bands)


def _neighbours(
    segment: int, placed: dict[int, Placement], alone: dict[int, SegmentCoverage], reach: float
) -> Iterator[tuple[int, Pose]]:
    """The other placed segments that saw ground within reach of this one's, each with its pose in it."""
    for other in placed.keys() - {segment} if segment in placed else ():
        pose = placed[segment].pose_of(placed[other])
        if moved(alone[other].seen.envelope, pose).distance(alone[segment].seen.envelope) < reach:
            yield other, pose


def _without(shape: BaseGeometry, others: list[BaseGeometry]) -> BaseGeometry:
    if not others:
        return shape
    left = polygons(shape.difference(shapely.union_all(others)))
    return shapely.MultiPolygon([part for part in left if part.area > _SLIVER * part.length])


def _on_earth(shapes: list[BaseGeometry], placement: Placement) -> list[msgspec.Raw]:
    """As GeoJSON's, wound as RFC 7946 asks, and cut in two where they cross 180 degrees."""

    def positions(places: np.ndarray) -> np.ndarray:
        latitudes, longitudes = placement.positions(places)
        east = (longitudes - placement.longitude + 180) % 360 - 180
        return np.column_stack([placement.longitude + east, latitudes]).round(_DECIMALS)

    outlines = []
    for whole in shapely.make_valid(shapely.transform(shapes, positions)):
        parts = polygons(whole)
        if max(map(abs, whole.bounds[::2])) > 180:
            turns = (moved(whole, Pose(turn)) & shapely.box(-180, -90, 180, 90) for turn in (-360, 0, 360))
            parts = [part for each in turns for part in polygons(each)]
        outlines.append(shapely.MultiPolygon(parts))
    wound = shapely.reverse(shapely.normalize(outlines))
    return [msgspec.Raw(text) for text in shapely.to_geojson(wound)]
