"""Train the proposer that regresses boxes: `python -m export.recipes.boxes train.json --out FILE`."""

from argparse import Namespace
from collections import Counter

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edge.commands.options import positive
from edge.engines.training_data import TrainingData
from edge.stages.denoise import Denoiser
from edge.util.errors import UserError
from export.boxes import export_boxes
from export.labels import LabelledImage
from export.recipes.box_crops import CROP, BoxCrops
from export.recipes.box_scenes import real_scenes, simulated_scenes
from export.recipes.box_sketches import sketched_scene
from export.recipes.inputs import TrainingSet, add_denoiser, chosen_denoiser, credited, recipe_options
from export.recipes.training import DEVICE, INPUT_SCALE, optimise, traced
from export.request import ExportOptions
from export.script import run_script
from export.source import SourceModel

STRIDE = 16
# After the first, each convolution's channels, stride and dilation.
_LAYERS = ((48, 2, 1), (48, 1, 1), (80, 2, 1), *((80, 1, dilation) for dilation in (1, 2, 4, 2, 1, 1)))
_BATCH = 20
_TYPICAL_PX = 80
_SIMULATED_SHARE = 0.35
_SKETCHES_A_SEABED = 6


class BoxNetwork(nn.Module):
    """The box proposer: a plain chain of convolutions, as INT8 likes. Each cell sees 400 × 400 pixels."""

    def __init__(self) -> None:
        super().__init__()
        layers = [nn.Conv2d(1, 32, 8, 4, 2, bias=False)]
        for width, stride, dilation in _LAYERS:
            conv = nn.Conv2d(layers[-1].out_channels, width, 3, stride, dilation, dilation, bias=False)
            layers.append(conv)
        blocks = (nn.Sequential(conv, nn.BatchNorm2d(conv.out_channels), nn.ReLU()) for conv in layers)
        self.features, self.head = nn.Sequential(*blocks), nn.Conv2d(layers[-1].out_channels, 5, 1)
        self.head.weight.data *= 0.1
        self.head.bias = nn.Parameter(torch.tensor([-4.0, 0, 0, 0, 0]))

    def cells(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Each cell's logit, and the distances from its centre to its box's left, top, right and bottom."""
        features = functional.dropout2d(self.features(image), 0.1, self.training)
        logits, shift, size = self.head(features).float().split([1, 2, 2], dim=1)
        shift, half = shift * STRIDE, size.exp() * (_TYPICAL_PX / 2)
        return logits, torch.cat([half - shift, half + shift], dim=1)

    def forward(self, image: Tensor) -> Tensor:
        logits, distances = self.cells(image)
        return torch.cat([logits.sigmoid(), distances], dim=1)


def box_loss(network: BoxNetwork, images: Tensor, labels: Tensor, complete: Tensor) -> Tensor:
    """Cells near an object's centre learn its box, and score how well they drew it. The rest learn 0."""
    logits, distances = (each.flatten(2).transpose(1, 2) for each in network.cells(images))
    ticks = ((torch.arange(side // STRIDE, device=DEVICE) + 0.5) * STRIDE for side in CROP[::-1])
    places = torch.stack(torch.meshgrid(*ticks, indexing="xy"), dim=-1).flatten(0, 1)
    boxes = torch.cat([places - distances[..., :2], places + distances[..., 2:]], dim=-1)
    centres, sizes = (labels[..., :2] + labels[..., 2:]) / 2, labels[..., 2:] - labels[..., :2]
    offsets = (places[:, None] - centres[:, None]).abs() / (0.25 * sizes[:, None]).clamp(min=0.8 * STRIDE)
    distance, nearest = offsets.amax(-1).nan_to_num(9).min(-1)
    positive = distance < 1
    own = labels.gather(1, nearest[..., None].expand(-1, -1, 4))[positive]
    iou, spread = _iou(boxes[positive], own)
    # Each object counts alike, however many cells it covers.
    cells = torch.zeros_like(labels[..., 0]).scatter_add(1, nearest, positive.float()).gather(1, nearest)
    share = (6 / cells.clamp(min=1)).sqrt()
    scores = logits[..., 0].sigmoid().detach()
    targets = torch.zeros_like(scores).masked_scatter(positive, (iou.detach() / 0.85).clamp(max=1))
    # Many real objects have no box, so a high score on a real image's background is punished little.
    # Simulated gravel is certainly no object, and looks much like a small one.
    background = torch.where(complete[:, None], 6.0, 0.25) * (0.02 + scores**1.5)
    weights = torch.where(positive, share, background)
    scoring = functional.binary_cross_entropy_with_logits(logits[..., 0], targets, weights, reduction="sum")
    return (scoring + 2 * (share[positive] * (1 - iou + spread)).sum()) / (6 * len(images))


def _iou(ours: Tensor, theirs: Tensor) -> tuple[Tensor, Tensor]:
    """IoU, and the squared distance of the centres as a share of the squared diagonal around both."""
    low, high = torch.minimum(ours, theirs), torch.maximum(ours, theirs)
    shared = (low[:, 2:] - high[:, :2]).clamp(min=0).prod(1)
    areas = sum((each[:, 2:] - each[:, :2]).prod(1) for each in (ours, theirs))
    gap = (ours[:, :2] + ours[:, 2:] - theirs[:, :2] - theirs[:, 2:]) / 2
    return shared / (areas - shared), gap.square().sum(1) / (high[:, 2:] - low[:, :2]).square().sum(1)


def training_crops(images: list[LabelledImage], denoise: Denoiser | None, options: Namespace) -> BoxCrops:
    prepare = denoise or (lambda frame: frame)
    rng = np.random.default_rng(options.seed)
    real = [(image.scene, scene) for image in images for scene in real_scenes(image, prepare, rng)]
    first = 20_000 + 10_000 * options.seed
    seeds = range(first, first + options.seabeds)
    made = [scene for seed in seeds for scene in simulated_scenes(seed, prepare, options.without)]
    made += [sketched_scene(first + seed, prepare) for seed in range(_SKETCHES_A_SEABED * options.seabeds)]
    # Long scenes are many near copies, so they are drawn less than their length would have it.
    lengths = Counter(scene for scene, _ in real)
    odds = np.array([(lengths[scene] + 10) ** -0.7 for scene, _ in real])
    made_odds = np.full(len(made), _SIMULATED_SHARE / len(made))
    odds = np.append(odds / odds.sum() * (1 - _SIMULATED_SHARE), made_odds)
    return BoxCrops([scene for _, scene in real] + made, odds, options.seed)


def main() -> None:
    parser = recipe_options(__doc__, steps=7000)
    add_denoiser(parser)
    parser.add_argument("--raw", action="store_true", help="train on frames that are not denoised")
    parser.add_argument(
        "--without", nargs="*", default=[], help="leave out images with objects of these kinds"
    )
    parser.add_argument(
        "--seabeds", type=positive(int), default=160, help="simulated ones to add, and six sketches each"
    )
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    data = TrainingSet(options, options.without)
    denoise = None if options.raw else chosen_denoiser(options)
    crops = training_crops(data.images, denoise, options)
    network = BoxNetwork()

    def loss() -> Tensor:
        images, labels, complete = (torch.from_numpy(each).to(DEVICE) for each in crops(_BATCH))
        return box_loss(network, images[:, None] * INPUT_SCALE, labels, complete)

    optimise(network, loss, options, rate=4e-3, decay=0.2)
    added = f"simulated seabeds ({options.seabeds}) and sketches ({_SKETCHES_A_SEABED * options.seabeds})"
    save(network, data.record(data.images, boxes=True, simulated=added, denoiser=denoise), options)


def save(network: BoxNetwork, data: TrainingData, options: Namespace) -> None:
    """Through the same export and checks as a user's model."""
    graph = traced(network, 256, free_axes=(0, 2, 3))
    request = ExportOptions(input_scale=INPUT_SCALE, raw=options.raw, scales=(1.0, 0.5), consensus=True)
    source = SourceModel(options.out.name, credited(graph, options.licence, data), None, request)
    model, _, failed = export_boxes(source)
    if failed:
        raise UserError(f"the trained network fails its check, and was not saved: {failed.reason}")
    model.save(options.out)


if __name__ == "__main__":
    run_script(main)
