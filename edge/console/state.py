"""The console's state, which is all that the page shows."""

import time
import zlib
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from itertools import takewhile
from queue import Empty, SimpleQueue
from typing import Any

from msgspec.structs import asdict

from edge.console.sources import FinishedSurvey, LiveDive
from edge.console.zoom_levels import ZoomLevels, counts_zoomed_out
from edge.core.results import Contact
from edge.core.tiles import TileKey, decoded, square_at, zoomed_out
from edge.mapping.edits import Edit, edited
from edge.messages.controls import AddContact, Control, MoveContact, SetSonar
from edge.messages.messages import (
    RESULT_TOPICS,
    Acknowledgement,
    ContactUpdate,
    FanJpeg,
    MapSquare,
    Proposals,
    Result,
    SonarReport,
    SonarStatus,
    Status,
    Tile,
    Track,
)
from edge.outputs.contacts_file import contacts_csv
from edge.util.utc import utc

_POLL, _NEXT_CALL, _MOST_A_TURN = 0.01, 0.002, 0.05  # seconds
_SILENT = 2.5  # seconds without a message, after which a control would only wait, and come as a surprise
_NEAR_MOSAIC = 64  # the side of a square about a contact, in the mosaic's pixels, that must hold some of it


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
        self._heard: float | None = None
        self._start(None)

    def ask(self, call: Callable[[], Any], patience: float | None = None) -> Any:
        """From any other thread: have the owning thread run `call`, and return what it gives."""
        self._calls.put((call, outcome := Future[Any]()))
        return outcome.result(patience)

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
        layers = {
            layer: [(*key, own[key].metres_per_px if key in own else None) for key in keys(layer)]
            for layer, own in self._layers().items()
        }
        return {
            "title": self.source.title,
            "identity": self.source.identity,
            "read_only": self.source.read_only,
            "notices": self.source.notices,
            "headings": {segment: each.heading for segment, each in self.source.placements.items()},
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
            "contacts": [(number, each and _for_page(each)) for number, each in contacts.items()],
            "track": [replica.track[part] for part in keys("track") if part in replica.track],
            **layers,
        }

    def tile(self, layer: str, level: int, key: TileKey) -> bytes | None:
        return self._zoom_levels[layer].png(self._layers()[layer], level, key)

    def contacts_csv(self, on_their_way: dict[int, Edit]) -> bytes:
        """With the operator's edits that the map does not show yet."""
        contacts = sorted(self.source.map.contacts.items())
        return contacts_csv(
            edited(each, [on_their_way[number]]) if number in on_their_way else each
            for number, each in contacts
        )

    def show(self, view: str) -> None:
        if isinstance(self.source, LiveDive) and view != self._view:
            self.source.show(view)
            self._view, self.picture = view, None

    def send(self, control: Control, run: str) -> Future[str | None]:
        """Send a control, whose refusal, if any, comes later. `run` is the one that the page was showing."""
        answer: Future[str | None] = Future()
        if refusal := self._obstacle(control, run):
            answer.set_result(refusal)
        else:
            self._answers[self.source.send(control)] = answer
        return answer

    def _obstacle(self, control: Control, run: str) -> str | None:
        is_live = isinstance(self.source, LiveDive)
        if is_live and self._heard is None:
            return "nothing has come from the vehicle yet"
        if is_live and self._heard and (silence := time.monotonic() - self._heard) > _SILENT:
            return f"nothing has come from the vehicle for {silence:.0f} s"
        if run != (self._run or "") and not isinstance(control, SetSonar):
            return f"the {'vehicle' if is_live else 'console'} has restarted since"
        if isinstance(control, AddContact):
            return self._off_mosaic(control.segment, control.x, control.y)
        if isinstance(control, MoveContact) and (contact := self.source.map.contacts.get(control.contact)):
            return self._off_mosaic(contact.segment, control.x, control.y)
        return None

    def _off_mosaic(self, segment: int, x: float, y: float) -> str | None:
        own = (tile for key, tile in self.source.map.tiles.items() if key.segment == segment)
        if tile := next(own, None):
            place = -x / tile.metres_per_px, -y / tile.metres_per_px
            if square_at(
                lambda key: decoded(self.tile("tiles", 0, key)), segment, *place, _NEAR_MOSAIC
            ).any():
                return None
        return "that place is off the mosaic"

    def _layers(self) -> dict[str, Mapping[TileKey, MapSquare]]:
        return {"tiles": self.source.map.tiles, "coverage": self.source.map.coverage}

    def _start(self, run: str | None) -> None:
        self._run = run
        self._status: Status | None = None
        self._latest: Proposals | None = None
        self.picture = None
        self._changed: dict[tuple[str, Any], int] = {}  # the revision at which each last changed, in order
        self._zoom_levels = {"tiles": ZoomLevels(zoomed_out), "coverage": ZoomLevels(counts_zoomed_out)}

    def _note(self, message: Result) -> None:
        self._heard = time.monotonic()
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
        elif isinstance(message, MapSquare):
            layer = "tiles" if isinstance(message, Tile) else "coverage"
            self._change(layer, key := TileKey(message.segment, message.row, message.column))
            self._zoom_levels[layer].note_change(key)

    def _change(self, kind: str, key: object) -> None:
        self._revision += 1
        self._changed.pop((kind, key), None)
        self._changed[kind, key] = self._revision


def _for_page(contact: Contact) -> dict[str, Any]:
    """Its chip is fetched apart, whenever that number changes."""
    chip = zlib.crc32(contact.chip)
    return asdict(contact) | {"chip": chip, "utc": utc(contact.first_time) if contact.sightings else None}
