"""Folders of images, and videos. Their pictures are fans, or polar if the settings say so."""

import logging
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from edge.core.config import PictureSettings
from edge.core.frame import ARIS_FRAME_RATE, Frame, FramePlace
from edge.sources.folders import IMAGE_SUFFIXES, images_in, recordings_in
from edge.sources.polar import PolarReaders
from edge.sources.source import Source
from edge.sources.unwrap import Unwrappers
from edge.sources.video_seeker import VideoSeeker
from edge.util.errors import UserError
from edge.util.terminal import printable

_log = logging.getLogger(__name__)
_STREAM_SUFFIXES = (".mpg", ".mpeg")  # in which not every frame has a timestamp
VIDEO_SUFFIXES = (".avi", ".mp4", ".m4v", ".mov", ".mkv", *_STREAM_SUFFIXES, ".webm", ".wmv")
_FRAMES_TO_FIND_FAN = 30


class Pictures(Source):
    """An input with no clock, whose times count from 0."""

    _period: float

    def times(self) -> dict[int, float]:
        return {index: index * self._period for index in range(self.expected_frames)}


class Images(Pictures):
    """One image, or a folder's in natural order."""

    @staticmethod
    def accepts(path: Path) -> bool:
        return path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES

    def __init__(self, path: Path, settings: PictureSettings) -> None:
        super().__init__(path, settings)
        self._files = images_in(path) if path.is_dir() else [path]
        if path.is_dir() and recordings_in(path):
            _log.warning("%s holds recordings too, which are left out", printable(str(path)))
        self.expected_frames = len(self._files)
        self._period = 1 / (settings.frame_rate or ARIS_FRAME_RATE)
        if not self._files:
            raise UserError(f"{path} holds no .aris recordings, and no images ({', '.join(IMAGE_SUFFIXES)})")
        if next(iter(self), None) is None:
            raise UserError(self.warnings[0])

    def frame_at(self, place: FramePlace) -> Frame | None:
        try:
            return self._read(self._readers, place.frame)
        except (UserError, OSError, IndexError):
            return None

    def _frames(self) -> Iterator[Frame]:
        readers = self._readers = picture_readers(self._settings)  # `frame_at` goes by the fans found so far
        for index in range(len(self._files)):
            try:
                frame = self._read(readers, index)
            except (UserError, OSError) as error:
                self.damaged += 1
                self.warnings = self.warnings or [str(error)]
                continue
            yield frame

    def _read(self, readers: PolarReaders | Unwrappers, index: int) -> Frame:
        picture = read_grey(file := self._files[index])
        name = os.fsencode(file.name).decode(errors="replace")
        frame = readers.for_picture(picture, str(file))(picture, index, index * self._period, name)
        return replace(frame, place=self._place(index))


class Video(Pictures):
    """A video, in which the geometry stays as it is."""

    @staticmethod
    def accepts(path: Path) -> bool:
        return path.suffix.lower() in VIDEO_SUFFIXES

    def __init__(self, path: Path, settings: PictureSettings) -> None:
        super().__init__(path, settings)
        capture = self._open()
        self.expected_frames = max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
        stated_rate = capture.get(cv2.CAP_PROP_FPS)
        self._period = 1 / (settings.frame_rate or (stated_rate if stated_rate > 0 else ARIS_FRAME_RATE))
        first = list(islice(_pictures(capture), _FRAMES_TO_FIND_FAN))
        if not first:
            raise UserError(f"{path} is not a video that OpenCV can decode")
        self._read = picture_readers(settings).for_picture(np.mean(first, axis=0).astype(np.uint8), str(path))

    def frame_at(self, place: FramePlace) -> Frame | None:
        picture = self._seeker.picture(place.frame)
        return None if picture is None else self._frame(_grey(picture), place.frame)

    @cached_property
    def _seeker(self) -> VideoSeeker:
        return VideoSeeker(self._open, is_stamped=self.path.suffix.lower() not in _STREAM_SUFFIXES)

    def _frame(self, picture: np.ndarray, index: int) -> Frame:
        return replace(self._read(picture, index, index * self._period, None), place=self._place(index))

    def _open(self, *parameters: int) -> cv2.VideoCapture:
        # An absolute path cannot be mistaken for a URL or a protocol.
        return cv2.VideoCapture(str(self.path.absolute()), cv2.CAP_FFMPEG, parameters)

    def _frames(self) -> Iterator[Frame]:
        count = 0
        for count, picture in enumerate(_pictures(self._open()), start=1):
            yield self._frame(picture, count - 1)
        if count < self.expected_frames - 1:  # some containers' counts are one over
            self.warnings.append(f"{self.path} is cut off: {count} of {self.expected_frames} frames decode")


def picture_readers(settings: PictureSettings) -> PolarReaders | Unwrappers:
    """What makes frames of pictures, of the kind that the settings describe."""
    return PolarReaders(settings) if settings.polar_fov_deg else Unwrappers(settings)


def read_grey(file: Path) -> np.ndarray:
    """An image as grey levels from 0 to 255."""
    try:
        picture = cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_COLOR)
    except cv2.error:  # empty, or past OpenCV's own limit of size
        picture = None
    if picture is None:
        raise UserError(f"{file} is not an image that OpenCV can decode")
    return _grey(picture)


def _pictures(capture: cv2.VideoCapture) -> Iterator[np.ndarray]:
    while (picture := capture.read()[1]) is not None:
        yield _grey(picture)


def _grey(picture: np.ndarray) -> np.ndarray:
    """The mean of the channels. Luminance would nearly blank the blue palettes that sonar viewers use."""
    return cv2.transform(picture, np.full((1, 3), 1 / 3))
