"""Training crops for the box proposer, varied as users' sonars vary: scale, gain, and where the fan ends."""

import cv2
import numpy as np

from export.recipes.box_scenes import LabelledScene

CROP = (320, 288)
MAX_BOXES = 8
# The range of scales, as logarithms. Larger objects are left to the network's second look, at half size.
_ZOOM = (-0.9, 0.6)
_MIN_VISIBLE = 0.4


class BoxCrops:
    """Draws batches of random, augmented crops from labelled scenes."""

    def __init__(self, scenes: list[LabelledScene], odds: np.ndarray, seed: int) -> None:
        self._scenes, self._odds = scenes, np.cumsum(odds) / odds.sum()
        self._rng = np.random.default_rng(seed)

    def __call__(self, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Images, their boxes padded with NaN, and whether each has a box for every object."""
        crops = [self._crop() for _ in range(count)]
        boxes = np.full((count, MAX_BOXES, 4), np.nan, np.float32)
        for own, crop in zip(boxes, crops, strict=True):
            own[: len(crop.boxes)] = crop.boxes[:MAX_BOXES]
        return np.stack([crop.image for crop in crops]), boxes, np.array([crop.complete for crop in crops])

    def _crop(self) -> LabelledScene:
        crop = self._view(on_object=self._rng.random() < 0.7)
        while self._rng.random() < 0.6:
            crop = self._pasted(crop, self._view(on_object=True))
        if len(crop.boxes) and self._rng.random() < 0.25:
            self._cut(crop)
        return LabelledScene(cv2.LUT(crop.image, self._lighting()), _visible(crop), crop.complete)

    def _view(self, on_object: bool) -> LabelledScene:
        rng = self._rng
        image, boxes, complete, resized = self._scenes[np.searchsorted(self._odds, rng.random())]
        wide = rng.random() < (0.4 if complete else 0.55)
        zoom = np.exp(rng.uniform(*_ZOOM) if wide else rng.normal(0, 0.2))
        if resized != 1:  # small objects stay as they are, and large ones are mostly seen at half size
            zoom = np.exp(rng.normal(0, 0.12)) / (2 if resized > 1 and rng.random() < 0.7 else 1)
        turn = rng.normal(0, rng.choice([0.1, 0.5]))
        stretch = np.exp(rng.normal(0, 0.17, 2)) * (rng.choice([-1, 1]), 1)
        linear = zoom * np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]) * stretch
        centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
        anywhere = np.array(image.shape[::-1]) * (rng.uniform(0.25, 0.75), rng.uniform(0.05, 0.95))
        focus = centres[rng.integers(len(boxes))] if on_object and len(boxes) else anywhere
        shift = CROP[::-1] * rng.uniform(0.2, 0.8, 2) - linear @ focus
        # Objects are rounder than their boxes, so a box turns like the ellipse inside it.
        centres, sizes = centres @ linear.T + shift, np.sqrt(sizes**2 @ linear.T**2)
        view = cv2.warpAffine(image, np.column_stack([linear, shift]), CROP[::-1])
        return LabelledScene(view, np.hstack([centres - sizes / 2, centres + sizes / 2]), complete)

    def _pasted(self, crop: LabelledScene, donor: LabelledScene) -> LabelledScene:
        """`crop` with one of `donor`'s objects blended in, so that no object is known by its surroundings."""
        for box in donor.boxes:
            centre, size = (box[:2] + box[2:]) / 2, box[2:] - box[:2]
            first, end = (centre - 0.75 * size).astype(int), (centre + 0.75 * size).astype(int)
            patch = np.s_[first[1] : end[1], first[0] : end[0]]
            free = ((crop.boxes[:, :2] > end) | (crop.boxes[:, 2:] < first)).any(axis=1).all()
            if free and size.max() > 30 and first.min() >= 0 and (end <= CROP[::-1]).all():
                ours, theirs = crop.image[patch], donor.image[patch]
                if min(np.mean(ours > 0), np.mean(theirs > 0)) > 0.9:
                    ramps = (np.minimum(4 - 4 * np.abs(np.linspace(-1, 1, side)), 1) for side in ours.shape)
                    gap = theirs * self._rng.uniform(0.7, 1.2) - ours
                    gap = (gap - np.median(gap[[0, -1]])) * np.outer(*ramps) * (ours > 0) * (theirs > 0)
                    ours[:] = np.clip(ours + gap, ours > 0, 255)
                    return LabelledScene(crop.image, np.vstack([crop.boxes, box]), crop.complete)
        return crop

    def _cut(self, crop: LabelledScene) -> None:
        """End the fan across an object. The data set's authors boxed few such objects."""
        box, rng = crop.boxes[self._rng.integers(len(crop.boxes))], self._rng
        angle = rng.choice([0, 0, 0.5, 1, 1, 1.5]) * np.pi + rng.uniform(-0.27, 0.27)
        out, along = np.array([np.cos(angle), np.sin(angle)]), np.array([-np.sin(angle), np.cos(angle)])
        point = (box[:2] + box[2:]) / 2 + out * (box[2:] - box[:2]) * rng.uniform(-0.1, 0.6)
        corners = point + 1000 * np.array([along, along + out, out - along, -along])
        cv2.fillConvexPoly(crop.image, corners.astype(np.int32), 0)

    def _lighting(self) -> np.ndarray:
        """A table of grey levels. They are in decibels, so gain is an offset. Black stays black."""
        rng, levels = self._rng, np.arange(256)
        table = (levels - 90) * np.exp(rng.uniform(-0.55, 0.45)) + 90 + rng.uniform(-32, 45)
        if rng.random() < 0.2:  # pictures on a linear scale, where it is a factor
            table = levels * np.exp(rng.uniform(-0.8, 0.8))
        return (table.clip(1, 255) * np.minimum(levels / 12, 1)).astype(np.uint8)


def _visible(crop: LabelledScene) -> np.ndarray:
    """The boxes cut down to what the fan and the crop show of them."""
    kept = []
    for box in crop.boxes:
        left, top, right, bottom = np.clip(box, 0, CROP[::-1] * 2).astype(int)
        shown = crop.image[top:bottom, left:right]
        if np.count_nonzero(shown) > _MIN_VISIBLE * np.prod(box[2:] - box[:2]):
            column, row, width, height = cv2.boundingRect(shown)
            kept.append((left + column, top + row, left + column + width, top + row + height))
    return np.reshape(kept, (-1, 4))
