"""Recall at one IoU, by the number of proposals and by the threshold, matched one to one as COCO does."""

import msgspec
import numpy as np

from edge.core.boxes import pairwise_iou

MIN_IOU = 0.5
THRESHOLDS = np.arange(21) / 20


class Curve(msgspec.Struct):
    """Recall as more proposals are allowed, and as the threshold rises."""

    objects: int
    recall_by_count: list[float]  # with each image's best 1, 2, 3, ... proposals
    thresholds: list[float]
    recall_by_threshold: list[float]
    proposals_by_threshold: list[float]  # the mean for an image

    def at_count(self, count: int) -> float:
        return self.recall_by_count[min(count, len(self.recall_by_count)) - 1]


class Matching:
    """Matches proposals to objects, image by image, and gives the recall.

    Proposals come best first, so each shorter list's matches are among these.
    """

    def __init__(self, min_iou: float = MIN_IOU) -> None:
        self._min_iou = min_iou
        self._ranks: list[float] = []  # for each object, of the proposal that found it
        self._scores: list[float] = []
        self._proposed: list[np.ndarray] = []

    def add(self, boxes: np.ndarray, scores: np.ndarray, objects: np.ndarray) -> None:
        """Boxes and objects are rows of two corners."""
        ranks = matched_ranks(boxes, objects, self._min_iou)
        self._ranks += ranks.tolist()
        self._scores += [scores[int(rank)] if rank < np.inf else -np.inf for rank in ranks]
        self._proposed.append(scores)

    def at_threshold(self, threshold: float, most: int | None = None) -> tuple[float, float]:
        """Recall, and the mean number of proposals, with at most `most` for an image."""
        found = (np.array(self._scores) > threshold) & (np.array(self._ranks) < (most or np.inf))
        counts = [np.sum(each[:most] > threshold) for each in self._proposed]
        return float(found.mean()), float(np.mean(counts))

    def curve(self, most: int) -> Curve:
        recalls, counts = zip(*(self.at_threshold(threshold) for threshold in THRESHOLDS), strict=True)
        by_count = np.searchsorted(np.sort(self._ranks), np.arange(1, most + 1)) / len(self._ranks)
        series = (np.round(each, 5).tolist() for each in (by_count, THRESHOLDS, recalls, counts))
        return Curve(len(self._ranks), *series)


def matched_ranks(boxes: np.ndarray, objects: np.ndarray, min_iou: float) -> np.ndarray:
    """For each object, the rank of the box that finds it, or infinity."""
    ious, ranks = pairwise_iou(boxes.reshape(-1, 4), objects), np.full(len(objects), np.inf)
    for rank in np.flatnonzero((ious >= min_iou).any(axis=1)):
        free = np.where(ranks == np.inf, ious[rank], 0)
        if free.max() >= min_iou:
            ranks[free.argmax()] = rank
    return ranks


def corners(boxes: np.ndarray, grown_to: float = 0) -> np.ndarray:
    """From left, top, width and height. A side shorter than `grown_to` grows about its middle."""
    boxes = np.reshape(boxes, (-1, 4))
    centres, halves = boxes[:, :2] + boxes[:, 2:] / 2, np.maximum(boxes[:, 2:], grown_to) / 2
    return np.hstack([centres - halves, centres + halves])
