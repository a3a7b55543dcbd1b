"""Scoring the configured proposer on COCO-labelled images, beside the paper's random baseline."""

from collections.abc import Collection
from contextlib import closing

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.random import Generator

from bench.scoring.recall import MIN_IOU, Curve, Matching, corners
from edge.core.config import Settings
from edge.core.frame import Frame
from edge.engines import open_backend
from edge.engines.model import Description
from edge.engines.roles import DENOISER, PROPOSER
from edge.kernels.nms import ROWS, suppress
from edge.stages.candidates import windows
from edge.stages.fan import fan_image
from edge.stages.propose import selection_rule
from edge.util.errors import UserError
from edge.util.terminal import with_progress
from edge.validation.choice import ready_stage
from export.labels import LabelledImage, LabelledImages

_LEAST_PROPOSALS = 100
_PAPERS_WINDOWS = Description(kind="objectness", input_scale=1, window=(96, 96), stride=8)


class RecallScores(msgspec.Struct):
    """A proposer's recall on one set of labelled images, as the JSON file holds it."""

    setup: dict[str, str]
    recall: float  # with the settings' threshold and number of proposals
    mean_proposals: float
    proposer: Curve
    random: Curve  # the paper's baseline: its windows, with uniform scores, through the same NMS
    by_category: dict[str, Curve]
    iou: float  # at which a proposal finds an object


def score_proposer(
    images: LabelledImages,
    settings: Settings,
    ignored: Collection[str],
    grown_to: float,
    iou: float = MIN_IOU,
) -> RecallScores:
    if unknown := sorted(set(ignored) - images.categories):
        raise UserError(
            f"no box is labelled {unknown[0]}: the labels are {', '.join(sorted(images.categories))}"
        )
    if not images.categories - set(ignored):
        raise UserError("there is no labelled box to find")
    given = settings.proposals
    rng = np.random.default_rng(0)
    most = max(given.max_proposals, _LEAST_PROPOSALS)
    ours, random = Matching(iou), Matching(iou)
    categories = {name: Matching(iou) for name in sorted(images.categories)}
    with closing(open_backend(settings.engine)) as backend:
        eager = replace(settings, proposals=replace(given, threshold=0.0, max_proposals=most))
        denoise, propose = (ready_stage(backend, role, eager) for role in (DENOISER, PROPOSER))
        for image in with_progress(images, len(images), "scoring"):
            proposals = propose(denoise(image.frame), denoise.resident)
            boxes = corners(np.array([each.box_px for each in proposals]))
            scores = np.array([each.score for each in proposals])
            objects, names = labelled_objects(image, grown_to), np.array(image.categories, str)
            counted = objects[~np.isin(names, list(ignored))]
            ours.add(boxes, scores, counted)
            random.add(*_random_windows(image.frame, rng, eager), counted)
            for name, matching in categories.items():
                matching.add(boxes, scores, objects[names == name])
    setup = {
        "Images": str(len(images)),
        "Back end": backend.name,
        "Denoiser": f"{denoise.model}; {denoise.model.description.credit}",
        "Proposer": f"{propose.model}; {propose.model.description.credit}",
        "Labels": (f"grown to {grown_to:g} px" if grown_to else "as they are")
        + "".join(f", without {name}" for name in ignored),
    }
    return RecallScores(
        setup,
        *ours.at_threshold(given.threshold, given.max_proposals),
        ours.curve(most),
        random.curve(most),
        {name: matching.curve(_LEAST_PROPOSALS) for name, matching in categories.items()},
        iou,
    )


def labelled_objects(image: LabelledImage, grown_to: float) -> np.ndarray:
    """The labels' corners, cut to the picture as proposals are. Nothing outside it can be found."""
    assert image.frame.pixels
    return corners(image.boxes, grown_to).clip(0, image.frame.pixels.size * 2)


def _random_windows(frame: Frame, rng: Generator, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """The boxes and scores that NMS keeps of them."""
    assert frame.pixels
    fan = fan_image(frame)
    boxes = windows(_PAPERS_WINDOWS).reshape(-1, 4)
    candidates = np.vstack([rng.random(len(boxes)), boxes.T, np.zeros(len(boxes))]).astype("f4", order="C")
    kept = np.full((settings.proposals.max_proposals, ROWS), np.nan, np.float32)
    rule = selection_rule(_PAPERS_WINDOWS, settings.proposals)
    suppress(candidates, fan.table.fan_sums, *rule, kept, np.zeros(1, np.int32))
    kept = kept[~np.isnan(kept[:, 0])]
    return corners(np.array([frame.pixels.box_px(fan.outline(row[1:5])) for row in kept])), kept[:, 0]
