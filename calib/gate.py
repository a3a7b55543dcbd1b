"""The accuracy gate: the layers that suffer most go back to floats until the model passes its check."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from edge.engines.model import Model
from edge.util.errors import UserError
from edge.util.terminal import with_progress
from edge.validation.check import ModelCheck

Lowering = Callable[[Collection[str]], Model]  # the model in the lower precision, but for these layers


class Lowered(NamedTuple):
    """A model in a lower precision that has passed its check."""

    model: Model
    kept: list[str]  # the layers left in FP32
    finding: str


def lowest_passing(lower: Lowering, layers: list[str], ranking: ModelCheck, gate: ModelCheck) -> Lowered:
    """`ranking` orders the layers, by the harm that each does alone. `gate` has other frames, and decides."""
    ranked: list[str] = []
    count = 0
    while True:
        model = lower(ranked[:count])
        passed, _, finding = gate.judge_on_cpu(model)
        if passed:
            return Lowered(model, ranked[:count], finding)
        if count >= len(layers) - 1:
            raise UserError(f"{model} fails with even one layer lowered, and was not saved: {finding}")
        if not ranked:
            alone = with_progress(layers, len(layers), "finding sensitive layers")
            harm = {layer: ranking.judge_on_cpu(lower(set(layers) - {layer})).error for layer in alone}
            ranked = sorted(layers, key=lambda layer: -harm[layer])
        count = min(count + 1 + count // 3, len(layers) - 1)
