"""Ray-casting one frame's echo power: highlights, shadows, slant range and the vertical beam."""

import math

import numpy as np

from edge.kernels import kernel
from edge.simulator.seabed import CELL, Seabed

_STEPS_PER_SAMPLE = 1.5
_TARGET_DB = 11.0
_VERTICAL_SIGMA = math.radians(8)


@kernel
def _lookup(tile: np.ndarray, x: float, y: float) -> tuple[float, float]:
    side = len(tile)
    i, j = math.floor(x / CELL), math.floor(y / CELL)
    u, v = x / CELL - i, y / CELL - j
    i, j = i % side, j % side
    k, m = (i + 1) % side, (j + 1) % side
    a, b, c, d = (1 - u) * (1 - v), (1 - u) * v, u * (1 - v), u * v
    return (
        a * tile[i, j, 0] + b * tile[i, m, 0] + c * tile[k, j, 0] + d * tile[k, m, 0],
        a * tile[i, j, 1] + b * tile[i, m, 1] + c * tile[k, j, 1] + d * tile[k, m, 1],
    )


@kernel
def _target_height(target: np.ndarray, x: float, y: float) -> float:
    kind, length, width, height = target[0], target[4], target[5], target[6]
    dx, dy = x - target[1], y - target[2]
    if dx * dx + dy * dy > length * length:
        return 0.0
    along = (math.cos(target[3]) * dx + math.sin(target[3]) * dy) / (length / 2)
    across = (math.cos(target[3]) * dy - math.sin(target[3]) * dx) / (width / 2)
    if kind == 0:  # tire
        inset = ((math.hypot(along, across) - 0.75) / 0.25) ** 2
    elif kind == 1:  # bottle
        inset = across**2 + along**8
    else:  # crate
        inset = max(abs(along), abs(across)) ** 12
    return height * math.sqrt(max(1 - inset, 0.0))


@kernel
def echo_power(
    seabed: Seabed,
    place: tuple[float, float, float],
    altitude: float,
    tilt: float,
    ranges: np.ndarray,
    bearings: np.ndarray,
) -> np.ndarray:
    """Expected power by sample and beam, where level seabed in the middle of the beam gives about 1."""
    power = np.zeros((len(ranges), len(bearings)), np.float32)
    range_step = ranges[1] - ranges[0]
    step = range_step / _STEPS_PER_SAMPLE
    # Start short of the window, since what stands there throws shadows into it.
    first = max(math.sqrt(max(ranges[0] ** 2 - altitude**2, 0.0)) - 0.5, step)
    for beam in range(len(bearings)):
        cos, sin = math.cos(place[2] + bearings[beam]), math.sin(place[2] + bearings[beam])
        off_beam = (seabed.targets[:, 2] - place[1]) * cos - (seabed.targets[:, 1] - place[0]) * sin
        targets = seabed.targets[np.abs(off_beam) < seabed.targets[:, 4]]
        horizon, last_sample = math.inf, 0.0
        for ground in np.arange(first, ranges[-1], step):
            x, y = place[0] + ground * cos, place[1] + ground * sin
            coarse, fine = _lookup(seabed.coarse, x, y), _lookup(seabed.fine, x, y)
            height, backscatter = coarse[0] + fine[0], coarse[1] + fine[1]
            for target in targets:
                rise = _target_height(target, x, y)
                if rise > 0:
                    height, backscatter = height + rise, _TARGET_DB + backscatter
            drop = altitude - height
            slant = math.sqrt(ground * ground + drop * drop)
            sample = (slant - ranges[0]) / range_step
            depression = math.atan(drop / ground)
            if depression < horizon < math.inf:
                # A surface returns the sound in the slice of the vertical beam that it newly blocks, so a
                # face toward the sonar is bright, and what lies under the horizon is shadow.
                lit = (horizon - depression) * slant**2 / altitude / range_step
                lit *= math.exp(0.2303 * backscatter - 0.5 * ((depression - tilt) / _VERTICAL_SIGMA) ** 2)
                near, far = min(sample, last_sample), max(sample, last_sample) + 1e-6
                for row in range(max(math.floor(near + 0.5), 0), min(math.floor(far + 1.5), len(ranges))):
                    power[row, beam] += lit * (min(far, row + 0.5) - max(near, row - 0.5)) / (far - near)
            horizon, last_sample = min(horizon, depression), sample
    return power
