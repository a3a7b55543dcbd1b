"""Man-made objects for sketches, assembled from a few solids. Each fits about a unit cube."""

from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

_POINTS = 9000
_ARC = np.linspace(0, np.pi, 17)
# Each solid is a profile of (radius, height), swept around z.
_PROFILES = {
    "ball": np.column_stack([np.sin(_ARC), -np.cos(_ARC)]),
    "drum": np.array([(0, -1), (1, -1), (1, 0), (1, 1), (0, 1)]),
    "box": np.array([(0, -1), (1, -1), (1, 0), (1, 1), (0, 1)]),
    "bottle": np.array([(0, -1), (1, -1), (1, -0.3), (1, 0.3), (0.35, 0.7), (0.35, 1), (0, 1)]),
    "tyre": np.column_stack([0.75 + 0.25 * np.sin(2 * _ARC), -np.cos(2 * _ARC)]),
    "tub": np.array([(0.8, -1), (1, -1), (1, 0.3), (0.9, 1), (0.7, 1), (0.7, 0), (0.8, -1)]),
    "cone": np.array([(0, -1), (1, -1), (0.7, 0), (0.4, 1), (0, 1)]),
}


class Part(NamedTuple):
    """One solid, stretched and turned by `axes`, and moved to `centre`."""

    solid: str
    axes: np.ndarray
    centre: np.ndarray


@cache
def surface(solid: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Random points on a solid, 3 × many; their normals, as long as their area; and which are on edges."""
    rng, profile = np.random.default_rng(0), _PROFILES[solid]
    along, around = rng.uniform(0, len(profile) - 1.001, _POINTS), rng.uniform(0, 4, _POINTS)
    on_edge = (rng.random(_POINTS) < 0.15) & (len(profile) < len(_ARC))
    along = np.where(on_edge, along.round().clip(1, len(profile) - 2), along)

    def place(along: np.ndarray, around: np.ndarray) -> np.ndarray:
        radius, height = (np.interp(along, range(len(profile)), each) for each in profile.T)
        circle = np.stack([np.cos(around * np.pi / 2), np.sin(around * np.pi / 2)])
        return np.vstack([radius * circle / (np.abs(circle).max(0) if solid == "box" else 1), height])

    points = place(along, around)
    sideways, upward = place(along, around + 1e-4) - points, place(along + 1e-4, around) - points
    normals = np.cross(sideways, upward, axis=0) * 1e8 * (len(profile) - 1)
    return points.astype("f4"), normals.astype("f4"), on_edge


def random_object(rng: np.random.Generator) -> list[Part]:
    makers = _lying, _standing, _crate, _tyre, _rotor, _bent_tube, _frame, _assembly
    return makers[rng.choice(len(makers), p=[0.25, 0.2, 0.13, 0.11, 0.08, 0.07, 0.03, 0.13])](rng)


def upright_object(rng: np.random.Generator) -> list[Part]:
    """One that is solid and stands well up, and so can be told by its shadow."""
    solid = rng.choice(["drum", "ball", "ball", "tub", "cone", "box"])
    return [Part(solid, _turn(rng, 0.1) * (0.5, *rng.uniform((0.35, 0.25), (0.5, 0.65))), np.zeros(3))]


def rock(rng: np.random.Generator) -> list[Part]:
    return [
        Part("ball", _turn(rng, 0.3) * rng.uniform(0.12, 0.36, 3), rng.normal(0, (0.17, 0.17, 0.02)))
        for _ in range(rng.integers(3, 6))
    ]


def _turn(rng: np.random.Generator, lean: float) -> np.ndarray:
    return Rotation.from_euler("xyz", [*rng.normal(0, lean, 2), rng.uniform(0, 2 * np.pi)]).as_matrix()


def _rod(solid: str, start: np.ndarray, end: np.ndarray, width: float, depth: float) -> Part:
    half = (end - start) / 2
    side = np.cross((0.01, 0.02, 1), half)
    up = np.cross(half, side)
    axes = side * width / np.linalg.norm(side), up * depth / np.linalg.norm(up), half
    return Part(solid, np.column_stack(axes), start + half)


def _lying(rng: np.random.Generator) -> list[Part]:
    end, radius = _turn(rng, 0.08)[:, 0] / 2, rng.uniform(0.1, 0.32)
    return [_rod(rng.choice(["drum", "bottle"]), -end, end, radius, radius * rng.uniform(0.7, 1))]


def _standing(rng: np.random.Generator) -> list[Part]:
    solid = rng.choice(["drum", "bottle", "ball", "ball", "tub", "cone"])
    height = rng.uniform(0.9, 1.8) if solid == "bottle" else rng.uniform(0.2, 0.7)
    return [Part(solid, _turn(rng, 0.06) * (0.5, rng.uniform(0.35, 0.5), height), np.zeros(3))]


def _crate(rng: np.random.Generator) -> list[Part]:
    return [Part("box", _turn(rng, 0.08) * (0.45, *rng.uniform((0.18, 0.08), (0.45, 0.4))), np.zeros(3))]


def _tyre(rng: np.random.Generator) -> list[Part]:
    turn, height = _turn(rng, 0.08), rng.uniform(0.08, 0.2)
    hub = Part("drum", turn * (0.22, 0.22, height / 2), np.zeros(3))
    return [Part("tyre", turn * (0.5, 0.5, height), np.zeros(3)), hub][: rng.integers(1, 3)]


def _rotor(rng: np.random.Generator) -> list[Part]:
    """A propeller, or a valve's wheel."""
    turn, count, width = _turn(rng, 0.3), rng.integers(2, 6), rng.choice([0.02, 0.08, 0.14])
    angles = np.arange(count) * 2 * np.pi / count
    tips = np.column_stack([np.cos(angles), np.sin(angles), rng.normal(0, 0.1, count)]) @ turn.T / 2
    hub = Part("drum", turn * (0.08, 0.08, rng.uniform(0.05, 0.2)), np.zeros(3))
    return [hub, *(_rod("ball", tip / 10, tip, width, 0.03) for tip in tips)]


def _bent_tube(rng: np.random.Generator) -> list[Part]:
    """A hook, an anchor or a hose."""
    headings = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(rng.uniform(0.2, 0.9), 0.5, 7))
    joints = np.column_stack([np.cos(headings), np.sin(headings), rng.normal(0, 0.15, 7)]).cumsum(0)
    joints = (joints - joints.mean(0)) / np.ptp(joints, axis=0).max()
    radius = rng.uniform(0.025, 0.09)
    return [_rod("drum", *ends, radius, radius) for ends in pairwise(joints)]


def _frame(rng: np.random.Generator) -> list[Part]:
    corners = np.array([(1, 1), (1, -1), (-1, -1), (-1, 1)]) * (0.4, rng.uniform(0.25, 0.4))
    feet = np.pad(corners, ((0, 0), (0, 1))) @ _turn(rng, 0.03).T
    tops = feet + np.array([0, 0, rng.uniform(0.1, 0.6)])
    rods = zip([*feet, *tops], [*tops, *np.roll(tops, 1, axis=0)], strict=True)
    return [_rod("drum", start, end, 0.025, 0.025) for start, end in rods]


def _assembly(rng: np.random.Generator) -> list[Part]:
    return [
        Part(rng.choice(list(_PROFILES)), _turn(rng, 1) * rng.uniform(0.05, 0.3, 3), rng.normal(0, spread))
        for spread in [(0.15, 0.15, 0.05)] * rng.integers(2, 7)
    ]
