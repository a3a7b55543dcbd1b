"""Made-up frames that take the pipeline down each of its paths before the first real one comes."""

import cv2
import numpy as np

from edge.aris.beams import beam_bearings
from edge.core.frame import Frame, Geometry


def warmup_frames() -> list[Frame]:
    """A start, a match, and a loss. They have enough samples to be thinned before they are drawn."""
    geometry = Geometry(1.0, 0.002, 1280, beam_bearings(128, telephoto=False))
    noise = np.random.default_rng(0).integers(0, 256, (160, 32), np.uint8)
    first, other = (cv2.resize(each, geometry.shape[::-1]) for each in (noise, noise[::-1]))
    return [Frame(0, 0.0, samples, geometry) for samples in (first, first, other)]
