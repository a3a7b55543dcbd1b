"""The console's state, which is all that the page shows."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from itertools import takewhile
from queue import Empty, SimpleQueue
from typing import Any

from msgspec.structs import asdict

from edge.console.sources import FinishedSurvey, LiveDive
from edge.core.tiles import ZOOM_LEVELS, TileKey, decoded, png, zoomed_out
from edge.messages.controls import Control, SetSonar
from edge.messages.messages import (
    RESULT_TOPICS,
    Acknowledgement,
    ContactUpdate,
    FanJpeg,
    Proposals,
    Result,
    SonarReport,
    SonarStatus,
    Status,
    Tile,
    Track,
)
from edge.outputs.contacts_file import contacts_csv

_POLL, _NEXT_CALL, _MOST_A_TURN = 0.01, 0.002, 0.05  # seconds


class ConsoleState:
    """Follows a live dive or a finished survey, and tells the page what has changed.

    One thread keeps it and owns its source. The server's threads reach it through `ask`.
    """

    picture: FanJpeg | None

    def __init__(self, source: LiveDive | FinishedSurvey) -> None:
        self.source = source
        self._calls: SimpleQueue[tuple[Callable[[], Any], Future]] = SimpleQueue()
        self._answers: dict[int, Future[str | None]] = {}
        self._revision, self._view = 0, "preview"
        self._sonar: SonarStatus | None = None  # from `run`, or from the gateway while that is not there
        self._start(None)

    def ask(self, call: Callable[[], Any]) -> Any:
        """From any other thread: have the owning thread run `call`, and return what it gives."""
        self._calls.put((call, outcome := Future[Any]()))
        return outcome.result()

    def turn(self) -> None:
        deadline = time.monotonic() + _MOST_A_TURN
        message = self.source.receive(_POLL if self._calls.empty() else 0)
        while message:
            self._note(message)
            message = self.source.receive(0) if time.monotonic() < deadline else None
        # A page asks for its tiles one after another, so the next is waited for a moment.
        deadline, patience = time.monotonic() + _MOST_A_TURN, 0.0
        while time.monotonic() < deadline:
            try:
                (call, outcome), patience = self._calls.get(timeout=patience), _NEXT_CALL
            except Empty:
                return
            try:
                outcome.set_result(call())
            except Exception as error:  # it is raised again in the thread that asked
                outcome.set_exception(error)

    def changes(self, run: str, after: int) -> dict[str, Any]:
        """What a page needs that has seen this run up to that revision."""
        replica, status, latest = self.source.map, self._status, self._latest
        after = after if run == self._run and after <= self._revision else 0
        changed = list(takewhile(lambda each: each[1] > after, reversed(self._changed.items())))

        def keys(kind: str) -> list:
            return [key for (own, key), _ in changed if own == kind]

        contacts = {number: replica.contacts.get(number) for number in keys("contact")}
        tiles = {key: replica.tiles.get(key) for key in keys("tile")}
        return {
            "title": self.source.title,
            "live": isinstance(self.source, LiveDive),
            "run": self._run or "",
            "revision": self._revision,
            "restarts": replica.restarts,
            "view": self._view,
            "status": status,
            "sonar": self._sonar,
            "result": latest and latest.result,
            "picture": self.picture and asdict(self.picture) | {"jpeg": None},
            "ages": {
                name: self.source.age(each)
                for name, each in (("status", status), ("result", latest), ("picture", self.picture))
                if each and isinstance(self.source, LiveDive)
            },
            "contacts": [
                (number, each and asdict(each) | {"chip": hash(each.chip) % 2**31})
                for number, each in contacts.items()
            ],
            "track": [replica.track[part] for part in keys("track") if part in replica.track],
            "tiles": [(*key, tile.metres_per_px if tile else None) for key, tile in tiles.items()],
        }

    def tile(self, level: int, key: TileKey) -> bytes | None:
        if level == 0:
            return tile.png if (tile := self.source.map.tiles.get(key)) else None
        if (level, key) in self._zoomed and self._zoomed[level, key] is None:
            image = zoomed_out(key, lambda below: decoded(self.tile(level - 1, below)))
            self._zoomed[level, key] = png(image)
        return self._zoomed.get((level, key))

    def contacts_csv(self) -> bytes:
        return contacts_csv(contact for _, contact in sorted(self.source.map.contacts.items()))

    def show(self, view: str) -> None:
        if isinstance(self.source, LiveDive) and view != self._view:
            self.source.show(view)
            self._view, self.picture = view, None

    def send(self, control: Control, run: str) -> Future[str | None]:
        """Send a control, whose refusal, if any, comes later. `run` is the one that the page was showing."""
        answer: Future[str | None] = Future()
        if run != (self._run or "") and not isinstance(control, SetSonar):
            answer.set_result("the vehicle has restarted since")
        else:
            self._answers[self.source.send(control)] = answer
        return answer

    def _start(self, run: str | None) -> None:
        self._run = run
        self._status: Status | None = None
        self._latest: Proposals | None = None
        self.picture = None
        self._changed: dict[tuple[str, Any], int] = {}  # the revision at which each last changed, in order
        self._zoomed: dict[tuple[int, TileKey], bytes | None] = {}  # None until it is next asked for

    def _note(self, message: Result) -> None:
        if isinstance(message, Acknowledgement):
            if answer := self._answers.pop(message.number, None):
                answer.set_result(message.refusal)
            return
        if isinstance(message, Status | SonarReport):
            self._sonar = message.sonar
        if isinstance(message, SonarReport):
            return
        if message.run != self._run:
            self._start(message.run)
        if isinstance(message, Status):
            self._status = message
        elif isinstance(message, Proposals):
            self._latest = message
        elif isinstance(message, FanJpeg):
            if isinstance(message, RESULT_TOPICS.get(self._view.encode(), ())):
                self.picture = message
        elif isinstance(message, Track):
            self._change("track", message.part)
        elif isinstance(message, ContactUpdate):
            for number in (message.contact.id, *message.contact.absorbed):
                self._change("contact", number)
        elif isinstance(message, Tile):
            self._change("tile", key := TileKey(message.segment, message.row, message.column))
            for level in range(1, ZOOM_LEVELS):
                key = key.parent
                self._zoomed[level, key] = None

    def _change(self, kind: str, key: object) -> None:
        self._revision += 1
        self._changed.pop((kind, key), None)
        self._changed[kind, key] = self._revision
