"""The tracked frames that the map has not yet saved, kept so that a new map process can be given them."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from edge.core.frame import Frame
from edge.core.results import Proposal, TrackedFrames, TrackedPose
from edge.messages.messages import Stamp

_MOST_WHOLE = 300  # frames whose samples are kept: 20 s of them, which outlasts a hang and a restart
_MOST = 2000


@dataclass
class UnsavedFrame:
    """All that the map needs to be given a frame again."""

    frame: Frame
    tracked: TrackedPose
    proposals: list[Proposal]
    stamp: Stamp
    shed: bool = False  # whether it is counted as left out of the mosaic


class UnsavedFrames:
    """Keeps each frame until the survey's count of poses, one a frame, shows that it is saved."""

    def __init__(self, poses: int) -> None:
        self.frames: deque[UnsavedFrame] = deque()
        self.last_saved: TrackedPose | None = None  # as the tracker gave it
        self.lost = 0  # frames that were given up
        self._poses = poses

    def add(
        self, tracked_frames: TrackedFrames, proposals: list[Proposal], stamp: Stamp
    ) -> list[UnsavedFrame]:
        """Returns them as they are kept, or nothing if there is no room. The proposals are the last one's."""
        if len(self.frames) >= _MOST:
            self.lost += len(tracked_frames)
            return []
        for frame, tracked in tracked_frames:
            if len(self.frames) >= _MOST_WHOLE and tracked.segment == self.frames[-1].tracked.segment:
                frame = without_samples(frame)
            self.frames.append(UnsavedFrame(frame, tracked, [], stamp))
        self.frames[-1].proposals = proposals
        return [self.frames[at] for at in range(-len(tracked_frames), 0)]

    def note_saved(self, poses: int) -> None:
        """The survey on the disk now holds so many poses."""
        if poses < self._poses:  # it is not the file that it was
            self.last_saved = None
        for _ in range(min(poses - self._poses, len(self.frames))):
            self.last_saved = self.frames.popleft().tracked
        self._poses = poses

    def give_up(self) -> None:
        self.lost += len(self.frames)
        self.frames.clear()


def without_samples(frame: Frame) -> Frame:
    """The survey only puts such a frame on the track. It cannot start a stretch."""
    return replace(frame, samples=np.empty(0, np.uint8))
