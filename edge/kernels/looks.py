"""Counting how often each cell of the seabed has been seen."""

import numpy as np

from edge.core.tiles import SEEN_MOST, UNSEEN
from edge.kernels import kernel
from edge.kernels.scan import Polar, locate


@kernel
def count_looks(looks: np.ndarray, to_sonar: np.ndarray, polar: Polar, seen: np.ndarray) -> None:
    """Add a frame to `looks`, whose values are a coverage tile's.

    `to_sonar` takes (column, row, 1) to the sonar's (x, y) in range steps. `seen` is 1 where the frame shows
    ground, on a coarser grid of ranges and beams.
    """
    per_sample, per_beam = len(seen) / polar.sample_count, seen.shape[1] / polar.beam_count
    places, beam_at_slope = np.empty((2, looks.shape[1]), np.float32), polar.beam_at_slope
    # Fetching is a loop of its own, so that the arithmetic can run in vectors.
    for row in range(len(looks)):
        x, y = to_sonar[0, 1] * row + to_sonar[0, 2], to_sonar[1, 1] * row + to_sonar[1, 2]
        x_step, y_step = to_sonar[0, 0], to_sonar[1, 0]
        for at in range(looks.shape[1]):
            sample, step, inside = locate(polar, x + x_step * at, y + y_step * at)
            places[0, at], places[1, at] = (sample + 0.5) * per_sample if inside else -1, step + 0.5
        for at in range(looks.shape[1]):
            if places[0, at] >= 0:
                beam = (beam_at_slope[np.uint32(places[1, at])] + 0.5) * per_beam
                look = seen[np.uint32(places[0, at]), np.uint32(beam)]
                looks[row, at] = min(max(looks[row, at], UNSEEN) + look, SEEN_MOST)
