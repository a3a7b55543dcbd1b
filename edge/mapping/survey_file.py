"""Keeping the map in the survey file, and reading it back."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from edge.core.navigation import Navigation
from edge.core.pose import Pose
from edge.core.tiles import ZOOM_LEVELS, TileKey, decoded, png, zoomed_out
from edge.mapping.database import Database
from edge.mapping.patch import Patch, PatchImage
from edge.mapping.pose_graph import Constraint

_CACHED_PICTURES = 32
_AT_TILE = 'level = ? AND segment = ? AND row = ? AND "column" = ? AND NOT blank'


class Segment(NamedTuple):
    number: int
    frames: int
    metres_per_px: float


class Waypoint(NamedTuple):
    time: float
    pose: Pose
    navigation: Navigation


class SurveyFile(Database):
    def __init__(self, path: Path, *, create: bool = False) -> None:
        super().__init__(path, create=create)
        self._pictures: dict[int, PatchImage] = {}  # decoded, with the latest used last

    def close(self) -> None:
        """Even while a gateway has it open, the main file then holds everything."""
        with suppress(sqlite3.Error):
            self.run("PRAGMA wal_checkpoint(TRUNCATE)")
        super().close()

    def put_patch(self, patch: Patch) -> None:
        number, segment, pose, *layout = msgspec.structs.astuple(patch)
        self.put("patches", number, segment, *pose, *layout)

    def put_picture(self, patch: int, picture: PatchImage) -> None:
        self.put("pictures", patch, *map(png, picture))
        self._remember(patch, picture)

    def put_constraint(self, constraint: Constraint) -> None:
        self.put(
            "links",
            constraint.first,
            constraint.second,
            *constraint.motion,
            *constraint.place,
            *constraint[4:],
        )

    def put_pose(self, patch: int, waypoint: Waypoint, confidence: float) -> None:
        """The waypoint's pose is in the patch's frame."""
        self.put("poses", patch, waypoint.time, *waypoint.pose, confidence, *waypoint.navigation)

    def put_track(self, patch: Patch, points: list[tuple[float, float]]) -> None:
        self.put("tracks", None, patch.number, patch.segment, msgspec.msgpack.encode(points))

    def put_pitch(self, segment: int, metres_per_px: float) -> None:
        self.put("mosaics", segment, metres_per_px)

    def put_tile(self, level: int, key: TileKey, metres_per_px: float, picture: np.ndarray) -> bytes | None:
        """Returns its PNG, or None if that is no news. A blank one is kept only to say that one has gone."""
        stored = self.run(f"SELECT metres_per_px, png FROM tiles WHERE {_AT_TILE}", level, *key).fetchall()
        if not (stored or picture.any()) or stored == [(metres_per_px, encoded := png(picture))]:
            return None
        self.put("tiles", None, level, *key, not picture.any(), metres_per_px, encoded)
        return encoded

    def redrawing_zoom_levels(self, changed: Iterable[TileKey], pitches: dict[int, float]) -> Iterator[None]:
        """It yields after each tile."""
        for level in range(1, ZOOM_LEVELS):
            changed = {key.parent for key in changed}
            for key in changed:
                picture = zoomed_out(key, partial(self.tile, level - 1))
                self.put_tile(level, key, pitches[key.segment] * 2**level, picture)
                yield

    def patches(self) -> list[Patch]:
        rows = self.run("SELECT * FROM patches ORDER BY number")
        return [Patch(row[0], row[1], Pose(*row[2:5]), *row[5:]) for row in rows]

    def constraints(self) -> list[Constraint]:
        rows = self.run("SELECT * FROM links").fetchall()
        return [Constraint(row[0], row[1], Pose(*row[2:5]), row[5:7], *row[7:]) for row in rows]

    def tile(self, level: int, key: TileKey) -> np.ndarray:
        return decoded(self.one(f"SELECT png FROM tiles WHERE {_AT_TILE}", level, *key))

    def tile_keys(self, level: int, segment: int) -> list[TileKey]:
        query = 'SELECT segment, row, "column" FROM tiles WHERE level = ? AND segment = ? AND NOT blank'
        return [TileKey(*row) for row in self.run(query, level, segment)]

    def segments(self) -> list[Segment]:
        """The one with most frames first."""
        query = """SELECT segment, count(*), mosaics.metres_per_px FROM poses JOIN patches ON patch = number
            JOIN mosaics USING(segment) GROUP BY segment ORDER BY 2 DESC, 1"""
        return [Segment(*row) for row in self.run(query)]

    def track(self, segment: int) -> Iterator[Waypoint]:
        return (waypoint for _, waypoint in self.waypoints(segment))

    def waypoints(self, segment: int) -> Iterator[tuple[int, Waypoint]]:
        """Each with its patch, and with its pose in the segment."""
        query = """SELECT patches.x, patches.y, patches.yaw, poses.* FROM patches JOIN poses ON patch = number
            WHERE segment = ? ORDER BY number, poses.rowid"""
        for row in self.run(query, segment):
            yield row[3], Waypoint(row[4], Pose(*row[:3]) @ Pose(*row[5:8]), Navigation(*row[9:]))

    def stretches(self, segment: int) -> list[list[Waypoint]]:
        """The track, parted where tracking broke off. How the sonar got from one to the next is unknown."""
        stretches: list[list[Waypoint]] = []
        for patch, own in groupby(self.waypoints(segment), key=lambda each: each[0]):
            if not (stretches and self.continues(patch)):
                stretches.append([])
            stretches[-1] += (waypoint for _, waypoint in own)
        return stretches

    def recognitions(self) -> int:
        return self.one("SELECT count(*) FROM links WHERE closes")

    def picture(self, patch: int) -> PatchImage:
        if not (picture := self._pictures.get(patch)):
            (stored,) = self.run("SELECT levels, worth FROM pictures WHERE patch = ?", patch)
            picture = PatchImage(*map(decoded, stored))
        self._remember(patch, picture)
        return picture

    def _remember(self, patch: int, picture: PatchImage) -> None:
        self._pictures.pop(patch, None)
        self._pictures[patch] = picture
        if len(self._pictures) > _CACHED_PICTURES:
            del self._pictures[next(iter(self._pictures))]
