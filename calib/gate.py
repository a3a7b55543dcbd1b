"""The accuracy gate: INT8 must score windows as FP32 does, on frames that calibration has not seen."""

from typing import NamedTuple

import numpy as np

from edge.engines import Backend
from edge.engines.model import Model
from edge.stages.fan import FAN_SHAPE, Fan
from edge.stages.propose import proposable

MAX_ERROR = 0.05  # at the 99.9th percentile of windows: nearly all are background, so a mean would hide harm


class Agreement(NamedTuple):
    mean_error: float
    high_error: float

    @property
    def passed(self) -> bool:
        return self.high_error <= MAX_ERROR


def agreement(reference: Model, candidate: Model, fans: list[Fan], backend: Backend) -> Agreement:
    engines = [backend.load(model, FAN_SHAPE) for model in (reference, candidate)]
    scores = np.empty((2, *engines[0].output_shape), np.float32)
    errors = []
    for fan in fans:
        for engine, output in zip(engines, scores, strict=True):
            engine.run(fan.image, output)
        in_fan = proposable(fan.table, reference.description)
        errors.append(np.abs(scores[0] - scores[1])[0, 0][in_fan])
    pooled = np.concatenate(errors)
    return Agreement(float(pooled.mean()), float(np.percentile(pooled, 99.9)))
