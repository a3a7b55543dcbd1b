"""Folders of images, and videos. Their pictures are fans, or polar if the settings say so."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import dropwhile, islice
from pathlib import Path

import cv2
import numpy as np

from edge.core.config import PictureSettings
from edge.core.frame import ARIS_FRAME_RATE, Frame, FramePlace
from edge.sources.fan_outline import CONTRAST
from edge.sources.folders import IMAGE_SUFFIXES, images_in, recordings_in
from edge.sources.image_file import check_size, read_image
from edge.sources.levels import GreyLevels
from edge.sources.polar import PolarReader, PolarReaders
from edge.sources.source import Source
from edge.sources.unwrap import Unwrapper, Unwrappers
from edge.sources.video_seeker import VideoSeeker
from edge.util.errors import UserError
from edge.util.terminal import printable

_log = logging.getLogger(__name__)
_STREAM_SUFFIXES = (".mpg", ".mpeg")  # in which not every frame has a timestamp
VIDEO_SUFFIXES = (".avi", ".mp4", ".m4v", ".mov", ".mkv", *_STREAM_SUFFIXES, ".webm", ".wmv")
_FRAMES_TO_FIND_FAN = 30
_LONGEST_TITLE = 900  # frames that are not blank, in which a video's fan is looked for
_EXAMPLES = 8  # pictures that show an input's palette, bit depth and overlay
_EXAMPLE_BYTES = 1 << 26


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
        self._levels = GreyLevels(settings, lambda: self._examples)
        self._first_readers = self._readers = self._readers_for_start()

    def frame_at(self, place: FramePlace) -> Frame | None:
        try:
            return self._read(self._readers, place.frame)
        except (UserError, OSError, IndexError):
            return None

    def _frames(self) -> Iterator[Frame]:
        readers = self._readers = self._first_readers.copy()  # `frame_at` goes by the fans found so far
        for index in range(len(self._files)):
            try:
                frame = self._read(readers, index)
            except (UserError, OSError) as error:
                self.damaged += 1
                self.warnings = self.warnings or [str(error)]
                continue
            yield frame

    def _readers_for_start(self) -> PolarReaders | Unwrappers:
        """Readers that know the first usable picture, so that any black ones before it are read too."""
        readers, reasons = picture_readers(self._settings, lambda: self._grey_examples), []
        for index in range(len(self._files)):
            try:
                self._read(readers, index)
            except (UserError, OSError) as error:
                reasons.append(str(error))
            else:
                return readers
        raise UserError(next((each for each in reasons if "it is blank" not in each), reasons[0]))

    @cached_property
    def _examples(self) -> list[np.ndarray]:
        pictures: list[np.ndarray] = []
        for index in np.unique(np.linspace(0, len(self._files) - 1, _EXAMPLES).astype(int)):
            if sum(each.nbytes for each in pictures) < _EXAMPLE_BYTES:
                with suppress(UserError, OSError):
                    pictures.append(read_image(self._files[index]))
        return [each for each in pictures if not _is_blank(each)]

    @cached_property
    def _grey_examples(self) -> list[np.ndarray]:
        pictures = []
        for picture in self._examples:
            with suppress(UserError):
                pictures.append(self._levels(picture, self.name))
        return pictures

    def _read(self, readers: PolarReaders | Unwrappers, index: int) -> Frame:
        file = self._files[index]
        picture = self._levels(read_image(file), str(file))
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
        check_size(capture.get(cv2.CAP_PROP_FRAME_WIDTH), capture.get(cv2.CAP_PROP_FRAME_HEIGHT), path)
        self.expected_frames = max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
        stated_rate = capture.get(cv2.CAP_PROP_FPS)
        self._period = 1 / (settings.frame_rate or (stated_rate if stated_rate > 0 else ARIS_FRAME_RATE))
        self._levels, self._read = self._first_usable(_pictures(capture))

    def _first_usable(self, pictures: Iterator[np.ndarray]) -> tuple[GreyLevels, PolarReader | Unwrapper]:
        """How to read it, from the first run of frames with a fan. A lead-in or a title may come first."""
        shown, errors = islice(dropwhile(_is_blank, pictures), _LONGEST_TITLE), []
        while run := list(islice(shown, _FRAMES_TO_FIND_FAN)):
            try:
                return self._fitted_to(run)
            except UserError as error:
                errors.append(str(error))
        if errors:
            raise UserError(errors[-1])
        if not (run := list(islice(_pictures(self._open()), _FRAMES_TO_FIND_FAN))):
            raise UserError(f"{self.path} is not a video that OpenCV can decode")
        return self._fitted_to(run)

    def _fitted_to(self, run: list[np.ndarray]) -> tuple[GreyLevels, PolarReader | Unwrapper]:
        step, name = max(1, len(run) // _EXAMPLES), str(self.path)
        examples = run[::step]
        levels = GreyLevels(self._settings, lambda: examples, is_one_palette=True)
        greys = [levels(each, name) for each in run]
        readers = picture_readers(self._settings, lambda: greys[::step])
        return levels, readers.for_picture(np.mean(greys, axis=0).astype(np.uint8), name)

    def frame_at(self, place: FramePlace) -> Frame | None:
        picture = self._seeker.picture(place.frame)
        return None if picture is None else self._frame(picture, place.frame)

    @cached_property
    def _seeker(self) -> VideoSeeker:
        return VideoSeeker(self._open, is_stamped=self.path.suffix.lower() not in _STREAM_SUFFIXES)

    def _frame(self, picture: np.ndarray, index: int) -> Frame:
        frame = self._read(self._levels(picture, str(self.path)), index, index * self._period, None)
        return replace(frame, place=self._place(index))

    def _open(self, *parameters: int) -> cv2.VideoCapture:
        # An absolute path cannot be mistaken for a URL or a protocol.
        return cv2.VideoCapture(str(self.path.absolute()), cv2.CAP_FFMPEG, parameters)

    def _frames(self) -> Iterator[Frame]:
        count = 0
        for count, picture in enumerate(_pictures(self._open()), start=1):
            yield self._frame(picture, count - 1)
        if count < self.expected_frames - 1:  # some containers' counts are one over
            self.warnings.append(f"{self.path} is cut off: {count} of {self.expected_frames} frames decode")


def picture_readers(
    settings: PictureSettings, examples: Callable[[], Sequence[np.ndarray]] = list
) -> PolarReaders | Unwrappers:
    """What makes frames of pictures, of the kind that the settings describe."""
    return PolarReaders(settings) if settings.polar_fov_deg else Unwrappers(settings, examples)


def read_grey(file: Path, settings: PictureSettings | None = None) -> np.ndarray:
    """An image as grey levels from 0 to 255. Its palette and bit depth are judged from it alone."""
    return GreyLevels(settings or PictureSettings(), list)(read_image(file), str(file))


def _pictures(capture: cv2.VideoCapture) -> Iterator[np.ndarray]:
    while (picture := capture.read()[1]) is not None:
        yield picture


def _is_blank(picture: np.ndarray) -> bool:
    """Whether nearly all of it is one colour, as in a lead-in."""
    few = picture[::8, ::8].astype(int)
    return bool(np.mean(np.abs(few - np.median(few, axis=(0, 1))) > CONTRAST) < 0.03)
