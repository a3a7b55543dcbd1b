"""The seeded images on which an export is compared with its source."""

from functools import cache

import numpy as np

from edge.simulator.dive import Dive, Ping


@cache
def trial_pings() -> tuple[Ping, Ping]:
    """Two simulated looks at an object, about 20 cm apart."""
    first, second = Dive(2, seed=900, speed=3.0)
    return first, second


def blotches(shape: tuple[int, int]) -> np.ndarray:
    """Blotches under noise, which drive a network over more of its range than a sonar image does."""
    rng = np.random.default_rng(0)
    coarse = rng.uniform(0, 1, np.array(shape) // 16 + 1) ** 3
    patches = np.kron(coarse, np.ones((16, 16)))[: shape[0], : shape[1]]
    return (200 * patches + rng.uniform(0, 55, shape)).astype(np.uint8)
