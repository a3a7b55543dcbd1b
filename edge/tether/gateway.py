"""The gateway: it hears `run` as any subscriber does, and serves each distant client at that link's pace.

The map comes from the survey file, so the gateway holds none of it, and may start at any time.
"""

import time
from contextlib import suppress

import msgspec
import zmq
from msgspec.structs import replace

from edge.messages.controls import Request, SetSonar
from edge.messages.messages import (
    RESULT_TOPICS,
    TOPICS,
    Acknowledgement,
    Delivery,
    Proposals,
    SonarReport,
    Status,
    decode,
    encode,
)
from edge.stream.sockets import connect
from edge.tether.packets import VERSION, Hello, PacketItem, Receipt, upward
from edge.tether.session import Session
from edge.tether.sonar_listener import SonarListener
from edge.tether.survey_reader import SurveyReader
from edge.util.errors import UserError
from edge.util.sd_notify import SystemdNotifier
from edge.util.stopping import Stop

MAX_CLIENTS = 32
_POLL_MS, _MAP_PERIOD = 50, 0.1
_CONTROL_PATIENCE_MS = 20
_GONE = 8.0  # seconds of silence from a client
_KEPT_ANSWERS = 1024
_RUN_SILENT, _REPORT_PERIOD = 1.5, 0.5  # seconds
_MOST_AT_ONCE = 64  # messages from one socket, so that a flood on it cannot starve the others


class Gateway:
    """Passes results and the map on to each client, and their controls back to `run` and `sonar`."""

    def __init__(self, results: zmq.Socket, sonar: SonarListener, clients: zmq.Socket, obeys: bool) -> None:
        """`results` is a SUB socket with no topics yet, and `clients` a ROUTER."""
        self._results, self._sonar, self._clients, self._obeys = results, sonar, clients, obeys
        self._control_sockets: dict[str, zmq.Socket] = {}  # where `run` and `sonar` take requests, by path
        self._sessions: dict[bytes, Session] = {}
        self._topics: set[bytes] = set()
        self._status: Status | None = None
        self._survey: SurveyReader | None = None
        self._answers: dict[tuple[bytes, int], PacketItem] = {}  # by client and number, to send again
        self._next_look = self._next_report = 0.0
        self._run_heard, self._reporting = time.monotonic(), False

    def serve(self, stop: Stop, notifier: SystemdNotifier) -> None:
        told = 0.0
        try:
            while not stop.requested:
                self._turn()
                if time.monotonic() - told > 1:
                    told = time.monotonic()
                    notifier.progress(self._with_fault(f"{len(self._sessions)} clients"))
        finally:
            for socket in self._control_sockets.values():
                socket.close(0)
            if self._survey:
                self._survey.close()

    @property
    def _fault(self) -> str | None:
        return self._survey.fault if self._survey else None

    def _with_fault(self, words: str | None) -> str:
        return "; ".join(filter(None, [words, self._fault]))

    def _turn(self) -> None:
        self._subscribe()
        self._connect_control_sockets()
        readers = {
            self._results: self._from_run,
            self._sonar.socket: self._sonar.hear,
            self._clients: self._from_client,
        } | dict.fromkeys(self._control_sockets.values(), self._from_control_socket)
        zmq.select(list(readers), [], [], _POLL_MS / 1000)
        for socket, read in readers.items():
            for _ in range(_MOST_AT_ONCE):
                if socket.closed or not socket.poll(0):
                    break
                read(socket.recv_multipart())
        now = time.monotonic()
        self._sessions = {name: each for name, each in self._sessions.items() if now - each.heard < _GONE}
        if self._status and now >= self._next_look:
            self._next_look = now + _MAP_PERIOD
            for session in self._sessions.values():
                session.follow(self._status.run)
        if now >= self._next_report:
            self._next_report = now + _REPORT_PERIOD
            self._report_sonar()
        for name, session in self._sessions.items():
            for packet in session.packets():
                self._clients.send_multipart([name, packet])

    def _subscribe(self) -> None:
        """`run` makes pictures only while they are subscribed to."""
        wanted = {topic.encode() for session in self._sessions.values() for topic in session.topics}
        live = {topic for topic in wanted & TOPICS.keys() if TOPICS[topic].delivery is not Delivery.MAP}
        topics = live | {b"status"}
        for topic in topics ^ self._topics:
            (self._results.subscribe if topic in topics else self._results.unsubscribe)(topic)
        self._topics = topics

    def _from_run(self, parts: list[bytes]) -> None:
        try:
            message = decode(parts, RESULT_TOPICS)
        except ValueError:
            return
        if isinstance(message, Status):
            if not self._status or message.run != self._status.run:
                self._attach(message)
            self._status, self._run_heard = message, time.monotonic()
            if self._fault:
                parts = encode(replace(message, fault=self._with_fault(message.fault)))
        elif not self._status or getattr(message, "run", None) != self._status.run:
            return  # its status, which comes first, was missed
        if isinstance(message, Proposals):  # a thin link has no room for timings
            parts = encode(replace(message, stages_ms={}))
        for session in self._sessions.values():
            session.offer(PacketItem(parts[0].decode(), 0, parts[1]))

    def _attach(self, status: Status) -> None:
        if self._survey:
            self._survey.close()
        self._survey = SurveyReader(status.survey)
        for session in self._sessions.values():
            session.follow(status.run)
        if status.frames_from:
            self._sonar.listen_to(status.frames_from)

    def _report_sonar(self) -> None:
        """So that the sonar can be taken and let go while `run`, whose status tells of it, is not there."""
        sonar = self._sonar.status if time.monotonic() - self._run_heard > _RUN_SILENT else None
        if sonar or self._reporting:
            report = SonarReport(run=self._status.run if self._status else "", sonar=sonar)
            for session in self._sessions.values():
                session.offer(PacketItem("sonar", 0, msgspec.msgpack.encode(report)))
        self._reporting = sonar is not None

    @property
    def _sonar_control_path(self) -> str | None:
        sonar = self._sonar.status or (self._status.sonar if self._status else None)
        return sonar.control_socket if sonar else None

    def _connect_control_sockets(self) -> None:
        run_path = self._status.control_socket if self._status else None
        paths = {path for path in (run_path, self._sonar_control_path) if path}
        for path in self._control_sockets.keys() - paths:
            self._control_sockets.pop(path).close(0)
        for path in paths - self._control_sockets.keys():
            self._control_sockets[path] = socket = self._results.context.socket(zmq.DEALER)
            socket.immediate = True  # a request must not wait for a program that is not there
            with suppress(UserError):
                connect(socket, f"ipc://{path}", None)

    def _changes(self, topic: str, after: int, most: int) -> list[PacketItem]:
        if not (self._survey and self._status):
            return []
        found = self._survey.changes(topic, after, most, self._status.stamp)
        return [PacketItem(topic, revision, msgspec.msgpack.encode(message)) for revision, message in found]

    def _from_client(self, parts: list[bytes]) -> None:
        name, session = parts[0], self._sessions.get(parts[0])
        if not (said := upward(parts[-1])):
            return
        if session is None:
            if isinstance(said, Hello) and said.version == VERSION and len(self._sessions) < MAX_CLIENTS:
                self._welcome(name, said)
            return
        session.heard = time.monotonic()
        if isinstance(said, Hello):
            session.topics = set(said.topics)
        elif isinstance(said, Receipt):
            session.window.signed(said.packets, session.heard)
        elif refusal := self._pass_on(session.client, said):
            run = self._status.run if self._status else ""
            answer = Acknowledgement(run=run, number=said.number, refusal=refusal)
            self._from_control_socket([session.client, msgspec.msgpack.encode(answer)])

    def _welcome(self, name: bytes, hello: Hello) -> None:
        self._sessions[name] = session = Session(hello, hello.client.encode() or name, self._changes)
        if self._status:
            session.follow(self._status.run)
            session.offer(PacketItem("status", 0, msgspec.msgpack.encode(self._status)))
        for answer in filter(None, (self._answers.get((session.client, each)) for each in hello.awaited)):
            session.offer(answer)

    def _pass_on(self, client: bytes, request: Request) -> str | None:
        if not self._obeys:
            return "beyond loopback, controls need a key"
        path = self._status.control_socket if self._status and self._status.state != "stopped" else None
        program = "`run`"
        if isinstance(request.control, SetSonar) and (self._sonar_control_path or not path):
            path, program = self._sonar_control_path, "`sonar`"
        self._connect_control_sockets()
        if path is None or not self._control_sockets[path].poll(_CONTROL_PATIENCE_MS, zmq.POLLOUT):
            return f"{program} is not running on the vehicle"
        self._control_sockets[path].send_multipart([client, msgspec.msgpack.encode(request)])
        return None

    def _from_control_socket(self, parts: list[bytes]) -> None:
        client, number = parts[0], msgspec.msgpack.decode(parts[-1], type=Acknowledgement).number
        self._answers[client, number] = answer = PacketItem("acknowledgement", 0, parts[-1])
        if len(self._answers) > _KEPT_ANSWERS:
            del self._answers[next(iter(self._answers))]
        for session in self._sessions.values():
            if session.client == client:
                session.offer(answer)
