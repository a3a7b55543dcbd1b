"""All in a sketch that is no object: the bottom, walls, the water and the sonar's own artefacts.

Each gives echo power, where well-lit bottom is about 1.
"""

import math

import cv2
import numpy as np

from export.recipes.sketches.view import SHAPE, View, power


def insonification(view: View) -> np.ndarray:
    """The vertical beam on the bottom, which is dark nearer than the altitude."""
    rng = view.rng
    ranges = view.ranges * (1 + rng.normal(0, 0.06) * view.sines / view.half_sine)  # as it rolls
    down = np.arcsin(np.minimum(view.altitude / ranges, 1))
    aim = math.asin(min(view.altitude / rng.uniform(max(view.near, view.altitude) + 0.1, 1), 1))
    off_axis = np.abs(down - aim) / view.spread(0.12, 0.7)
    loss = np.minimum(4 * off_axis ** int(rng.choice([2, 2, 6])), 35) + rng.uniform(0, 14) * np.log10(
        ranges + 0.3
    )
    return (power(loss.min() - loss) * (ranges > view.altitude)).astype("f4")


def bottom(view: View, natural: bool) -> np.ndarray:
    """A natural bottom has patches, ripples, stones and weed. A built one has stains and scratches."""
    rng = view.rng
    grains = (0.15, 0.04, 0.012, 0.005)
    strengths = rng.uniform(0, (3, 3, 2.5, 2.5)) * (1 if natural else 0.5)
    decibels = sum(view.noise(grain) * float(each) for grain, each in zip(grains, strengths, strict=True))
    if not natural:
        for _ in range(rng.integers(3)):
            scratches = np.exp(-np.square(view.noise(0.12, 2) * 25)) * view.noise(0.06).clip(0, 1)
            decibels += scratches * rng.uniform(2, 7)
        return power(decibels + (view.noise(0.005) - 2).clip(0) * rng.uniform(0, 8))
    for _ in range(rng.integers(4)):
        grain = view.spread(0.015, 0.2)
        ragged = view.noise(grain, rng.uniform(1, 3)) + 0.4 * view.noise(grain / 4) - rng.uniform(0.3, 1.8)
        decibels += (ragged * rng.uniform(1.5, 6)).clip(0, 1) * rng.uniform(-13, 7)
    decibels += view.waves(*rng.integers((8, 4), (40, 20))) * rng.uniform(0, 2.5)
    return power(decibels) * _relief(view)


def _relief(view: View) -> np.ndarray:
    """Each slope returns the sound that it newly blocks, and what lies behind it is in shadow."""
    rng, grain = view.rng, view.spread(0.006, 0.03)
    stones = (view.noise(grain) + 0.6 * view.noise(0.15) - rng.uniform(0.6, 2.6)).clip(0)
    height = np.sqrt(stones) * grain * rng.uniform(0, 0.4) + view.noise(0.12) * rng.uniform(0, 0.005)
    if rng.random() < 0.25:
        ripple = view.spread(0.008, 0.03)
        height += view.noise(ripple, 8) * ripple * rng.uniform(0.02, 0.12)
    horizon = np.maximum.accumulate((height - view.altitude) / view.ranges, axis=0)
    lit = np.diff(horizon, axis=0, prepend=horizon[:1]) * view.ranges**2 / view.altitude / view.row_step
    return (lit.clip(0, 8) + view.spread(0.03, 0.5)).astype("f4")


def wall(view: View) -> tuple[np.ndarray, np.ndarray]:
    """A straight wall's echo, and the share of the bottom that is left behind it."""
    rng = view.rng
    turn, thickness = rng.uniform(-1.2, 1.2), view.spread(0.006, 0.05)
    beyond = (view.x - rng.uniform(0.65, 1.1)) * np.cos(turn) + view.y * np.sin(turn)
    profile = np.exp(-np.square(beyond / thickness)) + (beyond > 0) * view.spread(0.002, 0.15)
    layers = np.interp(beyond, np.linspace(-0.1, 0.5, 60), rng.normal(0, 3, 60))
    echo = profile * power(layers + 2 * view.noise(0.08) + rng.uniform(0, 16))
    return echo.astype("f4"), np.where(beyond > 0, view.spread(0.02, 1), 1).astype("f4")


def water(view: View) -> np.ndarray:
    """Noise, with reverberation, arcs from the surface and the nadir, spokes, and small fish."""
    rng = view.rng
    noise = power(view.waves(5, 1) * rng.uniform(0, 2.5) + view.waves(2, 24) * rng.uniform(0, 1.2))
    noise *= (view.ranges + 0.1) ** rng.uniform(0, 2.5) * view.spread(0.006, 0.4)
    for _ in range(rng.poisson(1.0)):
        middle = rng.uniform(view.near, 1) + rng.normal(0, 0.08) * view.sines + 0.003 * view.waves(1, 8)
        arc = np.exp(-np.square((view.ranges - middle) / view.spread(0.002, 0.03)))
        noise += arc * power(view.waves(8, 5) * 4 + rng.uniform(-14, 3))
    if rng.random() < 0.3:
        spoke = np.exp(-np.square((np.arange(SHAPE[1]) - rng.uniform(0, SHAPE[1])) / view.spread(0.7, 8)))
        noise += spoke * power(view.waves(5, 1) * 6 + rng.uniform(-18, -2))
    specks = np.zeros(SHAPE, "f4")
    for _ in range(rng.choice([0, 0, 2, 6, 25])):
        centre, sides = rng.uniform(0, SHAPE[::-1]).tolist(), (view.spread(1, 9), view.spread(1, 3))
        cv2.ellipse(specks, (centre, sides, rng.normal(0, 25)), view.spread(0.3, 8), -1)
    return (noise + specks).astype("f4")


def received(view: View, echoes: np.ndarray) -> np.ndarray:
    """As the sonar's beams give it: blurred, leaking sideways into arcs, and each with its own gain."""
    rng = view.rng
    blurred = cv2.GaussianBlur(echoes, (0, 0), sigmaX=view.spread(0.35, 1.2), sigmaY=view.spread(0.35, 0.9))
    side_lobes = cv2.blur(cv2.blur(echoes, (reach := int(view.spread(9, 200)), 1)), (reach, 1))
    gains = (
        rng.normal(0, rng.uniform(0, 0.7), SHAPE[1]) - rng.uniform(0, 6) * np.linspace(-1, 1, SHAPE[1]) ** 2
    )
    gains += view.waves(1, 20)[0] * rng.uniform(0, 1)
    return (blurred + side_lobes * view.spread(0.002, 0.1)) * power(gains.astype("f4"))
