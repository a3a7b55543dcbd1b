"""Train the proposer that regresses boxes: `python -m export.recipes.boxes [train.json] --out FILE`."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from itertools import cycle
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from edge.commands.options import positive
from edge.engines.training_data import TrainingData
from edge.sources.folders import IMAGE_SUFFIXES
from edge.sources.pictures import read_grey
from edge.util.errors import UserError
from export.boxes import export_boxes
from export.labels import LabelledImage
from export.recipes.box_crops import BoxCrops
from export.recipes.box_network import BoxNetwork, box_loss
from export.recipes.box_scenes import real_scenes, reef_scenes, simulated_scenes
from export.recipes.inputs import TrainingSet, chosen_denoiser, credited, recipe_options
from export.recipes.sketches.scene import sketched_scene
from export.recipes.training import DEVICE, INPUT_SCALE, optimise, traced
from export.request import ExportOptions
from export.script import run_script
from export.source import SourceModel

# Short crops hold more objects for their cost. Whole images teach the far-seeing layers.
_CROP_ROWS, _ROWS_A_BATCH = (192, 256, 384), 3072
_SKETCHES_A_SEABED, _DISTANT_SHARE = 32, 0.25
_SEABEDS_A_REEF = 5
_REAL_SHARE, _SIMULATED_SHARE, _REEF_SHARE = 0.4, 0.12, 0.2  # the rest are sketches


def read_echoes(folders: list[Path]) -> list[np.ndarray]:
    files = [file for folder in folders for file in sorted(folder.iterdir())]
    return [read_grey(file) for file in files if file.suffix.lower() in IMAGE_SUFFIXES]


def training_crops(images: list[LabelledImage], echoes: list[np.ndarray], options: Namespace) -> BoxCrops:
    rng, first = np.random.default_rng(options.seed), 20_000 + 1_000_000 * options.seed
    real = [(image.scene, scene) for image in images for scene in real_scenes(image, rng)]
    seeds = range(first, first + options.seabeds)
    simulated = [scene for seed in seeds for scene in simulated_scenes(seed, options.without)]
    reefs = [scene for seed in seeds[::_SEABEDS_A_REEF] for scene in reef_scenes(seed, options.without)]
    count = _SKETCHES_A_SEABED * options.seabeds
    sketches = [sketched_scene(first + at, echoes, at >= count * (1 - _DISTANT_SHARE)) for at in range(count)]
    # Long scenes are many near copies, so they are drawn less than their length would have it.
    lengths = Counter(scene for scene, _ in real)
    weights = np.array([(lengths[scene] + 30) ** -0.7 for scene, _ in real])
    sketch_share = 1 - _SIMULATED_SHARE - _REEF_SHARE - _REAL_SHARE * bool(real)
    made = (simulated, _SIMULATED_SHARE), (reefs, _REEF_SHARE), (sketches, sketch_share)
    odds = [weight * _REAL_SHARE / weights.sum() for weight in weights]
    odds += [share / len(scenes) for scenes, share in made for _ in scenes]
    return BoxCrops([scene for _, scene in real] + simulated + reefs + sketches, np.array(odds), options.seed)


def add_options(parser: ArgumentParser) -> None:
    frames = parser.add_mutually_exclusive_group()
    frames.add_argument("--raw", action="store_true", help="train on frames that are not denoised (default)")
    frames.add_argument("--denoiser", help="or on what this denoiser makes of them")
    parser.add_argument(
        "--without", nargs="*", default=[], help="leave out images with objects of these kinds"
    )
    parser.add_argument(
        "--seabeds",
        type=positive(int),
        default=500,
        help=f"simulated ones, with {_SKETCHES_A_SEABED} sketches each",
    )
    parser.add_argument(
        "--echoes", type=Path, nargs="*", default=[], metavar="FOLDER", help="of cropped objects, to paste in"
    )
    parser.add_argument("--start", type=Path, metavar="FILE", help="the .pt file that an earlier run left")
    parser.add_argument("--rate", type=positive(float, 1), default=4e-3, help="the highest learning rate")
    parser.add_argument(
        "--lift",
        type=float,
        default=0.4,
        help="added to each logit, as training against clutter leaves them low",
    )


def main() -> None:
    parser = recipe_options(__doc__, steps=12_000)
    add_options(parser)
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    data, echoes = TrainingSet(options, options.without), read_echoes(options.echoes)
    denoise = chosen_denoiser(options) if options.denoiser else None
    network = BoxNetwork()
    if options.start:
        network.load_state_dict(torch.load(options.start, "cpu"))
    crops, heights = training_crops(data.images, echoes, options), cycle(_CROP_ROWS)

    def loss() -> Tensor:
        batch = list(crops(_ROWS_A_BATCH // (rows := next(heights)), rows))
        if denoise:
            batch[0] = np.stack([denoise.guide(image) for image in batch[0]])
        images, labels, strictness = (torch.from_numpy(each).to(DEVICE) for each in batch)
        return box_loss(network, images[:, None] * INPUT_SCALE, labels, strictness)

    optimise(network, loss, options, rate=options.rate, muon=True)
    if options.start and data.images:
        # Halfway back: it keeps most of what a few real scenes taught it, and what it knew of others.
        start, end = torch.load(options.start, DEVICE), network.state_dict()
        network.load_state_dict({name: (start[name] + end[name]) / 2 for name in end})
    torch.save(network.state_dict(), f"{options.out}.pt")
    added = f"simulated seabeds ({options.seabeds}) and sketches ({_SKETCHES_A_SEABED * options.seabeds})"
    added += f", with real echoes ({len(echoes)})" * bool(echoes)
    save(network, data.record(data.images, boxes=True, simulated=added, denoiser=denoise), options)


def save(network: BoxNetwork, data: TrainingData, options: Namespace) -> None:
    """Through the same export and checks as a user's model."""
    network.fold()
    network.state_dict()["head.bias"][0] += options.lift
    graph = credited(traced(network, 256, free_axes=(0, 2, 3)), options.licence, data)
    request = ExportOptions(input_scale=INPUT_SCALE, raw=not options.denoiser, polar=True, consensus=True)
    model, _, failed = export_boxes(SourceModel(options.out.name, graph, None, request))
    if failed:
        raise UserError(f"the trained network fails its check, and was not saved: {failed.reason}")
    model.save(options.out)


if __name__ == "__main__":
    run_script(main)
