"""Each kernel against the fastest library call that does its job, and its CUDA form where there is a GPU."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from bench.harness.figures import KernelFigures
from bench.harness.side_by_side import time_calls
from bench.peers.stock import GUIDED_FILTER, maps_for, opencv_guided_filter
from edge.core.frame import Frame
from edge.core.pose import Pose
from edge.engines import CAPACITY
from edge.kernels import host
from edge.kernels.align import compare
from edge.kernels.blend import add_look
from edge.kernels.nms import ROWS
from edge.kernels.paint import paint, weight_table
from edge.mapping.lighting import Lighting
from edge.stages.denoise import GUIDE_EPS, SALIENT_VARIANCE
from edge.stages.fan import FAN_SHAPE, fan_image, thinned
from edge.stages.texture import texture

_ROUNDS, _REPEATS = 20, 10
_CANDIDATES, _THRESHOLD, _IOU, _KEPT = 1460, 0.5, 0.6, 10  # as the default proposer has them
_STRIP, _STEP, _REACH = 288, 252, 18


class Case(NamedTuple):
    """One job to time: our kernel with its arguments, and the library calls that do the same."""

    name: str
    kernel: Callable
    arguments: tuple
    peers: Mapping[str, Callable[[], object]]


def time_kernels(frame: Frame, threads: int, on_gpu: bool) -> list[KernelFigures]:
    """Ours have one thread. Each peer is tried on one and on `threads`."""
    before, rows = cv2.getNumThreads(), []
    for case in cases(frame):
        peers: dict[tuple[str, int], float] = {}
        ours = {}
        for count in {1, threads}:
            cv2.setNumThreads(count)
            times = time_calls({**case.peers, "": partial(case.kernel, *case.arguments)}, _ROUNDS, _REPEATS)
            ours[count] = times.pop("")
            peers |= {(name, count): milliseconds for name, milliseconds in times.items()}
        name, count = min(peers, key=lambda peer: peers[peer] / ours[peer[1]])
        cuda_ms = cuda_time(case) if on_gpu and case.kernel.__name__ in host.__all__ else None
        rows.append(KernelFigures(case.name, ours[count], name, peers[name, count], cuda_ms))
    cv2.setNumThreads(before)
    return rows


def cuda_time(case: Case, rounds: int = _ROUNDS * _REPEATS) -> float:
    """A launch and the wait for it, on arrays that are on the device."""
    from numba import cuda

    from edge.kernels.cuda import CudaKernels

    stream = cuda.stream()
    launch = getattr(CudaKernels(stream, CAPACITY), case.kernel.__name__)
    sent = [cuda.to_device(each.copy()) if isinstance(each, np.ndarray) else each for each in case.arguments]
    return time_calls({"": lambda: (launch(*sent), stream.synchronize())}, rounds)[""]


def cases(frame: Frame) -> Iterator[Case]:
    raw = frame.samples.copy()
    guide = cv2.GaussianBlur(raw.astype(np.float32), (5, 5), 0)
    arguments = raw, guide, GUIDE_EPS, SALIENT_VARIANCE, np.empty_like(raw)
    peers = {GUIDED_FILTER: partial(opencv_guided_filter, raw, guide)}
    yield Case("Guided filter", host.guided_filter, arguments, peers)
    yield from _fan_cases(thinned(frame, FAN_SHAPE[0]))
    yield from (_nms_case(frame, above) for above in (40, 1000))
    yield from _strip_cases(raw, guide)
    yield _alignment_case(frame)


def _fan_cases(frame: Frame) -> Iterator[Case]:
    samples, fan, maps = frame.samples.copy(), fan_image(frame), maps_for(frame.geometry)
    table, image, size = fan.table, fan.image, FAN_SHAPE[::-1]
    kinds = (maps.beams, maps.samples), cv2.convertMaps(maps.beams, maps.samples, cv2.CV_16SC2)
    remaps = {
        f"cv2.remap, {name}": partial(cv2.remap, samples, *each, cv2.INTER_LINEAR, image.copy())
        for name, each in zip(("float maps", "fixed-point maps"), kinds, strict=True)
    }
    arguments: tuple = samples, *table.pixels[:2], table.fan_spans, image.copy()
    yield Case("Scan conversion and mask", host.scan_convert, arguments, remaps)
    fewer = np.empty((len(samples) // 3, samples.shape[1]), np.uint8)
    whole = samples[: 3 * len(fewer)]
    shrink = partial(cv2.resize, whole, fewer.shape[::-1], fewer, interpolation=cv2.INTER_AREA)
    yield Case("Thinning by 3", host.thin, (samples, 3, fewer), {"cv2.resize": shrink})
    levels, row_weights, beam_weights = looks = Lighting()(frame, 0.0)
    canvas, weights = np.zeros((2, *FAN_SHAPE), np.float32), np.outer(row_weights, beam_weights)
    turn = cv2.getRotationMatrix2D((240, 300), 5, 1)

    def opencv_paint() -> None:
        look = cv2.warpAffine(cv2.remap(levels, *kinds[0], 1), turn, size)
        weight = cv2.warpAffine(cv2.remap(weights, *kinds[0], 1), turn, size)
        cv2.accumulateProduct(look, weight, canvas[0])
        cv2.accumulate(weight, canvas[1])

    to_sonar = Pose(yaw=0.02).matrix() @ fan.matrix * table.steps_per_px / fan.metres_per_px
    arguments = canvas.copy(), to_sonar, table.polar, *looks, (0, 0, *FAN_SHAPE)
    yield Case("Painting", paint, arguments, {"cv2.remap, warpAffine and accumulate": opencv_paint})
    lookup = weight_table(2)

    def opencv_blend() -> None:
        cv2.accumulateProduct(image.astype(np.float32), weight := cv2.LUT(image, lookup), canvas[0])
        cv2.accumulate(weight, canvas[1])

    arguments = canvas.copy(), image, image, lookup
    yield Case("Blending", add_look, arguments, {"cv2.LUT and accumulate": opencv_blend})


def _nms_case(frame: Frame, above: int) -> Case:
    """Boxes cluster on a few objects, as a network's do."""
    rng, sums = np.random.default_rng(above), maps_for(frame.geometry).sums
    centres = rng.uniform((180, 60), (300, 400), (above // 8, 2))[rng.integers(0, above // 8, _CANDIDATES)]
    corners, sizes = centres + rng.normal(-40, 3, centres.shape), rng.normal(80, 4, centres.shape)
    scores = (rng.random(_CANDIDATES) + (rng.permutation(_CANDIDATES) < above)).astype(np.float32) / 2
    candidates = np.vstack([scores, corners.T, (corners + sizes).T, 0 * scores]).astype(np.float32, order="C")
    boxes = np.hstack([corners, sizes])

    def filtered_first() -> object:
        chosen = np.flatnonzero(scores > _THRESHOLD)
        return cv2.dnn.NMSBoxes(boxes[chosen], scores[chosen], _THRESHOLD, _IOU)

    kept, unsound = np.empty((_KEPT, ROWS), np.float32), np.zeros(1, np.int32)
    arguments = candidates, sums, _THRESHOLD, 0.35, _IOU, kept, unsound
    peers: dict[str, Callable[[], object]] = {
        "cv2.dnn.NMSBoxes": partial(cv2.dnn.NMSBoxes, boxes, scores, _THRESHOLD, _IOU),
        "NumPy's threshold, then cv2.dnn.NMSBoxes": filtered_first,
    }
    return Case(f"NMS, {above} of {_CANDIDATES} boxes over the threshold", host.suppress, arguments, peers)


def _strip_cases(raw: np.ndarray, guide: np.ndarray) -> Iterator[Case]:
    count = max(len(raw) - _REACH - 1, 0) // _STEP + 1
    rows = (np.arange(count)[:, None] * _STEP + np.arange(_STRIP)) % len(raw)
    strips, outputs = raw[rows], guide[rows]
    take = partial(raw.take, rows, 0)
    yield Case("Cutting strips", host.cut_strips, (raw, _STEP, 0, strips), {"np.take": take})

    def numpy_join() -> object:
        joined = np.concatenate([outputs[0, :_REACH], *outputs[:, _REACH:-_REACH]])[: len(raw)]
        return np.isfinite(joined * np.float32(255)).all()

    arguments = outputs, _STEP, _REACH, 0, 0, 255.0, raw, guide.copy(), np.zeros(1, np.int32)
    yield Case("Joining strips", host.join_strips, arguments, {"np.concatenate and isfinite": numpy_join})


def _alignment_case(frame: Frame) -> Case:
    layer = texture(frame)[0]

    def opencv_step() -> None:
        once = cv2.TERM_CRITERIA_COUNT, 1, 0
        start = np.array([[1, 0, 0.3], [0, 1, 0.3]], np.float32)
        with suppress(cv2.error):  # on a frame without texture it does the work, and then gives up
            cv2.findTransformECC(layer.image, layer.image, start, cv2.MOTION_EUCLIDEAN, once, layer.mask, 1)

    place = layer.top, layer.left, layer.metres_per_px, Pose(0.3 * layer.metres_per_px).matrix()
    arguments = layer.points, layer.image, layer.mask, *place
    return Case("A step of alignment", compare, arguments, {"cv2.findTransformECC": opencv_step})
