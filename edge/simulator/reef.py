"""Putting a simulated dive on a natural bottom: rocky, weedy and patchy, with fish."""

from dataclasses import replace

from edge.simulator.clutter import Clutter
from edge.simulator.dive import Dive


def on_reef(dive: Dive) -> Dive:
    return replace(dive, ground="rubble", patches_db=3.0, clutter=Clutter(rocks=8.0, weed=1.5, fish=0.1))
