"""From an exported model and sample frames to its INT8 or FP16 form."""

import textwrap
from functools import partial
from typing import NamedTuple

from calib.activations import convolutions
from calib.equalize import equalized
from calib.gate import Lowering, lowest_passing
from calib.quantize import quantized
from calib.ranges import activation_ranges, channel_peaks
from edge.core.config import Settings
from edge.engines.graph import OnnxGraph
from edge.engines.model import Model
from edge.engines.precision import halved, layer_names
from edge.engines.roles import role_of
from edge.util.errors import UserError
from edge.validation.check import ModelCheck
from edge.validation.choice import CHECKS
from edge.validation.samples import Sample, simulated_samples

_HELD_OUT = 4  # one frame in this many is kept back for the check
_RANKING_FRAMES, _ADDED_FRAMES = 8, 16


class CalibrationOptions(NamedTuple):
    """The precision to lower a model to, and how INT8 ranges are chosen."""

    precision: str
    method: str
    percentile: float


def calibrated(
    model: Model, samples: list[Sample], options: CalibrationOptions, settings: Settings
) -> tuple[Model, dict[str, str]]:
    """The lowered model, and what to tell the user of it."""
    if len(samples) < _HELD_OUT:
        raise UserError(f"calibration needs at least {_HELD_OUT} frames that differ, and has {len(samples)}")
    int8 = options.precision == "int8"
    layers = [node.output[0] for node in convolutions(OnnxGraph(model.graph))] if int8 else layer_names(model)
    if not layers:
        raise UserError(f"{model.name} has no layer that can run in {options.precision.upper()}")
    check = partial(CHECKS[role_of(model)], model, settings=settings)
    checking, calibrating = _split(samples)
    facts = {"Frames": f"{len(calibrating)} for the ranges, {len(checking)} others for the check"}
    gate, gathering = check(checking), check(calibrating)
    if not (gate.telling and gathering.telling):
        # Ranges from empty water would clip the first real object, and no check would show it.
        more_checking, more_calibrating = _split(simulated_samples(_ADDED_FRAMES).items)
        calibrating = more_calibrating + calibrating
        gate, gathering = check(more_checking + checking), check(calibrating)
        facts["Added"] = f"{_ADDED_FRAMES} simulated frames, as it finds too little in yours"
        if not gate.telling:
            facts["Added"] += ". It finds nothing in those either: calibrate again on frames in which it does"
    lower = _to_int8(gathering, options) if int8 else partial(halved, model)
    result = lowest_passing(lower, layers, check(calibrating[:_RANKING_FRAMES]), gate)
    facts["Layers"] = f"{len(layers) - len(result.kept)} of {len(layers)} in {options.precision.upper()}"
    if result.kept:
        facts["Kept in FP32"] = textwrap.shorten(", ".join(result.kept), 300, placeholder=" ...")
    return result.model, facts | {"Check": result.finding}


def _split(samples: list[Sample]) -> tuple[list[Sample], list[Sample]]:
    return samples[: len(samples) // _HELD_OUT], samples[len(samples) // _HELD_OUT :]


def _to_int8(gathering: ModelCheck, options: CalibrationOptions) -> Lowering:
    images = list(gathering.network_inputs())
    peaks = channel_peaks(gathering.fp32, images)
    even = equalized(gathering.fp32, peaks)
    ranges = activation_ranges(even, images, peaks, options.method, options.percentile)
    return partial(quantized, even, ranges)
