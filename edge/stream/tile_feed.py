"""Mosaic updates: changed tiles, encoded off the frame's path."""

import os
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from edge.outputs.mosaic_files import png
from edge.stages.mosaic import TileKey
from edge.stream.messages import Tile
from edge.survey import Survey

_PERIOD = 0.5  # every frame changes every tile in view, so changes are gathered for this long


class TileFeed:
    def __init__(self, survey: Survey, run: str) -> None:
        self._survey, self._run = survey, run
        self._changed: set[tuple[int, TileKey]] = set()
        self._encoding: deque[Future[Tile]] = deque()
        self._encoder = ThreadPoolExecutor(1, initializer=os.nice, initargs=(10,))  # per thread on Linux
        self._next_batch = 0.0

    def mark(self, changed: Iterable[tuple[int, TileKey]]) -> None:
        self._changed.update(changed)

    def ready(self) -> Iterator[Tile]:
        """The tiles that are encoded by now. It never waits."""
        while self._encoding and self._encoding[0].done():
            yield self._encoding.popleft().result()
        if not self._encoding and time.monotonic() >= self._next_batch:
            self._start_batch()

    def rest(self) -> Iterator[Tile]:
        """Every change not yet given out."""
        self._start_batch()
        self._encoder.shutdown()
        yield from (future.result() for future in self._encoding)

    def _start_batch(self) -> None:
        for segment, key in sorted(self._changed):
            picture = self._survey.segments[segment].mosaic.picture(key)
            self._encoding.append(self._encoder.submit(self._encode, segment, key, picture))
        self._changed.clear()
        self._next_batch = time.monotonic() + _PERIOD

    def _encode(self, segment: int, key: TileKey, picture: np.ndarray) -> Tile:
        pitch = self._survey.segments[segment].mosaic.metres_per_px
        return Tile(
            run=self._run, segment=segment, row=key[0], column=key[1], metres_per_px=pitch, png=png(picture)
        )
