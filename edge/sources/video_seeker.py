"""Decoding a video's frames in any order."""

from collections.abc import Callable, Iterator
from functools import cached_property

import cv2
import numpy as np

_SEEK_BEYOND = 30  # frames ahead. Up to there, decoding on is as quick.
_RUN_UPS = 0, 30, 300  # frames before the one that is wanted, at which a seek is aimed in turn


class VideoSeeker:
    """Gives the very frame that reading from the start would.

    OpenCV's seek misses where the frame rate varies, so timestamps tell where it has landed.
    """

    def __init__(self, opened: Callable[..., cv2.VideoCapture], is_stamped: bool) -> None:
        """`opened` opens it, with any of OpenCV's parameters. Without timestamps, it cannot be sought in."""
        self._run_ups = _RUN_UPS if is_stamped else ()
        self._opened, self._capture = opened, opened()
        self._capture.grab()
        self._at, self._start = 0, self._capture.get(cv2.CAP_PROP_POS_MSEC)  # of the frame that is grabbed

    def picture(self, index: int) -> np.ndarray | None:
        if not 0 <= index - self._at <= _SEEK_BEYOND:
            if not 0 <= index < len(self._stamps):
                return None
            self._seek(index)
        while self._at < index:
            self._at += 1
            if not self._capture.grab():
                return None
        return self._capture.retrieve()[1]

    @cached_property
    def _stamps(self) -> np.ndarray:
        """Each frame's time in milliseconds. The packets are read for this, but not decoded."""
        stamps = np.sort(list(_grabbed(self._opened(cv2.CAP_PROP_FORMAT, -1))))
        return stamps - stamps[:1] + self._start

    def _seek(self, index: int) -> None:
        for aim in (index - run_up for run_up in self._run_ups if index - run_up > _SEEK_BEYOND):
            self._capture.set(cv2.CAP_PROP_POS_MSEC, self._stamps[aim] - self._start)
            landed = np.flatnonzero(np.abs(self._stamps - next(_grabbed(self._capture), np.inf)) < 0.5)
            if len(landed) == 1 and 0 < landed[0] <= index:
                self._at = int(landed[0])
                return
        if self._run_ups or index < self._at:
            self._capture, self._at = self._opened(), 0
            self._capture.grab()


def _grabbed(capture: cv2.VideoCapture) -> Iterator[float]:
    while capture.grab():
        yield capture.get(cv2.CAP_PROP_POS_MSEC)
