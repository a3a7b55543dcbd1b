"""What the report's maps are of: each placed site, north up, and each other segment in its own frame."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from edge.core.placement import Placement
from edge.core.pose import Pose
from edge.core.results import Contact
from edge.mapping.survey_file import SurveyFile
from edge.outputs.coverage_file import SegmentCoverage
from edge.outputs.mosaic_files import overview
from edge.outputs.segment_mosaic import SegmentMosaic
from edge.outputs.site_mosaic import placed_sites
from edge.outputs.track_file import TrackLine

TO_PAGE = np.array([[0.0, -1.0], [-1.0, 0.0]])  # from (x, y) to metres across and down, and back
_AREAS_WITHOUT_FINDS = 8


class MapPart(NamedTuple):
    """A segment, and where it lies in an area."""

    mosaic: SegmentMosaic
    pose: Pose

    def on_page(self, places: np.ndarray) -> np.ndarray:
        return self.pose.apply(places) @ TO_PAGE


@dataclass(frozen=True)
class MapArea:
    """Segments that share a map. All its points are in metres across and down the page."""

    parts: list[MapPart]
    placement: Placement | None  # whose heading is north
    finds: list[Contact]
    points: np.ndarray  # of the finds
    outline: np.ndarray  # points that enclose everything
    tracks: list[BaseGeometry]
    gaps: list[BaseGeometry]
    levels: np.ndarray  # a sample of the mosaic's


def map_areas(
    file: SurveyFile, finds: list[Contact], lines: list[TrackLine], coverage: dict[int, SegmentCoverage]
) -> list[MapArea]:
    """The placed ones come first. Of those with no find, only the first few are kept."""
    finds_in, lines_in, areas = defaultdict(list), defaultdict(list), []
    for find in finds:
        finds_in[find.segment].append(find)
    for line in lines:
        lines_in[line.segment].append(line)
    for rank, (parts, placement) in enumerate(_grouped(file)):
        own = [(part, part.mosaic.segment.number) for part in parts]
        if rank >= _AREAS_WITHOUT_FINDS and not any(finds_in[number] for _, number in own):
            continue
        found = [(part, find) for part, number in own for find in finds_in[number]]
        points = np.reshape([part.on_page(np.array([find.x, find.y])) for part, find in found], (-1, 2))
        paths = [part.on_page(line.places) for part, number in own for line in lines_in[number]]
        edges, levels = zip(*(_edges_and_levels(file, part) for part in parts), strict=True)
        areas.append(
            MapArea(
                parts=parts,
                placement=placement,
                finds=[find for _, find in found],
                points=points,
                outline=np.vstack([points, *paths, *edges]),
                tracks=[shapely.LineString(path) for path in paths if len(path) > 1],
                gaps=[
                    shapely.transform(coverage[at].gaps, part.on_page) for part, at in own if at in coverage
                ],
                levels=np.concatenate(levels),
            )
        )
    return areas


def _grouped(file: SurveyFile) -> Iterator[tuple[list[MapPart], Placement | None]]:
    for site in placed_sites(file):
        north = site[0].placement._replace(heading=0.0)
        yield [MapPart(mosaic, north.pose_of(placement)) for mosaic, placement in site], north
    for segment in file.segments():
        if not file.placement(segment.number):
            yield [MapPart(SegmentMosaic(file, segment), Pose())], None


def _edges_and_levels(file: SurveyFile, part: MapPart) -> tuple[np.ndarray, np.ndarray]:
    small = overview(file, part.mosaic.segment)
    contours, _ = cv2.findContours(small.image, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    pixels = np.vstack([np.zeros((0, 2)), *(cv2.convexHull(each)[:, 0] for each in contours)])
    sample = small.image[::4, ::4]
    return part.on_page(small.places(pixels)), sample[sample > 0]
