"""What the loop and the map's process say to each other, besides controls and the results to publish."""

from pathlib import Path
from typing import Any, NamedTuple

from edge.core.results import UNCORRECTED, MapCorrection, Proposal, RunInfo, TrackedFrames, TrackedPose
from edge.mapping.patch import EarthFit
from edge.messages.controls import ContactControl, NewMosaic, SetProposals
from edge.messages.messages import Stamp


class Open(NamedTuple):
    """Make the survey, or carry on with it. The answer is `Opened`, or the exception that stopped it."""

    path: Path
    info: RunInfo


class Opened(NamedTuple):
    """What a survey held when it was opened."""

    next_segment: int
    next_dive: int
    poses: int
    adjusted: SetProposals  # what the operator has set


class Start(NamedTuple):
    """Start telling what changes, from where any earlier process of this run left off."""

    stamp: Stamp
    last_saved: TrackedPose | None
    joined: tuple[tuple[int, int], ...]


class AddFrames(NamedTuple):
    """Put tracked frames on the map. The proposals and the stamp are the last one's."""

    frames: TrackedFrames
    proposals: list[Proposal]
    stamp: Stamp
    nearby: bool  # whether the mosaic about that frame is to come back at once


class Close(NamedTuple):
    """Finish the map, and close its file. The answer is its `Timings`."""


Order = Open | Start | AddFrames | Close | SetProposals | NewMosaic | ContactControl


class Answer(NamedTuple):
    """The outcome of the oldest order that has had none. For a control, it is any refusal."""

    value: Any


class MapStatus(NamedTuple):
    """How the map stands."""

    correction: MapCorrection = UNCORRECTED
    contacts: int = 0
    saved_poses: int = 0
    joined: tuple[tuple[int, int], ...] = ()
    earth_fit: EarthFit = EarthFit()  # of the latest segment


class Failure(NamedTuple):
    """The last message of a process that cannot go on."""

    cause: str
