"""Counting how often each cell of the seabed has been seen."""

import numpy as np

from edge.kernels import kernel
from edge.kernels.paint import locate_row
from edge.kernels.scan import Polar


@kernel
def count_looks(
    counts: np.ndarray,
    to_sonar: np.ndarray,
    polar: Polar,
    seen: np.ndarray,
    bounds: tuple[int, int, int, int],
) -> None:
    """Add a frame to `counts` (2, row, column): of the frames that missed each cell, and those that saw it.

    `seen` is 1 where the frame shows ground, on a coarser grid of ranges and beams. The rest are `paint`'s.
    """
    per_sample, per_beam = len(seen) / polar.sample_count, seen.shape[1] / polar.beam_count
    first_column, width = np.uint64(bounds[1]), np.uint64(bounds[3] - bounds[1])
    places, beam_at_slope = np.empty((2, bounds[3] - bounds[1]), np.float32), polar.beam_at_slope
    # Fetching is a loop of its own, so that the arithmetic can run in vectors.
    for row in range(bounds[0], bounds[2]):
        locate_row(polar, to_sonar, row, bounds[1], places)
        for at in range(width):
            if places[0, at] >= 0:
                sample = (places[0, at] + 0.5) * per_sample
                beam = (beam_at_slope[np.uint32(places[1, at] + 0.5)] + 0.5) * per_beam
                counts[seen[np.uint32(sample), np.uint32(beam)], row, first_column + at] += 1
