"""Where the loop takes an operator's requests, which the gateway passes on, and answers them."""

from concurrent.futures import Future

import msgspec
import zmq

from edge.pipeline import Pipeline
from edge.stream.charting import Charting
from edge.stream.controls import Control, NewMosaic, SetProposals, SetSonar, waiting_requests
from edge.stream.messages import Acknowledgement, Stamp


class Desk:
    def __init__(self, socket: zmq.Socket, pipeline: Pipeline, charting: Charting) -> None:
        """`socket` is a ROUTER. A request's other parts come back with the answer."""
        self.socket, self._pipeline, self._charting = socket, pipeline, charting
        self._waiting: list[tuple[list[bytes], int, Future[str | None]]] = []
        self.endpoint = socket.get_string(zmq.LAST_ENDPOINT)

    def serve(self, stamp: Stamp) -> None:
        """It never waits."""
        for envelope, request in waiting_requests(self.socket):
            meant = request.run == stamp["run"]
            outcome = self._obey(request.control) if meant else _done("the vehicle has restarted since")
            self._waiting.append((envelope, request.number, outcome))
        for envelope, number, outcome in (finished := [each for each in self._waiting if each[2].done()]):
            answer = Acknowledgement(**stamp, number=number, refusal=outcome.result())
            self.socket.send_multipart([*envelope, msgspec.msgpack.encode(answer)])
        self._waiting = [each for each in self._waiting if each not in finished]

    def _obey(self, control: Control) -> Future[str | None]:
        if isinstance(control, SetSonar):
            return _done("the frames come from no live sonar")
        if isinstance(control, SetProposals):
            self._pipeline.propose.adjust(control.threshold, control.max_proposals)
            self._charting.set_threshold(self._pipeline.propose.settings.threshold)
            return _done(None)
        if isinstance(control, NewMosaic):
            self._pipeline.break_track()
        return self._charting.obey(control)


def _done(refusal: str | None) -> Future[str | None]:
    outcome: Future[str | None] = Future()
    outcome.set_result(refusal)
    return outcome
