"""Building a survey from tracked frames: the track, the pose graph, the mosaic and the contacts."""

import math
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from edge.aris.warmup import warmup_frames
from edge.core.frame import Frame
from edge.core.pose import Pose
from edge.core.raster import Raster
from edge.core.results import UNCORRECTED, MapCorrection, Proposal, TrackedFrames, TrackedPose
from edge.mapping.contact_store import ContactStore
from edge.mapping.contacts.association import ContactAssociator
from edge.mapping.loop_closure import LoopCloser
from edge.mapping.painter import Painter
from edge.mapping.patch import Patch
from edge.mapping.patch_builder import PatchBuilder
from edge.mapping.survey_file import SurveyFile
from edge.mapping.trajectory import Trajectory
from edge.messages.controls import AddContact, EditContact, NewMosaic
from edge.util.timing import Timings

_FIRST_PATCH_FRAMES = 15  # of a new segment, so that it is joined soon even if the sonar hovers

Show = Callable[[int, Raster], None]  # is given a segment, and part of its mosaic


class Survey:
    """Takes each tracked frame to the parts that build the map, and keeps them in step with the file."""

    def __init__(self, path: Path, threshold: float) -> None:
        """One that is there already is carried on. `threshold` is the score that proposals had to pass."""
        self.file = SurveyFile(path, "create")
        self.timings = Timings()
        self.correction = UNCORRECTED
        self._patches = self.file.patches()
        self.loop_closer = LoopCloser(self._patches, self.file)
        self.painter = Painter(self.file, self._patches)
        self.store = ContactStore(self.file)
        self.associator = ContactAssociator(threshold, self.store.numbers)
        self._trajectory = Trajectory(self._patches)
        self._origin = Pose()  # the latest patch's pose, by the tracker
        self._previous = self._latest = Pose()  # the sonar's last two poses, in that patch
        self._frames_left = math.inf  # of that patch
        for patch, pose in self.file.poses_in_patches():
            self._trajectory.add(self._patches[patch], pose)
            self._latest = pose
        self._recall_contacts()

    def add(self, frames: TrackedFrames, proposals: list[Proposal], show: Show | None = None) -> None:
        """The proposals are the last frame's. A frame without samples is only put on the track.

        `show` is given the mosaic about that frame, before any slower work is done.
        """
        for frame, tracked in frames:
            self._choose_patch(frame, tracked)
            self._paint_and_record(frame, tracked)
        if frames and frame.samples.size:
            self._show_nearby(frame, show)
            self._associate(frame, proposals)
            self._finish_patch_if_full(frame)

    def continue_stretch(self, last: TrackedPose) -> None:
        """Let a tracker that never stopped go on in a stored survey, whose last pose it gave as `last`."""
        self._origin = last.pose @ self._latest.inverse()
        self._correct(last.segment)

    def obey(self, control: NewMosaic | AddContact | EditContact) -> str | None:
        """Returns why it cannot, if so. After `NewMosaic`, the tracker must start a new stretch."""
        if not isinstance(control, NewMosaic):
            self.painter.store_patch()
            return self.store.obey(control)
        self.end_track()
        self.loop_closer.start_new_mosaic()
        self.painter.commit()
        return None

    def store_changes(self) -> None:
        """Put the contacts and the parts of the track that have changed into the file."""
        self._store_contacts()
        for patch, points in self._trajectory.changed_parts():
            self.file.put_track(patch, points)

    def end_track(self) -> None:
        """No more frames will come. Tiles and contacts may change a last time."""
        self._finish_patch()
        self._follow(self.loop_closer.fit())

    def close(self) -> None:
        """Finish whatever is left, and close the file."""
        self.end_track()
        self.store_changes()
        self.painter.draw_all()
        self.file.close()

    def _choose_patch(self, frame: Frame, tracked: TrackedPose) -> None:
        same_stretch, pose = tracked.segment == self.correction.stretch, self._origin.inverse() @ tracked.pose
        if same_stretch and (not frame.samples.size or self.painter.holds(frame, pose)):
            return
        self._finish_patch()
        may_join = not same_stretch and len(self._patches) > self.loop_closer.first_to_join
        self._frames_left = _FIRST_PATCH_FRAMES if may_join else math.inf
        if not same_stretch:
            self.correction = MapCorrection(tracked.segment, tracked.segment)
        _, segment, offset = self.correction
        self.painter.start_patch(
            builder := PatchBuilder(len(self._patches), segment, offset @ tracked.pose, frame)
        )
        self.loop_closer.add(builder.patch, self._latest)
        self._origin = tracked.pose
        self._latest = Pose()

    def _paint_and_record(self, frame: Frame, tracked: TrackedPose) -> None:
        with self.timings("mosaic"):
            self._previous, self._latest = self._latest, self._origin.inverse() @ tracked.pose
            if frame.samples.size:
                self.painter.paint(frame, self._latest, self._previous)
            self._trajectory.add(self._patches[-1], self._latest)
            self.file.put_pose(self._patches[-1], self._latest, tracked.confidence, frame)
            self._frames_left -= 1

    def _show_nearby(self, frame: Frame, show: Show | None) -> None:
        if show:
            with self.timings("nearby"):
                show(self._patches[-1].segment, self.painter.nearby(frame, self._patches[-1], self._latest))

    def _associate(self, frame: Frame, proposals: list[Proposal]) -> None:
        with self.timings("follow"):
            step = len(self._trajectory) - 1
            self.associator.add(frame, self._trajectory.on_map(step), step, proposals)

    def _finish_patch_if_full(self, frame: Frame) -> None:
        """If the next frame would not fit, it need not wait for this."""
        expected = self._latest @ self._previous.inverse() @ self._latest
        if self._frames_left <= 0 or not self.painter.holds(frame, expected):
            self._finish_patch()

    def _finish_patch(self) -> None:
        if self.painter.builder:
            with self.timings("close loops"):
                self.painter.finish_patch()
                self._follow(self.loop_closer.finish())
                self._store_contacts()
                self.file.commit()

    def _follow(self, moved: list[Patch]) -> None:
        for patch in moved:
            self.painter.move(patch)
            self.store.follow(patch)
            self._trajectory.changed.add(patch.number)
        if moved:
            self.associator.move(self._trajectory.on_map)
            self._correct(self.correction.stretch)

    def _correct(self, stretch: int) -> None:
        latest = self._patches[-1]
        self.correction = MapCorrection(stretch, latest.segment, latest.pose @ self._origin.inverse())

    def _store_contacts(self) -> None:
        for contact in self.associator.changes():
            self.store.put(contact)

    def _recall_contacts(self) -> None:
        """Each stored one will move along with the patch nearest to it."""
        x, y, segments = np.reshape([(*each.centre, each.segment) for each in self._patches], (-1, 3)).T
        for contact in (each for each in self.file.contacts() if each.sightings):
            distances = np.where(segments == contact.segment, np.hypot(x - contact.x, y - contact.y), np.inf)
            patch = self._patches[distances.argmin()]
            step = self._trajectory.first_steps[patch.number]
            self.associator.recall(contact, self._trajectory.on_map(step), step, patch.far)


def warm_up_survey() -> None:
    """Compile or load every kernel now, so that the map keeps up from the first frame."""
    with TemporaryDirectory(prefix="aris-edge-") as folder:
        survey = Survey(Path(folder) / "warm-up", 0.5)
        for stretch, frame in enumerate(warmup_frames()[:2]):
            survey.add([(frame, TrackedPose(0.0, 0.0, 0.0, stretch))], [], lambda *_: None)
        survey.end_track()
        survey.file.close()
