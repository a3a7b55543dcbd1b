"""Survey files that are written directly, so that they can be of any shape and size."""

from contextlib import closing
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from edge.core.config import Settings
from edge.core.placement import Placement
from edge.core.pose import Pose
from edge.core.raster import Grid
from edge.core.results import Contact, RunInfo, TrackedPose
from edge.core.tiles import TILE, ZOOM_LEVELS, TileKey, png, zoomed_out
from edge.mapping.contact_store import ContactStore
from edge.mapping.patch import EarthFit, Patch
from edge.mapping.survey_file import NAME, SurveyFile

GROUND, OBJECT, RADIUS = 90, 230, 0.2
START = 1_772_357_400  # 2026-03-01 09:30:00 UTC


class Strip(NamedTuple):
    """A segment of plain ground along its x axis, with a bright disc and a contact at each of its objects."""

    placement: Placement | None
    objects: tuple = ((2.0, 0.5),)
    length: float = 4.0
    half_width: float = 1.0
    metres_per_px: float = 0.02


def made_up(folder, frame, strips, settings=None, ended=True, **contact_fields):
    folder.mkdir(exist_ok=True)
    with closing(SurveyFile(folder / NAME, "create")) as file:
        store, numbers = ContactStore(file), count(1)
        for number, strip in enumerate(strips):
            _put_strip(file, frame, number, strip)
            for x, y in strip.objects:
                fields = {"size": 0.4, "confidence": 0.9, "sightings": 9, "label": None, "absorbed": ()}
                fields |= {"first_time": START, "last_time": START + 2, "chip": png(_disc(96))}
                store.put(Contact(id=next(numbers), segment=number, x=x, y=y, **fields | contact_fields))
        texts = {"facts": {}, "engines": {}, "licences": {}, "timings": {}, "warnings": []}
        file.put_run(RunInfo(title="made up", settings=settings or Settings(), frames=0, **texts), ended)
    return folder


def _disc(side):
    return np.where(np.hypot(*np.indices((side, side)) - side / 2) < side / 4, OBJECT, GROUND).astype(
        np.uint8
    )


def _put_strip(file, frame, number, strip):
    scale = strip.metres_per_px
    file.put_patch(patch := Patch(number, number, Pose(), 5.0, Grid(1, 1, scale), 100, 100), scale)
    for x in np.linspace(0, strip.length, 5).tolist():
        file.put_pose(patch, Pose(x), TrackedPose(x, 0, 0, number), replace(frame, time=START + x))
    if strip.placement:
        file.put_earth_fit(number, EarthFit(strip.placement, None, None, ["settings"], ["settings"]))
    rows, columns = (range(-int(each / scale // TILE) - 1, end) for each, end in _spans(strip))
    keys = {TileKey(number, row, column) for row in rows for column in columns}
    objects = np.reshape(strip.objects, (-1, 2))
    for key in keys:
        x, y = (-(at * TILE + np.arange(TILE) + 0.5) * scale for at in key[1:])
        tile = np.outer(x < strip.length, np.abs(y) < strip.half_width).astype(np.uint8) * GROUND
        for at in objects[np.abs(objects - (x.mean(), y.mean())).max(axis=1) < TILE * scale]:
            tile[np.hypot(x[:, None] - at[0], y - at[1]) < RADIUS] = OBJECT
        file.put_tile(0, key, scale, tile)
    for level in range(1, ZOOM_LEVELS):
        for key in (keys := {key.parent for key in keys}):
            tile = zoomed_out(key, lambda below, level=level: file.tile(level - 1, below))
            file.put_tile(level, key, scale * 2**level, tile)


def _spans(strip):
    return (strip.length, 0), (strip.half_width, int(strip.half_width / strip.metres_per_px // TILE) + 1)
