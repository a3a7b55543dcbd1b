"""Object proposals: a network's candidate boxes, kept inside the fan, and thinned by NMS."""

import math
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from edge.core.config import ProposalSettings
from edge.core.frame import MAX_BEAMS, Frame
from edge.core.pixels import PictureTransform
from edge.core.results import Proposal
from edge.engines import CAPACITY, Backend, Engine
from edge.engines.model import Description, Model
from edge.kernels.nms import ROWS
from edge.messages.controls import MOST_PROPOSALS
from edge.stages.candidates import image_shape, listing
from edge.stages.denoise import Resident
from edge.stages.draw import Renderer
from edge.stages.duplicates import drops_duplicates, one_box_each
from edge.stages.fan import Fan
from edge.stages.heat import heat_map
from edge.stages.nan_counter import NanCounter
from edge.stages.polar import POLAR_COLUMNS, PolarImage, polar_widths
from edge.util.errors import UserError

_SPARE = 3  # boxes that NMS keeps for each that may be proposed, as some will prove duplicates


def selection_rule(description: Description, settings: ProposalSettings) -> tuple[float, float, float]:
    """The threshold, the share of a box that must lie in the fan, and the IoU over which NMS drops a box.

    Windows score high all around an object. A drawn box hugs it, even where the fan's edge cuts across it.
    """
    cover, iou = (0.5, 0.3) if description.kind == "objectness" else (0.35, 0.6)
    # Given an int, such as a threshold of 0, numba would compile the kernel anew.
    return float(settings.threshold), cover, iou if settings.nms_iou is None else float(settings.nms_iou)


class Proposer:
    """The stage that finds objects: it draws a frame for the network, runs that, and selects boxes."""

    def __init__(self, backend: Backend, model: Model, settings: ProposalSettings) -> None:
        self.model, self._backend, self.settings = model, backend, settings
        polar = bool(model.description.polar_cell)
        self.draw = Renderer(backend, polar)
        self._engines: dict[tuple[int, ...], Engine] = {}
        # A GPU must build and check its engines before any frame comes. A CPU loads one in a moment.
        self.beam_counts = polar_widths(MAX_BEAMS)[::-1] if polar and backend.builds else [POLAR_COLUMNS]
        self.engines = [self._engine(image_shape(model.description, beams)) for beams in self.beam_counts]
        # A wide polar image has more cells, in step with the columns at all its widths.
        growth = sum(polar_widths(MAX_BEAMS)) // POLAR_COLUMNS if polar else 1
        self._candidates = backend.buffer(growth * math.prod(self.engines[0].output_shape), np.float32)
        room = _SPARE * max(settings.max_proposals, MOST_PROPOSALS)
        self._kept = backend.buffer(room * ROWS, np.float32)
        self.nans = NanCounter(backend)

    def __call__(self, frame: Frame, resident: Resident) -> list[Proposal]:
        return self.queue(frame, resident)()

    def queue(self, frame: Frame, resident: Resident) -> Callable[[], list[Proposal]]:
        """Give the back end a frame's work. The function that is returned waits for its proposals."""
        samples = resident.raw if self.model.description.sees_raw else resident.denoised
        view = self.draw(samples, frame.geometry)
        selected = self._queue_selection(view, self.settings)
        return lambda: [
            proposal(float(row[0]), view.outline(row[1:5]), frame.pixels, self._label(row[5]))
            for row in selected()
        ]

    def adjust(self, threshold: float | None, max_proposals: int | None) -> None:
        threshold = self.settings.threshold if threshold is None else threshold
        max_proposals = max_proposals or self.settings.max_proposals
        self.settings = replace(self.settings, threshold=threshold, max_proposals=max_proposals)

    def select(self, view: Fan | PolarImage, settings: ProposalSettings) -> np.ndarray:
        """The candidates to propose in the image that `draw` last drew, a row each, best first."""
        return self._queue_selection(view, settings)()

    def candidates(self) -> np.ndarray:
        """All that the network gave for the latest frame: rows of score, left, top, right, bottom, class."""
        candidates = self._candidates.download(self._engine(self._view.image.shape).output_shape[1:])
        self._backend.wait()
        return candidates.copy()

    def heat_map(self) -> np.ndarray:
        """The heat map of the latest frame."""
        return heat_map(self.candidates(), self.model.description, self._view, self.draw.geometry)

    def _engine(self, shape: tuple[int, int]) -> Engine:
        if shape not in self._engines:
            scales = self.settings.scales or self.model.description.scales
            engine = self._backend.load(listing(self.model, scales, beams=shape[1]), shape)
            if not (engine.output_shape[:-1] == (1, ROWS) and 0 < engine.output_shape[-1] <= CAPACITY):
                raise UserError(f"{self.model.name} does not give 1 × {ROWS} × at most {CAPACITY} candidates")
            self._engines[shape] = engine
        return self._engines[shape]

    def _queue_selection(
        self, view: Fan | PolarImage, settings: ProposalSettings
    ) -> Callable[[], np.ndarray]:
        self._view, engine = view, self._engine(view.image.shape)
        one_box = drops_duplicates(self.model.description, settings)
        candidates = self._candidates.view(engine.output_shape[1:])
        shape = (settings.max_proposals * (_SPARE if one_box else 1), ROWS)
        engine.run(view.image, candidates)
        rule = selection_rule(self.model.description, settings)
        self._backend.kernels.suppress(
            candidates, self.draw.mask_sums, *rule, self._kept.view(shape), self.nans.flag
        )
        rows = self._kept.download(shape)

        def selected() -> np.ndarray:
            self.nans.wait()
            kept = rows[: np.isnan(np.append(rows[:, 0], np.nan)).argmax()].copy()
            return one_box_each(kept, settings) if one_box else kept

        return selected

    def _label(self, number: float) -> str | None:
        labels = self.model.description.labels
        return labels[int(number)] if 0 <= number < len(labels) else None


def proposal(
    score: float,
    outline: np.ndarray,
    pixels: PictureTransform | None,
    label: str | None = None,
) -> Proposal:
    """From points (x, y) around the object, in the sonar's frame."""
    bounds = [*outline.min(axis=0).tolist(), *outline.max(axis=0).tolist()]
    x_min, y_min, x_max, y_max = (round(side, 4) for side in bounds)
    x, y = (x_min + x_max) / 2, (y_min + y_max) / 2
    return Proposal(
        score=round(score, 4),
        box=(x_min, y_min, x_max, y_max),
        range=round(math.hypot(x, y), 4),
        bearing=round(math.atan2(y, x), 5),
        box_px=pixels.box_px(outline) if pixels else None,
        label=label,
    )
