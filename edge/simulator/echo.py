"""Ray-casting one frame's echo power: highlights, shadows, slant range and the vertical beam."""

import math

import numpy as np

from edge.kernels import inlined, kernel
from edge.simulator.seabed import CELL, SILT_CELL, SWELL_CELL, Seabed, noise_field
from edge.simulator.shapes import (
    BALL,
    CLEARANCE,
    HEIGHT,
    LENGTH,
    MOTTLE,
    ROCK,
    SHAPE,
    STRENGTH,
    WEED,
    WIDTH,
    YAW,
    X,
    Y,
    thickness,
)

_STEPS_PER_SAMPLE = 1.5
# For bodies that sound passes under or through, the vertical beam is cut into rays by the sine of elevation.
_RAYS, _MOST_ELEVATION = 640, 0.5
_RAY = 2 * _MOST_ELEVATION / _RAYS
_WEED_DEPTH = 1.3  # the optical depth of a tuft, from end to end
_REACH, _LUMP_CELL = 1.5, 0.06  # in a body's own coordinates. No part of it lies beyond that reach.


def _lumps() -> np.ndarray:
    rng = np.random.default_rng(0)
    broad, fine, mottle = (noise_field(rng, 256, grain, _LUMP_CELL) for grain in (0.35, 0.09, 0.13))
    return np.dstack([broad + 0.3 * fine, mottle])


LUMPS = _lumps()  # noise in two channels, which deforms rocks and weed, and mottles any body


@kernel
def _lookup(tile: np.ndarray, cell: float, x: float, y: float) -> tuple[float, float]:
    side = len(tile)
    u, v = x / cell, y / cell
    u, v = u - side * np.floor(u / side), v - side * np.floor(v / side)  # an integer's remainder is slower
    i, j = min(int(u), side - 1), min(int(v), side - 1)
    u, v, k, m = u - i, v - j, i + 1 - side, j + 1 - side  # negative indices wrap
    a, b, c, d = (1 - u) * (1 - v), (1 - u) * v, u * (1 - v), u * v
    return (
        a * tile[i, j, 0] + b * tile[i, m, 0] + c * tile[k, j, 0] + d * tile[k, m, 0],
        a * tile[i, j, 1] + b * tile[i, m, 1] + c * tile[k, j, 1] + d * tile[k, m, 1],
    )


@kernel
def swell_height(seabed: Seabed, x: float, y: float) -> float:
    return _lookup(seabed.swell, SWELL_CELL * seabed.scale, x, y)[0]


@inlined
def _body_at(
    body: np.ndarray, lumps: np.ndarray, dx: float, dy: float, cos: float, sin: float
) -> tuple[float, float]:
    """A body's thickness, and its backscatter in dB, at an offset from its centre."""
    along = (cos * dx + sin * dy) / (body[LENGTH] / 2)
    across = (cos * dy - sin * dx) / (body[WIDTH] / 2)
    if along * along + across * across > _REACH**2:
        return 0.0, 0.0
    # Its length picks the part of the noise that is its own.
    lump, mottle = _lookup(lumps, _LUMP_CELL, along + 7919 * body[LENGTH], across + 6007 * body[WIDTH])
    size = 1.0
    if body[SHAPE] in (ROCK, WEED):
        size = min(max(1 + 0.25 * lump, 0.4), 1.5)
        along, across = along / size, across / size
        size *= 1 + (0.25 if body[SHAPE] == WEED else 0.04) * mottle
    rise = size * body[HEIGHT] * thickness(body[SHAPE], along, across)
    return rise, body[STRENGTH] + body[MOTTLE] * mottle


@kernel
def _ray(elevation: float) -> int:
    return min(max(int((elevation + _MOST_ELEVATION) / _RAY), 0), _RAYS - 1)


@kernel
def echo_power(
    seabed: Seabed,
    bodies: np.ndarray,
    lumps: np.ndarray,
    place: tuple[float, float, float],
    attitude: np.ndarray,
    ranges: np.ndarray,
    bearings: np.ndarray,
    vertical_sigma: float,
) -> np.ndarray:
    """Expected power by sample and beam, where level seabed in the middle of the beam gives about 1.

    The sonar is at `place`, which is (x, y, height over the seabed's mean plane). The columns of `attitude`
    are its axes.
    """
    power = np.zeros((len(ranges), len(bearings)), np.float32)
    range_step, altitude, up = ranges[1] - ranges[0], place[2], attitude[:, 2]
    coarse_tile, fine_tile, swell_tile, gradient, bare, scale = seabed
    cell, swell_cell = CELL * scale, SWELL_CELL * scale
    step = range_step / _STEPS_PER_SAMPLE
    # Start short of the window, since what stands there throws shadows into it.
    first = max(math.sqrt(max(ranges[0] ** 2 - altitude**2, 0.0)) - 0.5, step)
    body_xs, body_ys = bodies[:, X] - place[0], bodies[:, Y] - place[1]
    reaches = _REACH / 2 * np.maximum(bodies[:, LENGTH], bodies[:, WIDTH])
    body_cos, body_sin = np.cos(bodies[:, YAW]), np.sin(bodies[:, YAW])
    ray_gains = np.exp(-0.5 * (((np.arange(_RAYS) + 0.5) * _RAY - _MOST_ELEVATION) / vertical_sigma) ** 2)
    unblocked, near_bodies = np.empty(_RAYS), np.empty(len(bodies), np.int64)
    for beam in range(len(bearings)):
        # The beam is a plane, which meets level ground in a line: `lean` aside for each metre down.
        normal = attitude[:, 1] * math.cos(bearings[beam]) - attitude[:, 0] * math.sin(bearings[beam])
        cos, sin, lean = np.array([normal[1], -normal[0], normal[2]]) / math.hypot(normal[0], normal[1])
        ahead, off_beam = body_xs * cos + body_ys * sin, body_ys * cos - body_xs * sin
        drops = altitude - gradient[0] * body_xs - gradient[1] * body_ys
        margin = 0.25 * abs(lean) * altitude * (len(swell_tile) > 1)  # for hills
        waiting = np.flatnonzero(np.abs(off_beam - lean * drops) < reaches + margin)
        waiting = waiting[np.argsort(ahead[waiting] - reaches[waiting])]
        reached, near_count = 0, 0
        unblocked[:] = 1
        horizon, last_sample, swell = -1.0, 0.0, 0.0
        for ground in np.arange(first, ranges[-1], step):
            aside = lean * (altitude - swell)
            dx, dy = ground * cos - aside * sin, ground * sin + aside * cos
            x, y = place[0] + dx, place[1] + dy
            coarse, fine = _lookup(coarse_tile, cell, x, y), _lookup(fine_tile, cell, x, y)
            swell, patch = _lookup(swell_tile, swell_cell, x, y)
            swell += gradient[0] * dx + gradient[1] * dy
            share = bare[min(max(int(x / SILT_CELL), 0), len(bare) - 1)]
            height = share * (coarse[0] + fine[0]) + swell
            backscatter = share * (coarse[1] + fine[1] + patch)
            while reached < len(waiting) and ahead[waiting[reached]] - reaches[waiting[reached]] < ground:
                near_bodies[near_count] = waiting[reached]
                reached, near_count = reached + 1, near_count + 1
            for slot in range(near_count - 1, -1, -1):
                at = near_bodies[slot]
                if ahead[at] + reaches[at] < ground:
                    near_count -= 1
                    near_bodies[slot] = near_bodies[near_count]
                    continue
                body = bodies[at]
                rise, strength = _body_at(
                    body, lumps, dx - body_xs[at], dy - body_ys[at], body_cos[at], body_sin[at]
                )
                if rise <= 0:
                    continue
                if body[SHAPE] < BALL:
                    height, backscatter = height + rise, backscatter + strength
                    continue
                # It takes sound out of each ray that passes through it, and returns that.
                is_weed = body[SHAPE] == WEED
                opacity = min(_WEED_DEPTH * step / body[LENGTH], 1.0) if is_weed else 1.0
                bottom = altitude - swell - (0 if is_weed else body[CLEARANCE] + (body[HEIGHT] - rise) / 2)
                top, level, flat = bottom - rise, dx * up[0] + dy * up[1], dx * dx + dy * dy
                low_slant, high_slant = math.sqrt(flat + bottom**2), math.sqrt(flat + top**2)
                low, high = (level - bottom * up[2]) / low_slant, (level - top * up[2]) / high_slant
                gain = math.exp(0.2303 * strength) * _RAY * low_slant**2 / altitude / range_step
                for ray in range(_ray(max(low, horizon)) + 1, _ray(high) + 1):
                    way_up = (ray * _RAY - _MOST_ELEVATION - low) / (high - low)
                    row = round((low_slant + (high_slant - low_slant) * way_up - ranges[0]) / range_step)
                    taken = opacity * unblocked[ray]
                    unblocked[ray] -= taken
                    if 0 <= row < len(ranges):
                        power[row, beam] += taken * gain * ray_gains[ray]
            drop = altitude - height
            slant = math.sqrt(dx * dx + dy * dy + drop * drop)
            sample = (slant - ranges[0]) / range_step
            elevation = (dx * up[0] + dy * up[1] - drop * up[2]) / slant  # its sine
            if elevation > horizon > -1:
                # A surface returns the sound in the slice of the vertical beam that it newly blocks, so a
                # face toward the sonar is bright, and what lies under the horizon is shadow.
                lit = (elevation - horizon) * slant**2 / altitude / range_step * unblocked[_ray(elevation)]
                lit *= math.exp(0.2303 * backscatter - 0.125 * ((elevation + horizon) / vertical_sigma) ** 2)
                near, far = min(sample, last_sample), max(sample, last_sample) + 1e-6
                for row in range(max(math.floor(near + 0.5), 0), min(math.floor(far + 1.5), len(ranges))):
                    power[row, beam] += lit * (min(far, row + 0.5) - max(near, row - 0.5)) / (far - near)
            horizon, last_sample = max(horizon, elevation), sample
    return power
