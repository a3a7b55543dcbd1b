"""The inputs: `.aris` recordings, folders of them or of images, and videos."""

from pathlib import Path

from edge.aris.beams import BEAMS_BY_PING_MODE
from edge.core.config import PictureSettings
from edge.sources.pictures import Images, Video
from edge.sources.recording import Recording
from edge.sources.rolled import Recordings
from edge.sources.source import Source
from edge.util.errors import UserError

# The first that accepts a path reads it.
SOURCES: tuple[type[Source], ...] = (Recording, Recordings, Images, Video)
BEAM_COUNTS = tuple(sorted(set(BEAMS_BY_PING_MODE.values())))  # an ARIS's. Pictures can have any.


def open_source(path: Path, settings: PictureSettings) -> Source:
    """The source for `path`, or a UserError that says why it is none."""
    if not (path.is_dir() or path.is_file()):
        raise UserError(f"{path} is not a regular file" if path.exists() else f"{path} does not exist")
    if path.is_file() and not path.stat().st_size:
        raise UserError(f"{path} is empty")
    for source in SOURCES:
        if source.accepts(path):
            return source(path, settings)
    raise UserError(f"{path} is not an ARIS recording, an image or a video")
