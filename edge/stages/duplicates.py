"""Leaving each object one box: a part of it, or a looser box around it, escapes NMS by its low IoU."""

import numpy as np

from edge.core.boxes import pairwise_cover
from edge.core.config import ProposalSettings
from edge.engines.model import Description

_SAME_OBJECT = 0.5  # the share of the smaller box that the other covers
_CEILING = 0.4


def drops_duplicates(description: Description, settings: ProposalSettings) -> bool:
    """Models of the fan image keep plain NMS, as does any for which the user has set its IoU."""
    return bool(description.polar_cell) and settings.nms_iou is None


def one_box_each(kept: np.ndarray, settings: ProposalSettings) -> np.ndarray:
    """The rows to propose, of those that NMS kept: score, left, top, right, bottom and class, best first.

    A further box on an object scores under `_CEILING`, and so is proposed only at a low threshold.
    """
    same = pairwise_cover(kept[:, 1:5], kept[:, 1:5]) > _SAME_OBJECT
    duplicate = np.zeros(len(kept), bool)
    for at in range(len(kept)):
        if not duplicate[at]:
            duplicate[at + 1 :] |= same[at, at + 1 :]
    kept[duplicate, 0] = _CEILING * np.tanh(kept[duplicate, 0] / _CEILING)
    kept = kept[np.argsort(-kept[:, 0], kind="stable")]
    return kept[kept[:, 0] > settings.threshold][: settings.max_proposals]
