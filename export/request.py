"""What the user declares of a model, and what an export gives back."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge.engines.model import Model
from edge.util.errors import UserError

TOLERANCE = 1e-4  # of the output's size: rounding, and no more


@dataclass(frozen=True)
class ExportOptions:
    """Each field is the `export` option of that name."""

    size: tuple[int, int] | None = None
    input_scale: float | None = None
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    stretch: bool = False
    raw: bool = False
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


class Doubt(NamedTuple):
    """Why an export is not saved unless the user accepts it."""

    reason: str
    error: float


class Exported(NamedTuple):
    model: Model
    facts: dict[str, str]
    doubt: Doubt | None = None


def check_finite(output: np.ndarray) -> None:
    if not np.isfinite(output).all():
        raise UserError("it gives NaN or infinity on the trial images")
