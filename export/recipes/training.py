"""The optimiser's loop that the recipes share, and tracing a trained network to ONNX."""

from argparse import Namespace
from collections.abc import Callable

import onnx
import torch

from edge.engines.graph import OnnxGraph
from export.recipes.muon import Muon

INPUT_SCALE = 1 / 255
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def optimise(
    network: torch.nn.Module,
    loss: Callable[[], torch.Tensor],
    options: Namespace,
    rate: float,
    decay: float = 0.05,
    muon: bool = False,
) -> None:
    """With `muon`, inner layers take orthogonalised steps, and learn as much in far fewer."""
    steps = options.steps
    network.to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]
    inner = [each for each in network.parameters() if muon and each.ndim > 1 and min(each.shape[:2]) >= 16]
    rest = [each for each in network.parameters() if not any(each is other for other in inner)]
    optimisers: list[torch.optim.Optimizer] = [torch.optim.AdamW(rest, rate, weight_decay=decay)]
    if muon:
        optimisers.append(Muon(inner, rate, decay))
    schedules = [
        torch.optim.lr_scheduler.OneCycleLR(each, rate, steps, pct_start=0.05 if muon else 0.3)
        for each in optimisers
    ]
    network.train()
    for step in range(steps):
        network.zero_grad()
        with torch.autocast(DEVICE, torch.bfloat16, enabled=options.bfloat16):
            value = loss()
        value.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            schedule.step()
        if step % max(steps // 5, 1) == 0:
            print(f"step {step}: loss {value.item():.5f}", flush=True)
    network.eval()


def uniform(count: int, low: float, high: float) -> torch.Tensor:
    return torch.empty(count, device=DEVICE).uniform_(low, high)


def traced(network: torch.nn.Module, side: int, free_axes: tuple[int, ...]) -> onnx.ModelProto:
    program = torch.onnx.export(
        network.cpu(),
        (torch.zeros(2, 1, side, side),),
        input_names=["image"],
        output_names=["output"],
        dynamic_shapes=(dict.fromkeys(free_axes, torch.export.Dim.DYNAMIC),),
        opset_version=18,
        verbose=False,
    )
    assert program is not None
    return OnnxGraph(program.model_proto).to_onnx()
