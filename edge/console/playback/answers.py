"""What playback tells the page. Frames are numbered from 0, in the order in which they were mapped."""

import msgspec

from edge.core.results import Proposal, TrackedPose
from edge.messages.messages import FieldOfView


class DiveFrames(msgspec.Struct, frozen=True):
    """One dive's part of the time line."""

    dive: int
    first: int
    last: int


class Timeline(msgspec.Struct, frozen=True):
    """How many frames there are to play, and where the dives part."""

    frames: int
    dives: list[DiveFrames]


class PlayedFrame(msgspec.Struct, frozen=True, kw_only=True):
    """All that is known of one frame, but its picture."""

    number: int
    time: float
    dive: int
    interval: float  # until the next frame is due
    pose: TrackedPose  # on the finished map
    proposals: list[Proposal]
    view: FieldOfView | None  # None if it is missing
    missing: str | None  # why it cannot be shown
    can_locate: bool  # whether it would help to say where the recordings are


class FanPicture(msgspec.Struct, frozen=True):
    """A frame as a fan image: ahead is up, and the sonar's axis runs down the middle."""

    jpeg: bytes
    metres_per_px: float
    top: float  # x at the upper edge
    note: str | None = None  # says so if it was not denoised by the survey's own model
