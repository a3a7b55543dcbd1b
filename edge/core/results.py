"""The results: of each frame, of each object, and of a whole run."""

import math
from typing import Literal, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from edge.core.config import Settings
from edge.core.frame import Frame
from edge.core.ground import Ground
from edge.core.placement import Placement
from edge.core.pose import Pose

CHIP_PX = 96  # the side of a contact's picture
_CENTRE_ERROR = 0.1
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
    contact: int | None = None  # the id of the object's contact, once it has one


class TrackedPose(msgspec.Struct, frozen=True):
    """The sonar's pose in a segment, which is one or more stretches of unbroken tracking."""

    x: float
    y: float
    yaw: float
    segment: int
    confidence: float = 0.0  # how well the frame's texture matches its keyframe's, from 0 to 1
    reckoned: bool = False  # whether it is from navigation alone, as the sonar is lost
    # The sonar's place on the Earth, as far as that is known
    latitude: float | None = None
    longitude: float | None = None
    heading_deg: float | None = None
    depth: float | None = None
    uncertainty: float | None = None  # the radius that holds the true position 95 times in 100

    @property
    def pose(self) -> Pose:
        return Pose(self.x, self.y, self.yaw)


TrackedFrames = list[tuple[Frame, TrackedPose]]  # the frames that the tracker has just given a pose


class ContactInView(NamedTuple):
    """A contact that the sonar may see at present."""

    id: int
    x: float
    y: float
    reach: float  # within which a proposal is of this object


class MapCorrection(NamedTuple):
    """Where the latest stretch of odometry lies on the map and on the Earth, and the contacts about it."""

    stretch: int = -1
    segment: int = -1
    offset: Pose = Pose()
    placement: Placement | None = None  # of the segment
    uncertainty: float | None = None
    contacts: tuple[ContactInView, ...] = ()

    def on_map(self, tracked: TrackedPose, depth: float | None = None) -> TrackedPose:
        is_ours = tracked.segment == self.stretch
        pose, segment = (
            (self.offset @ tracked.pose, self.segment) if is_ours else (tracked.pose, tracked.segment)
        )
        x, y, yaw, confidence = (
            round(pose.x, 5),
            round(pose.y, 5),
            round(pose.yaw, 6),
            round(tracked.confidence, 2),
        )
        mapped = TrackedPose(
            x, y, yaw, segment, confidence, tracked.reckoned, depth=depth and round(depth, 2)
        )
        if not (is_ours and self.placement):
            return mapped
        latitude, longitude, heading = self.placement @ pose
        return replace(
            mapped,
            latitude=round(latitude, 8),
            longitude=round(longitude, 8),
            heading_deg=round(heading, 2),
            uncertainty=self.uncertainty,
        )

    def named(self, proposals: list[Proposal], frame: Frame, tracked: TrackedPose) -> list[Proposal]:
        """The proposals, each with the id of the contact at its place, if there is one yet."""
        if tracked.segment != self.stretch or not (self.contacts and proposals):
            return proposals
        ranges, bearings = np.transpose([(each.range, each.bearing) for each in proposals])
        places = (self.offset @ tracked.pose).apply(Ground.under(frame).places(ranges, bearings)).tolist()
        named = []
        for proposal, place in zip(proposals, places, strict=True):
            gap, number = min(
                (math.dist(place, (each.x, each.y)) / each.reach, each.id) for each in self.contacts
            )
            named.append(replace(proposal, contact=number) if gap <= 1 else proposal)
        return named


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
    dive: int = 1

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
    latitude: float | None = None
    longitude: float | None = None
    uncertainty: float | None = None  # the radius that holds its true position 95 times in 100
    depth: float | None = None  # of the seabed there
    dive: int = 1  # in which it was first seen
    # The object's own measures, where they could be taken. Its length is its longest extent on the seabed.
    length: float | None = None
    width: float | None = None
    height: float | None = None  # from its shadow
    chip_span: float | None = None  # the side of its picture, in metres
    removed: bool = False  # whether the operator has deleted it, or merged it into another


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

    @property
    def is_simulated(self) -> bool:
        return "(simulated)" in self.title or self.title == "simulated dive"


def contact_uncertainty(of_the_map: float | None, size: float) -> float | None:
    """An echo's middle is not quite its object's, so the object's size adds to the map's uncertainty."""
    return of_the_map and round(math.hypot(of_the_map, _CENTRE_ERROR * size), 2)
