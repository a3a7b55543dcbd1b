"""Noisy frames, each with a target for the denoiser. A real one's is other looks, found by registration."""

from collections.abc import Iterator
from itertools import product

import cv2
import numpy as np

from edge.core.frame import Frame
from edge.simulator.dive import SONARS, Dive
from edge.stages.register import search
from edge.stages.reproject import reproject
from edge.stages.texture import texture
from export.labels import LabelledImage, by_scene
from export.recipes.sketches.scene import sketched_scene
from export.recipes.sketches.speckle import speckle_sheet

_NEIGHBOURS = 6
_MIN_CORRELATION = 0.4
_GRAIN = (0.3, 0.5), (0.9, 1.2)  # the least and the most, in beams and samples
_TEXTURE_GRAIN, _MOST_LOOKS = ((0.5, 0.7), (1.5, 2.0)), 10

Pair = tuple[np.ndarray, np.ndarray]  # a frame's samples, and the mean of its registered neighbours'


def real_pairs(images: list[LabelledImage]) -> list[Pair]:
    return [pair for frames in by_scene(images) for pair in _pairs(frames)]


def simulated_pairs(dives: int, seed: int) -> list[Pair]:
    """Real training images all have correlated noise. These add native, white noise and other sonars."""
    pairs: list[Pair] = []
    kinds = list(product(("white", "correlated"), SONARS.values()))
    for number in range(dives):
        speckle, sonar = kinds[number % len(kinds)]
        dive = Dive(6, sonar, speckle, seed=10_000 + 1000 * seed + number, texture=0.7 + 0.2 * (number % 5))
        pairs += _pairs([ping.frame for ping in dive])
    return pairs


def sketched_pairs(count: int, seed: int) -> list[Pair]:
    """In place of real images: sketches with speckle of any grain, and the same without it."""
    rng, pairs = np.random.default_rng(seed), []
    for number in range(count):
        sketch = sketched_scene(1_000_000 * seed + number, []).image
        clean = cv2.resize(sketch, None, fx=1, fy=rng.uniform(1, 2), interpolation=cv2.INTER_CUBIC)
        clean = (clean - np.median(clean)) * rng.uniform(0.8, 1.5) + rng.uniform(50, 120)
        # A real bottom has fine texture of its own, which stays from frame to frame.
        clean += speckle_sheet(rng, clean.shape, _TEXTURE_GRAIN) * rng.uniform(1.5, 7)
        # A picture of a fan has fewer pixels than beams near its apex, so the grain changes with the range.
        near, far = (speckle_sheet(rng, clean.shape, _GRAIN, _MOST_LOOKS) for _ in range(2))
        turn = np.linspace(0, np.pi / 2, len(clean))[:, None]
        noisy = (clean + (near * np.cos(turn) + far * np.sin(turn)) * rng.uniform(8, 17)).clip(0, 255)
        pairs.append((noisy.round().astype(np.uint8), clean.clip(0, 255).astype(np.float32)))
    return pairs


def _pairs(frames: list[Frame]) -> Iterator[Pair]:
    """The frames are in no order, so neighbours are those that look most alike."""
    textures = [texture(frame) for frame in frames]
    thumbnails = np.stack([(layers[-1].image * layers[-1].mask).ravel() for layers in textures])
    similarity = thumbnails @ thumbnails.T
    for at, frame in enumerate(frames):
        looks = []
        for other in [other for other in np.argsort(-similarity[at]) if other != at][:_NEIGHBOURS]:
            match = search(textures[at], textures[other])
            # A repeated frame has the same noise, and would teach the network to keep it.
            if _MIN_CORRELATION < match.correlation < 0.95:
                looks.append(reproject(frames[other], match.motion, frame, cv2.INTER_CUBIC))
        if looks:
            yield frame.samples, np.ma.masked_invalid(looks).mean(axis=0).filled(np.nan).astype(np.float32)
