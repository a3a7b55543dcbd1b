"""Scoring proposers against a review: what each finds of the confirmed, and proposes of the rejected."""

from collections import defaultdict
from collections.abc import Hashable
from contextlib import closing

import msgspec
import numpy as np
from msgspec.structs import replace

from bench.scoring.recall import corners, matched_ranks
from edge.core.boxes import pairwise_cover
from edge.core.config import Settings
from edge.engines import open_backend
from edge.engines.roles import DENOISER, PROPOSER
from edge.util.terminal import with_progress
from edge.validation.choice import ready_stage
from export.labels import LabelledImage, LabelledImages

_ON_IT = 0.5  # the share of the smaller of two boxes that lies in the other


class ViewCounts(msgspec.Struct):
    """How often some contacts were proposed, in the frames that show them."""

    contacts: int
    usually_proposed: int  # in half of their frames or more
    never_proposed: int
    boxes: int
    boxes_proposed: int


class ReviewScores(msgspec.Struct):
    """One proposer's part of a comparison, as the JSON file holds it."""

    proposer: str
    images: int
    confirmed: ViewCounts
    rejected: ViewCounts
    loose: int  # proposals on a confirmed object that do not count as finding it
    on_empty_ground: int
    on_unreviewed_ground: int


class _Tally:
    def __init__(self, iou: float) -> None:
        self._iou, self._images = iou, 0
        self._confirmed: dict[Hashable, list[bool]] = defaultdict(list)
        self._rejected: dict[Hashable, list[bool]] = defaultdict(list)
        self._others = np.zeros(3, int)

    def add(self, image: LabelledImage, boxes: np.ndarray) -> None:
        self._images += 1
        objects, negatives, crowds = map(corners, (image.boxes, image.negatives, image.unreviewed))
        ranks = matched_ranks(boxes, objects, self._iou)
        is_spare = ~np.isin(np.arange(len(boxes)), ranks)
        # Any box on a rejected contact would bring it back, however well it fits.
        on_rejected = (pairwise_cover(boxes, negatives) > _ON_IT) & is_spare[:, None]
        hits = [*(ranks < np.inf), *np.any(on_rejected, axis=0).tolist()]
        for at, (name, hit) in enumerate(zip(image.object_ids, hits, strict=True)):
            views = self._confirmed if at < len(objects) else self._rejected
            views[(self._images, at) if name is None else name].append(bool(hit))
        others = boxes[is_spare & ~on_rejected.any(axis=1)]
        is_loose, is_unreviewed = (
            (pairwise_cover(others, each) > _ON_IT).any(axis=1) for each in (objects, crowds)
        )
        self._others += np.sum([is_loose, ~is_loose & ~is_unreviewed, ~is_loose & is_unreviewed], axis=1)

    def scores(self, proposer: str) -> ReviewScores:
        confirmed, rejected = _counts(self._confirmed), _counts(self._rejected)
        return ReviewScores(proposer, self._images, confirmed, rejected, *self._others.tolist())


def score_on_review(
    images: LabelledImages, settings: Settings, models: list[str | None], iou: float
) -> list[ReviewScores]:
    """Each model runs with the same threshold and number of proposals."""
    tallies = [_Tally(iou) for _ in models]
    with closing(open_backend(settings.engine)) as backend:
        denoise = ready_stage(backend, DENOISER, settings)
        each_settings = (
            replace(settings, proposals=replace(settings.proposals, model=each)) for each in models
        )
        proposers = [ready_stage(backend, PROPOSER, each) for each in each_settings]
        for image in with_progress(images, len(images), "scoring"):
            frame = denoise(image.frame)
            for propose, tally in zip(proposers, tallies, strict=True):
                tally.add(
                    image, corners(np.array([each.box_px for each in propose(frame, denoise.resident)]))
                )
    return [tally.scores(str(propose.model)) for propose, tally in zip(proposers, tallies, strict=True)]


def review_rows(scores: ReviewScores) -> dict[str, str]:
    found, rejected = scores.confirmed, scores.rejected
    return {
        "Confirmed objects usually found": f"{found.usually_proposed} of {found.contacts}",
        "Confirmed objects never found": f"{found.never_proposed} of {found.contacts}",
        "Their boxes found": _share(found),
        "Rejected contacts usually proposed": f"{rejected.usually_proposed} of {rejected.contacts}",
        "Their boxes proposed": _share(rejected),
        "Loose or second boxes on confirmed objects": str(scores.loose),
        "Proposals on empty ground": str(scores.on_empty_ground),
        "Proposals on unreviewed ground, not judged": str(scores.on_unreviewed_ground),
    }


def _share(counts: ViewCounts) -> str:
    share = f" ({counts.boxes_proposed / counts.boxes:.1%})" if counts.boxes else ""
    return f"{counts.boxes_proposed} of {counts.boxes}{share}"


def _counts(views: dict[Hashable, list[bool]]) -> ViewCounts:
    own = list(views.values())
    usually, never = sum(2 * sum(each) >= len(each) for each in own), sum(not any(each) for each in own)
    return ViewCounts(len(own), usually, never, sum(map(len, own)), sum(map(sum, own)))
