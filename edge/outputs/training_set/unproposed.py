"""Outlining a contact of which the run drew no box, such as one that was added with a click."""

import numpy as np

from edge.core.config import ProposalSettings, Settings
from edge.core.frame import Frame
from edge.core.pose import Pose
from edge.core.results import Proposal
from edge.engines.cpu import CpuBackend
from edge.engines.roles import DENOISER, PROPOSER
from edge.mapping.contacts.outline import outline_in
from edge.mapping.contacts.sightings import Sighting
from edge.outputs.training_set.placing import ContactOutlines, MappedFrame
from edge.stages.propose import proposal
from edge.validation.choice import ready_stage

_FAINT = Settings(proposals=ProposalSettings(threshold=0.05, max_proposals=50))
_OFF_CENTRE = 0.35  # the furthest that the place may lie from a box's middle, in its sides
_MARGIN = 1.25  # by which a box is larger than its echo, as people and proposers draw it
_SEARCHES = 0.5, 0.7, 1.0, 1.4, 2.0, 3.0  # the sides of the squares in which an echo is sought, in sizes


class FaintProposer:
    """The bundled proposer at a low threshold. What it misses, it mostly still boxes, with a poor score."""

    def __init__(self) -> None:
        self._backend = CpuBackend(threads=2)
        self._denoise, self._propose = (
            ready_stage(self._backend, role, _FAINT) for role in (DENOISER, PROPOSER)
        )

    def __call__(self, frame: Frame) -> list[Proposal]:
        return self._propose(self._denoise(frame), self._denoise.resident)

    def close(self) -> None:
        self._backend.close()


def faint_outline(own: ContactOutlines, mapped: MappedFrame, proposals: list[Proposal]) -> np.ndarray | None:
    """On the map: that of the best proposal about the contact's place."""
    outlines = map(mapped.proposed_outline, proposals)
    return next((each for each in outlines if _is_about(own, mapped, each)), None)


def highlight_outline(own: ContactOutlines, mapped: MappedFrame) -> np.ndarray | None:
    """On the map: that of the highlight there, in the smallest square that holds it."""
    (centre,) = mapped.points(own.place(mapped.dive)[None])
    for side in (each * own.contact.size for each in _SEARCHES):
        square = proposal(1.0, np.array([centre - side / 2, centre + side / 2]), None)
        if found := outline_in(mapped.frame, Sighting(square, Pose(), side, 1.0, None, True)):
            points = mapped.polar.outline(
                mapped.polar.box_around(np.hstack([found.nears, found.fars]), found.bearings)
            )
            outline = mapped.on_map(points.mean(axis=0) + _MARGIN * (points - points.mean(axis=0)))
            if _is_about(own, mapped, outline):
                return outline
    return None


def _is_about(own: ContactOutlines, mapped: MappedFrame, outline: np.ndarray) -> bool:
    box, place = mapped.box(outline), mapped.box(own.place(mapped.dive)[None])[:2]
    return bool((np.abs(place - (box[:2] + box[2:]) / 2) <= _OFF_CENTRE * (box[2:] - box[:2])).all())
