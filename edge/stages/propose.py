"""Object proposals: a network's candidate boxes, kept inside the fan, and thinned by NMS."""

import math
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from edge.core.boxes import inscribed_ellipse
from edge.core.config import ProposalSettings
from edge.core.frame import Frame
from edge.core.pixels import PictureTransform
from edge.core.results import Proposal
from edge.engines import CAPACITY, Backend
from edge.engines.model import Description, Model
from edge.kernels.nms import ROWS
from edge.messages.controls import MOST_PROPOSALS
from edge.stages.candidates import listing
from edge.stages.denoise import Resident
from edge.stages.draw import FanRenderer
from edge.stages.fan import FAN_SHAPE, Fan
from edge.stages.heat import heat_map
from edge.stages.nan_counter import NanCounter
from edge.util.errors import UserError


def selection_rule(description: Description, settings: ProposalSettings) -> tuple[float, float, float]:
    """The threshold, the share of a box that must lie in the fan, and the IoU over which NMS drops a box.

    Windows score high all around an object. A drawn box hugs it, even where the fan's edge cuts across it.
    """
    cover, iou = (0.5, 0.3) if description.kind == "objectness" else (0.35, 0.6)
    # Given an int, such as a threshold of 0, numba would compile the kernel anew.
    return float(settings.threshold), cover, iou if settings.nms_iou is None else float(settings.nms_iou)


class Proposer:
    """The stage that finds objects: it draws a frame's fan image, runs the network, and selects boxes."""

    def __init__(self, backend: Backend, model: Model, settings: ProposalSettings) -> None:
        self.model, self._backend, self.settings = model, backend, settings
        self.draw = FanRenderer(backend)
        self.engines = [backend.load(listing(model, settings.scales or model.description.scales), FAN_SHAPE)]
        shape = self.engines[0].output_shape
        if not (shape[:-1] == (1, ROWS) and 0 < shape[-1] <= CAPACITY):
            raise UserError(f"{model.name} does not give 1 × {ROWS} × at most {CAPACITY} candidates")
        self._shape, self._candidates = shape[1:], backend.buffer(math.prod(shape), np.float32)
        self._kept = backend.buffer(max(settings.max_proposals, MOST_PROPOSALS) * ROWS, np.float32)
        self.nans = NanCounter(backend)

    def __call__(self, frame: Frame, resident: Resident) -> list[Proposal]:
        return self.queue(frame, resident)()

    def queue(self, frame: Frame, resident: Resident) -> Callable[[], list[Proposal]]:
        """Give the back end a frame's work. The function that is returned waits for its proposals."""
        samples = resident.raw if self.model.description.sees_raw else resident.denoised
        fan = self.draw(samples, frame.geometry)
        kept = self._queue_selection(fan, self.settings)
        return lambda: [
            proposal(float(row[0]), fan.to_sonar(row[1:5]), frame.pixels, self._label(row[5]))
            for row in self._selected(kept)
        ]

    def adjust(self, threshold: float | None, max_proposals: int | None) -> None:
        threshold = self.settings.threshold if threshold is None else threshold
        max_proposals = max_proposals or self.settings.max_proposals
        self.settings = replace(self.settings, threshold=threshold, max_proposals=max_proposals)

    def select(self, fan: Fan, settings: ProposalSettings) -> np.ndarray:
        """The candidates to propose in the fan that `draw` last drew, a row each, best first."""
        return self._selected(self._queue_selection(fan, settings))

    def candidates(self) -> np.ndarray:
        """All that the network gave for the latest frame: rows of score, left, top, right, bottom, class."""
        candidates = self._candidates.download(self._shape)
        self._backend.wait()
        return candidates.copy()

    def heat_map(self) -> np.ndarray:
        """The heat map of the latest frame."""
        assert self.draw.table
        return heat_map(self.candidates(), self.model.description, self.draw.table.mask)

    def _queue_selection(self, fan: Fan, settings: ProposalSettings) -> np.ndarray:
        """Returns the host's memory in which the kept rows will be."""
        candidates, shape = self._candidates.view(self._shape), (settings.max_proposals, ROWS)
        self.engines[0].run(fan.image, candidates)
        rule, kept = selection_rule(self.model.description, settings), self._kept.view(shape)
        self._backend.kernels.suppress(candidates, self.draw.fan_sums, *rule, kept, self.nans.flag)
        return self._kept.download(shape)

    def _selected(self, kept: np.ndarray) -> np.ndarray:
        self.nans.wait()
        return kept[: np.isnan(np.append(kept[:, 0], np.nan)).argmax()].copy()

    def _label(self, number: float) -> str | None:
        labels = self.model.description.labels
        return labels[int(number)] if 0 <= number < len(labels) else None


def proposal(
    score: float,
    box: tuple[float, float, float, float],
    pixels: PictureTransform | None,
    label: str | None = None,
) -> Proposal:
    x_min, y_min, x_max, y_max = (round(side, 4) for side in box)
    x, y = (x_min + x_max) / 2, (y_min + y_max) / 2
    return Proposal(
        score=round(score, 4),
        box=(x_min, y_min, x_max, y_max),
        range=round(math.hypot(x, y), 4),
        bearing=round(math.atan2(y, x), 5),
        box_px=pixels.box_px(inscribed_ellipse(box)) if pixels else None,
        label=label,
    )
