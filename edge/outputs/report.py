"""`report.html`: one page that needs no other file."""

import base64
import math
from typing import NamedTuple

import numpy as np

from edge import __version__
from edge.core.config import settings_toml
from edge.core.raster import Raster
from edge.core.results import Contact, RunInfo
from edge.core.tiles import png
from edge.mapping.survey_file.track import Waypoint
from edge.util.templates import render

MAX_MAPS = 8
_MAX_CARDS = 2000
_TRACK_POINTS = 4000
_CARD_ORDER = ("confirmed", "open", "rejected")


class MapFigure(NamedTuple):
    """A segment as the report draws it: in metres, with -y across and -x down."""

    segment: int
    frames: int
    start: float  # the time of its first frame
    png: bytes
    box: list[float]  # the mosaic's left, top, width and height
    view: list[float]  # the whole drawing's
    lines: list[list[list[float]]]  # the track's points, by stretch
    unit: float  # the height of text
    bar: float  # the length of the scale bar


def map_figure(segment: int, stretches: list[list[Waypoint]], mosaic: Raster) -> MapFigure:
    paths = [-np.array([(each.pose.y, each.pose.x) for each in stretch]) for stretch in stretches]
    track, corner = np.vstack(paths), -np.array([mosaic.left, mosaic.top])
    size = np.array(mosaic.image.shape[::-1]) * mosaic.metres_per_px
    low, high = np.minimum(corner, track.min(axis=0)), np.maximum(corner + size, track.max(axis=0))
    unit = float((high - low).max() / 45)
    box, view = np.hstack([corner, size]).tolist(), np.hstack([low - unit, high - low + 3 * unit]).tolist()
    lines = [path[:: len(track) // _TRACK_POINTS + 1].tolist() for path in paths]
    bar = 10 ** math.floor(math.log10(max(view[2:]) / 3))
    return MapFigure(
        segment, len(track), stretches[0][0].time, png(mosaic.image), box, view, lines, unit, bar
    )


def report(
    info: RunInfo, facts: dict[str, str], maps: list[MapFigure], segments: int, contacts: list[Contact]
) -> str:
    return render(
        "edge.outputs",
        "report.html",
        version=__version__,
        info=info,
        facts=facts,
        maps=maps,
        segments=segments,
        contacts=sorted(contacts, key=lambda each: (_CARD_ORDER.index(each.verdict), -each.confidence)),
        most_cards=_MAX_CARDS,
        start=min((each.start for each in maps), default=0.0),
        settings=settings_toml(info.settings),
        data_url=lambda image: f"data:image/png;base64,{base64.b64encode(image).decode()}",
    )
