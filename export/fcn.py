"""Turning a window classifier into a fully convolutional network (FCN), and proving that the two agree."""

import math
from collections.abc import Callable

import numpy as np
import onnx

from edge.engines.cpu import open_session, run_session
from edge.engines.graph import OnnxGraph, float_tensor, node_name
from edge.engines.model import Model
from edge.stages.fan import FAN_SHAPE, fan_image
from edge.util.errors import UserError
from export.features import Feature, NoSlidingFormError
from export.portable import simplified
from export.request import TOLERANCE, Exported, FailedCheck, check_finite
from export.sliding import ClassifierReader
from export.source import IMAGE, SourceModel
from export.trial_images import blotches, trial_pings

DEFAULT_STRIDE = 8
_CHECKED_WINDOWS = 200  # of each trial image
_OTHER_KINDS = "For a detector or a denoiser, give --kind boxes or --kind denoiser"
_BOUNDED = ("Sigmoid", "Softmax", "HardSigmoid", "Clip")

Scoring = Callable[[np.ndarray], float]  # from the source's outputs for one window


def export_windows(source: SourceModel) -> Exported:
    """An FCN whose cell (i, j) is the source's score for the window at (i × stride, j × stride).

    The default stride is the smallest possible one of at least 8 pixels.
    """
    source.expect(1, "window classifier", any_batch=True)
    window = source.request.size or source.size
    if not all(window):
        raise UserError("it takes any size: give its window as --size, or another --kind")
    if window[0] > FAN_SHAPE[0] or window[1] > FAN_SHAPE[1]:
        raise UserError(
            f"its input is larger than the fan image, so it is no window classifier. {_OTHER_KINDS}"
        )
    values = source.run(np.zeros(window))[0].size // source.batch
    if values > 2 and source.request.object_class is None:
        raise UserError(
            f"it gives {values} values for a window, not one score or two. "
            f"If they are classes, say which with --object-class. {_OTHER_KINDS}"
        )
    classifier = source.graph(window)
    source.connect(classifier, [IMAGE])
    classifier.inputs = [float_tensor(IMAGE, (source.batch, 1, *window))]
    reader = ClassifierReader(classifier)
    if reader.output is None or reader.output.step != (0, 0):
        raise UserError(f"its first output is not a score for the whole window. {_OTHER_KINDS}")
    own = reader.fcn.own_stride()
    stride = source.request.stride or math.ceil(DEFAULT_STRIDE / own) * own
    if stride % own:
        raise UserError(f"the stride must be a multiple of the network's own, which is {own}")
    reader.fcn.set_stride(stride)
    scores, scoring, meaning = _scored(reader, reader.output, source)
    fcn = source.model(_finished(reader.fcn.graph, scores), "objectness", window=window, stride=stride)
    fan = fan_image(trial_pings()[0].frame).image
    odd = blotches((window[0] + 6 * stride - 1, window[1] + 5 * stride - 1))
    ours, theirs = np.hstack([compared(source, scoring, fcn, image) for image in (fan, odd)])
    check_finite(np.stack([ours, theirs]))
    if not (source.request.scores or 0 <= theirs.min() <= theirs.max() <= 1 + TOLERANCE):
        raise UserError(
            f"its scores run from {theirs.min():.3g} to {theirs.max():.3g}, so they are no probabilities. "
            "Give --scores logits to add a sigmoid, or --scores plain to keep them as they are"
        )
    errors = np.abs(ours - theirs)
    facts = {
        "Window": "{} × {} px, every {} px".format(*window, stride),
        "Score": meaning,
        "Difference": f"at most {errors.max():.1e} from the source, over {len(errors)} windows",
    }
    if reader.first_padding:
        reason = (
            f"it has no exact fully convolutional form: {node_name(reader.first_padding)} pads, so it sees a "
            "border around each window where the whole image has neighbours. Scores differ from the source's "
            f"by up to {errors.max():.2g}, and by {errors.mean():.2g} on average"
        )
        return Exported(fcn, facts, FailedCheck(reason, float(errors.max())))
    if not errors.max() <= TOLERANCE * max(np.abs(theirs).max(), 1):
        raise UserError(f"the export differs from it by {errors.max():.2g}, and was not saved")
    return Exported(fcn, facts)


def compared(source: SourceModel, scoring: Scoring, fcn: Model, image: np.ndarray) -> np.ndarray:
    """The FCN's scores over an image of grey levels, and under them the source's, run window by window.

    Of many windows, it takes the corners, those that score highest, and a spread of the rest.
    """
    description = fcn.description
    scaled = (image * description.input_scale).astype(np.float32)
    scores = run_session(open_session(fcn.graph, 2, fcn.name), {IMAGE: scaled[None, None]}, fcn.name)[0]
    windows = np.lib.stride_tricks.sliding_window_view(scaled, description.window)
    windows = windows[:: description.stride, :: description.stride]
    rows, columns = windows.shape[:2]
    if scores.shape != (1, 1, rows, columns):
        raise UserError(
            f"the export gives {scores.size} scores for {rows * columns} windows, and was not saved"
        )
    spread = np.linspace(0, scores.size - 1, _CHECKED_WINDOWS // 2).astype(int)
    best = np.argsort(scores, axis=None)[-_CHECKED_WINDOWS // 2 :]
    cells = np.unique([*spread, *best, columns - 1, (rows - 1) * columns])
    outputs = (source.run(windows[divmod(cell, columns)])[0].reshape(source.batch, -1)[0] for cell in cells)
    return np.array([scores.flat[cells], [scoring(each.astype(float)) for each in outputs]])


def _scored(reader: ClassifierReader, output: Feature, source: SourceModel) -> tuple[str, Scoring, str]:
    """The FCN's tensor of scores, the same rule in NumPy, and the rule in words."""
    count = output.shape[1]
    request = source.request
    graph = reader.fcn.graph
    chosen = count - 1 if request.object_class is None else request.object_class
    if not 0 <= chosen < count:
        raise UserError(f"--object-class counts from 0, and it has {count} outputs")
    try:
        tensor = reader.fcn.settled(output).tensor
    except NoSlidingFormError as reason:
        raise UserError(str(reason)) from None
    squash: Callable[[np.ndarray], np.ndarray] = np.asarray
    meaning = "its output" if count == 1 else f"its output {chosen}, counting from 0"
    plain = request.scores == "plain" or reader.last_operator in _BOUNDED
    if count > 1 and not plain:  # this also undoes a log-softmax
        tensor, meaning = graph.add("Softmax", tensor, axis=1), f"{meaning}, after a softmax"
        squash = lambda logits: np.exp(logits - np.logaddexp.reduce(logits))  # noqa: E731
    elif request.scores == "logits" and not plain:
        tensor, meaning = graph.add("Sigmoid", tensor), f"{meaning}, after a sigmoid"
        squash = lambda logits: np.exp(-np.logaddexp(0, -logits))  # noqa: E731
    if count > 1:
        channel = int(output.index.reshape(source.batch, -1)[0, chosen])
        tensor = graph.add("Slice", tensor, [channel], [channel + 1], [1])
    return tensor, lambda values: float(squash(values)[chosen]), meaning


def _finished(graph: OnnxGraph, scores: str) -> onnx.ModelProto:
    graph.inputs = [float_tensor(IMAGE, ("N", 1, "H", "W"))]
    graph.outputs = [float_tensor(graph.add("Identity", scores, name="objectness"), ("N", 1, "h", "w"))]
    return simplified(graph.to_onnx())
