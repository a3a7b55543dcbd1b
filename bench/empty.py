"""Proposals where there is nothing to find, in simulation: `python -m bench.empty [--config FILE]`."""

from argparse import ArgumentParser
from itertools import product

import numpy as np

from bench.harness.stages import open_stages, parse_with_settings
from edge.engines.roles import DENOISER, PROPOSER
from edge.simulator.dive import SONARS, Dive
from edge.util.terminal import show_table
from export.script import run_script

# How rough the seabed is, and how many times further down than usual.
_GROUNDS = {"Open water": (1, 30), "Silt": (0, 1), "Gravelly sand": (1, 1), "Twice as rough": (2, 1)}
_VIEWS = 20
_SEEDS = (801, 802)
_SPEED = 300  # so that no two frames show the same ground


def main() -> None:
    _, settings = parse_with_settings(ArgumentParser(description=__doc__), "proposals")
    rows = {}
    with open_stages(settings, DENOISER, PROPOSER) as (denoise, propose):
        for name, (texture, depth) in _GROUNDS.items():
            sonars = [sonar._replace(altitude=sonar.altitude * depth) for sonar in SONARS.values()]
            dives = (
                Dive(_VIEWS, sonar, speckle, seed, _SPEED, texture, targets=())
                for sonar, speckle, seed in product(sonars, ("white", "correlated"), _SEEDS)
            )
            counts = [len(propose(denoise(ping.frame), denoise.resident)) for dive in dives for ping in dive]
            rows[name] = f"{np.mean(counts):.3f} a frame, over {len(counts)} frames"
    show_table("Proposals on empty, simulated ground", rows)


if __name__ == "__main__":
    run_script(main)
