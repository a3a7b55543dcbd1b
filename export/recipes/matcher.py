"""Train the matcher without labels: `python -m export.recipes.matcher train.json --out FILE`.

It writes a plain ONNX file, which `aris-edge export --kind matcher` takes as it would anyone's.
"""

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from edge.commands.options import positive
from edge.engines.graph import OnnxGraph
from edge.stages.fan import FAN_SHAPE
from export.recipes.inputs import TrainingSet, add_denoiser, chosen_denoiser, credited, recipe_options
from export.recipes.training import DEVICE, INPUT_SCALE, optimise
from export.recipes.view_pairs import ViewPair, crop_pair, real_views, simulated_views
from export.script import run_script

CELL = 8
_WIDTH = 48
_TOKEN_CELLS = 4  # attention runs on cells pooled by this, as in Efficient LoFTR
_QUERY_CELLS = 3  # one cell in so many each way asks for a match. Its neighbours would say the same.
_SHARPNESS = 14.0
_BATCH = 8


def _block(inputs: int, outputs: int, side: int = 3, stride: int = 1, dilation: int = 1) -> list[nn.Module]:
    padding = dilation * (side - stride) // 2
    convolution = nn.Conv2d(inputs, outputs, side, stride, padding, dilation, bias=False)
    return [convolution, nn.BatchNorm2d(outputs), nn.ReLU()]


class Attention(nn.Module):
    """One layer of single-head attention, from one image's tokens to its own or the other's."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(_WIDTH)
        self.query, self.key, self.value = (nn.Linear(_WIDTH, _WIDTH) for _ in range(3))
        self.merge = nn.Sequential(nn.Linear(2 * _WIDTH, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _WIDTH))

    def forward(self, tokens: Tensor, others: Tensor) -> Tensor:
        own, others = self.norm(tokens), self.norm(others)
        weights = (self.query(own) @ self.key(others).transpose(1, 2) / _WIDTH**0.5).softmax(2)
        return tokens + self.merge(torch.cat([own, weights @ self.value(others)], 2))


class MatcherNetwork(nn.Module):
    """The matcher: it describes the cells of two images, and pairs them.

    It has no code for position, which would favour matches that say the sonar has not moved.
    """

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            *_block(1, 16, 6, 2),
            *_block(16, 32, 4, 2),
            *_block(32, 32),
            *_block(32, 32, dilation=2),
            *_block(32, _WIDTH, dilation=2),
            nn.Conv2d(_WIDTH, _WIDTH, 1),
        )
        self.within, self.across = Attention(), Attention()

    def describe(self, first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
        """A vector for each cell of each image."""
        cells = [self.features(_contrast(image)) for image in (first, second)]
        pooled = [functional.avg_pool2d(each, _TOKEN_CELLS) for each in cells]
        tokens = [each.flatten(2).transpose(1, 2) for each in pooled]
        ours, theirs = (self.within(each, each) for each in tokens)
        told = self.across(ours, theirs), self.across(theirs, ours)
        context = (
            each.transpose(1, 2).reshape(pooled[0].shape) - own
            for each, own in zip(told, pooled, strict=True)
        )
        ours, theirs = (
            (own + _upsampled(each, _TOKEN_CELLS)).float() for own, each in zip(cells, context, strict=True)
        )
        return _unit(ours) * (_inside(first, CELL) > 0.49), _unit(theirs) * (_inside(second, CELL) > 0.49)

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        """Matches × 5: the column and row in each image, and the confidence."""
        ours, theirs = self.describe(first, second)
        rows, columns = theirs.shape[2:]
        asking = np.s_[..., _QUERY_CELLS // 2 :: _QUERY_CELLS, _QUERY_CELLS // 2 :: _QUERY_CELLS]
        centres = torch.tensor(np.indices((rows, columns))[::-1] * CELL + (CELL - 1) / 2, dtype=torch.float32)
        # The vectors have unit length, so the powers are bounded, and both softmaxes share them.
        similarity = ((_SHARPNESS * ours[asking]).flatten(2)[0].T @ theirs.flatten(2)[0]).exp()
        best = similarity.argmax(1, keepdim=True)
        around = best + torch.tensor([row * columns + column for row in (-1, 0, 1) for column in (-1, 0, 1)])
        around = around.clamp(0, rows * columns - 1)
        peak = similarity.gather(1, around)
        shares = peak / similarity.sum(1, keepdim=True) * peak / similarity.sum(0)[around]
        confidence = shares.sum(1, keepdim=True)
        steps = torch.tensor([(x, y) for y in (-1.0, 0.0, 1.0) for x in (-1.0, 0.0, 1.0)]) * CELL
        refined = centres.flatten(1).T[best[:, 0]] + (peak / peak.sum(1, keepdim=True)) @ steps
        return torch.cat([centres[asking].flatten(1).T, refined, confidence], 1)


def _contrast(image: Tensor) -> Tensor:
    """At half size, with local brightness and contrast evened out, and nothing at the fan's edge."""
    with torch.autocast(image.device.type, enabled=False):
        inside, image = (4 * _inside(image, 2) - 3).clamp(min=0), functional.avg_pool2d(image, 2)
        area = _broad(inside) + 1e-3
        detail = (image - _upsampled(_broad(image * inside) / area, 8)) * inside
        return detail * _upsampled(1 / (_broad(detail.abs()) / area + 1.5 * INPUT_SCALE), 8)


def _inside(image: Tensor, side: int) -> Tensor:
    """The share of each square that is in the fan."""
    return functional.avg_pool2d((image / INPUT_SCALE).clamp(0, 1), side)


def _broad(image: Tensor) -> Tensor:
    return functional.avg_pool2d(functional.avg_pool2d(image, 8), 3, 1, 1)


def _upsampled(image: Tensor, factor: int) -> Tensor:
    return functional.interpolate(image, scale_factor=factor, mode="bilinear")


def _unit(vectors: Tensor) -> Tensor:
    return vectors / (vectors.square().sum(1, keepdim=True) + 1e-6).sqrt()


def dual_softmax_loss(network: MatcherNetwork, first: Tensor, second: Tensor, places: Tensor) -> Tensor:
    """`places` says where every second cell of `first` lies in `second`, in cells, or is NaN.

    Each place is shared among its four nearest cells, which teaches the sub-pixel refinement.
    """
    ours, theirs = network.describe(first, second)
    side, known = theirs.shape[3], places[..., 0].isfinite()
    scores = ((_SHARPNESS * ours[..., ::2, ::2]).flatten(2).transpose(1, 2) @ theirs.flatten(2)).float()
    places = places.nan_to_num().clamp(0, side - 1.001)
    corners = places.floor()[:, :, None] + torch.tensor([(0, 0), (1, 0), (0, 1), (1, 1)], device=DEVICE)
    shares = (1 - (corners - places[:, :, None]).abs()).prod(3) * known[..., None]
    cells = (corners[..., 1] * side + corners[..., 0]).long()
    similarity = scores.exp()
    row_totals = similarity.sum(2, keepdim=True).log()
    totals = row_totals + similarity.sum(1).log().gather(1, cells.flatten(1)).view_as(cells)
    return ((totals - 2 * scores.gather(2, cells)) * shares).sum() / known.sum().clamp(min=1)


def main() -> None:
    parser = recipe_options(__doc__, steps=15_000)
    parser.add_argument("--dives", type=positive(int), default=150, help="simulated dives to add")
    add_denoiser(parser)
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    rng = np.random.default_rng(options.seed)
    denoise = chosen_denoiser(options)
    network = MatcherNetwork()
    data = TrainingSet(options)
    real, frames = real_views(data.images, denoise)
    used = data.paired(frame.samples for frame in frames)
    simulated = simulated_views(options.dives, rng, denoise)
    kinds: list[list[ViewPair]] = [real or simulated, simulated]

    def loss() -> Tensor:
        crops = [crop_pair(kind[rng.integers(len(kind))], CELL, rng) for kind in kinds * (_BATCH // 2)]
        parts = map(np.stack, zip(*crops, strict=True))
        first, second, places = (torch.tensor(part, device=DEVICE) for part in parts)
        return dual_softmax_loss(network, first[:, None] * INPUT_SCALE, second[:, None] * INPUT_SCALE, places)

    optimise(network, loss, options, rate=4e-3, muon=True)
    pair = torch.zeros(1, 1, *FAN_SHAPE), torch.ones(1, 1, *FAN_SHAPE)
    program = torch.onnx.export(network.cpu(), pair, opset_version=18, verbose=False)
    assert program is not None
    record = data.record(used, boxes=False, simulated=f"simulated dives ({options.dives})", denoiser=denoise)
    onnx.save(credited(OnnxGraph(program.model_proto).to_onnx(), options.licence, record), options.out)


if __name__ == "__main__":
    run_script(main)
