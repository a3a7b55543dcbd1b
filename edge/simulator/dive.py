"""A simulated dive: true sonar frames, with the pose, the objects and the clean image behind each."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from edge.aris.frames import headed_frame
from edge.aris.header import HEADER_SIZE, SYSTEM_TYPES, VERSION, frame_geometry, with_fields
from edge.core.frame import Frame, Geometry
from edge.core.pose import Pose
from edge.simulator.artefacts import LEVELS_PER_DB, Artefacts, Levels, Receiver
from edge.simulator.clutter import Clutter, ClutterField
from edge.simulator.echo import LUMPS, echo_power, swell_height
from edge.simulator.footprints import SimulatedFrame, Viewpoint
from edge.simulator.seabed import Seabed, Target, make_seabed, random_target, target_rows

START_TIME = 1_700_000_000.0
_SOUND_SPEED = 1479.0
_NO_TILE = np.zeros((1, 1, 2), np.float32)  # so that a frame stays small when it is pickled
_LOOKS = 1.5  # gives the 13 grey levels of speckle that real recordings have
# Smoothing along range and across beams that gives the neighbour correlations measured in real data.
_SPECKLE_TAPS = {
    "white": ([0.07], [0.01]),
    "correlated": ([0.78], [0.14]),
    "smooth": ([0.4], [0.85, 0.5, 0.2]),  # as when beams are formed closer together than they are wide
}
_ROCKING = math.tau / np.array([4.1, 5.7, 7.3])  # roll, pitch and heave have these periods, in seconds


class Sonar(NamedTuple):
    """The model and settings of a simulated sonar."""

    model: int
    ping_mode: int
    samples: int
    delay_us: int
    period_us: int
    frame_rate: float
    altitude: float
    tilt_deg: float
    telephoto: bool = False
    wide_beams: int = 0  # of a sonar that is no ARIS. They are even in the sine of the bearing.
    wide_fan_deg: float = 130.0
    vertical_sigma_deg: float = 8.0  # of the echo's power, above and below the axis


# The acoustic settings are the vendor's examples. Altitude and tilt spread the beam over the window.
SONARS = {
    3000: Sonar(3000, 9, 946, 2028, 5, 15.0, 0.9, 19.0),
    1800: Sonar(1800, 3, 1014, 2028, 8, 15.0, 1.0, 17.0),
    1200: Sonar(1200, 1, 1082, 5408, 25, 10.0, 2.8, 16.0),
}
WIDE_SONAR = Sonar(0, 0, 600, 100, 16, 10.0, 1.3, 20.0, wide_beams=256, vertical_sigma_deg=10.0)


class Ping(NamedTuple):
    """A simulated frame, with the truth about it."""

    frame: SimulatedFrame
    pose: Pose
    clean: np.ndarray  # the samples that endless averaging would give


@dataclass(frozen=True)
class Dive:
    """What to simulate. `poses` and `targets` default to a weaving track with objects along it."""

    frames: int = 300
    sonar: Sonar = SONARS[3000]
    speckle: str = "white"
    seed: int = 0
    speed: float = 0.4
    texture: float = 1.0  # scales roughness and mottling together, down to featureless silt at 0
    poses: tuple[Pose, ...] | None = None
    targets: tuple[Target, ...] | None = None
    ground: str = "gravel"
    relief: float = 0.0  # the standard deviation of the seabed's height, in hills a few metres across
    rocking_deg: float = 0.0  # the most roll, and pitch. It heaves by a centimetre for each degree.
    swim: float = 0.0  # the speed of each object along its own heading, as of fish
    gradient: tuple[float, float] = (0.0, 0.0)  # the seabed's rise for each metre along x and y
    holds_depth: bool = False  # over a slope, in place of its altitude
    silt: tuple[tuple[float, float], ...] = ()  # it hides the ground between each pair of values of x
    start_time: float = START_TIME  # Unix seconds. Another time gives other speckle over the same seabed.
    altimeter: bool = True  # whether the headers hold the altitude
    patches_db: float = 0.0  # by which patches of ground, a metre or so across, are brighter or darker
    scale: float = 1.0  # enlarges the ground's grain, hills, patches and clutter
    small_tiles: bool = False  # the seabed is far quicker to make, but repeats: for single views, not tracks
    clutter: Clutter = field(default_factory=Clutter)
    artefacts: Artefacts = field(default_factory=Artefacts)
    levels: Levels = field(default_factory=Levels)

    def geometry(self) -> Geometry:
        sonar = self.sonar
        if not sonar.wide_beams:
            return frame_geometry(self._header(0))
        edge = math.sin(math.radians(sonar.wide_fan_deg / 2))
        bearings = np.arcsin(np.linspace(-edge, edge, sonar.wide_beams))
        start, step = (time_us * _SOUND_SPEED / 2e6 for time_us in (sonar.delay_us, sonar.period_us))
        return Geometry(start, step, sonar.samples, tuple(bearings.tolist()))

    def track(self) -> tuple[Pose, ...]:
        if self.poses is not None:
            return self.poses
        times = np.arange(self.frames) / self.sonar.frame_rate
        return tuple(Pose(*row) for row in self._weave(times).tolist())

    def times(self) -> np.ndarray:
        """Of each frame, in seconds from `start_time`."""
        return np.arange(len(self.track())) / self.sonar.frame_rate

    def attitudes(self) -> np.ndarray:
        """A row a frame: the sonar's rise, and the vehicle's degrees of bow up and of starboard down."""
        places = np.array(self.track())[:, :2]
        phases = np.random.default_rng([self.seed, 4]).uniform(0, math.tau, 3)
        roll, dip, heave = self.rocking_deg * np.sin(_ROCKING * self.times()[:, None] + phases).T
        return np.column_stack([heave / 100 + places @ self.gradient * (not self.holds_depth), -dip, roll])

    def altitudes(self) -> np.ndarray:
        """Of the sonar in each frame, above the seabed under it."""
        if not self.relief:  # a seabed takes half a second to make
            return self._heights()
        seabed, _ = self._seabed()
        return self._heights() - [swell_height(seabed, float(x), float(y)) for x, y, _ in self.track()]

    def objects(self) -> tuple[Target, ...]:
        if self.targets is not None:
            return self.targets
        rng = np.random.default_rng([self.seed, 1])
        geometry = self.geometry()
        ahead = (geometry.range_start + geometry.range_end) / 2
        track, every = self.track(), max(1, round(1.5 / self.speed * self.sonar.frame_rate))
        spots = (pose @ Pose(ahead, rng.uniform(-0.15, 0.15) * ahead) for pose in track[::every])
        return tuple(random_target(rng, float(spot.x), float(spot.y)) for spot in spots)

    def __iter__(self) -> Iterator[Ping]:
        seabed, rng = self._seabed()
        targets = target_rows(self.objects())
        geometry = self.geometry()
        ranges = geometry.range_start + geometry.range_step * np.arange(geometry.sample_count)
        bearings = np.array(geometry.bearings)
        receiver = Receiver(self.artefacts, geometry, rng)
        clutter = ClutterField(self.clutter, self.seed, self.scale)
        vertical_sigma = math.radians(self.sonar.vertical_sigma_deg)
        if self.start_time != START_TIME:
            rng = np.random.default_rng([self.seed, 5, round(self.start_time * 1e6)])
        headings = np.column_stack([np.cos(targets[:, 3]), np.sin(targets[:, 3])])
        stroke = self.swim / self.sonar.frame_rate * headings
        states = zip(self.track(), self._heights(), self.attitudes(), strict=True)
        for index, (pose, height, (_, pitch, roll)) in enumerate(states):
            place = (float(pose.x), float(pose.y), float(height))
            attitude = _attitude(pose.yaw, -math.radians(pitch), math.radians(roll), self.sonar.tilt_deg)
            natural = clutter.in_view(pose, geometry, index / self.sonar.frame_rate, targets)
            bodies = np.vstack([targets, natural])
            power = echo_power(seabed, bodies, LUMPS, place, attitude, ranges, bearings, vertical_sigma)
            targets[:, 1:3] += stroke
            clean = receiver.levels(power)
            noisy = clean + self.artefacts.speckle_share * speckle(rng, geometry.shape, self.speckle)
            samples, clean = self.levels.applied(noisy, clean)
            altitude = place[2] - swell_height(seabed, *place[:2])  # as an altimeter's
            viewpoint = Viewpoint(place[2], attitude, seabed._replace(coarse=_NO_TILE, fine=_NO_TILE))
            frame = self._frame(index, samples, geometry, altitude)
            yield Ping(SimulatedFrame(**vars(frame), viewpoint=viewpoint), pose, clean)

    def _seabed(self) -> tuple[Seabed, np.random.Generator]:
        """And the generator that made it, which goes on to the beams' gains and the speckle."""
        rng = np.random.default_rng([self.seed, 2])
        lie = self.relief, self.gradient, self.silt
        seabed = make_seabed(
            rng, self.ground, self.texture, *lie, self.patches_db, self.scale, self.small_tiles
        )
        return seabed, rng

    def _frame(self, index: int, samples: np.ndarray, geometry: Geometry, altitude: float) -> Frame:
        if not self.sonar.wide_beams:
            return headed_frame(index, self._header(index, altitude), samples, geometry)
        time, tilt = self.start_time + index / self.sonar.frame_rate, math.radians(self.sonar.tilt_deg)
        return Frame(index, time, samples, geometry, altitude if self.altimeter else 0.0, tilt=tilt)

    def _heights(self) -> np.ndarray:
        """Of the sonar in each frame, above the seabed's mean plane."""
        return self.sonar.altitude + self.attitudes()[:, 0] - np.array(self.track())[:, :2] @ self.gradient

    def _weave(self, times: np.ndarray) -> np.ndarray:
        phases = np.random.default_rng([self.seed, 0]).uniform(0, math.tau, 3)
        yaw = 0.35 * np.sin(0.3 * times + phases[0]) + 0.025 * np.sin(1.3 * times + phases[1])
        yaw -= yaw[0]
        sway = 0.08 * np.sin(0.5 * times + phases[2])
        steps = (self.speed + 1j * sway) * np.exp(1j * yaw) / self.sonar.frame_rate
        places = np.cumsum(steps) - steps
        return np.column_stack([places.real, places.imag, yaw])

    def _header(self, index: int, altitude: float | None = None) -> bytes:
        sonar = self.sonar
        time_us = round(self.start_time * 1e6) + round(index * 1e6 / sonar.frame_rate)
        return with_fields(
            bytes(HEADER_SIZE),
            FrameIndex=index,
            FrameTime=time_us,
            sonarTimeStamp=time_us,
            Version=VERSION,
            WindowStart=sonar.delay_us * _SOUND_SPEED / 2e6,
            WindowLength=sonar.period_us * sonar.samples * _SOUND_SPEED / 2e6,
            Altitude=(altitude or sonar.altitude) if self.altimeter else 0,
            SonarTilt=-sonar.tilt_deg,
            PingMode=sonar.ping_mode,
            FrequencyHiLow=1,
            SamplePeriod=sonar.period_us,
            FrameRate=sonar.frame_rate,
            SoundSpeed=_SOUND_SPEED,
            SamplesPerBeam=sonar.samples,
            SampleStartDelay=sonar.delay_us,
            LargeLens=sonar.telephoto,
            TheSystemType=SYSTEM_TYPES[sonar.model],
            ReorderedSamples=1,
        )


def _attitude(yaw: float, pitch: float, roll: float, tilt_deg: float) -> np.ndarray:
    turns = (0.0, 0.0, yaw), (0.0, pitch, 0.0), (roll, 0.0, 0.0), (0.0, math.radians(tilt_deg), 0.0)
    return np.linalg.multi_dot([cv2.Rodrigues(np.array(turn))[0] for turn in turns])


def speckle(rng: np.random.Generator, shape: tuple[int, int], kind: str) -> np.ndarray:
    """Fresh speckle in grey levels, with a mean of zero: on a log scale it adds to the clean image."""
    noise = 10 * LEVELS_PER_DB * np.log10(rng.standard_gamma(_LOOKS, shape, np.float32) + 1e-6)
    along, across = (
        np.array([*taps[::-1], 1, *taps]) / math.sqrt(1 + 2 * sum(tap**2 for tap in taps))
        for taps in _SPECKLE_TAPS[kind]
    )
    return cv2.sepFilter2D(noise - noise.mean(), -1, across, along)
