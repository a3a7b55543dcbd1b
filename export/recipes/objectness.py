"""Train Valdenegro-Toro's objectness CNN: `python -m export.recipes.objectness train.json --out FILE`."""

import numpy as np
import torch
from torch import Tensor, nn

from edge.engines.model import Description, Model
from edge.stages.denoise import Denoiser
from edge.stages.fan import FAN_SHAPE, Fan, fan_image
from export.labels import LabelledImage
from export.recipes.inputs import TrainingSet, add_denoiser, chosen_denoiser, recipe_options
from export.recipes.training import DEVICE, INPUT_SCALE, optimise, traced, uniform
from export.script import run_script

WINDOW = 96
_BATCH = 64
_PLACES_PER_IMAGE = 4096


def published_network() -> nn.Sequential:
    return nn.Sequential(
        *(nn.Conv2d(1, 32, 5), nn.ReLU(), nn.MaxPool2d(2), nn.BatchNorm2d(32)),
        *(nn.Conv2d(32, 32, 5), nn.ReLU(), nn.MaxPool2d(2), nn.BatchNorm2d(32)),
        *(nn.Flatten(), nn.Linear(32 * 21 * 21, 96), nn.ReLU(), nn.BatchNorm1d(96)),
        *(nn.Linear(96, 1), nn.Sigmoid()),
    )


def objectness(iou: Tensor) -> Tensor:
    """The paper's target: the IoU itself, but 0 up to 0.2, and 1 from 0.8."""
    return torch.where(iou >= 0.8, 1.0, torch.where(iou > 0.2, iou, 0.0))


def best_iou(centres: Tensor, sides: Tensor, labels: Tensor) -> Tensor:
    """Each square window's best IoU with its image's labels, which are (x, y, width, height) or NaN.

    Labels are first grown to the window's size, or a small object could never score above the threshold.
    """
    sides = sides[:, None, None]
    sizes = torch.maximum(labels[..., 2:], sides)
    shared = torch.minimum((sizes + sides) / 2 - (labels[..., :2] - centres[:, None]).abs(), sides)
    area = shared.clamp(min=0).prod(-1)
    return (area / (sizes.prod(-1) + sides[..., 0] ** 2 - area)).nan_to_num().amax(1)


def fan_labels(image: LabelledImage, fan: Fan) -> np.ndarray:
    """An image's boxes as centre and size in the fan image's pixels."""
    boxes = fan.to_pixels(image.sonar_boxes())
    return np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]])


class WindowSampler:
    """Random windows of denoised fan images, some around objects and the rest anywhere in the fan."""

    def __init__(self, images: list[LabelledImage], denoise: Denoiser, seed: int) -> None:
        rng = np.random.default_rng(seed)
        fans = [fan_image(denoise(image.frame)) for image in images]
        labels = np.full((len(images), max(len(image.boxes) for image in images), 4), np.nan)
        for own, image, fan in zip(labels, images, fans, strict=True):
            own[: len(image.boxes)] = fan_labels(image, fan)
        places = [rng.choice(np.argwhere(fan.table.mask)[:, ::-1], _PLACES_PER_IMAGE) for fan in fans]
        self._images = torch.tensor(np.stack([fan.image for fan in fans]), device=DEVICE)
        self._labels = torch.tensor(labels, dtype=torch.float32, device=DEVICE)
        self._counts = self._labels[..., 0].isfinite().sum(1)
        self._places = torch.tensor(np.stack(places), dtype=torch.float32, device=DEVICE)
        # Long scenes are many near copies, so they are drawn less than their length would have it.
        names = [image.scene for image in images]
        _, scenes, lengths = np.unique(names, return_inverse=True, return_counts=True)
        self._odds = torch.tensor(lengths[scenes] ** -0.5, device=DEVICE)

    def __call__(self, count: int) -> tuple[Tensor, Tensor]:
        chosen = torch.multinomial(self._odds, count, replacement=True)
        sides = WINDOW * uniform(count, -0.3, 0.5).exp()
        objects = self._labels[chosen, (uniform(count, 0, 1) * self._counts[chosen]).long(), :2]
        near = objects + torch.randn_like(objects) * (sides * uniform(count, 0.03, 0.3))[:, None]
        anywhere = self._places[chosen, torch.randint(_PLACES_PER_IMAGE, (count,), device=DEVICE)]
        centres = torch.where((uniform(count, 0, 1)[:, None] < 0.5) & near.isfinite(), near, anywhere)
        flips = torch.stack([uniform(count, -1, 1), uniform(count, -1, 1)], dim=1).sign()
        ticks = (torch.arange(WINDOW, device=DEVICE) + 0.5) / WINDOW - 0.5
        offsets = torch.stack(torch.meshgrid(ticks, ticks, indexing="xy"), dim=-1)
        points = centres[:, None, None] + offsets * (flips * sides[:, None])[:, None, None]
        limits = torch.tensor(FAN_SHAPE[::-1], device=DEVICE)
        inside = ((points >= 0) & (points < limits)).all(-1)
        columns, rows = (points * inside[..., None]).long().unbind(-1)
        crops = (self._images[chosen[:, None, None], rows, columns] * inside)[:, None] * INPUT_SCALE
        # Users' gain and contrast differ from the tank's. Outside the fan stays black.
        contrast = uniform(count, -0.4, 0.3).exp()[:, None, None, None]
        gain = uniform(count, -0.12, 0.2)[:, None, None, None]
        relit = ((crops - 0.35) * contrast + 0.35 + gain).clamp(0, 1) * (crops * 12).clamp(max=1)
        return relit, objectness(best_iou(centres, sides, self._labels[chosen]))


def main() -> None:
    parser = recipe_options(__doc__, steps=7000, needs_labels=True)
    add_denoiser(parser)
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    data, denoise = TrainingSet(options), chosen_denoiser(options)
    windows = WindowSampler(data.images, denoise, options.seed)
    network = published_network()

    def loss() -> Tensor:
        crops, targets = windows(_BATCH)
        return nn.functional.mse_loss(network(crops)[:, 0].float(), targets)

    optimise(network, loss, options, rate=1e-3)
    description = Description(
        kind="window",
        input_scale=INPUT_SCALE,
        licence=options.licence,
        trained_on=data.record(data.images, boxes=True, denoiser=denoise),
        window=(WINDOW, WINDOW),
    )
    graph = traced(network, WINDOW, free_axes=(0,))
    Model(options.out.name, graph, description).save(options.out)


if __name__ == "__main__":
    run_script(main)
