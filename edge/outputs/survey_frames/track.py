"""A survey's frames as arrays, with where each lies on the finished map."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from edge.core.frame import ARIS_FRAME_RATE
from edge.core.ground import Ground
from edge.core.pose import Pose, rotated
from edge.core.results import MapCorrection, TrackedPose
from edge.mapping.patch import Patch, PatchImage
from edge.mapping.survey_file import NAME, SurveyFile
from edge.util.errors import UserError

_LONGEST_INTERVAL = 1.0  # seconds. A longer one is a pause.


class PlayedTrack:
    """Holds the track in memory. It keeps no connection to the file, so any thread may use it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._state = folder, _state(folder)
        with self._file() as file:
            self.rows, self.recordings, self.info = file.pose_array(), file.recordings(), file.run_info
            self.digests, windows = file.digests(), file.windows()
            self._read_layout(file)
        self.times = self.rows["time"]
        self.dives = np.array([each.dive for each in self._patches], int)[self.rows["patch"]]
        self._window_starts = np.array([first for first, _ in windows], int)
        self._windows = np.array([*(window for _, window in windows), [np.nan] * 4], float)

    def __len__(self) -> int:
        return len(self.rows)

    def refresh(self) -> None:
        """Follow the file, in which a position that is given later can move patches."""
        if (state := _state(self.folder)) != self._state:
            with self._file() as file:
                self._read_layout(file)
            self._state = state

    def patch(self, number: int) -> Patch:
        return self._patches[self.rows["patch"][number]]

    def patch_image(self, number: int) -> PatchImage | None:
        """None where a run that was cut short had not saved it."""
        with self._file() as file:
            try:
                return file.image(self.patch(number).number)
            except ValueError:
                return None

    def pose_in_patch(self, number: int) -> Pose:
        return Pose(*self.rows[list(Pose._fields)][number].item())

    def pose(self, number: int) -> TrackedPose:
        patch, row = self.patch(number), self.rows[number]
        confidence, reckoned = float(row["confidence"]), bool(row["reckoned"])
        own = TrackedPose(*self.pose_in_patch(number), patch.number, confidence, reckoned)
        placement = self._placements.get(patch.segment)
        return MapCorrection(patch.number, patch.segment, patch.pose, placement, patch.uncertainty).on_map(
            own
        )

    def ground(self, number: int) -> Ground | None:
        """The seabed that it was mapped on. Formats 1 and 2 did not keep it."""
        values = self.rows[list(Ground._fields)][number].item()
        return None if np.isnan(values[0]) else Ground(*values)

    def windows(self, numbers: np.ndarray) -> np.ndarray:
        """A row of a `Window`'s fields for each frame. It is NaN in formats 1 to 3."""
        return self._windows[np.searchsorted(self._window_starts, numbers, "right") - 1]

    def interval(self, number: int) -> float:
        """Where the next frame comes after a pause or never, it is that of the frame before."""
        for first in (number, number - 1):
            if 0 <= first < len(self) - 1 and self.dives[first] == self.dives[first + 1]:
                seconds = float(self.times[first + 1] - self.times[first])
                if seconds > 0:
                    return round(min(seconds, _LONGEST_INTERVAL), 6)
        return 1 / ARIS_FRAME_RATE

    def near(self, segment: int, place: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
        """The frames within `reach` far ranges of a place, and where that lies in the frame of each."""
        x, y, yaw, far, segments = self._layout.T
        in_patches, patches = rotated(place - np.column_stack([x, y]), -yaw), self.rows["patch"]
        offsets = in_patches[patches] - np.column_stack([self.rows["x"], self.rows["y"]])
        limits = np.where(segments == segment, reach * far, -1)
        numbers = np.flatnonzero(np.hypot(*offsets.T) <= limits[patches])
        return numbers, rotated(offsets[numbers], -self.rows["yaw"][numbers])

    def _read_layout(self, file: SurveyFile) -> None:
        self._patches = file.patches()
        self._layout = np.reshape([(*each.pose, each.far, each.segment) for each in self._patches], (-1, 5))
        self._placements = {segment: fit.placement for segment, fit in file.earth_fits().items()}

    @contextmanager
    def _file(self) -> Iterator[SurveyFile]:
        try:
            with closing(SurveyFile(self.folder / NAME)) as file:
                yield file
        except sqlite3.Error as error:
            raise UserError(f"cannot read the survey in {self.folder}: {error}") from None


def _state(folder: Path) -> list[int]:
    """It changes whenever the survey is written to. A mere reader leaves an empty log."""
    files = (folder / NAME, folder / f"{NAME}-wal")
    return [file.stat().st_mtime_ns for file in files if file.exists() and file.stat().st_size]
