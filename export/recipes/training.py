"""What the recipes share: options, the optimiser's loop, and saving to ONNX."""

import argparse
import sys
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import cast

import msgspec
import numpy as np
import onnx
import torch

from edge.commands.options import positive
from edge.core.config import ModelSettings, Settings
from edge.engines.cpu import CpuBackend
from edge.engines.graph import OnnxGraph
from edge.engines.model import NO_LICENCE
from edge.engines.roles import DENOISER
from edge.engines.training_data import TrainingData
from edge.stages.denoise import Denoiser
from edge.util.errors import UserError
from export.labels import Labelled, LabelledImages
from export.source import LICENCE_KEY, TRAINED_ON_KEY

INPUT_SCALE = 1 / 255
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def recipe_options(description: str | None, steps: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("labels", type=Path, help="the data set's train.json, beside its train folder")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument(
        "--licence",
        default=NO_LICENCE,
        metavar="TEXT",
        help=f"the model's, for reports (default: {NO_LICENCE})",
    )
    parser.add_argument("--steps", type=positive(int), default=steps)
    parser.add_argument("--holdout", type=int, nargs="*", default=[], help="scenes to keep for validation")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--bfloat16", action="store_true", help="twice as fast, on hardware that has it")
    return parser


def run_recipe(main: Callable[[], None]) -> None:
    """Bad input ends it with one line, as it does a command."""
    try:
        main()
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")


class TrainingSet:
    """The images of the labels file, less the scenes that are held out and those with objects `without`."""

    def __init__(self, options: argparse.Namespace, without: Collection[str] = ()) -> None:
        self._labelled = LabelledImages(options.labels)
        self.images = [
            image
            for image in self._labelled
            if image.scene not in options.holdout and set(without).isdisjoint(image.categories)
        ]
        if not self.images:
            raise UserError(f"{options.labels} has no image left to train on")

    def record(
        self, used: list[Labelled], *, boxes: bool, simulated: str = "", denoiser: Denoiser | None = None
    ) -> TrainingData:
        """For the model's metadata. `boxes` says whether it learns from them."""
        return TrainingData(
            file=self._labelled.name,
            images=len(used),
            scenes=len({image.scene for image in used}),
            boxes=sum(len(image.boxes) for image in used) if boxes else 0,
            info=self._labelled.info,
            simulated=simulated,
            denoiser=denoiser.model.name if denoiser else "",
        )

    def paired(self, frames: Iterable[np.ndarray]) -> list[Labelled]:
        """The images whose samples are among `frames`, which registration has found partners for."""
        known = set(map(id, frames))
        if used := [image for image in self.images if id(image.frame.samples) in known]:
            return used
        raise UserError(f"no two images of one `scene` in {self._labelled.name} show the same ground")


def credited(graph: onnx.ModelProto, licence: str, data: TrainingData) -> onnx.ModelProto:
    """A plain ONNX model with the metadata that `export` carries over."""
    stated = {} if licence == NO_LICENCE else {LICENCE_KEY: licence}
    onnx.helper.set_model_props(graph, stated | {TRAINED_ON_KEY: msgspec.json.encode(data).decode()})
    return graph


def add_denoiser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--denoiser", help="the denoiser that will run before it (default: the bundled one)")


def chosen_denoiser(options: argparse.Namespace) -> Denoiser:
    return Denoiser(CpuBackend(2), DENOISER.reference(Settings(denoise=ModelSettings(options.denoiser))))


def optimise(
    network: torch.nn.Module,
    loss: Callable[[], torch.Tensor],
    options: argparse.Namespace,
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
    matrices = [_as_matrix(each.data) for each in inner]  # Muon takes only matrices, so it is given views
    if muon:
        optimisers.append(torch.optim.Muon(matrices, rate, decay, adjust_lr_fn="match_rms_adamw"))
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
        for matrix, weights in zip(matrices, inner, strict=True):
            matrix.grad = _as_matrix(cast(torch.Tensor, weights.grad))
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            schedule.step()
        if step % max(steps // 5, 1) == 0:
            print(f"step {step}: loss {value.item():.5f}", flush=True)
    network.eval()


def _as_matrix(weights: torch.Tensor) -> torch.Tensor:
    return weights.movedim(1, -1).view(len(weights), -1)


def uniform(count: int, low: float, high: float) -> torch.Tensor:
    return torch.empty(count, device=DEVICE).uniform_(low, high)


def traced(network: torch.nn.Module, side: int, free_axes: dict) -> onnx.ModelProto:
    program = torch.onnx.export(
        network.cpu(),
        (torch.zeros(2, 1, side, side),),
        input_names=["image"],
        output_names=["output"],
        dynamic_shapes=(free_axes,),
        opset_version=18,
        verbose=False,
    )
    assert program is not None
    return OnnxGraph(program.model_proto).to_onnx()
