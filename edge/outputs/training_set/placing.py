"""Where a contact lies in any frame, from its outlines in the frames nearest to that in time."""

from bisect import bisect_left
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from edge.core.boxes import inscribed_ellipse
from edge.core.frame import Frame
from edge.core.ground import Ground
from edge.core.pose import Pose
from edge.core.results import Contact, Proposal
from edge.stages.polar import PolarImage

_NEAREST = 7  # outlines, of whose boxes the median is taken


class MappedFrame(NamedTuple):
    """A frame on the finished map. Boxes are (left, top, right, bottom) in its beams and samples."""

    number: int
    dive: int
    frame: Frame
    pose: Pose

    def on_map(self, points: np.ndarray) -> np.ndarray:
        """From points (x, y) in slant range."""
        return self.pose.apply(Ground.under(self.frame).places(*_looks(points)))

    def points(self, places: np.ndarray) -> np.ndarray:
        """The inverse of `on_map`."""
        ranges, bearings = Ground.under(self.frame).looks(self.pose.inverse().apply(places))
        return ranges[:, None] * np.column_stack([np.cos(bearings), np.sin(bearings)])

    def box(self, places: np.ndarray) -> np.ndarray:
        """Around places on the map. It may reach out of the frame."""
        return self.polar.box_around(*_looks(self.points(places)))

    def proposed_outline(self, proposed: Proposal) -> np.ndarray:
        """On the map. A wide fan's box is tighter in its picture's pixels than in metres."""
        if not (self.frame.pixels and proposed.box_px):
            return self.on_map(inscribed_ellipse(proposed.box))
        left, top, width, height = proposed.box_px
        return self.on_map(
            self.frame.pixels.to_sonar(inscribed_ellipse((left, top, left + width, top + height)))
        )

    @property
    def polar(self) -> PolarImage:
        return PolarImage(self.frame.samples, self.frame.geometry)


class ContactOutlines:
    """A contact's outlines on the map. Those near in time are used, so that the map's drift shifts no box."""

    def __init__(self, contact: Contact) -> None:
        self.contact = contact
        self.places: dict[int, np.ndarray] = {}  # by dive, as dives that only fixes tie may lie metres apart
        self.sighted: set[int] = set()  # the frames that showed it
        self._outlines: dict[tuple[int, bool], list[tuple[int, np.ndarray]]] = defaultdict(list)

    def add(self, number: int, dive: int, outline: np.ndarray, is_whole: bool = True) -> None:
        """Each dive's frames must come in order."""
        self._outlines[dive, is_whole].append((number, outline))

    def place(self, dive: int) -> np.ndarray:
        return self.places.get(dive, np.array([self.contact.x, self.contact.y]))

    def is_outlined_in(self, dive: int) -> bool:
        return any(own == dive for own, _ in self._outlines)

    def box(self, mapped: MappedFrame) -> np.ndarray:
        own = self._outlines.get((mapped.dive, True)) or self._outlines.get((mapped.dive, False))
        if not own:
            place, half = self.place(mapped.dive), self.contact.size / 2
            return mapped.box(inscribed_ellipse(np.hstack([place - half, place + half])))
        at = bisect_left(own, mapped.number, key=lambda each: each[0])
        about = own[max(at - _NEAREST, 0) : at + _NEAREST]
        nearest = sorted(about, key=lambda each: abs(each[0] - mapped.number))[:_NEAREST]
        return np.median([mapped.box(outline) for _, outline in nearest], axis=0)


def _looks(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.hypot(*points.T), np.arctan2(points[:, 1], points[:, 0])
