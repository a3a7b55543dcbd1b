"""The gateway: it hears `run` as any subscriber does, and serves each distant client at that link's pace.

The map comes from the survey file, so the gateway holds none of it, and may start at any time.
"""

import logging
import sqlite3
import time
from contextlib import suppress
from pathlib import Path

import msgspec
import zmq
from msgspec.structs import replace

from edge.errors import UserError
from edge.mapping.database import Database
from edge.stopping import Stop
from edge.stream.controls import Request, SetSonar
from edge.stream.journal import changes
from edge.stream.messages import (
    RESULT_TOPICS,
    TOPICS,
    Acknowledgement,
    Delivery,
    Proposals,
    Status,
    decode,
    encode,
)
from edge.stream.sockets import connect
from edge.supervisor import Supervisor
from edge.tether.packets import VERSION, Hello, Item, Receipt, upward
from edge.tether.session import Session

MAX_CLIENTS = 32
_POLL_MS, _MAP_PERIOD = 50, 0.1
_DESK_PATIENCE_MS = 20
_GONE = 8.0  # seconds of silence from a client
_MOST_AT_ONCE = 64  # messages from one socket, so that a flood on it cannot starve the others


class Gateway:
    def __init__(self, results: zmq.Socket, clients: zmq.Socket, obeys: bool) -> None:
        """`results` is a SUB socket with no topics yet, and `clients` a ROUTER."""
        self._results, self._clients, self._obeys = results, clients, obeys
        self._desks: dict[str, zmq.Socket] = {}  # where `run` and `sonar` take requests, by path
        self._sessions: dict[bytes, Session] = {}
        self._topics: set[bytes] = set()
        self._status: Status | None = None
        self._survey: Database | None = None
        self._next_look = 0.0

    def serve(self, stop: Stop, supervisor: Supervisor) -> None:
        told = 0.0
        try:
            while not stop.requested:
                self._turn()
                if time.monotonic() - told > 1:
                    told = time.monotonic()
                    supervisor.progress(f"{len(self._sessions)} clients")
        finally:
            for desk in self._desks.values():
                desk.close(0)
            if self._survey:
                self._survey.close()

    def _turn(self) -> None:
        self._subscribe()
        readers = {
            self._results: self._from_run,
            self._clients: self._from_client,
        } | dict.fromkeys(self._desks.values(), self._from_desk)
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
            self._status = message
            self._call_desks({message.desk, *([message.sonar.desk] if message.sonar else [])})
        elif not self._status or getattr(message, "run", None) != self._status.run:
            return  # its status, which comes first, was missed
        if isinstance(message, Proposals):  # a thin link has no room for timings
            parts = encode(replace(message, stages_ms={}))
        for session in self._sessions.values():
            session.offer(Item(parts[0].decode(), 0, parts[1]))

    def _attach(self, status: Status) -> None:
        if self._survey:
            self._survey.close()
        self._survey = None
        for session in self._sessions.values():
            session.follow(status.run)
        try:
            self._survey = Database(Path(status.survey))
        except UserError as error:
            logging.warning("warning: %s. Start the gateway on the machine of `run`, as its user", error)

    def _call_desks(self, paths: set[str]) -> None:
        for path in self._desks.keys() - paths:
            self._desks.pop(path).close(0)
        for path in paths - self._desks.keys():
            self._desks[path] = desk = self._results.context.socket(zmq.DEALER)
            desk.immediate = True  # a request must not wait for a program that is not there
            with suppress(UserError):
                connect(desk, f"ipc://{path}", None)

    def _changes(self, topic: str, after: int, most: int) -> list[Item]:
        if not (self._survey and self._status):
            return []
        try:
            found = list(changes(self._survey, topic.encode(), after, most, self._status.stamp))
        except sqlite3.Error as error:
            logging.warning("warning: cannot read the survey: %s", error)
            self._survey = None
            return []
        return [Item(topic, revision, msgspec.msgpack.encode(message)) for revision, message in found]

    def _from_client(self, parts: list[bytes]) -> None:
        name, session = parts[0], self._sessions.get(parts[0])
        if not (said := upward(parts[-1])):
            return
        if session is None:
            if isinstance(said, Hello) and said.version == VERSION and len(self._sessions) < MAX_CLIENTS:
                self._sessions[name] = session = Session(said, self._changes)
                if self._status:
                    session.follow(self._status.run)
                    session.offer(Item("status", 0, msgspec.msgpack.encode(self._status)))
            return
        session.heard = time.monotonic()
        if isinstance(said, Hello):
            session.topics = set(said.topics)
        elif isinstance(said, Receipt):
            session.window.signed(said.packets, session.heard)
        elif refusal := self._pass_on(name, said):
            answer = Acknowledgement(
                run=self._status.run if self._status else "", number=said.number, refusal=refusal
            )
            self._from_desk([name, msgspec.msgpack.encode(answer)])

    def _pass_on(self, name: bytes, request: Request) -> str | None:
        if not self._obeys:
            return "beyond loopback, controls need a key"
        status, program = self._status, "`run`"
        path = status.desk if status and status.state != "stopped" else None
        if status and status.sonar and isinstance(request.control, SetSonar):
            path, program = status.sonar.desk, "`sonar`"
        if path is None or not self._desks[path].poll(_DESK_PATIENCE_MS, zmq.POLLOUT):
            return f"{program} is not running on the vehicle"
        self._desks[path].send_multipart([name, msgspec.msgpack.encode(request)])
        return None

    def _from_desk(self, parts: list[bytes]) -> None:
        if session := self._sessions.get(parts[0]):
            session.offer(Item("acknowledgement", 0, parts[-1]))
