"""The frames that models are calibrated and judged on: varied ones of the user's, or else simulated ones."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, tee
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from edge.core.config import PictureSettings
from edge.core.frame import Frame
from edge.simulator.dive import SONARS, Dive
from edge.sources import open_source

_GAP = 4  # frames from one of a matcher's pair to the other
_THUMBNAIL = (12, 16)


class Sample(NamedTuple):
    """A frame to calibrate or check a model on, with a later one to make a pair."""

    frame: Frame
    later: Frame  # a few frames on, for a matcher


class Samples(NamedTuple):
    """A set of samples, and where they came from."""

    items: list[Sample]
    origin: str
    simulated: bool

    def __str__(self) -> str:
        return f"{len(self.items)} {self.origin}"


def recorded_samples(inputs: list[Path], count: int, settings: PictureSettings) -> Samples:
    sources = [open_source(path, settings) for path in inputs]
    chosen = most_varied(chain.from_iterable(paired(each.with_progress()) for each in sources), count)
    names = sources[0].name + (f" and {len(sources) - 1} more" if sources[1:] else "")
    return Samples(chosen, f"frames of {names}", simulated=False)


def simulated_samples(count: int) -> Samples:
    """Simulated objects on the seabed, seen by each model of sonar. They are the same on every machine."""
    dives = []
    for number, sonar in enumerate([SONARS[3000], *SONARS.values()]):
        views = len(range(number, count, 4))
        # At ten times the usual speed, every second frame shows other ground.
        dive = Dive(2 * views, sonar, ("correlated", "white")[number > 0], seed=900 + number, speed=4.0)
        frames = [ping.frame for ping in dive] if views else []
        dives.append([Sample(*frames[2 * view : 2 * view + 2]) for view in range(views)])
    in_turn = [dives[at % 4][at // 4] for at in range(count)]
    return Samples(in_turn, "seeded, simulated frames", simulated=True)


def most_varied(samples: Iterable[Sample], count: int) -> list[Sample]:
    """Up to `count` samples that differ most from each other, with no two alike, in a fixed random order.

    A newcomer replaces one of the two most alike, if it differs more from the rest. So a long wait over one
    spot counts once, a brief sight of an object is kept, and memory does not grow with the input.
    """
    chosen: list[Sample] = []
    looks = np.zeros((count, np.prod(_THUMBNAIL)), np.float32)
    distances = np.full((count, count), np.inf, np.float32)
    closest = 0
    for sample in samples:
        look = cv2.resize(sample.frame.samples.astype(np.float32), _THUMBNAIL, interpolation=cv2.INTER_AREA)
        gaps = np.square(looks[: len(chosen)] - look.ravel()).sum(axis=1)
        full = len(chosen) == count
        if gaps.min(initial=np.inf) <= (distances.flat[closest] if full else 0):
            continue
        place = closest // count if full else len(chosen)
        distances[place, : len(gaps)] = distances[: len(gaps), place] = gaps
        chosen[place : place + 1], looks[place], distances[place, place] = [sample], look.ravel(), np.inf
        if len(chosen) == count:
            closest = int(distances.argmin())
    return [chosen[at] for at in np.random.default_rng(0).permutation(len(chosen))]


def paired(frames: Iterator[Frame]) -> Iterator[Sample]:
    """Each frame with one a few frames on. The last few pair with the very last."""
    own, ahead = tee(frames)
    later = list(islice(ahead, _GAP))
    for frame in own:
        later = [next(ahead, later[-1])]
        yield Sample(frame, later[0])
