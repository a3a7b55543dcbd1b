"""All that a dive builds up from its tracked frames: the map, the contacts, and the file that holds them."""

import math
import time
from array import array
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from edge.contacts.book import Contacts
from edge.frame import Frame
from edge.mapping.atlas import Atlas
from edge.mapping.lighting import Lighting
from edge.mapping.mosaic import Mosaic
from edge.mapping.patch import Easel, Patch, Picture, footprint
from edge.mapping.roll import Roll
from edge.mapping.survey_file import SurveyFile, Waypoint
from edge.navigation import Navigation
from edge.pose import Pose
from edge.rehearsal import rehearsal_frames
from edge.results import UNCORRECTED, Contact, Fix, Placed, Placing, Proposal
from edge.stream.controls import AddContact, EditContact, NewMosaic
from edge.tiles import TileKey, Window
from edge.timing import Timings

_FIRST_PATCH_FRAMES = 15  # of a new segment, so that it is joined soon even if the sonar hovers
_SAVE_PERIOD = 2.0
_TRACK_STEP, _MOST_POINTS = 0.02, 500  # in far ranges, and for a patch


class DrawnTile(NamedTuple):
    key: TileKey
    metres_per_px: float
    png: bytes


class TrackPart(NamedTuple):
    part: int
    segment: int
    points: list[tuple[float, float]]
    continues: bool


class Survey:
    def __init__(self, path: Path, threshold: float) -> None:
        """One that is there already is carried on. `threshold` is the score that proposals had to pass."""
        self.file = SurveyFile(path, create=True)
        self.roll = Roll(self.file)
        self.atlas = Atlas(self.file.picture, self.file.put_link)
        self.contacts = Contacts(threshold, self.roll.numbers)
        self.timings = Timings()
        self.placing = UNCORRECTED
        self._mosaic, self._lighting = Mosaic(self.atlas.patches, self._picture), Lighting()
        self._easel: Easel | None = None
        self._easel_picture: Picture | None = None  # None once it is out of date
        self._unplaced = self._unstored = False  # the easel: painted since the mosaic heard, and never stored
        self._origin = self._latest = Pose()  # the patch's pose by the tracker, and the sonar's in the patch
        self._frames_left = math.inf  # of the patch
        self._steps = array("d")  # for each frame: its patch, and its pose in that
        self._paths: dict[int, list[Pose]] = {}  # for each patch, enough of its poses to draw the track
        self._retraced: set[int] = set()
        self._unzoomed: set[TileKey] = set()
        self._next_save = 0.0
        self._poses = self.saved_poses = self.file.one("SELECT count(*) FROM poses")  # the latter on the disk
        self.next_segment: int = self.file.one("SELECT coalesce(max(segment) + 1, 0) FROM mosaics")
        if self.next_segment:
            self._take_up_stored()

    @property
    def undrawn(self) -> int:
        return len(self._mosaic.stale)

    def add(
        self, placed: Placed, proposals: list[Proposal], show: Callable[[int, Window], None] | None = None
    ) -> None:
        """The proposals are the last frame's. A frame without samples is only put on the track.

        `show` is given the segment and its mosaic about that frame, before any slower work is done.
        """
        for frame, fix in placed:
            patch = self._patch_for(frame, fix)
            with self.timings("mosaic"):
                pose, middle = self._origin.inverse() @ fix.pose, Pose(0.7 * patch.far)
                if self._easel and frame.samples.size:
                    travel = math.dist((pose @ middle)[:2], (self._latest @ middle)[:2])
                    self._easel.paint(frame, pose, self._lighting, travel)
                    self._easel_picture, self._unplaced = None, True
                expected = pose @ self._latest.inverse() @ pose
                self._latest, self._frames_left = pose, self._frames_left - 1
                self._trace(patch, pose)
                self._steps.extend((patch.number, *pose))
                waypoint = Waypoint(frame.time, pose, Navigation.of(frame.header))
                self.file.put_pose(patch.number, waypoint, fix.confidence)
                self._poses += 1
            if frame.assumed_metres_per_px:
                self.file.put_note("assumed_metres_per_px", frame.assumed_metres_per_px)
        if not (placed and self._easel and frame.samples.size):
            return
        if show:
            with self.timings("nearby"):
                self._place_easel()
                show(
                    patch.segment,
                    self._mosaic.around(patch.segment, (patch.pose @ pose).apply(footprint(frame))),
                )
        with self.timings("follow"):
            step = len(self._steps) // 4 - 1
            self.contacts.add(frame, self._fix(step), step, proposals)
        # The next frame would not fit, and need not wait for this.
        if self._frames_left <= 0 or not self._easel.holds(frame, expected):
            self._finish_patch()

    def drawing(self) -> Iterator[DrawnTile | None]:
        """Redraw the tiles that have changed, the latest first, and save.

        It yields after each short step, with the tile if that was one, so that frames can be added between.
        """
        self._place_easel()
        self.commit()  # contacts need not wait for the tiles
        for key in self._mosaic.due():
            del self._mosaic.stale[key]
            pitch = self._mosaic.pitches[key.segment]
            png = self.file.put_tile(0, key, pitch, self._mosaic.drawn(key))
            self._unzoomed.add(key)
            yield DrawnTile(key, pitch, png) if png else None
        self.commit()
        if time.monotonic() >= self._next_save:
            yield from self._saving()

    def draw(self) -> list[DrawnTile]:
        """All the tiles that have changed."""
        drawn = list(self.drawing())
        while self.undrawn:
            drawn += self.drawing()
        return list(filter(None, drawn))

    def changed_contacts(self) -> list[Contact]:
        self._save_contacts()
        return self.roll.changes()

    def changed_track(self) -> list[TrackPart]:
        parts = []
        for patch in (self.atlas.patches[number] for number in sorted(self._retraced)):
            places = (patch.pose @ pose for pose in self._paths[patch.number])
            points = [(round(x, 2), round(y, 2)) for x, y, _ in places]
            parts.append(TrackPart(patch.number, patch.segment, points, self.file.continues(patch.number)))
            self.file.put_track(patch, points)
        self._retraced = set()
        return parts

    def obey(self, control: NewMosaic | AddContact | EditContact) -> str | None:
        """Returns why it cannot, if so. After `NewMosaic`, the tracker must start a new stretch."""
        if isinstance(control, NewMosaic):
            self.end_track()
            self.atlas.first_to_join = len(self.atlas.patches)
            self.file.put_note("first_to_join", self.atlas.first_to_join)
            self.commit()
            return None
        self._store_easel()
        return self.roll.obey(control)

    def continue_stretch(self, last: Fix) -> None:
        """Let a tracker that never stopped go on in the stored survey. `last` is its fix of the last pose."""
        patch, self._origin = self.atlas.patches[-1], last.pose @ self._latest.inverse()
        self.placing = Placing(last.segment, patch.segment, patch.pose @ self._origin.inverse())

    def commit(self) -> None:
        if self._unstored:  # no pose or tile may reach the disk without its patch
            self._store_easel()
        self.file.commit()
        self.saved_poses = self._poses

    def end_track(self) -> None:
        """No more frames will come. Tiles and contacts may change a last time."""
        self._finish_patch()
        self._follow(self.atlas.fit())

    def close(self) -> None:
        """Finish whatever is left, and close the file."""
        self.end_track()
        self.changed_contacts()
        self.changed_track()
        self._next_save = math.inf
        self.draw()
        list(self._saving())
        self.file.close()

    def _saving(self) -> Iterator[None]:
        yield
        unzoomed, self._unzoomed, self._next_save = self._unzoomed, set(), time.monotonic() + _SAVE_PERIOD
        yield from self.file.redrawing_zoom_levels(unzoomed, self._mosaic.pitches)
        self._store_easel()
        yield
        self.commit()

    def _take_up_stored(self) -> None:
        """Tiles may have been waiting to be drawn when the run was cut short, so all are looked at again."""
        file, patches = self.file, self.file.patches()
        self.atlas.restore(patches, file.links())
        self.atlas.first_to_join = file.note("first_to_join", int) or 0
        self._mosaic.pitches.update(file.run("SELECT * FROM mosaics"))
        self._mosaic.stale.update(
            dict.fromkeys(key for each in self._mosaic.pitches for key in file.tile_keys(0, each))
        )
        for patch in patches:
            self._mosaic.place(patch)
            self._steps.extend((patch.number, *Pose()))
        for number, *pose in file.run("SELECT patch, x, y, yaw FROM poses ORDER BY rowid"):
            self._latest = Pose(*pose)
            self._trace(patches[number], self._latest)
        places = np.array([(*(patch.pose @ patch.middle)[:2], patch.segment) for patch in patches])
        for contact in (each for each in self.roll.listed() if each.sightings):
            apart = np.hypot(places[:, 0] - contact.x, places[:, 1] - contact.y)
            nearest = int(np.where(places[:, 2] == contact.segment, apart, np.inf).argmin())
            self.contacts.recall(contact, self._fix(nearest), nearest, patches[nearest].far)

    def _patch_for(self, frame: Frame, fix: Fix) -> Patch:
        easel, same_stretch = self._easel, fix.segment == self.placing.stretch
        if same_stretch and (
            not frame.samples.size or (easel and easel.holds(frame, self._origin.inverse() @ fix.pose))
        ):
            return self.atlas.patches[-1]
        self._finish_patch()
        self._frames_left = (
            math.inf
            if same_stretch or len(self.atlas.patches) == self.atlas.first_to_join
            else _FIRST_PATCH_FRAMES
        )
        if not same_stretch:
            self.placing = Placing(fix.segment, fix.segment)
        placed = self.placing.offset @ fix.pose
        self._easel = Easel(len(self.atlas.patches), self.placing.segment, placed, frame)
        self.atlas.add(self._easel.patch, self._latest)
        self._origin, self._latest, self._unstored = fix.pose, Pose(), True
        return self._easel.patch

    def _finish_patch(self) -> None:
        if not (easel := self._easel):
            return
        with self.timings("close loops"):
            self._store_easel()
            self._easel = None
            self._follow(self.atlas.finish())
            self.file.put_pitch(easel.patch.segment, self._mosaic.pitches[easel.patch.segment])
            self._save_contacts()
            self.file.commit()

    def _follow(self, moved: list[Patch]) -> None:
        for patch in moved:
            self._mosaic.place(patch)
            self.file.put_patch(patch)
            self.roll.follow(patch)
            self._retraced.add(patch.number)
        if moved:
            self.contacts.move(self._fix)
            latest = self.atlas.patches[-1]
            self.placing = Placing(self.placing.stretch, latest.segment, latest.pose @ self._origin.inverse())

    def _place_easel(self) -> None:
        if self._easel and self._unplaced:
            self._mosaic.place(self._easel.patch)
        self._unplaced = False

    def _store_easel(self) -> None:
        if not self._easel:
            return
        self._place_easel()
        patch, self._unstored = self._easel.patch, False
        self.file.put_picture(patch.number, self._picture(patch.number))
        self.file.put_patch(patch)
        self.file.put_pitch(patch.segment, self._mosaic.pitches[patch.segment])

    def _save_contacts(self) -> None:
        for contact in self.contacts.changes():
            self.roll.put(contact)

    def _trace(self, patch: Patch, pose: Pose) -> None:
        path = self._paths.setdefault(patch.number, [])
        if not path or (
            len(path) < _MOST_POINTS and math.dist(path[-1][:2], pose[:2]) > _TRACK_STEP * patch.far
        ):
            path.append(pose)
            self._retraced.add(patch.number)

    def _picture(self, number: int) -> Picture:
        if not (self._easel and self._easel.patch.number == number):
            return self.file.picture(number)
        self._easel_picture = self._easel_picture or self._easel.picture()
        return self._easel_picture

    def _fix(self, step: int) -> Fix:
        number, *pose = self._steps[4 * step : 4 * step + 4]
        patch = self.atlas.patches[int(number)]
        return Fix(*patch.pose @ Pose(*pose), patch.segment)


def rehearse() -> None:
    """Compile or load every kernel now, so that the map keeps up from the first frame."""
    with TemporaryDirectory(prefix="aris-edge-") as folder:
        survey = Survey(Path(folder) / "rehearsal", 0.5)
        for stretch, frame in enumerate(rehearsal_frames()[:2]):
            survey.add([(frame, Fix(0.0, 0.0, 0.0, stretch))], [], lambda *_: None)
        survey.end_track()
        survey.file.close()
