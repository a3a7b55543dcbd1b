"""Exporting a denoiser, and measuring which strips of a frame it can be run on without seams."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import onnx

from edge.engines.cpu import CpuBackend, open_session, run_session
from edge.engines.graph import float_tensor
from edge.sources import BEAM_COUNTS
from edge.stages.denoise import Denoiser
from edge.util.errors import UserError
from export.portable import check_buildable, run_once, simplified
from export.request import Exported, FailedCheck, check_finite
from export.source import IMAGE, SourceModel, shown
from export.trial_images import blotches, trial_pings
from export.wrapping import difference

_WIDEST = max(BEAM_COUNTS)
_MULTIPLES = (1, 2, 4, 8, 16, 32, 64)
_SHORT_STRIP, _TALL_STRIP = 256, 512
_UNSEEN = 0.05  # grey levels: a seam under this is lost in rounding

_Denoise = Callable[[np.ndarray], np.ndarray | None]  # in grey levels; None for a size that it cannot take


class _Strips(NamedTuple):
    multiple: int
    reach: int
    seam: float  # grey levels


def export_denoiser(source: SourceModel) -> Exported:
    source.expect(1, "denoiser")
    scale = source.input_scale
    own = source.size_or((_SHORT_STRIP, _WIDEST))
    image = (blotches(own) * scale).astype(np.float32)
    expected = source.run(image)[0]
    if expected.size != image.size * source.channels:
        raise UserError(f"it is no denoiser: for an image of {shown(own)} it gives {shown(expected.shape)}")
    graph, size = _single_channel(source, None), (_TALL_STRIP, _WIDEST)
    network = _network(graph, scale)
    free = all(network(blotches(shape)) is not None for shape in (size, (_SHORT_STRIP, _WIDEST // 2)))
    if not free:
        if own[1] < _WIDEST or own[0] < _WIDEST or own[0] % 16 or own[1] % 16:
            raise UserError(
                f"it takes only {shown(own)}. Export it with a free height and width, or with a fixed size "
                f"of at least {_WIDEST} × {_WIDEST} in multiples of 16"
            )
        graph, size = _single_channel(source, own), own
        network = _network(graph, scale)
    check_buildable(graph)
    (given,) = run_once(graph, {IMAGE: image[None, None]})
    gap = difference([given[0, 0]], [_as_image(expected, image, source)])
    multiple, reach, seam = _strips(network, size, free)
    rows = size[0] if not free or reach > _SHORT_STRIP // 5 else _SHORT_STRIP
    strip = rows, 0 if free else size[1]
    model = source.model(graph, "denoiser", reach=reach, multiple=multiple, strip=strip)
    frame, _, clean = trial_pings()[0]
    denoise = Denoiser(CpuBackend(2), model)
    raw, denoised = (_psnr(each, clean) for each in (frame.samples, denoise.guide(frame.samples)))
    if denoise.nans.frames:  # raw samples then stand in, and would pass
        raise UserError("it gives NaN or infinity on a simulated frame")
    facts = {
        "Strips": f"{rows} rows, which overlap by {reach} each side; sizes are multiples of {multiple}",
        "Simulated frame": f"{raw:.1f} dB before, {denoised:.1f} dB after",
        "Difference": f"at most {gap:.1e} from the source, and {seam:.2g} grey levels at a seam",
    }
    failures = []
    if denoised < raw - 1:
        reason = f"it makes a simulated frame worse, from {raw:.1f} to {denoised:.1f} dB"
        failures.append(FailedCheck(f"{reason}. Check --input-scale and --predicts-noise", raw - denoised))
    if seam > _UNSEEN:
        reason = "it has no exact form on strips, as each output depends on too much of the image"
        failures.append(FailedCheck(f"{reason}. Strips differ by up to {seam:.2g} grey levels", seam))
    if not failures:
        return Exported(model, facts)
    # Both are told, or accepting one would let the other through unseen.
    reason = ". Also, ".join(each.reason for each in failures)
    return Exported(model, facts, FailedCheck(reason, failures[0].error))


def _single_channel(source: SourceModel, size: tuple[int, int] | None) -> onnx.ModelProto:
    """The network from N × 1 × H × W to the same, in the units of its input."""
    graph, request = source.graph(size), source.request
    source.connect(graph, [IMAGE])
    output = graph.outputs[0].name
    if source.channels_last:
        output = graph.add("Transpose", graph.add("Reshape", output, [0, 0, 0, -1]), perm=[0, 3, 1, 2])
    if request.std != (1.0,):
        output = graph.add("Mul", output, np.reshape(request.std, (-1, 1, 1)))
    if request.predicts_noise:
        output = graph.add("Sub", IMAGE, output)
    elif any(request.mean):
        output = graph.add("Add", output, np.reshape(request.mean, (-1, 1, 1)))
    if source.channels > 1:
        output = graph.add("ReduceMean", output, [1])
    shape = (1, 1, *(size or ("H", "W")))
    graph.inputs = [float_tensor(IMAGE, shape)]
    graph.outputs = [float_tensor(graph.add("Identity", output, name="denoised"), shape)]
    return simplified(graph.to_onnx())


def _as_image(output: np.ndarray, image: np.ndarray, source: SourceModel) -> np.ndarray:
    planes = np.moveaxis(output.reshape(*image.shape, -1), -1, 0) if source.channels_last else output
    mean, std = source.normalisation
    planes = planes.reshape(-1, *image.shape) * std
    return (image - planes if source.request.predicts_noise else planes + mean).mean(axis=0)


def _network(graph: onnx.ModelProto, scale: float) -> _Denoise:
    session = open_session(graph, 2, "it")

    def run(image: np.ndarray) -> np.ndarray | None:
        try:
            (output,) = run_session(session, {IMAGE: (image * scale).astype(np.float32)[None, None]}, "it")
        except UserError:
            return None
        return output[0, 0] / scale if output.shape == (1, 1, *image.shape) else None

    return run


def _strips(network: _Denoise, size: tuple[int, int], free: bool) -> _Strips:
    """Two strips of one image agree, but near their ends, once they start a whole number of the network's
    coarsest cells apart.
    """
    rows = size[0]
    # Brightness varies with range, which shows up a network that normalises by the whole strip.
    image = blotches((2 * rows, size[1])) * np.linspace(1, 0.2, 2 * rows)[:, None]
    upper = network(image[:rows])
    found = []
    for multiple in _MULTIPLES:
        if free and network(image[: max(_MULTIPLES), : _WIDEST - multiple]) is None:
            continue
        shift = (rows // 4 // multiple | 1) * multiple
        lower = network(image[shift:][:rows])
        assert upper is not None and lower is not None
        errors = np.abs(upper[shift:] - lower[:-shift]).max(axis=1)
        check_finite(errors)
        by_distance = np.maximum(errors, errors[::-1])[: len(errors) // 2]  # from the nearer end
        needed = int(np.flatnonzero(by_distance > _UNSEEN).max(initial=-1)) + 1
        reach = min(needed, rows * 5 // 16, len(by_distance) - 1)
        found.append(_Strips(multiple, reach, float(by_distance[reach:].max())))
        if found[-1].seam <= _UNSEEN:
            break
    return min(found, key=lambda strips: strips.seam)


def _psnr(image: np.ndarray, clean: np.ndarray) -> float:
    return float(10 * np.log10(255**2 / np.mean((image - clean.astype(float)) ** 2)))
