"""Keeps simulated seabeds for the next test that asks for one, as each takes as long as thirty frames."""

from copy import deepcopy

from cachetools import LRUCache

from edge.simulator.seabed import make_seabed

_KEPT = LRUCache(24)


def kept_seabed(rng, *arguments):
    """As `make_seabed`. It leaves `rng` in the same state too."""
    key = repr((rng.bit_generator.state, arguments))
    if key not in _KEPT:
        _KEPT[key] = make_seabed(rng, *arguments), rng.bit_generator.state
    seabed, rng.bit_generator.state = deepcopy(_KEPT[key])
    return seabed
