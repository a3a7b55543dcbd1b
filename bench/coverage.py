"""Coverage of simulated dives, against the ground that their sound reached: `python -m bench.coverage`."""

from argparse import ArgumentParser
from dataclasses import replace

import numpy as np
import shapely

from bench.harness.stages import open_stages, parse_with_settings
from bench.scoring.coverage import SPACING, coverage_score, mapped_coverage, true_coverage
from edge.core.pose import Pose
from edge.engines.roles import DENOISER
from edge.simulator.artefacts import USUAL_ARTEFACTS
from edge.simulator.dive import SONARS, WIDE_SONAR, Dive
from edge.simulator.reef import on_reef
from edge.util.terminal import show_table
from export.script import run_script

_LINE = Dive(frames=90, seed=811, speed=1.0)
_DIVES = {
    "Objects on gravel": _LINE,
    "The same, with artefacts": replace(_LINE, artefacts=USUAL_ARTEFACTS),
    "Silt": replace(_LINE, texture=0),
    "Patches of ±5 dB": replace(_LINE, patches_db=5),
    "A reef": on_reef(_LINE),
    "A reef, with artefacts": replace(on_reef(_LINE), artefacts=USUAL_ARTEFACTS),
    "Tilted too far down": replace(_LINE, sonar=SONARS[3000]._replace(tilt_deg=38)),
    "A wide fan": replace(_LINE, sonar=WIDE_SONAR, frames=40),
}
_APART, _STRIP = 3.5, (5.0, 9.0)  # between two lines, and the values of x that both pass with the whole fan


def main() -> None:
    _, settings = parse_with_settings(ArgumentParser(description=__doc__))
    rows = {}
    with open_stages(settings, DENOISER) as (denoise,):
        for name, dive in _DIVES.items():
            coverage = mapped_coverage((denoise(frame), pose) for frame, pose, _ in dive)
            score = coverage_score(coverage, true_coverage(dive))
            rows[name] = (
                f"area {score.area_ratio - 1:+.1%}; seen: {score.lit_seen:.1%} of the lit ground, "
                f"and {score.dark_seen:.1%} of the {score.dark_area:.2f} m² that never was"
            )
        poses = tuple(Pose(0.15 * step, y) for y in (0, _APART) for step in range(40))
        dive = replace(_LINE, poses=poses, targets=())
        gaps = mapped_coverage((denoise(frame), pose) for frame, pose, _ in dive).gaps
    places, _, lit = true_coverage(dive)
    strip = shapely.box(_STRIP[0], 0, _STRIP[1], _APART)
    true_area = np.sum(shapely.contains_xy(strip, places[..., 0], places[..., 1]) & ~lit) * SPACING**2
    rows["A missed strip"] = f"a gap of {(gaps & strip).area:.2f} m², of a true {true_area:.2f} m²"
    show_table("Coverage of simulated dives, at their true poses", rows)


if __name__ == "__main__":
    run_script(main)
