"""Inputs: `.aris` recordings, folders of them or of fan images, and videos."""

import logging
from pathlib import Path

from edge.aris.header import SIGNATURE
from edge.core.config import PictureSettings
from edge.sources.pictures import IMAGE_SUFFIXES, VIDEO_SUFFIXES, Images, Video
from edge.sources.recording import Recording
from edge.sources.rolled import Recordings, recordings_in
from edge.sources.source import Source
from edge.util.errors import UserError
from edge.util.terminal import printable

_log = logging.getLogger(__name__)


def open_source(path: Path, settings: PictureSettings) -> Source:
    """The source for `path`, or a UserError that says why it is none."""
    if path.is_dir():
        has_images = any(
            file.suffix.lower() in IMAGE_SUFFIXES and file.name[0] != "." for file in path.iterdir()
        )
        if has_images and recordings_in(path):
            _log.warning("%s holds recordings too, which are left out", printable(str(path)))
        return Recordings(path) if recordings_in(path) and not has_images else Images(path, settings)
    if not path.is_file():
        raise UserError(f"{path} is not a regular file" if path.exists() else f"{path} does not exist")
    with path.open("rb") as file:
        start = file.read(len(SIGNATURE))
    if not start:
        raise UserError(f"{path} is empty")
    if start == SIGNATURE:
        return Recording(path)
    if start[:3] == SIGNATURE[:3] and start[3:] < SIGNATURE[3:]:
        raise UserError(f"{path} is a DIDSON .ddf recording, which is not read: export it as a video first")
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return Images(path, settings)
    if path.suffix.lower() in VIDEO_SUFFIXES:
        return Video(path, settings)
    raise UserError(f"{path} is not an ARIS recording, a fan image or a video")
