"""The accuracy gate: the layers that suffer most go back to floats until the model passes its trial."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from edge.engines.model import Model
from edge.util.errors import UserError
from edge.util.terminal import with_progress
from edge.validation.check import CheckResult, ModelCheck

Lowering = Callable[[Collection[str]], Model]  # the model in the lower precision, but for these layers


class Passed(NamedTuple):
    model: Model
    kept: list[str]  # the layers left in FP32
    verdict: CheckResult


def lowest_passing(lower: Lowering, layers: list[str], ranking: ModelCheck, gate: ModelCheck) -> Passed:
    """`ranking` orders the layers, by the harm that each does alone. `gate` has other frames, and decides."""
    ranked: list[str] = []
    count = 0
    while True:
        model = lower(ranked[:count])
        verdict = gate.judge_on_cpu(model)
        if verdict.passed:
            return Passed(model, ranked[:count], verdict)
        if count >= len(layers) - 1:
            raise UserError(
                f"{model} fails with even one layer lowered, and was not saved: {verdict.finding}"
            )
        if not ranked:
            alone = with_progress(layers, len(layers), "finding sensitive layers")
            harm = {layer: ranking.judge_on_cpu(lower(set(layers) - {layer})).error for layer in alone}
            ranked = sorted(layers, key=lambda layer: -harm[layer])
        count = min(count + 1 + count // 3, len(layers) - 1)
