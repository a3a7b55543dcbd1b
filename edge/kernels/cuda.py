"""The CUDA forms of the kernels in `host.py`. They take the same arguments, as arrays on the device."""

import math
import warnings
from typing import Any

import numpy as np
from numba import cuda, float32, int32

from edge.kernels import is_sound
from edge.kernels.guided import RADIUS, WINDOW_SHARE, local_fit, restored
from edge.kernels.nms import clipped, in_fan, overlaps, whole_pixels
from edge.kernels.scan import interpolated, mean_level
from edge.kernels.strips import mirrored, owner

# Every kernel strides over its image, so one launch shape serves all sizes. x runs along a row.
GRID, BLOCK = (4, 32), (32, 8)
NMS_THREADS = 256  # a power of two

Array = Any


@cuda.jit(cache=True)
def _cut_strips(raw: Array, step: int, first_beam: int, strips: Array) -> None:
    (x, y), (x_step, y_step) = cuda.grid(2), cuda.gridsize(2)
    for strip in range(strips.shape[0]):
        for row in range(y, strips.shape[1], y_step):
            source = mirrored(strip * step + row, raw.shape[0])
            for column in range(x, strips.shape[2], x_step):
                strips[strip, row, column] = raw[source, mirrored(first_beam + column, raw.shape[1])]


@cuda.jit(cache=True)
def _join_strips(
    strips: Array,
    step: int,
    reach: int,
    first_beam: int,
    margin: int,
    gain: float,
    raw: Array,
    guide: Array,
    unsound: Array,
) -> None:
    (x, y), (x_step, y_step) = cuda.grid(2), cuda.gridsize(2)
    for row in range(y, raw.shape[0], y_step):
        strip = owner(row, step, reach, strips.shape[0])
        for beam in range(first_beam + margin + x, min(raw.shape[1], first_beam + strips.shape[2]), x_step):
            level = strips[strip, row - strip * step, beam - first_beam] * np.float32(gain)
            if not is_sound(level):
                level = np.float32(raw[row, beam])
                unsound[0] = 1
            guide[row, beam] = level


@cuda.jit(cache=True)
def _fit_windows(raw: Array, guide: Array, eps: float, salient: float, fits: Array) -> None:
    (x, y), (x_step, y_step) = cuda.grid(2), cuda.gridsize(2)
    rows, beams = raw.shape
    for row in range(y, rows, y_step):
        for beam in range(x, beams, x_step):
            levels = samples = squares = products = np.float32(0)
            for i in range(row - RADIUS, row + RADIUS + 1):
                for j in range(beam - RADIUS, beam + RADIUS + 1):
                    near = min(max(i, 0), rows - 1), min(max(j, 0), beams - 1)
                    level, sample = guide[near], np.float32(raw[near])
                    levels += level
                    samples += sample
                    squares += level * level
                    products += level * sample
            share, at = WINDOW_SHARE, row * beams + beam
            fits[0, at], fits[1, at], fits[2, at] = local_fit(
                levels * share, samples * share, squares * share, products * share, eps, salient
            )


@cuda.jit(cache=True)
def _apply_fits(guide: Array, fits: Array, out: Array) -> None:
    (x, y), (x_step, y_step) = cuda.grid(2), cuda.gridsize(2)
    rows, beams = guide.shape
    for row in range(y, rows, y_step):
        for beam in range(x, beams, x_step):
            gains = offsets = np.float32(0)
            for i in range(row - RADIUS, row + RADIUS + 1):
                for j in range(beam - RADIUS, beam + RADIUS + 1):
                    near = min(max(i, 0), rows - 1) * beams + min(max(j, 0), beams - 1)
                    gains += fits[0, near]
                    offsets += fits[1, near]
            saliency = fits[2, row * beams + beam]
            out[row, beam] = restored(
                guide[row, beam], gains * WINDOW_SHARE, offsets * WINDOW_SHARE, saliency
            )


@cuda.jit(cache=True)
def _thin(samples: Array, factor: int, out: Array) -> None:
    (x, y), (x_step, y_step) = cuda.grid(2), cuda.gridsize(2)
    for row in range(y, out.shape[0], y_step):
        for beam in range(x, out.shape[1], x_step):
            total = 0
            for source in range(row * factor, (row + 1) * factor):
                total += np.int32(samples[source, beam])
            out[row, beam] = mean_level(total, factor)


@cuda.jit(cache=True)
def _scan_convert(samples: Array, offsets: Array, fractions: Array, spans: Array, image: Array) -> None:
    (x, y), (x_step, y_step) = cuda.grid(2), cuda.gridsize(2)
    beams = np.uint32(samples.shape[1])
    for row in range(y, image.shape[0], y_step):
        first, first_end, second, second_end = spans[row, 0], spans[row, 1], spans[row, 2], spans[row, 3]
        for column in range(x, image.shape[1], x_step):
            level = 0
            if first <= column < first_end or second <= column < second_end:
                at = offsets[row, column]
                i, j = np.int64(at // beams), np.int64(at % beams)
                corners = samples[i, j], samples[i, j + 1], samples[i + 1, j], samples[i + 1, j + 1]
                level = interpolated(corners, fractions[row, column, 0], fractions[row, column, 1])
            image[row, column] = level


@cuda.jit(device=True)
def _box(candidates: Array, at: int, fan_sums: Array) -> tuple[float, float, float, float]:
    height, width = fan_sums.shape[0] - 1, fan_sums.shape[1] - 1
    return clipped(candidates[1, at], candidates[2, at], candidates[3, at], candidates[4, at], width, height)


@cuda.jit(device=True)
def _best(scores: Array, count: int) -> int:
    """The place of the block's first highest score, or -1 if none is left. Every thread must call it."""
    highest = cuda.shared.array(NMS_THREADS, float32)
    places = cuda.shared.array(NMS_THREADS, int32)
    thread = cuda.threadIdx.x
    highest[thread], places[thread] = -math.inf, -1
    for at in range(thread, count, NMS_THREADS):
        if scores[at] > highest[thread]:
            highest[thread], places[thread] = scores[at], at
    half = NMS_THREADS // 2
    while half:
        cuda.syncthreads()
        if thread < half:
            other = thread + half
            tied = highest[other] == highest[thread] and places[other] < places[thread]
            if tied or highest[other] > highest[thread]:
                highest[thread], places[thread] = highest[other], places[other]
        half //= 2
    cuda.syncthreads()
    best = places[0]
    cuda.syncthreads()  # or a quick thread's next call would overwrite it
    return best


@cuda.jit(cache=True)
def _suppress(
    candidates: Array,
    fan_sums: Array,
    threshold: float,
    min_cover: float,
    iou: float,
    kept: Array,
    unsound: Array,
    scratch: Array,
) -> None:
    """One block picks the best box that is left, then strikes out those that overlap it, and so on."""
    thread, count, scores = cuda.threadIdx.x, candidates.shape[1], scratch[0]
    for at in range(thread, count, NMS_THREADS):
        score, scores[at] = candidates[0, at], -math.inf
        if not is_sound(
            score + candidates[1, at] + candidates[2, at] + candidates[3, at] + candidates[4, at]
        ):
            unsound[0] = 1
        elif score > np.float32(threshold):
            left, top, right, bottom = pixels = whole_pixels(_box(candidates, at, fan_sums))
            inside = (
                fan_sums[bottom, right] - fan_sums[top, right] - fan_sums[bottom, left] + fan_sums[top, left]
            )
            if in_fan(pixels, inside, min_cover):
                scores[at] = score
    for rank in range(kept.shape[0]):
        best = _best(scores, count)
        if best < 0:
            kept[rank, 0] = math.nan
            return
        box = _box(candidates, best, fan_sums)
        if thread == 0:
            kept[rank, 0], kept[rank, 5] = candidates[0, best], candidates[5, best]
            kept[rank, 1], kept[rank, 2], kept[rank, 3], kept[rank, 4] = box
        for at in range(thread, count, NMS_THREADS):
            if at == best or (scores[at] > -math.inf and overlaps(_box(candidates, at, fan_sums), box, iou)):
                scores[at] = -math.inf


class CudaKernels:
    """The CUDA kernels, ready to launch on one stream.

    A launch waits for nothing. No frame or list of candidates may pass `capacity`.
    """

    def __init__(self, stream: Any, capacity: int) -> None:
        self._scratch = cuda.device_array((3, capacity), np.float32)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*low occupancy")  # NMS needs its threads in one block
            self._suppress = _suppress[1, NMS_THREADS, stream]
        self.cut_strips = _cut_strips[GRID, BLOCK, stream]
        self.join_strips = _join_strips[GRID, BLOCK, stream]
        self.thin = _thin[GRID, BLOCK, stream]
        self.scan_convert = _scan_convert[GRID, BLOCK, stream]
        self._fit_windows = _fit_windows[GRID, BLOCK, stream]
        self._apply_fits = _apply_fits[GRID, BLOCK, stream]

    def guided_filter(self, raw: Array, guide: Array, eps: float, salient: float, out: Array) -> None:
        self._fit_windows(raw, guide, eps, salient, self._scratch)
        self._apply_fits(guide, self._scratch, out)

    def suppress(self, *arguments: Any) -> None:
        self._suppress(*arguments, self._scratch)
