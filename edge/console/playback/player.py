"""The one object through which the console plays a survey back."""

import math
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from edge.console.playback.answers import DiveFrames, FanPicture, PlayedFrame, Timeline
from edge.core.frame import Window
from edge.core.ground import Ground
from edge.outputs.survey_frames.frame_lines import FrameLines
from edge.outputs.survey_frames.originals import MissingFrame, Originals
from edge.outputs.survey_frames.sight import Pass, Sight
from edge.outputs.survey_frames.track import PlayedTrack
from edge.util.errors import UserError

if TYPE_CHECKING:
    from edge.console.playback.pictures import DenoisedPictures


class Playback:
    """Plays the survey in a folder, without writing there. Any thread may call it.

    Each part is loaded when it is first needed, and so are the modules that draw, which load kernels.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._lock, self._denoiser_lock = threading.RLock(), threading.Lock()
        self._loaded: tuple[PlayedTrack, Sight] | None = None
        self._opened: tuple[FrameLines, Originals] | None = None
        self._denoised: DenoisedPictures | None = None

    def timeline(self) -> Timeline:
        dives = self._track()[0].dives
        firsts, lasts = (
            np.flatnonzero(np.diff(dives, **{end: -1})).tolist() for end in ("prepend", "append")
        )
        return Timeline(len(dives), list(map(DiveFrames, dives[firsts].tolist(), firsts, lasts)))

    def frame(self, number: int) -> PlayedFrame:
        from edge.stages.view import field_of_view

        (track, _), (lines, originals) = self._track(number), self._recordings()
        view, missing = None, None
        try:
            view = field_of_view(originals.frame(number))
        except MissingFrame as error:
            missing = error
        return PlayedFrame(
            number=number,
            time=float(track.times[number]),
            dive=int(track.dives[number]),
            interval=track.interval(number),
            pose=track.pose(number),
            proposals=lines.proposals(number),
            view=view,
            missing=str(missing) if missing else None,
            can_locate=bool(missing and missing.can_locate),
        )

    def picture(self, number: int, view: Literal["raw", "preview"]) -> FanPicture:
        from edge.console.playback.pictures import DenoisedPictures, fan_picture

        if view not in ("raw", "preview"):
            raise UserError("a frame is played back as raw or as preview")
        track, _ = self._track(number)
        frame = self._recordings()[1].frame(number)
        if view == "raw":
            return fan_picture(frame)
        with self._denoiser_lock:
            denoised = self._denoised = self._denoised or DenoisedPictures(track.info.settings)
        return denoised(frame)

    def passes(self, segment: int, x: float, y: float) -> list[Pass]:
        """Each unbroken run of frames that had a place in view, the one that shows it best first."""
        return self._track()[1].passes(segment, _place(x, y))

    def spot(self, number: int, segment: int, x: float, y: float) -> tuple[float, float] | None:
        """Where a place lies in a frame's fan, as its proposals' boxes do. None if it is out of view."""
        track, sight = self._track(number)
        if track.patch(number).segment != segment:
            return None
        try:
            frame = self._recordings()[1].frame(number)
        except MissingFrame:
            return sight.spot(number, _place(x, y))
        return sight.spot(number, _place(x, y), Ground.under(frame), Window.of(frame.geometry))

    def locate(self, path: str) -> None:
        """Take the recordings from a file or a folder that the user has typed, now and next time."""
        self._recordings()[1].locate(path)

    def close(self) -> None:
        with self._lock, self._denoiser_lock:
            if self._denoised:
                self._denoised.close()
            self._loaded = self._opened = self._denoised = None

    def _track(self, number: int | None = None) -> tuple[PlayedTrack, Sight]:
        """With `number`, it refuses a frame that the track does not have."""
        with self._lock:
            self._loaded = self._loaded or (track := PlayedTrack(self._folder), Sight(track))
            track, sight = self._loaded
            track.refresh()
        if number is not None and not 0 <= number < len(track):
            raise UserError(f"there is no frame {number}: this survey has {len(track)}, counted from 0")
        return track, sight

    def _recordings(self) -> tuple[FrameLines, Originals]:
        with self._lock:
            track, _ = self._track()
            self._opened = self._opened or (lines := FrameLines(track), Originals(track, lines))
            return self._opened


def _place(x: float, y: float) -> np.ndarray:
    if not (math.isfinite(x) and math.isfinite(y)):
        raise UserError("a place's x and y must be numbers")
    return np.array([x, y], float)
