"""The simulated seabed: relief, patchy backscatter, and objects lying on it."""

from typing import NamedTuple

import cv2
import msgspec
import numpy as np

from edge.pose import Pose

CELL = 0.01
KINDS = ("tire", "bottle", "crate")
# Two tiles are laid over each other. Their sides share no factor, so the sum repeats only after 7 km.
_TILE_SIDES = (1024, 729)


class Target(msgspec.Struct, frozen=True):
    """An object on the seabed."""

    kind: str
    pose: Pose
    length: float
    width: float
    height: float


class Seabed(NamedTuple):
    coarse: np.ndarray  # (x, y, 2): height, and backscatter in dB
    fine: np.ndarray
    targets: np.ndarray  # a row each: kind, x, y, yaw, length, width, height


def make_seabed(rng: np.random.Generator, targets: list[Target], texture: float) -> Seabed:
    """`texture` scales relief and patchiness together: 1 is gravelly sand, and 0 is featureless silt."""
    tiles = []
    for side in _TILE_SIDES:
        gravel = np.clip(_field(rng, side, 0.3) - 0.2, 0, 1)
        stones = np.clip(_field(rng, side, 0.018) - 1.9 + 0.7 * gravel, 0, None)
        height = 0.006 * _field(rng, side, 0.25) + 0.0008 * _field(rng, side, 0.03) + 0.008 * stones
        backscatter = 0.9 * _field(rng, side, 0.12) + 0.9 * _field(rng, side, 0.015) + 2 * gravel + 3 * stones
        tiles.append((texture * np.dstack([height, backscatter])).astype(np.float32))
    rows = [(KINDS.index(t.kind), *t.pose, t.length, t.width, t.height) for t in targets]
    return Seabed(tiles[0], tiles[1], np.array(rows, float).reshape(-1, 7))


def random_target(rng: np.random.Generator, x: float, y: float) -> Target:
    kind = KINDS[rng.integers(len(KINDS))]
    sizes = {"tire": (0.5, 0.5, 0.13), "bottle": (0.42, 0.13, 0.13), "crate": (0.36, 0.28, 0.16)}[kind]
    scale = rng.uniform(0.85, 1.15)
    return Target(kind, Pose(x, y, rng.uniform(-np.pi, np.pi)), *(round(size * scale, 3) for size in sizes))


def _field(rng: np.random.Generator, side: int, grain: float) -> np.ndarray:
    """Seamless Gaussian noise of unit variance, smooth over `grain` metres."""
    frequencies = np.fft.fftfreq(side, CELL)
    falloff = np.exp(-2 * (np.pi * grain * frequencies) ** 2).astype(np.float32)
    spectrum = rng.standard_normal((side, side, 2), np.float32) * np.outer(falloff, falloff)[..., None]
    field = cv2.idft(spectrum)[..., 0]
    return (field - field.mean()) / field.std()
