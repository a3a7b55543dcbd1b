"""Every message on the wire. Each has two parts: its topic, then a MessagePack map."""

from enum import Enum, auto
from typing import Annotated, Literal, NamedTuple, TypedDict

import msgspec
from msgspec import Meta

from edge.core.frame import MAX_BEAMS, MAX_SAMPLES, FramePlace, Geometry
from edge.core.navigation import Navigation
from edge.core.pixels import PixelTransform, PolarTransform
from edge.core.results import Contact, FrameResult
from edge.core.tiles import decoded

VERSION = 1
MAX_MESSAGE_BYTES = 2 << 20  # of any but a frame
_MAX_FRAME_BYTES = MAX_SAMPLES * MAX_BEAMS + MAX_MESSAGE_BYTES
_SMALL_PNG = 1000  # bytes. Only so small a tile can be blank.

Count = Annotated[int, Meta(ge=0, le=2**53)]
Seconds = Annotated[float, Meta(ge=0, le=1e14)]
State = Literal["waiting", "tracking", "lost", "stopped"]
SonarState = Literal["searching", "listening", "busy", "released", "connecting", "streaming", "silent"]
Name = Annotated[str, Meta(max_length=1024)]


class Message(msgspec.Struct, frozen=True, kw_only=True):
    """What every message has."""

    version: int = VERSION


class SonarFrame(Message, frozen=True, kw_only=True):
    """A frame on its way to `run`."""

    stream: Name  # new at each start of the sender
    sequence: Count  # rises by one a frame, so a gap is a loss
    due: Seconds  # when it should have left, in Unix time on the sender's clock
    origin: Name  # the recording or sonar, for the report's title
    index: Count
    time: Seconds
    geometry: Geometry
    samples: bytes
    altitude: Annotated[float, Meta(ge=0, le=1e4)] = 0.0
    header: bytes | None = None
    source: Name | None = None
    pixels: PixelTransform | None = None
    tilt: Annotated[float, Meta(ge=0, le=1.6)] = 0.0
    gaps: Annotated[tuple[tuple[Count, Count, Count], ...], Meta(max_length=1024)] = ()
    navigation: Navigation | None = None  # without it, this and the gaps are read from any header
    place: FramePlace | None = None
    polar_pixels: PolarTransform | None = None  # in place of `pixels`, which older programs read as a fan's

    def __post_init__(self) -> None:
        if len(self.samples) != self.geometry.sample_count * len(self.geometry.bearings):
            raise ValueError("the samples do not fill the geometry")
        if self.place and not (len(self.place.recording) <= 4096 and 0 <= self.place.frame <= 2**53):
            raise ValueError("the frame's place is impossible")
        if self.navigation and not self.navigation.is_possible:
            raise ValueError("the frame's position or heading is impossible")


class End(Message, frozen=True, kw_only=True):
    """The sender has no more frames."""

    stream: Name


class SonarStatus(Message, frozen=True, kw_only=True):
    """What the live sonar's process says of it."""

    state: SonarState
    notes: Annotated[list[Name], Meta(max_length=16)]  # whatever is wrong
    model: int | None
    serial: int | None
    celsius: float | None
    in_control: bool
    window: tuple[float, float] | None  # as asked for
    gain_db: float | None  # these two as the latest frame has them
    frequency: Name | None
    frames: Count
    incomplete: Count  # passed on with their gaps filled
    lost: Count  # whose header never came
    foreign: Count  # packets
    recording: Name | None  # the file being written
    unrecorded: Count
    control_socket: Name = msgspec.field(name="desk")  # its path, under version 1's key
    wants_control: bool = False  # whether it has control, or will take it as soon as the sonar is free
    stream: Name = ""  # of its frames


class Health(msgspec.Struct, frozen=True):
    """How the computer is faring. Each field is empty or None where the board does not offer it."""

    celsius: dict[str, int]
    throttled: bool | None
    power_mode: str | None
    free_mb: int | None


class Stamp(TypedDict):
    """The fields of a `Result`, to make one with."""

    run: str
    index: int | None
    time: float | None
    arrival: float | None


class Result(Message, frozen=True, kw_only=True):
    """What all messages from `run` have: which frame was its latest, or None before the first."""

    run: str  # new at each start of `run`
    index: int | None = None
    time: float | None = None  # the sonar's
    arrival: float | None = None  # Unix time on the vehicle's clock

    @property
    def stamp(self) -> Stamp:
        return Stamp(run=self.run, index=self.index, time=self.time, arrival=self.arrival)


class Proposals(Result, frozen=True, kw_only=True):
    """One frame's proposals and pose."""

    sequence: int  # rises by one a message, so a gap is a loss
    due: float
    result: FrameResult
    stages_ms: dict[str, float] = {}  # how long each stage took over it


class FanJpeg(Result, frozen=True, kw_only=True):
    """A picture of one frame, as a fan image: ahead is up, and the sonar's axis runs down the middle."""

    metres_per_px: float
    top: float  # x at the upper edge
    jpeg: bytes


class Preview(FanJpeg, frozen=True, kw_only=True):
    """The denoised frame."""


class RawPreview(FanJpeg, frozen=True, kw_only=True):
    """The frame as it came."""


class HeatMap(FanJpeg, frozen=True, kw_only=True):
    """The proposer's scores, where 255 is 1."""


class Nearby(Result, frozen=True, kw_only=True):
    """A segment's mosaic about the sonar's view, with the frame just painted in. x is up, and y is left."""

    segment: int
    metres_per_px: float
    top: float  # x at the upper edge
    left: float  # y at the left edge
    jpeg: bytes


class MapSquare(Result, frozen=True, kw_only=True):
    """The present state of one square of a segment, as a grey picture. A blank one has gone."""

    segment: int
    row: int
    column: int
    metres_per_px: float
    png: bytes

    @property
    def blank(self) -> bool:
        return len(self.png) < _SMALL_PNG and not decoded(self.png).any()


class Tile(MapSquare, frozen=True, kw_only=True):
    """One square of a segment's mosaic."""


class CoverageTile(MapSquare, frozen=True, kw_only=True):
    """How often the ground under the `Tile` of the same row and column was seen.

    0 was never in the sonar's footprint, 1 was but went unseen, and n + 1 was seen in n frames, up to 255.
    """


class Track(Result, frozen=True, kw_only=True):
    """The present state of one part of the sonar's track."""

    part: int
    segment: int
    points: list[tuple[float, float]]
    continues: bool = True  # False if tracking broke off after the part before, so that no line joins them


class ContactUpdate(Result, frozen=True, kw_only=True):
    """The present state of one contact."""

    contact: Contact


class Chip(Result, frozen=True, kw_only=True):
    """A contact's picture, which a gateway sends apart from it."""

    contact: int
    png: bytes


class Acknowledgement(Result, frozen=True, kw_only=True):
    """The answer to an operator's request."""

    number: int  # the request's
    refusal: str | None  # why it was not obeyed


class SonarReport(Result, frozen=True, kw_only=True):
    """The live sonar's status, which a gateway passes on by itself while `run` does not."""

    sonar: SonarStatus | None  # None once it is heard no more


class FieldOfView(msgspec.Struct, frozen=True):
    """What the sonar sees of the world at present, in its own frame."""

    near: float
    far: float
    starboard: float  # the outer beams' bearings
    port: float
    footprint: list[tuple[float, float]]  # on the seabed


class NavigationStatus(msgspec.Struct, frozen=True):
    """Which sensors are in use, and whether they put the track on the Earth."""

    sensors: dict[str, str] = {}  # each that has been heard: "in use", "quiet", "frozen" or "jumped"
    notes: list[str] = []
    unplaced: str | None = "no fix"  # why the present segment is not on the Earth, if so
    altitude: str = "assumed"  # how each is known: "measured", "given", "estimated" or "assumed"
    tilt: str = "assumed"
    clock_offset: float = 0.0  # that is added to the navigation's times
    malformed: int = 0  # messages


class Status(Result, frozen=True, kw_only=True):
    """How `run` stands, twice a second."""

    state: State
    sent: float = 0.0  # Unix time on the vehicle's clock
    steady: float = 0.0  # the same moment on a clock of the vehicle's that never steps
    frames: int
    dropped: int
    malformed: int
    rate: float
    latency_ms: tuple[float, float] | None  # p50 and p99 from arrival to publication, over recent frames
    contacts: int = 0
    joined: list[tuple[int, int]] = []  # each segment that is no more, and the one that has its frames
    shed: int = 0  # frames left out of the mosaic and contacts, to keep up
    backlog: int = 0  # frames that are waiting for the map
    shedding: list[str] = []  # what is being left out now: "previews", "mosaic"
    sonar: SonarStatus | None = None  # while a `sonar` process is heard
    health: Health | None = None
    threshold: float = 0.5
    max_proposals: int = 10
    view: FieldOfView | None = None
    navigation: NavigationStatus = NavigationStatus()
    backend: str
    precision: str  # the proposer's
    precisions: dict[str, str] = {}  # by role
    fault: str | None = None
    map_restarts: int = 0  # how often the map's process has died or hung
    survey: str = ""  # for the gateway: where the survey file is, where the loop takes requests, and frames
    control_socket: str = msgspec.field(default="", name="desk")
    frames_from: str = ""


class Delivery(Enum):
    """What the gateway does with a topic when a link cannot carry everything."""

    ANSWER = auto()  # at once, to the client that asked
    NEWEST = auto()  # at once, and only the newest
    EACH = auto()  # at once, unless a newer one has made it stale
    MAP = auto()  # from the survey file, until the client has it all, in the order of the table
    PICTURE = auto()  # the newest, as the link allows


class Topic(NamedTuple):
    """A kind of result, and how it is delivered."""

    kind: type[Result]
    delivery: Delivery
    subscribable: bool = True  # the others come from a gateway, unasked


TOPICS = {
    b"acknowledgement": Topic(Acknowledgement, Delivery.ANSWER, subscribable=False),
    b"status": Topic(Status, Delivery.NEWEST),
    b"sonar": Topic(SonarReport, Delivery.NEWEST),
    b"proposals": Topic(Proposals, Delivery.EACH),
    b"contacts": Topic(ContactUpdate, Delivery.MAP),
    b"track": Topic(Track, Delivery.MAP),
    b"chips": Topic(Chip, Delivery.MAP, subscribable=False),
    b"coverage": Topic(CoverageTile, Delivery.MAP),
    b"mosaic": Topic(Tile, Delivery.MAP),
    b"preview": Topic(Preview, Delivery.PICTURE),
    b"raw": Topic(RawPreview, Delivery.PICTURE),
    b"heat": Topic(HeatMap, Delivery.PICTURE),
    b"nearby": Topic(Nearby, Delivery.PICTURE),
}
SUBSCRIBABLE = tuple(name.decode() for name, topic in TOPICS.items() if topic.subscribable)

Topics = dict[bytes, type[Message]]
FRAME_TOPICS: Topics = {b"frame": SonarFrame, b"end": End, b"sonar": SonarStatus}
RESULT_TOPICS: Topics = {name: topic.kind for name, topic in TOPICS.items()}
_TOPIC_OF = {kind: topic for topic, kind in (*FRAME_TOPICS.items(), *RESULT_TOPICS.items())}


def encode(message: Message) -> list[bytes]:
    return [_TOPIC_OF[type(message)], msgspec.msgpack.encode(message)]


def decode(parts: list[bytes], topics: Topics) -> Message:
    """Raises ValueError, saying why, for anything but a sound message on one of `topics`."""
    if len(parts) != 2 or parts[0] not in topics:
        raise ValueError("it is not a known topic followed by one body")
    most = _MAX_FRAME_BYTES if topics[parts[0]] is SonarFrame else MAX_MESSAGE_BYTES
    if len(parts[1]) > most:
        raise ValueError(f"it is over {most} bytes")
    try:
        message = msgspec.msgpack.decode(parts[1], type=topics[parts[0]])
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from None
    if message.version != VERSION:
        raise ValueError(f"it is in version {message.version}, and this aris-edge reads version {VERSION}")
    return message
