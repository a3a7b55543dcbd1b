"""The survey file's track: each frame's pose, and the seabed that it was mapped on."""

import math
import sqlite3
from collections.abc import Callable
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec import msgpack

from edge.core.frame import Basis, Frame, FramePlace, Window
from edge.core.ground import Ground
from edge.core.navigation import Navigation
from edge.core.pose import Pose
from edge.core.results import TrackedPose
from edge.mapping.patch import Patch
from edge.mapping.survey_file.database import Database, pose_in
from edge.sources.digest import InputDigest

_FRAMES_NAVIGATION = Navigation._fields[:4]  # that `poses` keeps
_COUNTS = "patch", "recording", "frame", "reckoned"
_MEASURES = "time", *Pose._fields, "confidence", *Ground._fields
CONTINUES = "patch IN (SELECT second FROM links WHERE NOT closes) AS continues"


class Segment(NamedTuple):
    """A part of the map with a frame of reference and a mosaic of its own."""

    number: int
    frames: int
    metres_per_px: float


class Waypoint(NamedTuple):
    """A frame on the track."""

    time: float
    pose: Pose  # in its segment
    navigation: Navigation
    patch: int
    place: FramePlace | None
    ground: Ground | None  # that it was mapped on. Formats 1 and 2 did not keep it.


class GroundUse(NamedTuple):
    """The altitudes, or the tilts, that came about in one way."""

    basis: Basis
    frames: int
    least: float
    most: float


class TrackTables(Database):
    """Reads and writes the poses."""

    _window: Window | None = None  # of the latest pose that was put

    def put_pose(self, patch: Patch, pose: Pose, tracked: TrackedPose, frame: Frame) -> None:
        """The pose is in the patch's frame."""
        values = {
            f"{name}_deg": getattr(frame.navigation, name) for name in _FRAMES_NAVIGATION
        } | pose._asdict()
        values |= _ground(frame) | {"depth": frame.aiding.depth, "reckoned": tracked.reckoned}
        if frame.place:
            values.update(recording=self._recording(frame.place.recording), frame=frame.place.frame)
        self._put("poses", patch=patch.number, time=frame.time, confidence=tracked.confidence, **values)
        if (window := Window.of(frame.geometry).rounded()) != self._window:
            self._put("windows", pose=self.poses, **window._asdict())
        self.poses, self._window = self.poses + 1, window
        if frame.assumed_metres_per_px:
            self.put_note("assumed_metres_per_px", frame.assumed_metres_per_px)

    def poses_in_patches(self, first: int = 0, last: float = math.inf) -> list[tuple[int, Pose]]:
        query = "SELECT patch, x, y, yaw FROM poses WHERE patch BETWEEN ? AND ? ORDER BY patch, rowid"
        return [(row["patch"], pose_in(row)) for row in self._run(query, first, last)]

    def pose_array(self) -> np.ndarray:
        """Every frame in the order of mapping, with its pose in its patch. What is not kept is 0 or NaN."""
        columns = ", ".join([*(f"coalesce({name}, 0)" for name in _COUNTS), *_MEASURES])
        rows = self._connection.execute(f"SELECT {columns} FROM poses ORDER BY rowid")
        fields = [(name, int if name in _COUNTS else float) for name in (*_COUNTS, *_MEASURES)]
        return np.fromiter(map(tuple, rows), fields)

    def recordings(self) -> dict[int, str]:
        """Each one's path at the time, by its number, which counts from 1."""
        return {row["id"]: str(row["path"]) for row in self._run("SELECT id, path FROM recordings")}

    def digests(self) -> dict[int, InputDigest]:
        """By the recording's number, where it could be read as it was mapped. Formats 1 to 3 have none."""
        return {number: InputDigest(*rest) for number, *rest in self._run("SELECT * FROM digests")}

    def windows(self) -> list[tuple[int, Window]]:
        """Each that the sonar had, with the first frame that had it. Formats 1 to 3 did not keep them."""
        return [(first, Window(*rest)) for first, *rest in self._run("SELECT * FROM windows ORDER BY pose")]

    def grounded_poses(self, patch: int) -> list[tuple[float, Pose, Ground]]:
        """Each frame's time, its pose in the patch, and the seabed that it was mapped on."""
        rows = self._run("SELECT * FROM poses WHERE patch = ? ORDER BY rowid", patch)
        return [
            (row["time"], pose_in(row), Ground._make(row[name] for name in Ground._fields)) for row in rows
        ]

    def reground_patch(
        self, patch: int, change: Callable[[float, Pose], Pose], frame_at: Callable[[float], Frame]
    ) -> None:
        """Change every pose in a patch, and give each the seabed of a frame. Both go by its time."""
        for table in ("poses", "observations"):
            for row in self._run(f"SELECT rowid, time, x, y, yaw FROM {table} WHERE patch = ?", patch):
                values = change(row["time"], pose_in(row))._asdict()
                values |= _ground(frame_at(row["time"])) if table == "poses" else {}
                columns = ", ".join(f"{name} = ?" for name in values)
                self._run(f"UPDATE {table} SET {columns} WHERE rowid = ?", *values.values(), row["rowid"])

    def ground_use(self, name: Literal["altitude", "tilt"]) -> list[GroundUse]:
        """The commonest first. Formats 1 and 2 did not keep these."""
        query = f"""SELECT {name}_basis, count(*), min({name}), max({name}) FROM poses
            WHERE {name}_basis NOT NULL GROUP BY 1 ORDER BY 2 DESC"""
        return [GroundUse(*row) for row in self._run(query)]

    def reckoned_count(self) -> int:
        return self._one("SELECT count(*) FROM poses WHERE reckoned")

    def first_time(self, patch: int) -> float:
        return self._one("SELECT min(time) FROM poses WHERE patch = ?", patch)

    def track(self, segment: int) -> list[Waypoint]:
        return [waypoint for stretch in self.stretches(segment) for waypoint in stretch]

    def stretches(self, segment: int) -> list[list[Waypoint]]:
        """The track, parted where tracking broke off. How the sonar got from one to the next is unknown."""
        query = f"""SELECT poses.*, path, {CONTINUES}, patches.x AS x0, patches.y AS y0, patches.yaw AS yaw0
            FROM patches JOIN poses ON patch = number LEFT JOIN recordings ON recording = id
            WHERE segment = ? ORDER BY number, poses.rowid"""
        stretches: list[list[Waypoint]] = []
        rows = self._connection.execute(query, [segment])
        for (_, continues), own in groupby(rows, lambda row: (row["patch"], row["continues"])):
            if not (stretches and continues):
                stretches.append([])
            stretches[-1] += map(_waypoint, own)
        return stretches

    def put_track(self, patch: Patch, points: list[tuple[float, float]]) -> None:
        self._put("tracks", patch=patch.number, segment=patch.segment, points=msgpack.encode(points))

    def segments(self) -> list[Segment]:
        """The one with most frames first."""
        query = """SELECT segment AS number, count(*) AS frames, mosaics.metres_per_px AS metres_per_px
            FROM poses JOIN patches ON patch = patches.number JOIN mosaics USING(segment)
            GROUP BY segment ORDER BY frames DESC, segment"""
        return [Segment(**row) for row in self._run(query)]

    def _recording(self, path: str) -> int:
        """Its number. A new one is given the next."""
        if not (number := self._one("SELECT id FROM recordings WHERE path = ?", path)):
            self._put("recordings", path=path)
            number = self._one("SELECT max(id) FROM recordings")
            if digest := InputDigest.of(Path(path)):
                self._put("digests", recording=number, **digest._asdict())
        return number


def _ground(frame: Frame) -> dict[str, Any]:
    """The altitude and tilt that the frame was mapped with. A value that could not be used is assumed."""
    altitude, tilt, slope = Ground.under(frame)
    return {
        "altitude": altitude,
        "altitude_basis": frame.altitude_basis if altitude else "assumed",
        "tilt": tilt,
        "slope": slope,
        "tilt_basis": frame.tilt_basis if altitude and tilt == frame.tilt else "assumed",
    }


def _waypoint(row: sqlite3.Row) -> Waypoint:
    pose = Pose(row["x0"], row["y0"], row["yaw0"]) @ pose_in(row)
    navigation = Navigation(*(row[f"{name}_deg"] for name in _FRAMES_NAVIGATION))
    place = row["path"] and FramePlace(row["path"], row["frame"])
    ground = None if row["altitude"] is None else Ground._make(row[name] for name in Ground._fields)
    return Waypoint(row["time"], pose, navigation, row["patch"], place, ground)
