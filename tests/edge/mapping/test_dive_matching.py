"""Dives are tied by a pattern of objects only if the ground that each saw bears that out."""

import numpy as np
import pytest

from edge.core.pose import Pose
from edge.core.raster import Grid
from edge.mapping.contacts.association import Landmark
from edge.mapping.dive_matching import DiveMap, matched_contacts
from edge.mapping.patch import Patch

STRIP = Grid(16, 1.2, 0.1).holding(np.full((160, 24), 9, np.uint8))  # 16 m ahead, and 1.2 m to each side
FIRST_LINE = [(4.5, -0.2), (6.5, 0.4), (9, -0.3), (12, 0.2), (14, 0)]


def line(number, port, places):
    patch = Patch(number, 0, Pose(0, port), 16.0, STRIP, *STRIP.image.shape)
    return DiveMap([(Landmark(np.array(each, float), 0.5, 0), patch) for each in places], [patch])


@pytest.mark.parametrize(
    ("places", "ties"),
    [
        ([(x - 1, y + 2) for x, y in FIRST_LINE], 5),
        ([(x - 1, y + 2) for x, y in FIRST_LINE[2:]] + [(5, 3.5)], 3),  # two were missed, and one lies beyond
        ([(5, 2), (8, 1.7), (11, 2.3), (13.2, 1.9)], 0),  # other objects, of which three agree by chance
    ],
)
def test_a_pattern_on_the_next_line(places, ties):
    assert len(list(matched_contacts(line(0, 0, FIRST_LINE), line(1, 2, places), lambda _: STRIP))) == ties
