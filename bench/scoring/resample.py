"""A labelled frame as if its objects were larger or smaller."""

import cv2
import numpy as np

from edge.core.frame import Frame, Geometry
from edge.simulator.dive import speckle

_MIN_INSIDE = 0.75


def zoomed(
    frame: Frame, boxes: np.ndarray, zoom: float, onto: Geometry, stretch: float = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Samples for `onto`, and boxes in its metres. The frame's beams must be evenly spaced.

    The scene is zoomed about its first box, then `stretch` lengthens every range. Where the frame does not
    reach, the levels at its rim go on under fresh speckle.
    """
    source = frame.geometry
    fixed = boxes[0].reshape(2, 2).mean(axis=0) if len(boxes) else np.array([source.range_end * 0.7, 0])
    ranges = (onto.range_start + onto.range_step * np.arange(onto.sample_count)[:, None]) / stretch
    x = (ranges * np.cos(onto.bearings) - fixed[0]) / zoom + fixed[0]
    y = (ranges * np.sin(onto.bearings) - fixed[1]) / zoom + fixed[1]
    rows = ((np.hypot(x, y) - source.range_start) / source.range_step).astype(np.float32)
    beam_step = source.bearings[1] - source.bearings[0]
    beams = ((np.arctan2(y, x) - source.bearings[0]) / beam_step).astype(np.float32)
    sharp, smooth = (
        cv2.remap(levels, beams, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for levels in (frame.samples, cv2.blur(frame.samples, (31, 61)))
    )
    off_centre = np.maximum(abs(rows / source.sample_count - 0.5), abs(beams / len(source.bearings) - 0.5))
    ground = smooth + speckle(np.random.default_rng(0), onto.shape, "correlated")
    samples = np.where((off_centre > 0.5) & (zoom != 1), ground, sharp).round().clip(0, 255).astype(np.uint8)
    return samples, ((boxes - np.tile(fixed, 2)) * zoom + np.tile(fixed, 2)) * stretch


def mostly_in_fan(boxes: np.ndarray, geometry: Geometry) -> np.ndarray:
    ticks = np.linspace(0.05, 0.95, 10)
    x = (boxes[:, :1] + (boxes[:, 2:3] - boxes[:, :1]) * ticks)[:, :, None]
    y = (boxes[:, 1:2] + (boxes[:, 3:] - boxes[:, 1:2]) * ticks)[:, None]
    ranges, bearings = np.hypot(x, y), np.arctan2(y, x)
    in_range = (geometry.range_start < ranges) & (ranges < geometry.range_end)
    inside = in_range & (np.abs(bearings) < geometry.bearings[-1])
    return inside.mean(axis=(1, 2)) >= _MIN_INSIDE
