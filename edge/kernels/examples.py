"""Small seeded calls of every kernel that has a CUDA form, for comparing the two forms on any machine."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from edge.kernels import host
from edge.kernels.nms import ROWS


class Sent(NamedTuple):
    """An array that has been copied to the device, and the way to read it back."""

    array: Any  # on the device
    fetch: Callable[[], np.ndarray]


def examples(seed: int, rows: int, beams: int) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """Each kernel's name and arguments. They include NaN, tied scores and boxes past the image's border."""
    rng = np.random.default_rng(seed)
    raw = rng.integers(0, 256, (rows, beams), np.uint8)
    guide = (0.7 * raw + rng.uniform(0, 70, raw.shape)).astype(np.float32)
    for first_beam, margin, columns in ((0, 0, beams + 3), (beams // 4, 1, beams // 2)):
        strips = rng.random((3, rows // 2 + 4, columns), np.float32)
        strips[0, 1, 1] = np.nan
        yield "cut_strips", (raw, rows // 2, first_beam, np.zeros(strips.shape, np.uint8))
        outputs = np.zeros_like(guide), np.zeros(1, np.int32)
        yield "join_strips", (strips, rows // 2, 2, first_beam, margin, 255.0, raw, *outputs)
    yield "guided_filter", (raw, guide, 30.0, 400.0, np.zeros_like(raw))
    yield "thin", (raw, 3, np.zeros((rows // 3, beams), np.uint8))
    offsets = (rng.integers(0, rows - 1, raw.shape) * beams + rng.integers(0, beams - 1, raw.shape)).astype(
        "u4"
    )
    fractions = rng.integers(0, 129, (rows, beams, 2), np.uint8)
    spans = np.sort(rng.integers(0, beams + 1, (rows, 4), np.int32))
    yield "scan_convert", (raw, offsets, fractions, spans, np.ones_like(raw))
    count = rows * beams // 8
    corners = rng.uniform(-0.1, 1, (2, count)) * [[beams], [rows]]
    ends = corners + rng.uniform(0, 0.6, (2, count)) * [[beams], [rows]]
    candidates = np.vstack([rng.random(count).round(1), corners, ends, np.arange(count)]).astype(np.float32)
    candidates[0, 0] = candidates[3, 1] = np.nan
    fan_sums = np.pad(raw > 128, (1, 0)).cumsum(0).cumsum(1).astype(np.int32)
    for threshold in (0.25, 0.95):
        kept = np.zeros((6, ROWS), np.float32)
        yield "suppress", (candidates, fan_sums, threshold, 0.45, 0.3, kept, np.zeros(1, np.int32))


def disagreeing(
    kernels: Any, send: Callable[[np.ndarray], Sent], seed: int = 0, shape: tuple[int, int] = (75, 48)
) -> list[str]:
    """Those of `kernels` that leave any array otherwise than their CPU forms do."""
    wrong = set()
    for name, arguments in examples(seed, *shape):
        sent = {at: send(each) for at, each in enumerate(arguments) if isinstance(each, np.ndarray)}
        getattr(kernels, name)(*(sent[at].array if at in sent else each for at, each in enumerate(arguments)))
        results = {at: each.fetch().astype(float) for at, each in sent.items()}
        ours = [each.copy() if at in sent else each for at, each in enumerate(arguments)]
        getattr(host, name)(*ours)
        slack = 1 if name == "guided_filter" else 1e-4  # its sums run in another order, and may round apart
        if not all(np.allclose(ours[at], result, 0, slack, equal_nan=True) for at, result in results.items()):
            wrong.add(name)
    return sorted(wrong)
