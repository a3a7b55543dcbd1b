"""The simulated seabed: relief, patchy backscatter, and objects lying on it."""

from typing import NamedTuple

import cv2
import msgspec
import numpy as np

from edge.core.pose import Pose
from edge.simulator.shapes import COLUMNS, SHAPES

CELL, SILT_CELL = 0.01, 0.05
KINDS = ("tire", "bottle", "crate")
SWELL_CELL, _SWELL_GRAIN = 0.1, 1.0
# Two tiles are laid over each other. Their sides share no factor, so the sum repeats only after 7 km.
# The third side is the swell's.
_SIDES, _SMALL_SIDES = (1024, 729, 1000), (400, 243, 200)


class Target(msgspec.Struct, frozen=True):
    """An object on the seabed."""

    kind: str
    pose: Pose
    length: float
    width: float
    height: float
    strength_db: float = 11.0  # of its surface, over the seabed's. Well under 0, only its shadow shows.
    mottle_db: float = 0.0  # how much that varies from part to part
    clearance: float = 0.0  # of a ball or a barrel, above the seabed


class Seabed(NamedTuple):
    """The grids of height and backscatter whose sum is the simulated seabed."""

    coarse: np.ndarray  # (x, y, 2): height, and backscatter in dB
    fine: np.ndarray
    swell: np.ndarray  # the same, of hills and hollows, on a wider grid
    gradient: tuple[float, float]  # the rise for each metre along x and y
    bare: np.ndarray  # by x in `SILT_CELL`s from 0: the share of the texture that no silt covers
    scale: float  # of the grids' cells


def make_seabed(
    rng: np.random.Generator,
    ground: str,
    texture: float,
    relief: float,
    gradient: tuple[float, float],
    silt: tuple[tuple[float, float], ...],
    patches_db: float,
    scale: float,
    small_tiles: bool,
) -> Seabed:
    """A random seabed of one of the `GROUNDS`. `Dive` says what each argument means."""
    *sides, swell_side = _SMALL_SIDES if small_tiles else _SIDES
    tiles = (np.dstack(GROUNDS[ground](rng, side)) for side in sides)
    coarse, fine = ((texture * tile).astype(np.float32) for tile in tiles)
    swell = np.zeros((swell_side if relief or patches_db else 1,) * 2 + (2,), np.float32)
    if relief:
        swell[..., 0] = relief * noise_field(rng, swell_side, _SWELL_GRAIN, SWELL_CELL)
    if patches_db:
        wide, narrow = (noise_field(rng, swell_side, grain, SWELL_CELL) for grain in (0.45, 0.09))
        swell[..., 1] = patches_db * (np.tanh(2 * wide + narrow) + 0.4 * narrow)
    coarse[..., 0] *= scale
    fine[..., 0] *= scale
    bare = np.ones(round(max((end for _, end in silt), default=0) / SILT_CELL) + 1, np.float32)
    for start, end in silt:
        bare[round(max(start, 0) / SILT_CELL) : round(end / SILT_CELL)] = 0
    return Seabed(coarse, fine, swell, (float(gradient[0]), float(gradient[1])), bare, float(scale))


def target_rows(targets: tuple[Target, ...]) -> np.ndarray:
    """The targets as the ray caster takes them: a row each, of the shape's number and the other fields."""
    fields = map(msgspec.structs.astuple, targets)
    rows = [(SHAPES.index(kind), *pose, *rest) for kind, pose, *rest in fields]
    return np.array(rows, float).reshape(-1, COLUMNS)


def _gravel(rng: np.random.Generator, side: int) -> tuple[np.ndarray, np.ndarray]:
    gravel = np.clip(noise_field(rng, side, 0.3) - 0.2, 0, 1)
    stones = np.clip(noise_field(rng, side, 0.018) - 1.9 + 0.7 * gravel, 0, None)
    height = 0.006 * noise_field(rng, side, 0.25) + 0.0008 * noise_field(rng, side, 0.03) + 0.008 * stones
    return height, 0.9 * noise_field(rng, side, 0.12) + 0.9 * noise_field(
        rng, side, 0.015
    ) + 2 * gravel + 3 * stones


def _ripples(rng: np.random.Generator, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Sand in wandering crests some 20 cm apart, with scattered shell. The finer tile adds no crests."""
    waves = np.arange(side) * 2 * np.pi / side
    along, across = (round(count * side / _SIDES[0]) for count in (40, 30))
    phase = np.add.outer(along * waves, across * waves) + 2.5 * noise_field(rng, side, 0.25)
    crests = np.sin(phase) * (1 + 0.4 * noise_field(rng, side, 0.5)) * (side in (_SIDES[0], _SMALL_SIDES[0]))
    shell = np.clip(noise_field(rng, side, 0.012) - 2.2, 0, None)
    backscatter = 0.5 * noise_field(rng, side, 0.2) + 0.6 * noise_field(rng, side, 0.02) + 6 * shell
    return 0.005 * crests + 0.003 * shell, backscatter


def _concrete(rng: np.random.Generator, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Flat, with faint grain and stains, and scattered particles and pits."""
    particles, pits = (np.clip(noise_field(rng, side, grain) - 2.7, 0, None) for grain in (0.008, 0.014))
    grain = 0.5 * noise_field(rng, side, 0.012) + 0.3 * noise_field(rng, side, 0.08)
    return 0.006 * particles - 0.02 * pits, grain + 5 * particles


def _rubble(rng: np.random.Generator, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Lumpy and mottled, with dark hollows and bright fragments."""
    lumps, fragments = noise_field(rng, side, 0.06), noise_field(rng, side, 0.016)
    hollows = np.clip(noise_field(rng, side, 0.09) - 1.2, 0, 0.7)
    height = 0.004 * lumps + 0.005 * np.clip(fragments - 1.2, 0, None)
    return height, 1.2 * noise_field(rng, side, 0.035) + 0.8 * fragments + 0.7 * lumps - 8 * hollows


GROUNDS = {"gravel": _gravel, "ripples": _ripples, "concrete": _concrete, "rubble": _rubble}


def random_target(rng: np.random.Generator, x: float, y: float) -> Target:
    kind = KINDS[rng.integers(len(KINDS))]
    sizes = {"tire": (0.5, 0.5, 0.13), "bottle": (0.42, 0.13, 0.13), "crate": (0.36, 0.28, 0.16)}[kind]
    scale = rng.uniform(0.85, 1.15)
    return Target(kind, Pose(x, y, rng.uniform(-np.pi, np.pi)), *(round(size * scale, 3) for size in sizes))


def noise_field(rng: np.random.Generator, side: int, grain: float, cell: float = CELL) -> np.ndarray:
    """Seamless Gaussian noise of unit variance, smooth over `grain` metres."""
    frequencies = np.fft.fftfreq(side, cell)
    falloff = np.exp(-2 * (np.pi * grain * frequencies) ** 2).astype(np.float32)
    spectrum = rng.standard_normal((side, side, 2), np.float32) * np.outer(falloff, falloff)[..., None]
    field = cv2.idft(spectrum)[..., 0]
    return (field - field.mean()) / field.std()
