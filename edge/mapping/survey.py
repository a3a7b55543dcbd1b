"""All that a dive builds up from its tracked frames: the map, the contacts, and the file that holds them."""

import math
import time
from array import array
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from edge.aris.warmup import warmup_frames
from edge.core.frame import Frame
from edge.core.navigation import Navigation
from edge.core.pose import Pose
from edge.core.results import UNCORRECTED, Contact, MapCorrection, Proposal, TrackedFrames, TrackedPose
from edge.core.tiles import Raster, TileKey
from edge.mapping.contact_store import ContactStore
from edge.mapping.contacts.association import ContactAssociator
from edge.mapping.lighting import Lighting
from edge.mapping.loop_closure import LoopCloser
from edge.mapping.mosaic import Mosaic
from edge.mapping.patch import Patch, PatchBuilder, PatchImage, footprint
from edge.mapping.survey_file import SurveyFile, Waypoint
from edge.messages.controls import AddContact, EditContact, NewMosaic
from edge.util.timing import Timings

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
        self.contact_store = ContactStore(self.file)
        self.loop_closer = LoopCloser(self.file.picture, self.file.put_constraint)
        self.contacts = ContactAssociator(threshold, self.contact_store.numbers)
        self.timings = Timings()
        self.correction = UNCORRECTED
        self._mosaic, self._lighting = Mosaic(self.loop_closer.patches, self._picture), Lighting()
        self._builder: PatchBuilder | None = None
        self._builder_picture: PatchImage | None = None  # None once it is out of date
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
        self,
        placed: TrackedFrames,
        proposals: list[Proposal],
        show: Callable[[int, Raster], None] | None = None,
    ) -> None:
        """The proposals are the last frame's. A frame without samples is only put on the track.

        `show` is given the segment and its mosaic about that frame, before any slower work is done.
        """
        for frame, tracked in placed:
            patch = self._patch_for(frame, tracked)
            with self.timings("mosaic"):
                pose, middle = self._origin.inverse() @ tracked.pose, Pose(0.7 * patch.far)
                if self._builder and frame.samples.size:
                    travel = math.dist((pose @ middle)[:2], (self._latest @ middle)[:2])
                    self._builder.paint(frame, pose, self._lighting, travel)
                    self._builder_picture, self._unplaced = None, True
                expected = pose @ self._latest.inverse() @ pose
                self._latest, self._frames_left = pose, self._frames_left - 1
                self._trace(patch, pose)
                self._steps.extend((patch.number, *pose))
                waypoint = Waypoint(frame.time, pose, Navigation.of(frame.header))
                self.file.put_pose(patch.number, waypoint, tracked.confidence)
                self._poses += 1
            if frame.assumed_metres_per_px:
                self.file.put_note("assumed_metres_per_px", frame.assumed_metres_per_px)
        if not (placed and self._builder and frame.samples.size):
            return
        if show:
            with self.timings("nearby"):
                self._place_builder()
                show(
                    patch.segment,
                    self._mosaic.around(patch.segment, (patch.pose @ pose).apply(footprint(frame))),
                )
        with self.timings("follow"):
            step = len(self._steps) // 4 - 1
            self.contacts.add(frame, self._tracked(step), step, proposals)
        # The next frame would not fit, and need not wait for this.
        if self._frames_left <= 0 or not self._builder.holds(frame, expected):
            self._finish_patch()

    def drawing(self) -> Iterator[DrawnTile | None]:
        """Redraw the tiles that have changed, the latest first, and save.

        It yields after each short step, with the tile if that was one, so that frames can be added between.
        """
        self._place_builder()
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
        return self.contact_store.changes()

    def changed_track(self) -> list[TrackPart]:
        parts = []
        for patch in (self.loop_closer.patches[number] for number in sorted(self._retraced)):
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
            self.loop_closer.first_to_join = len(self.loop_closer.patches)
            self.file.put_note("first_to_join", self.loop_closer.first_to_join)
            self.commit()
            return None
        self._store_builder()
        return self.contact_store.obey(control)

    def continue_stretch(self, last: TrackedPose) -> None:
        """Let a tracker that never stopped go on in the stored survey. `last` is its fix of the last pose."""
        patch, self._origin = self.loop_closer.patches[-1], last.pose @ self._latest.inverse()
        self.correction = MapCorrection(last.segment, patch.segment, patch.pose @ self._origin.inverse())

    def commit(self) -> None:
        if self._unstored:  # no pose or tile may reach the disk without its patch
            self._store_builder()
        self.file.commit()
        self.saved_poses = self._poses

    def end_track(self) -> None:
        """No more frames will come. Tiles and contacts may change a last time."""
        self._finish_patch()
        self._follow(self.loop_closer.fit())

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
        self._store_builder()
        yield
        self.commit()

    def _take_up_stored(self) -> None:
        """Tiles may have been waiting to be drawn when the run was cut short, so all are looked at again."""
        file, patches = self.file, self.file.patches()
        self.loop_closer.restore(patches, file.constraints())
        self.loop_closer.first_to_join = file.note("first_to_join", int) or 0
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
        for contact in (each for each in self.contact_store.listed() if each.sightings):
            apart = np.hypot(places[:, 0] - contact.x, places[:, 1] - contact.y)
            nearest = int(np.where(places[:, 2] == contact.segment, apart, np.inf).argmin())
            self.contacts.recall(contact, self._tracked(nearest), nearest, patches[nearest].far)

    def _patch_for(self, frame: Frame, tracked: TrackedPose) -> Patch:
        builder, same_stretch = self._builder, tracked.segment == self.correction.stretch
        if same_stretch and (
            not frame.samples.size
            or (builder and builder.holds(frame, self._origin.inverse() @ tracked.pose))
        ):
            return self.loop_closer.patches[-1]
        self._finish_patch()
        self._frames_left = (
            math.inf
            if same_stretch or len(self.loop_closer.patches) == self.loop_closer.first_to_join
            else _FIRST_PATCH_FRAMES
        )
        if not same_stretch:
            self.correction = MapCorrection(tracked.segment, tracked.segment)
        placed = self.correction.offset @ tracked.pose
        self._builder = PatchBuilder(len(self.loop_closer.patches), self.correction.segment, placed, frame)
        self.loop_closer.add(self._builder.patch, self._latest)
        self._origin, self._latest, self._unstored = tracked.pose, Pose(), True
        return self._builder.patch

    def _finish_patch(self) -> None:
        if not (builder := self._builder):
            return
        with self.timings("close loops"):
            self._store_builder()
            self._builder = None
            self._follow(self.loop_closer.finish())
            self.file.put_pitch(builder.patch.segment, self._mosaic.pitches[builder.patch.segment])
            self._save_contacts()
            self.file.commit()

    def _follow(self, moved: list[Patch]) -> None:
        for patch in moved:
            self._mosaic.place(patch)
            self.file.put_patch(patch)
            self.contact_store.follow(patch)
            self._retraced.add(patch.number)
        if moved:
            self.contacts.move(self._tracked)
            latest = self.loop_closer.patches[-1]
            self.correction = MapCorrection(
                self.correction.stretch, latest.segment, latest.pose @ self._origin.inverse()
            )

    def _place_builder(self) -> None:
        if self._builder and self._unplaced:
            self._mosaic.place(self._builder.patch)
        self._unplaced = False

    def _store_builder(self) -> None:
        if not self._builder:
            return
        self._place_builder()
        patch, self._unstored = self._builder.patch, False
        self.file.put_picture(patch.number, self._picture(patch.number))
        self.file.put_patch(patch)
        self.file.put_pitch(patch.segment, self._mosaic.pitches[patch.segment])

    def _save_contacts(self) -> None:
        for contact in self.contacts.changes():
            self.contact_store.put(contact)

    def _trace(self, patch: Patch, pose: Pose) -> None:
        path = self._paths.setdefault(patch.number, [])
        if not path or (
            len(path) < _MOST_POINTS and math.dist(path[-1][:2], pose[:2]) > _TRACK_STEP * patch.far
        ):
            path.append(pose)
            self._retraced.add(patch.number)

    def _picture(self, number: int) -> PatchImage:
        if not (self._builder and self._builder.patch.number == number):
            return self.file.picture(number)
        self._builder_picture = self._builder_picture or self._builder.picture()
        return self._builder_picture

    def _tracked(self, step: int) -> TrackedPose:
        number, *pose = self._steps[4 * step : 4 * step + 4]
        patch = self.loop_closer.patches[int(number)]
        return TrackedPose(*patch.pose @ Pose(*pose), patch.segment)


def warm_up_survey() -> None:
    """Compile or load every kernel now, so that the map keeps up from the first frame."""
    with TemporaryDirectory(prefix="aris-edge-") as folder:
        survey = Survey(Path(folder) / "rehearsal", 0.5)
        for stretch, frame in enumerate(warmup_frames()[:2]):
            survey.add([(frame, TrackedPose(0.0, 0.0, 0.0, stretch))], [], lambda *_: None)
        survey.end_track()
        survey.file.close()
