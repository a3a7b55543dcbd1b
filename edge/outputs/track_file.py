"""The sonar's track as lines, and `track.geojson`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from edge.core.placement import Placement
from edge.mapping.survey_file import SurveyFile
from edge.outputs.geojson import write_features
from edge.util.utc import utc


class TrackLine(NamedTuple):
    """A stretch of unbroken tracking."""

    segment: int
    dive: int
    times: np.ndarray
    places: np.ndarray  # rows of (x, y) in the segment

    @property
    def length(self) -> float:
        return float(np.linalg.norm(np.diff(self.places, axis=0), axis=1).sum())


def track_lines(file: SurveyFile) -> list[TrackLine]:
    dives, lines = [patch.dive for patch in file.patches()], []
    for segment in file.segments():
        for stretch in file.stretches(segment.number):
            rows = np.array([(each.time, *each.pose[:2]) for each in stretch])
            lines.append(TrackLine(segment.number, dives[stretch[0].patch], rows[:, 0], rows[:, 1:]))
    return sorted(lines, key=lambda line: (line.dive, line.times[0]))


def write_track(file: SurveyFile, lines: list[TrackLine], folder: Path) -> None:
    """A line for each stretch that is on the Earth."""
    placed = ((line, placement) for line in lines if (placement := file.placement(line.segment)))
    write_features([each for pair in placed for each in _features(*pair)], folder / "track.geojson")


def _features(line: TrackLine, placement: Placement) -> Iterator[dict[str, Any]]:
    """A line that crosses 180° is parted there. Where the sonar never moved, there is no line."""
    positions = np.column_stack(placement.positions(line.places)[::-1]).round(8)
    crossings = np.flatnonzero(np.abs(np.diff(positions[:, 0])) > 180) + 1
    for frames in np.split(np.arange(len(positions)), crossings):
        if np.ptp(positions[frames], axis=0).any():
            part = line._replace(times=line.times[frames], places=line.places[frames])
            properties = {
                "segment": line.segment,
                "dive": line.dive,
                "frames": len(frames),
                "length": round(part.length, 2),
                "first_utc": utc(part.times[0]),
                "last_utc": utc(part.times[-1]),
            }
            geometry = {"type": "LineString", "coordinates": positions[frames].tolist()}
            yield {"geometry": geometry, "properties": properties}
