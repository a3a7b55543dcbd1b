"""Building a survey from tracked frames: the track, the pose graph, the mosaic and the contacts."""

import math
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from edge.aris.warmup import warmup_frames
from edge.core.config import GeoreferenceSettings
from edge.core.frame import Frame
from edge.core.ground import Ground, GroundHistory
from edge.core.navigation import Fix
from edge.core.pose import Pose
from edge.core.raster import Raster
from edge.core.results import UNCORRECTED, MapCorrection, Proposal, TrackedFrames, TrackedPose
from edge.mapping.contact_store import ContactStore
from edge.mapping.contacts.association import ContactAssociator
from edge.mapping.contacts.visit import Moment
from edge.mapping.dive_matching import DiveMap, matched_contacts
from edge.mapping.earlier_navigation import place_earlier_survey
from edge.mapping.fit_schedule import FitSchedule
from edge.mapping.layout import Layout
from edge.mapping.loop_closure import LoopCloser
from edge.mapping.observer import Observer
from edge.mapping.painter import Painter
from edge.mapping.patch import Observation
from edge.mapping.patch_builder import PatchBuilder
from edge.mapping.patch_odometry import PatchOdometry, uncertainty_after
from edge.mapping.regrounding import Regrounder
from edge.mapping.survey_file import SurveyFile
from edge.mapping.trajectory import Trajectory
from edge.messages.controls import ContactControl, NewMosaic
from edge.util.timing import Timings

_FIRST_PATCH_FRAMES = 15  # of a new segment, so that it is joined soon even if the sonar hovers

Show = Callable[[int, Raster], None]  # is given a segment, and part of its mosaic


class Survey:
    """Takes each tracked frame to the parts that build the map, and keeps them in step with the file."""

    def __init__(self, path: Path, threshold: float, start: GeoreferenceSettings | None = None) -> None:
        """One that is there already is carried on. `threshold` is the score that proposals had to pass."""
        self.file = SurveyFile(path, "create")
        place_earlier_survey(self.file)
        self.timings = Timings()
        self.correction = UNCORRECTED
        self._patches = self.file.patches()
        self.layout = Layout(self._patches, self.file)
        self.loop_closer = LoopCloser(self.layout, self.file)
        self.painter = Painter(self.file, self._patches)
        self.store = ContactStore(self.file)
        self.associator = ContactAssociator(threshold, self.store.numbers)
        self._schedule = FitSchedule(self.layout, self.file.cut_short)
        self._observer = Observer(start or GeoreferenceSettings(), list(self.file.observations()))
        self._regrounder = Regrounder(self.file)
        self._trajectory = Trajectory(self._patches)
        self._odometry: PatchOdometry | None = None  # of the latest patch
        self._origin = Pose()  # that patch's pose, by odometry
        self._previous = self._latest = Pose()  # the sonar's last two poses, in that patch
        self._frames_left = math.inf  # of that patch
        self._matched = len(self._patches)  # how many patches there were when contacts were last matched
        self._load_track(0)
        self._recall_contacts()

    def add(self, frames: TrackedFrames, proposals: list[Proposal], show: Show | None = None) -> None:
        """The proposals are the last frame's. A frame without samples is only put on the track.

        `show` is given the mosaic about that frame, before any slower work is done.
        """
        observations = []
        for frame, tracked in frames:
            if frame.aiding.history:
                self._reground(frame.aiding.history, frame.aiding.dive)
            self._choose_patch(frame, tracked)
            self._paint_and_record(frame, tracked)
            observations += self._observe(frame, tracked)
        if not frames:
            return
        if _shows_ground(frame):
            self._show_nearby(frame, show)
            self._associate(frame, proposals)
        self._fit(frame, observations)
        if _shows_ground(frame):
            self._finish_patch_if_full(frame)
        self._correct(self.correction.stretch)

    def continue_stretch(self, last: TrackedPose) -> None:
        """Let a tracker that never stopped go on in a stored survey, whose last pose it gave as `last`."""
        self._origin = last.pose @ self._latest.inverse()
        self._correct(last.segment)

    def obey(self, control: NewMosaic | ContactControl) -> str | None:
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
        self.associator.end_track()
        self._finish_patch()
        self._conclude()
        self._match_dive()
        self._conclude()  # whatever has just been joined

    def close(self) -> None:
        """Finish whatever is left, and close the file."""
        self.end_track()
        self.store_changes()
        self.painter.draw_all()
        self.file.close()

    def _choose_patch(self, frame: Frame, tracked: TrackedPose) -> None:
        same_stretch, pose = tracked.segment == self.correction.stretch, self._origin.inverse() @ tracked.pose
        if same_stretch:  # after a restart, nothing is known of the patch but its poses
            self._odometry = self._odometry or PatchOdometry(frame)
            self._odometry.add(frame, pose)
            if self.painter.holds(frame, pose) and self._odometry.holds(frame, tracked.reckoned):
                return
            self._finish_patch()
        else:
            self._start_stretch(tracked.segment, frame)
        may_join = not same_stretch and len(self._patches) > self.loop_closer.first_to_join
        self._frames_left = _FIRST_PATCH_FRAMES if may_join else math.inf
        self._start_patch(frame, tracked, self._odometry if same_stretch else None)

    def _start_stretch(self, stretch: int, first: Frame) -> None:
        self._finish_patch()
        if self._patches and first.aiding.dive != self._patches[-1].dive:
            self.end_track()
        elif self.correction.stretch in self.layout.fits:  # it is still a segment of its own
            self._conclude(only=self.correction.stretch)
        self._observer.start_stretch()
        self.correction = MapCorrection(stretch, stretch)

    def _conclude(self, only: int | None = None) -> None:
        """Give segments their final fit, and join those of one site that are on the Earth."""
        for segment in self._schedule.finish(only):
            if self.loop_closer.join_on_earth(segment):
                self._schedule.note_loop(segment)
        self._follow()

    def _match_dive(self) -> None:
        """Tie the dive that has just ended to earlier ones on its segment, by the objects that both saw."""
        if len(self._patches) == self._matched or not self._patches[-1].uncertainty:
            return
        self._matched, latest = len(self._patches), self._patches[-1]

        def mapped(dives: range) -> DiveMap:
            own = self.associator.landmarks(latest.segment, dives)
            patches = [
                each for each in self._patches if each.segment == latest.segment and each.dive in dives
            ]
            return DiveMap(
                [(each, self._patches[self._trajectory.patch_at(each.step)]) for each in own], patches
            )

        earlier, new = mapped(range(latest.dive)), mapped(range(latest.dive, latest.dive + 1))
        for constraint in matched_contacts(earlier, new, self.file.looks):
            self.layout.constrain(constraint)
            self._schedule.note_loop(latest.segment)

    def _start_patch(self, frame: Frame, tracked: TrackedPose, before: PatchOdometry | None) -> None:
        segment, pose = self.correction.segment, self.correction.offset @ tracked.pose
        builder = PatchBuilder(len(self._patches), segment, pose, frame)
        constraints = list(before.constraints(self._patches[-1])) if before else []
        if constraints and (uncertainty := self._patches[-1].uncertainty):  # until the next fit
            builder.patch.uncertainty = uncertainty_after(uncertainty, constraints)
        self.loop_closer.start(builder.patch, constraints[0].travel if constraints else 0.0, self._latest)
        self.layout.add(builder.patch)
        for constraint in constraints:
            self.layout.constrain(constraint)
        self.painter.start_patch(builder)
        self._regrounder.start_patch(builder.patch, frame)
        self._odometry, self._origin, self._latest = PatchOdometry(frame), tracked.pose, Pose()

    def _paint_and_record(self, frame: Frame, tracked: TrackedPose) -> None:
        with self.timings("mosaic"):
            self._previous, self._latest = self._latest, self._origin.inverse() @ tracked.pose
            if _shows_ground(frame):
                self.painter.paint(frame, self._latest, self._previous)
                self._patches[-1].textured |= not tracked.reckoned
            self._trajectory.add(self._patches[-1], self._latest)
            self.file.put_pose(self._patches[-1], self._latest, tracked, frame)
            self._frames_left -= 1

    def _observe(self, frame: Frame, tracked: TrackedPose) -> list[Observation]:
        if frame.aiding.surface != "seabed" or frame.geometry.scale_assumed:
            return []
        patch = self._patches[-1].number
        return list(self._observer.add(frame.time, frame.aiding, tracked.pose, patch, self._origin))

    def _fit(self, frame: Frame, observations: list[Observation]) -> None:
        for observation in observations:
            self.layout.observe(observation)
        navigated = bool(observations or frame.aiding.velocity is not None or self._patches[-1].uncertainty)
        has_new_fix = any(isinstance(each.reading, Fix) for each in observations)
        if self._schedule.is_due(frame.time, navigated, has_new_fix):
            with self.timings("navigate"):
                self._schedule.fit()
                self._follow()

    def _reground(self, history: GroundHistory, dive: int) -> None:
        """Correct what has been mapped so far for the altitude and tilt that have now been found."""
        self._finish_patch()
        if not (corrections := self._regrounder.correct(history, self._patches, dive)):
            return
        first, last_pose = min(corrections), self._origin @ self._latest
        self._trajectory.cut(first)
        self._load_track(first)
        self._origin, self._odometry = last_pose @ self._latest.inverse(), None

        def grounds(moment: Moment) -> tuple[Ground, Ground] | None:
            correction = corrections.get(self._trajectory.patch_at(moment.step))
            return correction.grounds_at(moment.time) if correction else None

        self.associator.reground(self._trajectory.first_steps[first], grounds)
        self.loop_closer.forget_textures()
        self.painter.forget_images()
        self.layout.reload(moved=range(first, len(self._patches)))
        self._schedule.note_loop(self._patches[-1].segment)
        self._follow()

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
                self.layout.note(self._patches[-1])
                if self.loop_closer.finish():
                    self._schedule.note_loop(self._patches[-1].segment)
                self._schedule.after_patch()
                self._follow()
                self._store_contacts()
                self.file.commit()

    def _follow(self) -> None:
        """Bring tiles, contacts and the track to where the layout now has their patches."""
        moved, restated = self.layout.take_changes()
        if not (changed := moved | restated):
            return
        for patch in (self._patches[number] for number in sorted(changed)):
            (self.painter.move if patch.number in moved else self.painter.restate)(patch)
            self.store.follow(patch)
        track = self._trajectory
        track.changed |= moved
        self.associator.move(
            track.on_map, track.first_steps[min(changed)], lambda step: track.patch_at(step) in changed
        )
        self._correct(self.correction.stretch)

    def _correct(self, stretch: int) -> None:
        patch, sonar = self._patches[-1], self._trajectory.on_map(len(self._trajectory) - 1)
        offset, placement = patch.pose @ self._origin.inverse(), self.layout.placement(patch.segment)
        contacts = self.associator.in_view(sonar, patch.far)
        self.correction = MapCorrection(
            stretch, patch.segment, offset, placement, patch.uncertainty, contacts
        )

    def _load_track(self, first_patch: int) -> None:
        for patch, pose in self.file.poses_in_patches(first_patch):
            self._trajectory.add(self._patches[patch], pose)
            self._latest = pose

    def _store_contacts(self) -> None:
        for contact in self.associator.changes():
            self.store.put(contact)

    def _recall_contacts(self) -> None:
        """Each stored one will move along with the patch nearest to it."""
        x, y, segments = np.reshape([(*each.centre, each.segment) for each in self._patches], (-1, 3)).T
        for contact in (each for each in self.file.stored_contacts() if each.sightings):
            distances = np.where(segments == contact.segment, np.hypot(x - contact.x, y - contact.y), np.inf)
            patch = self._patches[distances.argmin()]
            step = self._trajectory.first_steps[patch.number]
            self.associator.recall(contact, self._trajectory.on_map(step), step, patch.far)


def _shows_ground(frame: Frame) -> bool:
    return bool(frame.samples.size) and not frame.aiding.in_open_water


def warm_up_survey() -> None:
    """Compile or load every kernel now, so that the map keeps up from the first frame."""
    with TemporaryDirectory(prefix="aris-edge-") as folder:
        survey = Survey(Path(folder) / "warm-up", 0.5)
        for stretch, frame in enumerate(warmup_frames()[:2]):
            survey.add([(frame, TrackedPose(0.0, 0.0, 0.0, stretch))], [], lambda *_: None)
        survey.end_track()
        survey.file.close()
