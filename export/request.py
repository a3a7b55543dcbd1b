"""What the user declares of a model, and what an export gives back."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge.engines.model import Model
from edge.util.errors import UserError

TOLERANCE = 1e-4  # of the output's size: rounding, and no more


@dataclass(frozen=True)
class ExportOptions:
    """What the user declares of a model. Each field is the `export` option of that name."""

    size: tuple[int, int] | None = None
    input_scale: float | None = None
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    stretch: bool = False
    raw: bool = False
    polar: bool = False
    scales: tuple[float, ...] = (1.0,)
    licence: str | None = None
    stride: int | None = None
    object_class: int | None = None
    scores: str | None = None
    decode: str | None = None
    normalised_boxes: bool = False
    consensus: bool = False
    labels: tuple[str, ...] = ()
    predicts_noise: bool = False


class FailedCheck(NamedTuple):
    """A check that an export has failed, so that it is saved only if the user accepts the error."""

    reason: str
    error: float


class Exported(NamedTuple):
    """An exported model, with what to tell the user of it."""

    model: Model
    facts: dict[str, str]
    failed: FailedCheck | None = None


def check_finite(output: np.ndarray) -> None:
    if not np.isfinite(output).all():
        raise UserError("it gives NaN or infinity on the trial images")
