"""What the console can show: a dive, through its gateway, or a finished survey, from its folder."""

import sqlite3
import time
from collections import deque
from itertools import count
from pathlib import Path

from edge.client import Client
from edge.mapping.contact_store import ContactStore
from edge.mapping.survey_file import NAME, SurveyFile
from edge.messages.controls import AddContact, Control, EditContact
from edge.messages.messages import TOPICS, Acknowledgement, Delivery, Result, Stamp
from edge.messages.replica import Replica
from edge.outputs.lock import FolderLock
from edge.outputs.ownership import are_outdated
from edge.tether.journal import changes
from edge.util.errors import UserError

_ALWAYS = ["status", "sonar", "proposals", "contacts", "track", "mosaic"]
_BATCH = 64


class LiveDive(Client):
    """A dive, as its gateway tells it."""

    def __init__(self, endpoint: str, key: str | None) -> None:
        super().__init__(endpoint, [*_ALWAYS, "preview"], gateway=True, key=key)
        self.title = endpoint

    def show(self, view: str) -> None:
        """Only one kind of picture at a time crosses the tether."""
        self.subscribe([*_ALWAYS, view] if view != "none" else _ALWAYS)


class FinishedSurvey:
    """A survey on the disk, told as a dive would be. Looking at a whole one changes nothing."""

    def __init__(self, path: Path) -> None:
        self.folder = path.parent if path.name == NAME else path
        if not (self.folder / NAME).is_file():
            raise UserError(f"{path} is no folder with a {NAME}, nor an endpoint like tcp://127.0.0.1:5602")
        self.title, self.map = self.folder.resolve().name, Replica()
        self._lock, self._file = FolderLock(self.folder), SurveyFile(self.folder / NAME)
        self._store: ContactStore | None = None  # once the file has been opened for writing
        if self._file.cut_short:  # so some of its tiles may not have been drawn
            from edge.mapping.survey import Survey  # it loads the kernels, which are seldom needed

            Survey(self.folder / NAME, threshold=0).close()
            self._writable()
        self._numbers = count(1)
        self._stamp = Stamp(run=str(time.time()), index=None, time=None, arrival=None)
        self._revisions = {
            topic.decode(): 0 for topic, declared in TOPICS.items() if declared.delivery is Delivery.MAP
        }
        self._waiting: deque[Result] = deque()
        self._opened_at = self._file.revision

    def receive(self, timeout: float) -> Result | None:
        for topic, after in self._revisions.items() if not self._waiting else ():
            for revision, message in changes(self._file, topic, after, _BATCH, self._stamp):
                self._revisions[topic] = revision
                self._waiting.extend(filter(None, [self.map.update(message)]))
        if not self._waiting:
            time.sleep(timeout)
        return self._waiting.popleft() if self._waiting else None

    def send(self, control: Control) -> int:
        refusal: str | None = "this survey is finished"
        if isinstance(control, AddContact | EditContact):
            try:
                refusal = self._writable().obey(control)
            except (sqlite3.Error, UserError) as error:
                refusal = f"cannot save it: {error}"
        number = next(self._numbers)
        self._waiting.append(Acknowledgement(**self._stamp, number=number, refusal=refusal))
        return number

    def report(self) -> bytes:
        """Brings the folder's files up to date."""
        from edge.outputs.results import write_results

        self._writable()
        write_results(self.folder)
        return (self.folder / "report.html").read_bytes()

    def close(self) -> None:
        try:
            if self._file.revision != self._opened_at or are_outdated(self.folder, self._file):
                self.report()
        finally:
            self._file.close()
            self._lock.close()

    def _writable(self) -> ContactStore:
        if not self._store:
            read, self._file = self._file, SurveyFile(self.folder / NAME, "write")
            self._store = ContactStore(self._file)
            read.close()
        return self._store
