"""What a sonar does to an echo on its way to grey levels: side lobes, multipath, noise, gain and stretch."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from edge.core.frame import Geometry

LEVELS_PER_DB = 255 / 80
SEABED_DB = 35.0
_PULSE_SIGMA = 0.7  # in samples


class Artefacts(NamedTuple):
    """The faults of a sonar's images. By default there are none."""

    side_lobes: float = 0.0  # the share of an echo that spreads over the other beams, as an arc
    multipath: float = 0.0  # the share that comes again later, as a ghost
    reverberation: float = 0.0  # the share that lingers, and partly fills shadows
    fixed_pattern_db: float = 0.0  # of spokes and rings that stay with the sonar
    noise_floor_db: float = 15.0  # where level seabed gives 35
    beam_sigma: float = 0.6  # a beam's width, in beams
    speckle_share: float = 1.0  # of an ARIS's. A sonar that averages has less.


USUAL_ARTEFACTS = Artefacts(side_lobes=0.08, multipath=0.04, reverberation=0.05, fixed_pattern_db=0.8)


class Levels(NamedTuple):
    """How decibels become grey levels. By default, as in an ARIS."""

    gain_db: float = 0.0
    exponent: float = 0.0  # levels follow this power of the amplitude, or at 0 its logarithm
    stretch: tuple[float, float] | None = None  # the percentiles of each frame that become black and white

    def applied(self, noisy: np.ndarray, clean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A frame and its clean image as `uint8`, both through the frame's curve."""
        both = np.stack([noisy, clean]) + self.gain_db * LEVELS_PER_DB
        if self.exponent:
            both = 255 * np.exp((both - 255) * np.float32(0.1151 * self.exponent / LEVELS_PER_DB))
        if self.stretch:
            black, white = np.percentile(both[0, ::3, ::2], self.stretch).tolist()
            both = (both - black) * (255 / max(white - black, 1e-6))
        samples, clean = np.clip(np.rint(both), 0, 255).astype(np.uint8)
        return samples, clean


class Receiver:
    """Turns echo power into levels without speckle, with one sonar's gains and artefacts."""

    def __init__(self, artefacts: Artefacts, geometry: Geometry, rng: np.random.Generator) -> None:
        self._artefacts = artefacts
        bearings, rows = np.array(geometry.bearings), geometry.sample_count
        # Outer beams are weaker, and no two channels have quite the same gain.
        gain_db = -5 * (bearings / bearings[-1]) ** 2 + rng.normal(0, 0.25, len(bearings))
        self._floor: float | np.ndarray = 10 ** (artefacts.noise_floor_db / 10)
        if spread_db := artefacts.fixed_pattern_db:
            spokes, rings = _uneven(rng, len(bearings)), _uneven(rng, rows)
            gain_db += 0.5 * spread_db * spokes
            ring_down = 6 * np.exp(-np.arange(rows) / (0.03 * rows))
            pattern_db = spread_db * np.add.outer(0.6 * rings + ring_down, spokes)
            self._floor *= 10 ** (pattern_db / 10).astype(np.float32)
        self._gain = 10 ** ((SEABED_DB + gain_db) / 10).astype(np.float32)
        self._ghost_rows = max(round(rng.uniform(0.02, 0.12) * rows), 1) if artefacts.multipath else 0

    def levels(self, power: np.ndarray) -> np.ndarray:
        artefacts, (rows, beams) = self._artefacts, power.shape
        width = 2 * math.ceil(3 * artefacts.beam_sigma) + 1
        power = cv2.GaussianBlur(power, (width, 5), sigmaX=artefacts.beam_sigma, sigmaY=_PULSE_SIGMA)
        if artefacts.multipath:
            power[self._ghost_rows :] += artefacts.multipath * cv2.blur(power, (3, 5))[: -self._ghost_rows]
        if artefacts.reverberation:
            tail = rows // 4
            lingering = cv2.blur(power, (beams // 12 + 1, tail), anchor=(beams // 24, tail - 1))
            power += artefacts.reverberation * np.maximum(lingering, 0)
        if artefacts.side_lobes:
            neighbours = np.maximum(cv2.blur(power, (beams // 8 * 2 + 1, 1)), 0)
            power += artefacts.side_lobes * (0.3 * neighbours + 0.7 * power.mean(axis=1, keepdims=True))
        return 10 * LEVELS_PER_DB * np.log10(power * self._gain + self._floor)


def _uneven(rng: np.random.Generator, count: int) -> np.ndarray:
    """Noise of about unit variance, partly from one value to the next and partly in bands."""
    bands = np.convolve(rng.standard_normal(count + 8), np.ones(9) / 3, "valid")
    return 0.5 * rng.standard_normal(count) + 0.85 * bands
