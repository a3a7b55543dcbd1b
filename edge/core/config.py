"""The settings that all commands share, and their TOML file."""

import json
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from edge.util.errors import UserError
from edge.util.suggestions import explained

Share = Annotated[float, Meta(ge=0, le=1)]
Pixels = Annotated[float, Meta(ge=-1e5, le=1e5)]
Degrees = Annotated[float, Meta(ge=-360, le=360)]
Offset = Annotated[float, Meta(ge=-1000, le=1000)]
Port = Annotated[int, Meta(ge=1, le=65535)]
Range = Annotated[float, Meta(ge=0.7, le=110)]
Gain = Annotated[float, Meta(ge=0, le=24)]
Name = Annotated[str, Meta(max_length=200)]
Frequency = Literal["auto", "high", "low"]
Scales = Annotated[tuple[Annotated[float, Meta(ge=0.25, le=4)], ...], Meta(min_length=1, max_length=6)]
Weights = Literal["open", "watertank"]
LATE_SECTIONS = "georeference", "report"  # that a finished survey can be given
BUNDLED_PROPOSERS = ("boxes", "objectness")  # the first is the default


class _Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class EngineSettings(_Section, frozen=True):
    """`[engine]`: the back end that runs the networks, and which set of bundled ones it runs."""

    backend: Literal["auto", "cpu", "tensorrt"] = "auto"
    threads: Annotated[int, Meta(ge=1, le=256)] = 2
    weights: Weights = "open"


class ModelSettings(_Section, frozen=True):
    """`[denoise]` and `[register]`: the model that fills a role, and its precision."""

    model: str | None = None
    precision: Literal["auto", "int8", "fp16", "fp32"] = "auto"

    def __post_init__(self) -> None:
        if self.model is not None and not self.model.strip():
            raise ValueError("model is empty: give a model's file, or leave it out to use the bundled one")


class ProposalSettings(ModelSettings, frozen=True):
    """`[proposals]`: the proposer, and which of its boxes are kept."""

    threshold: Share = 0.5
    max_proposals: Annotated[int, Meta(ge=1, le=10_000)] = 10
    nms_iou: Share | None = None  # unset, it suits the kind of model
    scales: Scales | None = None  # unset, they are the model's own


class PictureSettings(_Section, frozen=True):
    """`[pictures]`: what a fan image, a polar picture or a video does not say about itself."""

    fan_apex_px: tuple[Pixels, Pixels] | None = None
    fan_radii_px: tuple[Pixels, Pixels] | None = None
    fan_fov_deg: Annotated[float, Meta(ge=1, le=160)] | None = None
    metres_per_px: Annotated[float, Meta(ge=1e-5, le=1)] | None = None
    far_range: Annotated[float, Meta(ge=0.1, le=1000)] | None = None
    frame_rate: Annotated[float, Meta(ge=0.01, le=1000)] | None = None
    polar_fov_deg: Annotated[float, Meta(ge=1, le=160)] | None = None  # says that the pictures are polar
    # Wide fans are beamformed, evenly in the sine. In a narrow fan the two spacings hardly differ.
    polar_spacing: Literal["sine", "angle"] = "sine"
    polar_near: Literal["top", "bottom"] = "top"
    polar_port: Literal["left", "right"] = "left"
    near_range: Annotated[float, Meta(ge=0, le=1000)] = 0.0  # of a polar picture
    palette: Name | None = None  # such as "jet", or "jet_r" for its reverse. Unset, it is recognised.
    bit_depth: Annotated[int, Meta(ge=8, le=16)] | None = None  # that a 16-bit image uses

    def __post_init__(self) -> None:
        if len({part is None for part in (self.fan_apex_px, self.fan_radii_px, self.fan_fov_deg)}) > 1:
            raise ValueError("give all of fan_apex_px, fan_radii_px and fan_fov_deg, or none")
        if self.fan_radii_px and not 0 <= self.fan_radii_px[0] < self.fan_radii_px[1]:
            raise ValueError("fan_radii_px must be the near radius, then a greater far radius")
        if self.metres_per_px and self.far_range:
            raise ValueError("give the scale as metres_per_px or as far_range, not both")
        if self.polar_fov_deg and self.fan_fov_deg:
            raise ValueError("give polar_fov_deg for polar pictures or fan_fov_deg for fans, not both")
        if self.near_range and not (self.polar_fov_deg and (self.metres_per_px or self.far_range)):
            raise ValueError("near_range needs polar_fov_deg, and either far_range or metres_per_px")
        if self.far_range and self.far_range <= self.near_range:
            raise ValueError("far_range must be greater than near_range")


class MountingSettings(_Section, frozen=True):
    """`[mounting]`: how the sonar sits on the vehicle and above the seabed."""

    upside_down: bool = False
    altitude: Annotated[float, Meta(gt=0, le=1000)] | None = None  # for frames whose header has none
    tilt_deg: Annotated[float, Meta(ge=0, le=90)] | None = None  # downward
    # Where it sits on the vehicle, from the point whose position is given
    forward: Offset = 0.0
    port: Offset = 0.0
    down: Offset = 0.0
    yaw_deg: Degrees = 0.0


class GeoreferenceSettings(_Section, frozen=True):
    """`[georeference]`: where the vehicle is when tracking starts."""

    latitude_deg: Annotated[float, Meta(gt=-90, lt=90)] | None = None
    longitude_deg: Annotated[float, Meta(ge=-180, le=180)] | None = None
    heading_deg: Degrees | None = None  # clockwise from true north
    declination_deg: Degrees = 0.0  # of magnetic north, to the east

    def __post_init__(self) -> None:
        if (self.latitude_deg is None) != (self.longitude_deg is None):
            raise ValueError("give both latitude_deg and longitude_deg, or neither")


class NavigationSettings(_Section, frozen=True):
    """`[navigation]`: where the DVL sits, and how a log's clock differs from the frames'."""

    # From the point whose position is given
    dvl_forward: Offset = 0.0
    dvl_port: Offset = 0.0
    clock_offset: Annotated[float, Meta(ge=-1e10, le=1e10)] | None = None  # to add to a log's times


class ReportSettings(_Section, frozen=True):
    """`[report]`: whose survey the report says it is, and the coordinate system of a placed mosaic."""

    site: Name | None = None
    client: Name | None = None
    contractor: Name | None = None
    crs: str | None = None  # such as "EPSG:27700". Unset, it is the site's UTM zone.


class SonarSettings(_Section, frozen=True):
    """`[sonar]`: which live sonar to use, and how to set it up."""

    serial: Annotated[int, Meta(ge=1, lt=2**32)] | None = None
    address: str | None = None
    model: Literal[1200, 1800, 3000] | None = None
    control: bool = False
    multicast: str | None = None
    multicast_port: Port = 56125
    window: tuple[Range, Range] | None = None
    salinity: Literal["fresh", "brackish", "salt"] = "salt"
    water_celsius: Annotated[float, Meta(ge=-2, le=45)] = 15.0
    gain_db: Gain | None = None
    frequency: Frequency = "auto"
    frame_rate: Annotated[float, Meta(ge=1, le=15)] = 15.0
    samples: Annotated[int, Meta(ge=128, le=4096)] = 1000
    beams: Literal[48, 64, 96, 128] | None = None
    telephoto: bool = False
    beacon_port: Port = 56124
    command_port: Port = 56888

    def __post_init__(self) -> None:
        if self.window and self.window[0] >= self.window[1]:
            raise ValueError("window must be the near range, then a greater far range")
        if self.address is not None:
            IPv4Address(self.address)
        if self.multicast is not None and not IPv4Address(self.multicast).is_multicast:
            raise ValueError("multicast must be a group's address, such as 239.0.0.42")


class RecordingSettings(_Section, frozen=True):
    """`[recording]`: where the live sonar's frames are recorded, and how much disk they may take."""

    enabled: bool = True
    folder: str = "recordings"
    file_mb: Annotated[float, Meta(ge=1, le=1e6)] = 2000
    reserve_mb: Annotated[float, Meta(ge=0, le=1e12)] = 2000  # left free, for the survey and the system


class StreamSettings(_Section, frozen=True):
    """`[stream]`: the endpoints of frames, results, the gateway and navigation, and what protects them."""

    frames: str = "tcp://127.0.0.1:5600"
    publish: str = "tcp://127.0.0.1:5601"
    gateway: str = "tcp://127.0.0.1:5602"
    navigation: str = "tcp://127.0.0.1:5603"
    key: str | None = None
    open_to_network: bool = False


class Settings(_Section, frozen=True):
    """All the settings, with a field for each section of the TOML file."""

    sonar: SonarSettings = SonarSettings()
    recording: RecordingSettings = RecordingSettings()
    engine: EngineSettings = EngineSettings()
    denoise: ModelSettings = ModelSettings()
    proposals: ProposalSettings = ProposalSettings()
    register: ModelSettings = ModelSettings()
    mounting: MountingSettings = MountingSettings()
    georeference: GeoreferenceSettings = GeoreferenceSettings()
    navigation: NavigationSettings = NavigationSettings()
    pictures: PictureSettings = PictureSettings()
    report: ReportSettings = ReportSettings()
    stream: StreamSettings = StreamSettings()


def load_settings(path: Path | None, overrides: dict[str, dict[str, Any]]) -> Settings:
    """The defaults, under the file's values, under the command line's."""
    sections = msgspec.to_builtins(_read(path) if path else Settings())
    for section in sections.values():
        model = section.get("model")  # in [sonar], a number
        if path and model and isinstance(model, str) and model not in BUNDLED_PROPOSERS:
            section["model"] = str(path.parent / Path(model).expanduser())
    if path and (key := sections["stream"]["key"]):
        sections["stream"]["key"] = str(path.parent / Path(key).expanduser())
    for name, values in overrides.items():
        sections[name].update(values)
    try:
        return msgspec.convert(sections, Settings)
    except msgspec.ValidationError as error:
        raise UserError(f"bad option: {explained(error, Settings)}") from None


def _read(path: Path) -> Settings:
    data = path.read_bytes()
    try:
        # Windows editors save UTF-8 with a mark, UTF-16, or a code page, whose accents are in comments.
        return msgspec.toml.decode(data.decode(json.detect_encoding(data), "replace"), type=Settings)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UserError(f"{path}: {explained(error, Settings)}") from None


def settings_toml(settings: Settings) -> str:
    """The settings as a file that `--config` reads. TOML has no null, so unset ones are left out."""
    sections = {}
    for name, values in msgspec.to_builtins(settings).items():
        if given := {key: _as_unicode(value) for key, value in values.items() if value is not None}:
            sections[name] = given
    return msgspec.toml.encode(sections).decode()


def _as_unicode(value: Any) -> Any:
    """In an ASCII locale, the accents of a path come as undecoded bytes."""
    return (
        value.encode(errors="surrogateescape").decode(errors="replace") if isinstance(value, str) else value
    )
