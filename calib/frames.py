"""Choosing calibration frames, and preparing them with the loop's own code."""

import random
from pathlib import Path

from edge.config import Settings
from edge.engines import Backend
from edge.frame import Frame
from edge.sources import open_source
from edge.stages.denoise import Denoiser
from edge.stages.fan import Fan, fan_image
from edge.terminal import read_with_progress


def sample_fans(inputs: list[Path], count: int, backend: Backend, settings: Settings) -> list[Fan]:
    """Up to `count` fan images, drawn evenly from all frames of `inputs`, in a fixed random order."""
    rng = random.Random(0)
    sources = [open_source(path, settings.pictures) for path in inputs]
    chosen: list[Frame] = []
    # Reservoir sampling holds only the chosen frames, however long the recordings are.
    for seen, frame in enumerate(frame for source in sources for frame in read_with_progress(source)):
        if seen < count:
            chosen.append(frame)
        elif (place := rng.randint(0, seen)) < count:
            chosen[place] = frame
    rng.shuffle(chosen)
    denoise = Denoiser(backend, settings.denoise)
    return [fan_image(denoise(frame)) for frame in chosen]
