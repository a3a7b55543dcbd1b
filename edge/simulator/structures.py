"""Simulated inspections of man-made things, which have little texture or repeat themselves."""

from edge.core.pose import Pose
from edge.simulator.dive import SONARS, Dive
from edge.simulator.seabed import Target

PILE_SPACING = 1.5
_PLATE_SONAR = SONARS[1800]._replace(samples=760, delay_us=2900, period_us=4, altitude=1.5, tilt_deg=30.0)
_PLATE_STEP, _PILE_STEP = 0.012, 0.03  # metres a frame


def plate_dive(length: float, seed: int, marks: tuple[Target, ...] = ()) -> Dive:
    """A concrete plate, scanned to port by an ARIS 1800 from 1.5 m above it."""
    poses = tuple(Pose(0.0, index * _PLATE_STEP) for index in range(round(length / _PLATE_STEP)))
    return Dive(
        len(poses), _PLATE_SONAR, seed=seed, poses=poses, targets=marks, ground="concrete", rocking_deg=0.5
    )


def piles_dive(count: int, seed: int, texture: float) -> Dive:
    """A row of identical piles, passed sideways."""
    poses = tuple(Pose(0.0, index * _PILE_STEP) for index in range(round(count * PILE_SPACING / _PILE_STEP)))
    piles = (Target("pile", Pose(3.2, at * PILE_SPACING), 0.3, 0.3, 0.8) for at in range(-1, count + 2))
    return Dive(len(poses), seed=seed, texture=texture, poses=poses, targets=tuple(piles))
