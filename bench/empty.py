"""Proposals where there is nothing to find, in simulation: `python -m bench.empty [--config FILE]`."""

from argparse import ArgumentParser
from contextlib import closing
from itertools import product

import numpy as np

from edge.commands.options import add_settings, settings_from
from edge.engines import open_backend
from edge.engines.roles import DENOISER, PROPOSER
from edge.simulator.dive import SONARS, Dive
from edge.util.terminal import show_table
from edge.validation.choice import ready_stage

# How rough the seabed is, and how many times further down than usual.
_GROUNDS = {"Open water": (1, 30), "Silt": (0, 1), "Gravelly sand": (1, 1), "Twice as rough": (2, 1)}
_VIEWS, _SEEDS = 20, (801, 802)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    add_settings(parser, "proposals", "engine")
    settings, rows = settings_from(parser.parse_args()), {}
    with closing(open_backend(settings.engine)) as backend:
        denoise, propose = (ready_stage(backend, role, settings) for role in (DENOISER, PROPOSER))
        for name, (texture, depth) in _GROUNDS.items():
            dives = (
                # At this speed no two frames show the same ground.
                Dive(
                    _VIEWS,
                    sonar._replace(altitude=sonar.altitude * depth),
                    speckle,
                    seed,
                    300,
                    texture,
                    targets=(),
                )
                for sonar, speckle, seed in product(SONARS.values(), ("white", "correlated"), _SEEDS)
            )
            counts = [len(propose(denoise(ping.frame), denoise.resident)) for dive in dives for ping in dive]
            rows[name] = f"{np.mean(counts):.3f} a frame, over {len(counts)} frames"
    show_table("Proposals on empty, simulated ground", rows)


if __name__ == "__main__":
    main()
