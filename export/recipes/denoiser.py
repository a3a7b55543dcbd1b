"""Train the denoiser without clean images: `python -m export.recipes.denoiser train.json --out FILE`."""

from argparse import Namespace

import torch
from torch import Tensor, nn

from edge.commands.options import positive
from edge.engines.model import Description, Model
from export.recipes.inputs import TrainingSet, recipe_options
from export.recipes.noisy_pairs import Pair, real_pairs, simulated_pairs, sketched_pairs
from export.recipes.training import DEVICE, INPUT_SCALE, optimise, traced, uniform
from export.script import run_script

_CROP = (112, 48)
_REAL_CROPS, _SIMULATED_CROPS = 12, 8
_TARGETS_A_CROP, _TARGET_LEVELS, _TARGET_WEIGHT = 3, (35, 100), 5.0
_SKETCHES_A_DIVE = 16
_DILATIONS = (1, 2, 4, 1)  # of each inner layer
_STRIP = (288, 0)  # four cover the usual thousand samples, and share out evenly among threads
_GAMMA = 1.0  # the weight of Neighbor2Neighbor's second loss
# The two places in a 2 × 2 cell that Neighbor2Neighbor may pair, numbered along rows.
_PAIRINGS = {
    "cells": [(0, 1), (1, 0), (2, 3), (3, 2), (0, 2), (2, 0), (1, 3), (3, 1)],
    "beams": [(0, 1), (1, 0), (2, 3), (3, 2)],
}


class RoundedConv(nn.Conv2d):
    """A convolution that feels INT8's rounding in training, and so learns not to amplify it."""

    def forward(self, levels: Tensor) -> Tensor:
        if not self.training:
            return super().forward(levels)
        with torch.no_grad():
            level_noise = _rounding(levels[:1], levels[:4].amax((0, 2, 3), keepdim=True) * 2)
            weight_noise = _rounding(self.weight, self.weight.abs().amax((1, 2, 3), keepdim=True) * 1.5)
        levels, weights = levels + level_noise, self.weight + weight_noise
        return nn.functional.conv2d(levels, weights, self.bias, self.stride, self.padding, self.dilation)


def _rounding(like: Tensor, peaks: Tensor) -> Tensor:
    return (torch.rand_like(like) - 0.5) * peaks / 127


class DenoiserNetwork(nn.Module):
    """The denoiser: a residual network. At half size, each layer costs a quarter and sees twice as far."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        layers: list[nn.Module] = [RoundedConv(1, channels, 4, 2, 1), nn.ReLU()]
        for dilation in _DILATIONS:
            layers += [inner := RoundedConv(channels, channels, 3, 1, dilation, dilation), nn.ReLU()]
            with torch.no_grad():  # each starts near the identity, or fine detail would never get through
                inner.weight.mul_(0.5).add_(nn.init.dirac_(torch.empty(channels, channels, 3, 3)), alpha=0.8)
        self.noise = nn.Sequential(*layers, RoundedConv(channels, 4, 1), nn.PixelShuffle(2))

    def forward(self, image: Tensor) -> Tensor:
        return image - self.noise((image - 0.35) * 4).float() / 4


class PairCrops:
    """Random crops of pairs, with flips, changes of gain and contrast, and coarser range sampling."""

    def __init__(self, pairs: list[Pair]) -> None:
        flat = [torch.stack([torch.tensor(each).float().ravel() for each in pair]) for pair in pairs]
        self._values = torch.cat(flat, 1).to(DEVICE) * INPUT_SCALE
        self._shapes = torch.tensor([pair[0].shape for pair in pairs], device=DEVICE)
        sizes = self._shapes.prod(1)
        self._starts = sizes.cumsum(0) - sizes

    def __call__(self, count: int) -> Tensor:
        """Frames and targets, as 2 × count × 1 × height × width."""
        chosen = torch.randint(len(self._shapes), (count,), device=DEVICE)
        rows, beams = self._shapes[chosen].T
        skip = torch.minimum(uniform(count, -3, 3.5).long().clamp(min=1), rows // _CROP[0])
        room = torch.stack([rows - (_CROP[0] - 1) * skip, beams - _CROP[1] + 1])
        top, left = torch.randint_like(room, 2**30) % room
        down = top[:, None] + skip[:, None] * torch.arange(_CROP[0], device=DEVICE)
        across = left[:, None] + torch.arange(_CROP[1], device=DEVICE)
        across = torch.where(uniform(count, 0, 1)[:, None] < 0.5, across, across.flip(1))
        places = (self._starts[chosen, None] + down * beams[:, None])[:, :, None] + across[:, None]
        contrast, gain = uniform(count, -0.4, 0.3).exp(), uniform(count, -0.12, 0.15)
        crops = (self._values[:, places] - 0.35) * contrast[:, None, None] + 0.35 + gain[:, None, None]
        return crops.clamp(0, 1)[:, :, None]


def thin_targets(count: int) -> Tensor:
    """Points and short lines, a few samples wide. They are too rare in the data for a network to keep."""
    shape = (count, _TARGETS_A_CROP)
    rows, beams = (torch.arange(side, device=DEVICE) for side in _CROP)
    top, left = (torch.randint(side, shape, device=DEVICE)[..., None] for side in _CROP)
    thin = torch.randint(2, 4, shape, device=DEVICE)
    long = torch.randint(-2, 14, shape, device=DEVICE).clamp(min=2)
    along = torch.rand(shape, device=DEVICE) < 0.35
    height, width = (torch.where(along, *sides)[..., None] for sides in ((long, thin), (thin, long)))
    levels = torch.empty(shape, device=DEVICE).uniform_(*_TARGET_LEVELS)[..., None] * INPUT_SCALE
    down, across = (rows >= top) & (rows < top + height), (beams >= left) & (beams < left + width)
    return ((down * levels).transpose(1, 2) @ across.float()).float()[:, None]


def registered_loss(network: nn.Module, frames: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Other frames' speckle is independent of this one's, however correlated each is within itself."""
    return ((network(frames) - targets.nan_to_num()).square() * targets.isfinite() * weights).mean()


def neighbor2neighbor_loss(network: nn.Module, frames: Tensor, pairing: str) -> Tensor:
    cells = nn.functional.pixel_unshuffle(frames, 2)
    choices = torch.tensor(_PAIRINGS[pairing], device=DEVICE)
    places = choices[torch.randint_like(cells[:, 0], len(choices), dtype=torch.long)].permute(0, 3, 1, 2)
    first, second = cells.gather(1, places).split(1, dim=1)
    with torch.no_grad():
        gap = -nn.functional.pixel_unshuffle(network(frames), 2).gather(1, places).diff(dim=1)
    error = network(first) - second
    return error.square().mean() + _GAMMA * (error - gap).square().mean()


def train(network: DenoiserNetwork, real: PairCrops, simulated: PairCrops, options: Namespace) -> None:
    def loss() -> Tensor:
        added = nn.functional.pad(thin_targets(_SIMULATED_CROPS), (0,) * 6 + (_REAL_CROPS, 0))
        crops = torch.cat([real(_REAL_CROPS), simulated(_SIMULATED_CROPS)], dim=1)
        frames, targets = (crops + added).clamp(max=1)
        if options.method == "registered":
            return 100 * registered_loss(network, frames, targets, 1 + _TARGET_WEIGHT * (added > 0))
        return 100 * neighbor2neighbor_loss(network, frames, options.method)

    optimise(network, loss, options, rate=3e-3, muon=True)


def main() -> None:
    parser = recipe_options(__doc__, steps=16_000)
    parser.add_argument("--method", choices=["registered", *_PAIRINGS], default="registered")
    parser.add_argument("--channels", type=int, default=32)
    parser.add_argument("--dives", type=positive(int), default=90, help="simulated dives to add")
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    data = TrainingSet(options)
    real = real_pairs(data.images)
    used = data.paired(samples for samples, _ in real)
    sketches = 0 if real else _SKETCHES_A_DIVE * options.dives
    real += sketched_pairs(sketches, options.seed)
    added = f"simulated dives ({options.dives})" + f" and sketches ({sketches})" * bool(sketches)
    network = DenoiserNetwork(options.channels)
    train(network, PairCrops(real), PairCrops(simulated_pairs(options.dives, options.seed)), options)
    description = Description(
        kind="denoiser",
        input_scale=INPUT_SCALE,
        licence=options.licence,
        trained_on=data.record(used, boxes=False, simulated=added),
        reach=2 * (sum(_DILATIONS) + 1),
        multiple=2,
        strip=_STRIP,
    )
    graph = traced(network, 64, free_axes=(0, 2, 3))
    Model(options.out.name, graph, description).save(options.out)


if __name__ == "__main__":
    run_script(main)
