"""The results: of each frame, of each object, and of a whole run."""

from typing import Literal, NamedTuple

import msgspec

from edge.core.config import Settings
from edge.core.frame import Frame
from edge.core.pose import Pose

CHIP_PX = 96  # the side of a contact's picture
Verdict = Literal["open", "confirmed", "rejected"]
VERDICTS: tuple[Verdict, ...] = ("confirmed", "rejected", "open")  # each outranks those after it


class Proposal(msgspec.Struct, frozen=True, omit_defaults=True):
    """A box in one frame that may hold an object."""

    score: float
    box: tuple[float, float, float, float]  # x_min, y_min, x_max, y_max in the sonar's frame
    range: float
    bearing: float
    box_px: tuple[float, float, float, float] | None = None  # left, top, width, height in the source picture
    label: str | None = None  # the class, from a detector that has some


class TrackedPose(msgspec.Struct, frozen=True):
    """The sonar's pose in a segment, which is one or more stretches of unbroken tracking."""

    x: float
    y: float
    yaw: float
    segment: int
    confidence: float = 0.0  # how well the frame's texture matches its keyframe's, from 0 to 1

    @property
    def pose(self) -> Pose:
        return Pose(self.x, self.y, self.yaw)


TrackedFrames = list[tuple[Frame, TrackedPose]]  # the frames that the tracker has just given a pose


class MapCorrection(NamedTuple):
    """Where the tracker's latest stretch lies on the map, now that loops are closed and segments joined."""

    stretch: int = -1
    segment: int = -1
    offset: Pose = Pose()

    def on_map(self, tracked: TrackedPose) -> TrackedPose:
        (x, y, yaw), segment = tracked.pose, tracked.segment
        if segment == self.stretch:
            (x, y, yaw), segment = self.offset @ tracked.pose, self.segment
        return TrackedPose(round(x, 5), round(y, 5), round(yaw, 6), segment, round(tracked.confidence, 2))


UNCORRECTED = MapCorrection()


class FrameResult(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What the pipeline says of one frame: a line of `frames.jsonl`."""

    index: int
    time: float
    source: str | None = None
    pose: TrackedPose | None
    proposals: list[Proposal]
    assumed_metres_per_px: float | None = None  # set when a picture's scale was not given
    gaps: tuple[tuple[int, int, int], ...] = ()  # samples that were lost, and filled in: first, end and ping

    def json_line(self) -> bytes:
        return msgspec.json.encode(self) + b"\n"


class Contact(msgspec.Struct, frozen=True, kw_only=True):
    """One object, however often it was seen."""

    id: int
    segment: int
    x: float
    y: float
    size: float  # the longer side of its box
    confidence: float  # the mean score
    sightings: int
    first_time: float
    last_time: float
    label: str | None
    chip: bytes  # its best picture, as PNG
    absorbed: tuple[int, ...]  # the ids of contacts that proved to be this one
    verdict: Verdict = "open"  # the operator's
    conflict: str | None = None  # how the edits of merged contacts disagree, until the operator's next edit


class RunInfo(msgspec.Struct, frozen=True, kw_only=True):
    """How a run went. It is kept in the survey file, so that the report can be made again."""

    title: str
    settings: Settings
    frames: int
    facts: dict[str, str]
    engines: dict[str, str]
    licences: dict[str, str]
    timings: dict[str, str]
    warnings: list[str]
