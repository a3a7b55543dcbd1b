"""Random simulated dives to train on: any sonar, ground, artefacts and objects."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edge.core.pose import Pose
from edge.simulator.artefacts import SEABED_DB, Artefacts, Levels
from edge.simulator.clutter import Clutter
from edge.simulator.dive import SONARS, WIDE_SONAR, Dive, Sonar
from edge.simulator.seabed import Target

# The least and most width, and height, as shares of the length
_PROPORTIONS = {
    "tire": ((1, 1), (0.2, 0.35)),
    "bottle": ((0.25, 0.5), (0.25, 0.45)),
    "crate": ((0.4, 1), (0.2, 0.8)),
    "pile": ((1, 1), (1, 2.5)),
    "pipe": ((0.08, 0.3), (0.08, 0.3)),
    "drum": ((1, 1), (0.3, 1.4)),
    "frame": ((0.5, 1), (0.1, 0.4)),
    "cone": ((1, 1), (0.3, 0.7)),
    "wedge": ((0.5, 0.9), (0.25, 0.5)),
    "propeller": ((1, 1), (0.15, 0.35)),
    "chain": ((0.12, 0.25), (0.05, 0.1)),
    "valve": ((0.6, 0.9), (0.25, 0.45)),
    "ball": ((0.7, 1), (0.5, 1)),
    "barrel": ((0.3, 0.65), (0.3, 0.65)),
}
_SLENDER = ("frame", "propeller", "chain", "valve")
_MOST_OBJECTS, _TRIES = 4, 12
_OPEN_WATER = 0.03  # the share of dives with no seabed in range


class _Sector(NamedTuple):
    """The part of a view that an object and its shadow take up."""

    bearing: float
    half_angle: float
    near: float
    far: float

    def meets(self, other: "_Sector") -> bool:
        abreast = abs(self.bearing - other.bearing) < self.half_angle + other.half_angle
        return abreast and self.near < other.far and other.near < self.far


def varied_dive(seed: int, views: int) -> Dive:
    """A random sonar over a random seabed, at poses three far ranges apart with up to 4 objects in view."""
    rng = np.random.default_rng([seed, 9])
    sonar = _random_sonar(rng)
    far = Dive(sonar=sonar).geometry().range_end
    scale = far / 5 * _log_uniform(rng, 0.6, 1.5)
    is_reef = rng.random() < 0.5
    rocks, weed = (_log_uniform(rng, 2, 20), _log_uniform(rng, 0.3, 4)) * (rng.random(2) < 0.85) * is_reef
    grounds = [0.25, 0.1, 0, 0.65] if is_reef else [0.4, 0.2, 0.25, 0.15]
    dive = Dive(
        views,
        sonar,
        str(rng.choice(["white", "correlated", "smooth"], p=_speckle_shares(sonar))),
        seed,
        texture=rng.triangular(0.4 * is_reef, 1.1, 1.8),
        poses=tuple(Pose(3 * far * view, 0.0, rng.uniform(-np.pi, np.pi)) for view in range(views)),
        ground=str(rng.choice(["gravel", "ripples", "concrete", "rubble"], p=grounds)),
        relief=rng.uniform(0, 0.06) * min(scale, sonar.altitude) * (rng.random() < 0.5),
        rocking_deg=rng.uniform(0, 3),
        gradient=tuple(rng.normal(0, 0.04, 2) * (rng.random() < 0.4)),
        patches_db=rng.uniform(0, 5) * (is_reef or rng.random() < 0.4),
        scale=scale,
        small_tiles=True,
        clutter=Clutter(float(rocks), float(weed), rng.uniform(0, 0.4) * (rng.random() < 0.3)),
        artefacts=_random_artefacts(rng, sonar),
        levels=_random_levels(rng, sonar),
    )
    if rng.random() < _OPEN_WATER:
        return replace(dive, sonar=sonar._replace(altitude=3 * far), targets=())
    return replace(dive, targets=tuple(each for pose in dive.track() for each in _objects(rng, dive, pose)))


def _random_sonar(rng: np.random.Generator) -> Sonar:
    model = rng.choice([3000, 1800, 1200, 0], p=[0.5, 0.12, 0.08, 0.3])
    if model:
        sonar = SONARS[model]
        sonar = sonar._replace(
            samples=int(sonar.samples * rng.uniform(0.6, 1.3)),
            delay_us=int(sonar.delay_us * rng.uniform(0.4, 1.2)),
            ping_mode=int(rng.choice([sonar.ping_mode, 6], p=[0.88, 0.12])),
        )
    else:
        beams, samples = int(rng.choice([256, 512], p=[0.8, 0.2])), int(rng.integers(380, 720))
        sonar = WIDE_SONAR._replace(wide_beams=beams, samples=samples, period_us=int(rng.integers(10, 40)))
        sonar = sonar._replace(wide_fan_deg=rng.choice([130.0, 80.0, 60.0], p=[0.6, 0.2, 0.2]))
    # The axis meets the seabed somewhere in the window's far part. A high sonar leaves the near part dark.
    geometry = Dive(sonar=sonar).geometry()
    aim = geometry.range_start + (geometry.range_end - geometry.range_start) * rng.uniform(0.4, 0.75)
    tilt_deg = rng.uniform(11, 28)
    return sonar._replace(
        frame_rate=1.0,  # so that the vehicle rocks from one view to the next
        altitude=aim * math.sin(math.radians(tilt_deg)),
        tilt_deg=tilt_deg,
        vertical_sigma_deg=sonar.vertical_sigma_deg * rng.uniform(0.65, 1.15),
    )


def _speckle_shares(sonar: Sonar) -> list[float]:
    return [0.15, 0.15, 0.7] if sonar.wide_beams else [0.45, 0.45, 0.1]


def _random_artefacts(rng: np.random.Generator, sonar: Sonar) -> Artefacts:
    is_wide = bool(sonar.wide_beams)
    shares = np.array([_log_uniform(rng, 0.015, most) for most in (0.3, 0.12, 0.25)])
    side_lobes, multipath, reverberation = (shares * (rng.random(3) < (0.85 if is_wide else 0.5))).tolist()
    return Artefacts(
        side_lobes,
        multipath,
        reverberation,
        fixed_pattern_db=rng.uniform(0, 1.5),
        noise_floor_db=rng.triangular(8, 15, 27),
        beam_sigma=rng.uniform(0.5, 2.2 if is_wide else 1.0),
        speckle_share=rng.uniform(0.25, 0.8) if is_wide else rng.uniform(0.6, 1.1),
    )


def _random_levels(rng: np.random.Generator, sonar: Sonar) -> Levels:
    if rng.random() > (0.8 if sonar.wide_beams else 0.25):
        return Levels(rng.uniform(15, 32) if rng.random() < 0.1 else rng.uniform(-8, 10))
    saturated = _log_uniform(rng, 0.1, 6)
    return Levels(0.0, rng.uniform(0.3, 1.1) * (rng.random() < 0.7), (rng.uniform(0, 3), 100 - saturated))


def _objects(rng: np.random.Generator, dive: Dive, pose: Pose) -> list[Target]:
    """Objects where the sonar lights the seabed, none in another's shadow."""
    geometry, sonar = dive.geometry(), dive.sonar
    fan, tilt = geometry.bearings[-1] - geometry.bearings[0], math.radians(sonar.tilt_deg)
    wanted = rng.choice(_MOST_OBJECTS + 1, p=[0.12, 0.28, 0.28, 0.2, 0.12])
    placed: dict[_Sector, Target] = {}
    for _ in range(_TRIES * wanted):
        bearing = rng.uniform(-0.47, 0.47) * fan
        distance = rng.uniform(geometry.range_start, geometry.range_end)
        spot = pose @ Pose(yaw=bearing) @ Pose(distance)
        drop = sonar.altitude - float(np.subtract(spot[:2], pose[:2]) @ dive.gradient)
        slant = math.hypot(distance, drop)
        elevation = (distance * math.cos(bearing) * math.sin(tilt) - drop * math.cos(tilt)) / slant
        off_axis = elevation / math.radians(sonar.vertical_sigma_deg)
        ground_db = SEABED_DB - 2.17 * off_axis**2 - 20 * (bearing / fan) ** 2  # as the two beams' gains fall
        if not (abs(off_axis) < 1.6 and 1.1 * geometry.range_start < slant < 0.93 * geometry.range_end):
            continue
        narrowest = 3 / len(geometry.bearings) if rng.random() < 0.35 else 0.08  # as a share of the fan
        angle = fan * _log_uniform(rng, narrowest, 0.5)
        beams_wide = angle / fan * len(geometry.bearings) / max(dive.artefacts.beam_sigma, 1)
        # An object must be visible: the smaller it is, or the fainter the ground, the stronger its echo.
        least_db = max(12 - (ground_db - dive.artefacts.noise_floor_db), 16 - 1.8 * beams_wide)
        target = _random_object(rng, spot, slant * min(angle, 0.9), 0.55 * drop, least_db)
        top = target.clearance + target.height
        shadow_end = (distance + target.length / 2) * drop / (drop - top)
        sector = _Sector(bearing, angle / 2, distance - target.length / 2, shadow_end)
        if len(placed) < wanted and not any(map(sector.meets, placed)):
            placed[sector] = target
    return list(placed.values())


def _random_object(
    rng: np.random.Generator, spot: Pose, length: float, most_height: float, least_db: float
) -> Target:
    kind = str(rng.choice(list(_PROPORTIONS)))
    width, height = (length * rng.uniform(*limits) for limits in _PROPORTIONS[kind])
    is_raised = kind in ("ball", "barrel") and rng.random() < 0.5
    clearance = rng.uniform(0, 0.7) * height * is_raised
    lowered = min(most_height / (height + clearance), 1)
    # Only something that stands well up throws enough shadow to be told by it.
    is_dim = kind not in _SLENDER and height * lowered > 0.25 * length and least_db < 0 and rng.random() < 0.6
    strength_db = rng.uniform(-7, 1) if is_dim else rng.uniform(max(least_db, 4), max(least_db + 4, 17))
    pose = spot._replace(yaw=rng.uniform(-np.pi, np.pi))
    mottle_db = rng.uniform(0, 4)
    return Target(kind, pose, length, width, height * lowered, strength_db, mottle_db, clearance * lowered)


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))
