"""Parting labelled frames into a training and a validation side, by place, so that no object is on both."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from edge.core.results import Contact
from edge.outputs.training_set.objects import ReviewedObject
from edge.outputs.training_set.survey import LabelledFrame, ReviewedSurvey

_EARTH_RADIUS = 6.371e6
_EARTH = 0  # the map that all surveys with positions share


class _Stretch(NamedTuple):
    """Where an object may lie along a map's longest axis."""

    map: int
    start: float
    end: float
    owner: ReviewedObject


def split(frames: list[LabelledFrame], share: float) -> dict[str, list[LabelledFrame]]:
    """Cut the site in two, with near that share of the confirmed objects in `val`.

    A frame that shows both sides is left out. If no cut keeps every object, and a confirmed one on each
    side, all frames are in `train`.
    """
    places = _places(list(dict.fromkeys(frame.survey for frame in frames)))
    spans = np.array([_span([at for each in frame.shown for at in places[each]]) for frame in frames])
    rows = defaultdict(list)
    for row, frame in enumerate(frames):
        for each in frame.confirmed:
            rows[each].append(row)
    # An object lies before any cut from its first number on, and after any up to its second.
    reaches = np.reshape([(spans[own, 1].min() + 1, spans[own, 0].max()) for own in rows.values()], (-1, 2))
    choices = []
    for cut in range(1, spans.max() + 1) if share else ():
        before, after = (reaches[:, 0] <= cut).sum(), (reaches[:, 1] >= cut).sum()
        if before and after and before + after == len(rows):
            lost = np.mean((spans[:, 0] < cut) & (spans[:, 1] >= cut))
            choices += [
                (abs(n / len(rows) - share) + lost, cut, side) for side, n in enumerate((after, before))
            ]
    if not choices:
        return {"train": frames, "val": []}
    _, cut, is_val_first = min(choices)
    first, second = (
        [frames[row] for row in np.flatnonzero(own)] for own in (spans[:, 1] < cut, spans[:, 0] >= cut)
    )
    return {"train": second, "val": first} if is_val_first else {"train": first, "val": second}


def _span(places: list[int]) -> tuple[int, int]:
    return min(places), max(places)


def _places(surveys: list[ReviewedSurvey]) -> dict[ReviewedObject, list[int]]:
    """Numbers that rise across each map. Contacts that may be one object, unknown to anyone, share one."""
    places, number, reached = defaultdict(list), -1, (-1, 0.0)
    for stretch in sorted(_stretches(surveys), key=lambda each: each[:2]):
        number += (stretch.map, stretch.start) > reached
        reached = max(reached, (stretch.map, stretch.end))
        places[stretch.owner].append(number)
    return places


def _stretches(surveys: list[ReviewedSurvey]) -> list[_Stretch]:
    maps: dict[int, list[tuple[ReviewedSurvey, ReviewedObject, Contact]]] = defaultdict(list)
    for survey in surveys:
        own = [
            (each, contact) for each in survey.objects if each.verdict != "open" for contact in each.contacts
        ]
        is_placed = all(contact.latitude is not None for _, contact in own)
        maps[_EARTH if is_placed else survey.number] += [(survey, *each) for each in own]
    stretches = []
    for number, entries in maps.items():
        contacts = [contact for _, _, contact in entries]
        views = {(survey, contact.segment, contact.dive) for survey, _, contact in entries}
        points = np.array([_on_earth(each) if number == _EARTH else (each.x, each.y) for each in contacts])
        points -= points.mean(axis=0)
        along = points @ np.linalg.eigh(points.T @ points)[1][:, -1]
        # Segments that have no position may show the same ground, so such a survey is not cut.
        is_one_map = number == _EARTH or len({segment for _, segment, _ in views}) == 1
        for (_, owner, contact), at in zip(entries, along.tolist(), strict=True):
            reach = (
                contact.size / 2 + (contact.uncertainty or 0) * (len(views) > 1) if is_one_map else math.inf
            )
            stretches.append(_Stretch(number, at - reach, at + reach, owner))
    return stretches


def _on_earth(contact: Contact) -> list[float]:
    """From the Earth's centre, which has no seam at any longitude."""
    north, east = math.radians(contact.latitude or 0), math.radians(contact.longitude or 0)
    directions = math.cos(north) * math.cos(east), math.cos(north) * math.sin(east), math.sin(north)
    return [_EARTH_RADIUS * each for each in directions]
