"""Folders of fan images, and fan videos."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from edge.core.config import PictureSettings
from edge.core.frame import ARIS_FRAME_RATE, Frame
from edge.sources.source import Source
from edge.sources.unwrap import Unwrappers
from edge.util.errors import UserError

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".webp")
VIDEO_SUFFIXES = (".avi", ".mp4", ".m4v", ".mov", ".mkv", ".mpg", ".mpeg", ".webm", ".wmv")
_FRAMES_TO_FIND_FAN = 30


class Images(Source):
    """One image, or a folder's images in natural order: `2.png` comes before `10.png`."""

    def __init__(self, path: Path, settings: PictureSettings) -> None:
        super().__init__(path)
        self._settings = settings
        listed = path.iterdir() if path.is_dir() else [path]
        files = (file for file in listed if file.suffix.lower() in IMAGE_SUFFIXES and file.name[0] != ".")
        self._files = sorted(files, key=natural_order)
        self.expected_frames = len(self._files)
        if not self._files:
            raise UserError(f"{path} holds no .aris recordings, and no images ({', '.join(IMAGE_SUFFIXES)})")
        if next(iter(self), None) is None:
            raise UserError(self.warnings[0])

    def _frames(self) -> Iterator[Frame]:
        unwrappers = Unwrappers(self._settings)
        period = 1 / (self._settings.frame_rate or ARIS_FRAME_RATE)
        for index, file in enumerate(self._files):
            try:
                picture = read_grey(file)
                unwrap = unwrappers.for_picture(picture, str(file))
            except (UserError, OSError) as error:
                self.damaged += 1
                self.warnings = self.warnings or [str(error)]
                continue
            yield unwrap(picture, index, index * period, os.fsencode(file.name).decode(errors="replace"))


class Video(Source):
    def __init__(self, path: Path, settings: PictureSettings) -> None:
        super().__init__(path)
        capture = self._open()
        self.expected_frames = max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
        stated_rate = capture.get(cv2.CAP_PROP_FPS)
        self._period = 1 / (settings.frame_rate or (stated_rate if stated_rate > 0 else ARIS_FRAME_RATE))
        first = list(islice(_pictures(capture), _FRAMES_TO_FIND_FAN))
        if not first:
            raise UserError(f"{path} is not a video that OpenCV can decode")
        self._unwrap = Unwrappers(settings).for_picture(np.mean(first, axis=0).astype(np.uint8), str(path))

    def _open(self) -> cv2.VideoCapture:
        # An absolute path cannot be mistaken for a URL or a protocol.
        return cv2.VideoCapture(str(self.path.absolute()), cv2.CAP_FFMPEG)

    def _frames(self) -> Iterator[Frame]:
        count = 0
        for count, picture in enumerate(_pictures(self._open()), start=1):
            yield self._unwrap(picture, count - 1, (count - 1) * self._period, None)
        if count < self.expected_frames - 1:  # some containers' counts are one over
            self.warnings.append(f"{self.path} is cut off: {count} of {self.expected_frames} frames decode")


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


def natural_order(file: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"([0-9]+)", file.name.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], file.name
