"""A contact's picture, and which view makes the best one."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from edge.core.frame import Frame, Geometry
from edge.core.results import CHIP_PX, Contact, Proposal
from edge.core.tiles import decoded
from edge.mapping.contacts.sightings import Sighting
from edge.stages.fan import thinned

# In longer sides of the box. The usual span leaves room for shadow, and shrinks to stay in the fan.
_USUAL_SPAN, _LEAST_SPAN = 1.8, 1.2
_WEDGE_MERIT = 0.05  # of a picture that reaches outside the fan, against one that does not
_LEAST_BOX = 0.8  # of the object's usual one. A smaller box is around a part of it.
_PART_MERIT = 0.01
_BETTER = 1.02
_MOST_BLACK = 0.02  # of the border of a stored picture that has no wedge


class ContactChip(NamedTuple):
    """A square around an object, laid out like the fan image."""

    image: np.ndarray = np.empty((0, 0), np.uint8)
    span: float | None = None  # its side
    size: float = 0.0  # of the box in it
    clarity: float = 0.0

    @classmethod
    def recalled(cls, contact: Contact) -> "ContactChip":
        image = decoded(contact.chip)
        has_wedge = np.mean(np.r_[image[0], image[-1], image[:, 0], image[:, -1]] == 0) > _MOST_BLACK
        clarity = contact.confidence**2 * (_WEDGE_MERIT if has_wedge else 1)
        return cls(image, contact.chip_span, contact.size, clarity)

    def merit(self, size: float) -> float:
        """As the picture of an object whose box is usually of that size."""
        return self.clarity * (1 if self.size >= _LEAST_BOX * size else _PART_MERIT)

    def or_better(self, frame: Frame, sighting: Sighting, size: float) -> "ContactChip":
        """This one, unless the sighting gives a better picture of an object of that usual size."""
        room = max(_room(frame.geometry, sighting.proposal) / sighting.size, 0.1)
        fit = min(room / _USUAL_SPAN, 1) * (1 if room >= _LEAST_SPAN else _WEDGE_MERIT)
        span = round(float(min(max(room, _LEAST_SPAN), _USUAL_SPAN) * sighting.size), 4)
        other = ContactChip(span=span, size=sighting.size, clarity=sighting.weight * fit)
        if other.merit(size) <= _BETTER * self.merit(size):
            return self
        return other._replace(image=_drawn(frame, sighting.proposal, span))


def _room(geometry: Geometry, proposal: Proposal) -> float:
    """The side of the largest square about the box's middle that lies in the fan, less a hair."""
    slant, bearing = proposal.range, proposal.bearing
    starboard, port = geometry.bearings[0], geometry.bearings[-1]

    def corner(turn: float) -> float:
        return abs(math.cos(turn)) + abs(math.sin(turn))

    to_corner = slant * corner(bearing)
    return 1.98 * min(
        slant * math.sin(bearing - starboard) / corner(starboard),
        slant * math.sin(port - bearing) / corner(port),
        (slant - geometry.range_start) / corner(bearing),
        (math.sqrt(max(to_corner**2 + 2 * (geometry.range_end**2 - slant**2), 0)) - to_corner) / 2,
    )


def _drawn(frame: Frame, proposal: Proposal, span: float) -> np.ndarray:
    frame = thinned(frame, round(frame.geometry.sample_count * frame.geometry.range_step * CHIP_PX / span))
    geometry, ticks = frame.geometry, ((CHIP_PX - 1) / 2 - np.arange(CHIP_PX)) * span / CHIP_PX
    x = (proposal.range * math.cos(proposal.bearing) + ticks)[:, None]
    y = proposal.range * math.sin(proposal.bearing) + ticks
    rows = (np.hypot(x, y) - geometry.range_start) / geometry.range_step
    beams = np.interp(np.arctan2(y, x), geometry.bearings, np.arange(len(geometry.bearings)), -9, -9)
    return cv2.remap(frame.samples, beams.astype(np.float32), rows.astype(np.float32), cv2.INTER_LINEAR)
