"""Sonar pictures as the report shows them: stretched, in amber, and inside the page itself."""

import base64
import math

import cv2
import numpy as np

from edge.core.tiles import jpeg

_BLUE_GREEN_RED = (0, 0, 0), (28, 62, 104), (70, 136, 196), (205, 238, 255)  # from dark to bright
_PERCENTILES = 0.3, 50, 99.95
_LEAST_DARKER, _LEAST_BRIGHTER = 45, 65  # levels about the median, so that plain ground stays plain


def picture_address(image: np.ndarray, levels: np.ndarray, unseen: int, quality: int) -> str:
    """A `data:` URL. It is stretched as suits a sample of `levels`, and has the grey `unseen` for 0."""
    low, median, high = np.percentile(levels if levels.size else [0], _PERCENTILES)
    ends = min(low, median - _LEAST_DARKER), max(high, median + _LEAST_BRIGHTER)
    stops = np.linspace(ends[0], ends[1], len(_BLUE_GREEN_RED))
    colours = np.stack([np.interp(range(256), stops, each) for each in np.transpose(_BLUE_GREEN_RED)], axis=1)
    colours[0] = unseen
    coloured = cv2.applyColorMap(image, colours.astype(np.uint8)[:, None])
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg(coloured, quality)).decode()}"


def round_length(most: float) -> float:
    """The greatest of 1, 2 or 5 times a power of ten, for a scale bar or the step between grid lines."""
    power = 10.0 ** math.floor(math.log10(most))
    return power * max(each for each in (1, 2, 5) if each == 1 or each * power <= most)
