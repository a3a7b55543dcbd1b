"""One frame's samples as they would lie in another's grid: what denoisers are trained and judged against."""

import cv2
import numpy as np

from edge.core.frame import Frame
from edge.core.ground import Ground
from edge.core.pose import Pose


def reproject(neighbour: Frame, motion: Pose, onto: Frame, interpolation: int) -> np.ndarray:
    """`neighbour`, which lies at `motion` from `onto`, in `onto`'s samples. NaN where it does not reach."""
    ours, theirs = onto.geometry, neighbour.geometry
    slant = ours.range_start + ours.range_step * np.arange(ours.sample_count)
    places = Ground.under(onto).places(slant[:, None], np.array(ours.bearings))
    ranges, bearings = Ground.under(neighbour).looks(motion.inverse().apply(places))
    rows = (ranges - theirs.range_start) / theirs.range_step
    beams = np.interp(bearings, theirs.bearings, np.arange(len(theirs.bearings)), left=-1, right=-1)
    image = neighbour.samples.astype(np.float32)
    lookup = beams.astype(np.float32), rows.astype(np.float32)
    samples = cv2.remap(image, *lookup, interpolation, borderMode=cv2.BORDER_REPLICATE)
    return np.where((beams >= 0) & (rows >= 0) & (rows <= theirs.sample_count - 1), samples, np.nan)
