"""Integer convolutions of a one-channel image, laid out so that they fill a CPU's dot products.

Those instructions take four channels at a time, so neighbouring pixels are shown as channels. onnxruntime
keeps channels last, so the transposes to and from that order move no data. Rows are never named in a shape,
which lets a strip be of any height.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from edge.engines.graph import OnnxGraph

_LANES = 4
_CHANNELS_FIRST, _CHANNELS_LAST = [0, 3, 1, 2], [0, 2, 3, 1]

Convolve = Callable[..., str]  # of levels and kernels, with attributes that replace the layer's own


def stride_of_blocks(attributes: dict[str, Any]) -> int:
    """The layer's stride, if `in_blocks` can lay it out, or else 0."""
    down, across = attributes.get("strides", [1, 1])
    return down if _is_plain(attributes) and down == across and down % 2 == 0 else 0


def in_blocks(
    graph: OnnxGraph,
    planes: list[str],
    weights: np.ndarray,
    size: tuple[int, ...],
    attributes: dict[str, Any],
    convolve: Convolve,
) -> str:
    """Add a strided convolution in which each square of the stride's side becomes one pixel.

    `weights` has an input channel for each plane.
    """
    side, pads = stride_of_blocks(attributes), np.reshape(attributes.get("pads", [0] * 4), (2, 2))
    outputs = (size + pads.sum(axis=0) - weights.shape[2:]) // side + 1
    taps = -(-np.array(weights.shape[2:]) // side)
    blocks = outputs + taps - 1
    margins = np.array([0, 0, *pads[0], 0, 0, *(blocks * side - size - pads[0])])
    padded = (graph.add("Pad", each, margins) for each in planes)
    rows = [graph.add("Reshape", each, (-1, side, blocks[1], side)) for each in padded]
    squares = graph.add("Transpose", graph.add("Concat", *rows, axis=1), perm=[0, 2, 1, 3])
    pixels = graph.add("Reshape", squares, (1, -1, blocks[1], len(planes) * side**2))
    whole = np.pad(weights, [(0, 0), (0, 0), *((0, short) for short in taps * side - weights.shape[2:])])
    kernels = whole.reshape(*weights.shape[:2], taps[0], side, taps[1], side).transpose(0, 1, 3, 5, 2, 4)
    levels = graph.add("Transpose", pixels, perm=_CHANNELS_FIRST)
    return convolve(levels, kernels.reshape(len(weights), -1, *taps), strides=[1, 1], pads=[0] * 4)


def suits_columns(weights: np.ndarray, size: tuple[int, ...], attributes: dict[str, Any]) -> bool:
    dense = set(attributes.get("strides", [1])) == {1} and not any(attributes.get("pads", []))
    return dense and _is_plain(attributes) and size[1] % _LANES == 0 and weights.shape[3] % _LANES == 1


def in_columns(
    graph: OnnxGraph, levels: str, weights: np.ndarray, size: tuple[int, ...], convolve: Convolve
) -> str:
    """Add a convolution in which each four columns become one.

    Four shifted copies of the kernels give four outputs at once.
    """
    lanes = graph.add("Reshape", levels, (1, -1, size[1] // _LANES, _LANES))
    margins = [((0, 0), (0, 0), (lane, _LANES - 1 - lane)) for lane in range(_LANES)]
    shifted = np.concatenate([np.pad(weights[:, 0], each) for each in margins])
    kernels = shifted.reshape(*shifted.shape[:2], -1, _LANES).transpose(_CHANNELS_FIRST)
    folded = convolve(graph.add("Transpose", lanes, perm=_CHANNELS_FIRST), np.ascontiguousarray(kernels))
    unfolded = (1, -1, size[1] - weights.shape[3] + 1, len(weights))
    pixels = graph.add("Reshape", graph.add("Transpose", folded, perm=_CHANNELS_LAST), unfolded)
    return graph.add("Transpose", pixels, perm=_CHANNELS_FIRST)


def _is_plain(attributes: dict[str, Any]) -> bool:
    return set(attributes.get("dilations", [1])) == {1} and attributes.get("auto_pad", b"NOTSET") == b"NOTSET"
