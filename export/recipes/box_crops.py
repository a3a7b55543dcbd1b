"""Training crops for the box proposer, varied as users' sonars vary: scale, speckle, gain and levels."""

import cv2
import numpy as np

from edge.core.boxes import pairwise_cover
from edge.simulator.artefacts import LEVELS_PER_DB
from edge.stages.polar import POLAR_COLUMNS
from export.recipes.box_scenes import LabelledScene
from export.recipes.sketches.speckle import speckle_sheet

MAX_BOXES = 12
_MIN_VISIBLE = 0.4
_CLEAR_DB = 7  # of an echo that is pasted without its shadow
_GRAIN = (0.27, 0.27), (1.2, 1.1)
# Many real objects have no box. A simulated rock is certainly no object, and looks much like one.
_STRICTNESS = {"real": 0.3, "sketch": 2.0, "simulated": 6.0}
_LEVELS = np.arange(256)


class BoxCrops:
    """Draws batches of random, augmented crops from labelled scenes."""

    def __init__(self, scenes: list[LabelledScene], odds: np.ndarray, seed: int) -> None:
        self._scenes, self._odds = scenes, np.cumsum(odds) / odds.sum()
        self._rng = rng = np.random.default_rng(seed)
        self._speckles = [speckle_sheet(rng, (512, 256), _GRAIN) for _ in range(64)]

    def __call__(self, count: int, rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Images, their boxes padded with NaN, and how much a false box at each pixel is to count."""
        crops = [self._crop(rows) for _ in range(count)]
        boxes = np.full((count, MAX_BOXES, 4), np.nan, np.float32)
        for own, crop in zip(boxes, crops, strict=True):
            own[: len(crop.boxes)] = crop.boxes[:MAX_BOXES]
        strictness = np.empty((count, rows, POLAR_COLUMNS), np.float32)
        for own, crop in zip(strictness, crops, strict=True):
            own[:] = _STRICTNESS[crop.origin] * (1 if crop.emphasis is None else crop.emphasis)
        return np.stack([crop.image for crop in crops]), boxes, strictness

    def _crop(self, rows: int) -> LabelledScene:
        rng = self._rng
        image, boxes, origin, emphasis = self._view(self._scene(), rows)
        boxes = _visible(boxes, rows)
        if len(boxes) and rng.random() < 0.4:
            boxes = np.vstack([boxes, *self._add_neighbour(image, boxes)])
        if origin == "sketch" or rng.random() < 0.3:
            speckle = self._speckles[rng.integers(len(self._speckles))]
            top, left = rng.integers(np.subtract(speckle.shape, image.shape))
            decibels = rng.uniform(1.1, 3.6) * (1 if origin == "sketch" else 0.5)
            own = speckle[top : top + rows, left : left + POLAR_COLUMNS]
            image = cv2.addWeighted(image, 1, own, decibels * LEVELS_PER_DB, 0, dtype=cv2.CV_8U)
        return LabelledScene(cv2.LUT(image, self._levels(image, origin)), boxes, origin, emphasis)

    def _scene(self) -> LabelledScene:
        return self._scenes[np.searchsorted(self._odds, self._rng.random())]

    def _add_neighbour(self, image: np.ndarray, boxes: np.ndarray) -> list[np.ndarray]:
        """Paste another scene's echo right beside an object, so that two together are not taken for one.

        Returns its box, if it has found room.
        """
        rng, donor = self._rng, self._scene()
        if not len(donor.boxes):
            return []
        corner, end = rng.choice(donor.boxes).reshape(2, 2).astype(int)
        patch = donor.image[max(corner[1], 0) : max(end[1], 0), max(corner[0], 0) : max(end[0], 0)].astype(
            "f4"
        )
        beside, size, side = rng.choice(boxes).reshape(2, 2), end - corner, rng.uniform(-1, 1, 2)
        apart = (beside[1] - beside[0] + size) / 2 * rng.uniform(0.7, 1) * side / np.abs(side).max()
        first = (beside.mean(axis=0) + apart - size / 2).astype(int)
        box = np.concatenate([first, first + size])
        fits = first.min() >= 0 and (box[2:] <= image.shape[::-1]).all() and patch.shape == tuple(size[::-1])
        if not fits or pairwise_cover(box[None], boxes).max() > 0.35:
            return []
        echo = (cv2.blur(patch, (2, 2)) - np.percentile(patch, 65)).clip(0)
        if np.percentile(echo, 97) < _CLEAR_DB * LEVELS_PER_DB:
            return []
        taper = np.outer(*(np.minimum(5 - 5 * np.abs(np.linspace(-1, 1, each)), 1) for each in echo.shape))
        under = image[box[1] : box[3], box[0] : box[2]]
        under[:] = np.maximum(under, (np.minimum(under, np.median(under)) + echo * taper).clip(max=255))
        return [box]

    def _view(self, scene: LabelledScene, rows: int) -> LabelledScene:
        """Zoomed and flipped. Mirror images fill the sides, and repeats the ends: shadows still fall away."""
        rng, (height, width) = self._rng, scene.image.shape
        size, period = np.array([POLAR_COLUMNS, rows]), np.array([2 * width, height])
        wide = rng.random() < (0.5 if scene.origin == "real" else 0.08)
        zoom = np.exp((rng.uniform(-0.9, 0.6) if wide else rng.normal(0.05, 0.1)) + rng.normal(0, 0.12, 2))
        mirrored = scene.boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (2 * width, 0, 2 * width, 0)
        start = rng.random(2) * ((width, height) - size / zoom)
        if len(scene.boxes) and rng.random() < 0.7:
            box = scene.boxes[rng.integers(len(scene.boxes))]
            wanted = (box[:2] + box[2:]) / 2 - size / zoom * rng.uniform(0.15, (0.85, 0.7))
            start = wanted.clip(*np.sort([(0, 0), (width, height) - size / zoom], axis=0))
        start[0] += width * rng.integers(2) + (rng.random() < 0.3) * rng.normal(0, 20)
        repeats = np.tile((np.indices((3, 4)).reshape(2, -1).T - (1, 2)) * period, 2)
        boxes = (np.vstack([scene.boxes, mirrored])[:, None] + repeats).reshape(-1, 4)
        placing = np.column_stack([np.diag(zoom), (0.5 - start) * zoom - 0.5])

        def placed(layer: np.ndarray) -> np.ndarray:
            both = np.hstack([layer, layer[:, ::-1]])
            return cv2.warpAffine(both, placing, size.tolist(), borderMode=cv2.BORDER_WRAP)

        boxes = (boxes - np.tile(start, 2)) * np.tile(zoom, 2)
        emphasis = None if scene.emphasis is None else placed(scene.emphasis)
        return LabelledScene(placed(scene.image), boxes, scene.origin, emphasis)

    def _levels(self, image: np.ndarray, origin: str) -> np.ndarray:
        """A table of grey levels: in decibels with some gain and contrast, or linear and stretched."""
        rng = self._rng
        low, middle, high = np.percentile(image[::5, ::3], (1, 50, rng.choice([97, 99, 99, 99.8])))
        if rng.random() < (0.15 if origin == "real" else 0.4):
            amplitudes = 10 ** ((np.append(_LEVELS, low) - high) / LEVELS_PER_DB / rng.uniform(18, 45))
            table = 255 * (amplitudes[:-1] - amplitudes[-1]) / max(1 - amplitudes[-1], 0.1)
        elif rng.random() < 0.2:  # with far too much gain
            table = (_LEVELS - middle) * rng.uniform(1, 2.2) + rng.uniform(130, 225)
        else:
            contrast = np.exp(rng.uniform(-0.45, 0.45) + 0.25 * (origin == "sketch"))
            table = (_LEVELS - middle) * contrast + rng.uniform(35, 120)
        return table.clip(0, 255).astype(np.uint8)


def _visible(boxes: np.ndarray, rows: int) -> np.ndarray:
    """The boxes cut down to what the crop shows of them."""
    cut = boxes.clip(0, (POLAR_COLUMNS, rows) * 2)
    shown, whole = ((each[:, 2:] - each[:, :2]).prod(axis=1) for each in (cut, boxes))
    return cut[shown > _MIN_VISIBLE * whole]
