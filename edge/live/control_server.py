"""Where the loop takes an operator's requests, which the gateway passes on, and answers them."""

import math
import time
from concurrent.futures import Future
from typing import NamedTuple

from edge.engines import done_now
from edge.live.map_client import MapClient
from edge.messages.controls import NewMosaic, Request, SetProposals, SetSonar
from edge.messages.messages import Acknowledgement, Stamp
from edge.pipeline import Pipeline
from edge.stream.requests import RequestSocket

_SAVING = 1.0  # seconds that the answer to a setting waits for the map to save it


class _Waiting(NamedTuple):
    envelope: list[bytes]
    number: int
    outcome: Future[str | None]
    deadline: float  # finite for what has been obeyed already, whatever the map says


class ControlServer:
    """Hands each request to the pipeline or the map, and answers it once that is done."""

    def __init__(self, requests: RequestSocket, pipeline: Pipeline, map_client: MapClient) -> None:
        self.requests, self._pipeline, self._map_client = requests, pipeline, map_client
        self._waiting: list[_Waiting] = []

    def serve(self, stamp: Stamp) -> None:
        """It never waits."""
        for envelope, request in self.requests.waiting():
            self._waiting.append(_Waiting(envelope, request.number, *self._obey(request, stamp["run"])))
        finished = [each for each in self._waiting if each.outcome.done() or time.monotonic() > each.deadline]
        for envelope, number, outcome, deadline in finished:
            refusal = outcome.result() if math.isinf(deadline) else None
            self.requests.answer(envelope, Acknowledgement(**stamp, number=number, refusal=refusal))
        self._waiting = [each for each in self._waiting if each not in finished]

    def _obey(self, request: Request, run: str) -> tuple[Future[str | None], float]:
        if request.run != run:
            return done_now(lambda: "the vehicle has restarted since"), math.inf
        if isinstance(control := request.control, SetSonar):
            return done_now(lambda: "the frames come from no live sonar"), math.inf
        if isinstance(control, SetProposals):
            self._pipeline.propose.adjust(control.threshold, control.max_proposals)
            return self._map_client.adjust(control), time.monotonic() + _SAVING
        if isinstance(control, NewMosaic) and not self._map_client.fault:
            self._pipeline.break_track()
        return self._map_client.order(control), math.inf
