"""The box proposer's network, and the loss that trains it."""

import torch
from torch import Tensor, nn
from torch.nn import functional

CELL = (16, 8)  # rows and columns of the polar image
_TYPICAL = (32.0, 48.0)  # a box's columns and rows
# Sketches and the simulator make large boxes too loose, and small ones too tight. Sides are brought this
# share of the way to these columns and rows.
_SHRINKAGE, _PIVOT = 0.2, (22.5, 27.5)
_WIDTH = 64
# In rows and columns. Along the range, a cell sees far enough to tie a highlight to the end of its shadow.
_DILATIONS = ((1, 1), (2, 2), (4, 3), (3, 2), (1, 1), (1, 1))


class FoldableConv(nn.Module):
    """A convolution and a ReLU. With `residual` it learns a correction, which `folded` makes plain again."""

    def __init__(self, conv: nn.Conv2d, residual: bool = False) -> None:
        super().__init__()
        self.conv, self.norm, self._residual = conv, nn.BatchNorm2d(conv.out_channels), residual
        if residual:
            nn.init.constant_(self.norm.weight, 0.5)

    def forward(self, features: Tensor) -> Tensor:
        change = self.norm(self.conv(features))
        return functional.relu(change + features if self._residual else change, inplace=True)

    @torch.no_grad()
    def folded(self) -> list[nn.Module]:
        conv = nn.utils.fuse_conv_bn_eval(self.conv, self.norm)
        if self._residual:
            conv.weight += nn.init.dirac_(torch.empty_like(conv.weight))
        return [conv, nn.ReLU()]


class BoxNetwork(nn.Module):
    """The box proposer. Folded, it is a plain chain of convolutions, as INT8 likes."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            FoldableConv(nn.Conv2d(1, 32, 8, 4, 2, bias=False)),
            FoldableConv(nn.Conv2d(32, 48, 3, (2, 1), 1, bias=False)),
            FoldableConv(nn.Conv2d(48, _WIDTH, 4, 2, 1, bias=False)),
            *(
                FoldableConv(nn.Conv2d(_WIDTH, _WIDTH, 3, 1, each, each, bias=False), True)
                for each in _DILATIONS
            ),
        )
        self.head = nn.Conv2d(_WIDTH, 5, 1)
        self.head.weight.data *= 0.1
        self.head.bias = nn.Parameter(torch.tensor([-4.0, 0, 0, 0, 0]))

    def fold(self) -> None:
        layers = (each for each in self.features if isinstance(each, FoldableConv))
        self.features = nn.Sequential(*(part for layer in layers for part in layer.folded()))

    def cells(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Each cell's logit, and the distances from its centre to its box's left, top, right and bottom."""
        logits, shift, size = self.head(self.features(image)).float().split([1, 2, 2], dim=1)
        typical = image.new_tensor(_TYPICAL)[:, None, None]
        shift, half = shift * (typical / 3), size.exp() * (typical / 2)
        return logits, torch.cat([half - shift, half + shift], dim=1)

    def forward(self, image: Tensor) -> Tensor:
        logits, distances = self.cells(image)
        before, after = distances.split(2, dim=1)
        trim = (before + after - image.new_tensor(_PIVOT)[:, None, None]) * (_SHRINKAGE / 2)
        return torch.cat([logits.sigmoid(), before - trim, after - trim], dim=1)


def box_loss(network: BoxNetwork, images: Tensor, labels: Tensor, strictness: Tensor) -> Tensor:
    """Cells near an object's centre learn its box, and score how well they drew it. The rest learn 0."""
    logits, distances = (each.flatten(2).transpose(1, 2) for each in network.cells(images))
    cell = images.new_tensor(CELL[::-1])
    ticks = (torch.arange(step / 2, side, step) for side, step in zip(images.shape[2:], CELL, strict=True))
    places = torch.cartesian_prod(*ticks).flip(1).to(images.device)
    boxes = torch.cat([places - distances[..., :2], places + distances[..., 2:]], dim=-1)
    centres, sizes = (labels[..., :2] + labels[..., 2:]) / 2, labels[..., 2:] - labels[..., :2]
    offsets = (places[:, None] - centres[:, None]).abs() / (0.25 * sizes[:, None]).maximum(0.8 * cell)
    distance, nearest = offsets.amax(-1).nan_to_num(9).min(-1)
    positive = distance < 1
    own = labels.gather(1, nearest[..., None].expand(-1, -1, 4))[positive]
    iou, spread = _iou(boxes[positive], own)
    # Each object counts alike, however many cells it covers.
    cells = torch.zeros_like(labels[..., 0]).scatter_add(1, nearest, positive.float()).gather(1, nearest)
    share = (4 / cells.clamp(min=1)).sqrt()
    scores = logits[..., 0].sigmoid().detach()
    targets = torch.zeros_like(scores).masked_scatter(positive, (iou.detach() / 0.8).clamp(max=1))
    at_cells = strictness[:, CELL[0] // 2 :: CELL[0], CELL[1] // 2 :: CELL[1]].flatten(1)
    background = at_cells * (0.02 + scores**1.5)
    weights = torch.where(positive, share, background)
    scoring = functional.binary_cross_entropy_with_logits(logits[..., 0], targets, weights, reduction="sum")
    return (scoring + 2.5 * (share[positive] * (1 - iou + spread)).sum()) / (6 * len(images))


def _iou(ours: Tensor, theirs: Tensor) -> tuple[Tensor, Tensor]:
    """IoU, and the squared distance of the centres as a share of the squared diagonal around both."""
    low, high = torch.minimum(ours, theirs), torch.maximum(ours, theirs)
    shared = (low[:, 2:] - high[:, :2]).clamp(min=0).prod(1)
    areas = sum((each[:, 2:] - each[:, :2]).prod(1) for each in (ours, theirs))
    gap = (ours[:, :2] + ours[:, 2:] - theirs[:, :2] - theirs[:, 2:]) / 2
    return shared / (areas - shared), gap.square().sum(1) / (high[:, 2:] - low[:, :2]).square().sum(1)
