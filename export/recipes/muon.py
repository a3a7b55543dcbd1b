"""The Muon optimiser (Jordan and others, 2024), for convolutions too.

PyTorch's takes only matrices, and works in bfloat16, which most CPUs take thirty times as long over.
"""

from collections.abc import Iterable

import torch

_MOMENTUM = 0.95
_QUINTIC = 3.4445, -4.7750, 2.0315  # the authors' polynomial, which drives singular values towards 1


class Muon(torch.optim.Optimizer):
    """Takes orthogonalised steps, of about the size that AdamW would take at the same rate."""

    def __init__(self, weights: Iterable[torch.Tensor], rate: float, decay: float) -> None:
        super().__init__(weights, {"lr": rate, "momentum": _MOMENTUM, "decay": decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weights in group["params"]:
            average = self.state[weights].setdefault("average", torch.zeros_like(weights))
            average.lerp_(weights.grad, 1 - group["momentum"])
            matrix = weights.grad.lerp(average, group["momentum"]).flatten(1)
            change = _orthogonalised(matrix).view(weights.shape) * (0.2 * max(matrix.shape) ** 0.5)
            weights.sub_(change + group["decay"] * weights, alpha=group["lr"])


def _orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    linear, cubic, quintic = _QUINTIC
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear
        )
    return matrix
