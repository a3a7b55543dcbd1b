"""What a recipe is given: its options, images and denoiser, and the record of them in its model."""

from argparse import ArgumentParser, Namespace
from collections.abc import Collection, Iterable
from pathlib import Path

import msgspec
import numpy as np
import onnx

from edge.commands.options import positive
from edge.core.config import ModelSettings, Settings
from edge.engines.cpu import CpuBackend
from edge.engines.model import NO_LICENCE
from edge.engines.roles import DENOISER
from edge.engines.training_data import TrainingData
from edge.stages.denoise import Denoiser
from edge.util.errors import UserError
from export.labels import LabelledImage, LabelledImages
from export.source import LICENCE_KEY, TRAINED_ON_KEY


def recipe_options(description: str | None, steps: int, needs_labels: bool = False) -> ArgumentParser:
    parser = ArgumentParser(description=description)
    parser.add_argument(
        "labels",
        type=Path,
        nargs=None if needs_labels else "?",
        help="a COCO file of real images" + " (default: train on simulated ones alone)" * (not needs_labels),
    )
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


class TrainingSet:
    """The images of the labels file, if any, less the held-out scenes and those with objects `without`."""

    def __init__(self, options: Namespace, without: Collection[str] = ()) -> None:
        labelled = LabelledImages(options.labels) if options.labels else None
        self._name, self._info = (labelled.name, labelled.info) if labelled else ("", {})
        self.images = [
            image
            for image in labelled or ()
            if image.scene not in options.holdout and set(without).isdisjoint(image.categories)
        ]
        if options.labels and not self.images:
            raise UserError(f"{options.labels} has no image left to train on")

    def record(
        self, used: list[LabelledImage], *, boxes: bool, simulated: str = "", denoiser: Denoiser | None = None
    ) -> TrainingData:
        """For the model's metadata. `boxes` says whether it learns from them."""
        return TrainingData(
            file=self._name,
            images=len(used),
            scenes=len({image.scene for image in used}),
            boxes=sum(len(image.boxes) for image in used) if boxes else 0,
            info=self._info,
            simulated=simulated,
            denoiser=denoiser.model.name if denoiser else "",
        )

    def paired(self, frames: Iterable[np.ndarray]) -> list[LabelledImage]:
        """The images whose samples are among `frames`, which registration has found partners for."""
        known = set(map(id, frames))
        used = [image for image in self.images if id(image.frame.samples) in known]
        if self.images and not used:
            raise UserError(f"no two images of one `scene` in {self._name} show the same ground")
        return used


def credited(graph: onnx.ModelProto, licence: str, data: TrainingData) -> onnx.ModelProto:
    """A plain ONNX model with the metadata that `export` carries over."""
    stated = {} if licence == NO_LICENCE else {LICENCE_KEY: licence}
    onnx.helper.set_model_props(graph, stated | {TRAINED_ON_KEY: msgspec.json.encode(data).decode()})
    return graph


def add_denoiser(parser: ArgumentParser) -> None:
    parser.add_argument("--denoiser", help="the denoiser that will run before it (default: the bundled one)")


def chosen_denoiser(options: Namespace) -> Denoiser:
    return Denoiser(CpuBackend(2), DENOISER.reference(Settings(denoise=ModelSettings(options.denoiser))))
