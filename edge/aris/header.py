"""The fields of an ARIS file header and frame header that aris-edge reads or writes."""

import numpy as np

from edge.aris.beams import BEAMS_BY_PING_MODE, beam_bearings
from edge.core.frame import Geometry

HEADER_SIZE = 1024
VERSION = 0x05464444
SIGNATURE = VERSION.to_bytes(4, "little")
SIMULATED = b"Simulated by aris-edge"  # in the file header's free text
SYSTEM_TYPES = {1800: 0, 3000: 1, 1200: 2}
MODEL_OF_SYSTEM_TYPE = {system_type: model for model, system_type in SYSTEM_TYPES.items()}


def _layout(**fields: tuple[str, int]) -> np.dtype:
    formats, offsets = zip(*fields.values(), strict=True)
    return np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": HEADER_SIZE})


FILE_HEADER = _layout(
    Version=("<u4", 0),
    FrameCount=("<u4", 4),
    NumRawBeams=("<u4", 16),
    SamplesPerChannel=("<u4", 24),
    SN=("<u4", 44),
    strHeaderID=("S256", 80),
)
FRAME_HEADER = _layout(
    FrameIndex=("<u4", 0),
    FrameTime=("<u8", 4),
    Version=("<u4", 12),
    sonarTimeStamp=("<u8", 20),
    WindowStart=("<f4", 52),
    WindowLength=("<f4", 56),
    ReceiverGain=("<u4", 68),
    Depth=("<f4", 128),
    Altitude=("<f4", 132),
    Pitch=("<f4", 136),
    Roll=("<f4", 144),
    Heading=("<f4", 152),
    CompassHeading=("<f4", 160),
    CompassPitch=("<f4", 164),
    CompassRoll=("<f4", 168),
    Latitude=("<f8", 172),
    Longitude=("<f8", 180),
    SonarPan=("<f4", 244),
    SonarTilt=("<f4", 248),
    SonarRoll=("<f4", 252),
    PingMode=("<u4", 436),
    FrequencyHiLow=("<u4", 440),
    PulseWidth=("<u4", 444),
    SamplePeriod=("<u4", 452),
    FrameRate=("<f4", 460),
    SoundSpeed=("<f4", 464),
    SamplesPerBeam=("<u4", 468),
    SampleStartDelay=("<u4", 476),
    LargeLens=("<u4", 480),
    TheSystemType=("<u4", 484),
    SonarSerialNumber=("<u4", 488),
    ReorderedSamples=("<u4", 516),
    AppliedSettings=("<u4", 680),
    ConstrainedSettings=("<u4", 684),
    InvalidSettings=("<u4", 688),
    GpsTimeAge=("<u4", 728),
)
FRAME_SIGNATURE_OFFSET = 12


def read_fields(header: bytes, layout: np.dtype = FRAME_HEADER) -> np.void:
    return np.frombuffer(header, layout, count=1)[0]


def with_fields(header: bytes, layout: np.dtype = FRAME_HEADER, **values: float | bytes) -> bytes:
    """A copy of `header` with some fields set, and every other byte kept."""
    edited = bytearray(header)
    fields = np.frombuffer(edited, layout)
    for name, value in values.items():
        fields[name] = value
    return bytes(edited)


def frame_shape(header: bytes) -> tuple[int, int]:
    """The samples and beams that a frame header states. Raises ValueError if the header is damaged."""
    if len(header) < HEADER_SIZE:
        raise ValueError("the frame header is cut short")
    fields = read_fields(header)
    if fields["Version"] != VERSION:
        raise ValueError("the frame header has no ARIS signature")
    if fields["PingMode"] not in BEAMS_BY_PING_MODE:
        raise ValueError(f"ping mode {fields['PingMode']} is unknown")
    return int(fields["SamplesPerBeam"]), BEAMS_BY_PING_MODE[fields["PingMode"]]


def frame_geometry(header: bytes) -> Geometry:
    """The geometry that a frame header describes. Raises ValueError if the header is damaged."""
    (samples, beams), fields = frame_shape(header), read_fields(header)
    if not 1000 <= fields["SoundSpeed"] <= 2000:
        raise ValueError(f"a sound speed of {fields['SoundSpeed']:g} m/s is impossible")
    # WindowStart and WindowLength assume a nominal sound speed, so they are not used.
    metres_per_us = float(fields["SoundSpeed"]) * 1e-6 / 2
    return Geometry(
        range_start=int(fields["SampleStartDelay"]) * metres_per_us,
        range_step=int(fields["SamplePeriod"]) * metres_per_us,
        sample_count=samples,
        bearings=beam_bearings(beams, bool(fields["LargeLens"] == 1)),
    )
