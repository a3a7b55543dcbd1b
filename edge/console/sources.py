"""What the console can show: a dive, through its gateway, or a finished survey, from its folder."""

import shutil
import sqlite3
import time
from collections import deque
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from edge.client import Client
from edge.console.playback import Playback
from edge.core.config import Settings
from edge.core.placement import Placement
from edge.mapping.contact_store import ContactStore
from edge.mapping.survey_file import NAME, SurveyFile
from edge.mapping.survey_file.database import is_read_only
from edge.messages.controls import ContactControl, Control
from edge.messages.messages import TOPICS, Acknowledgement, Delivery, Proposals, Result, Stamp
from edge.messages.replica import Replica
from edge.outputs.lock import FolderLock
from edge.outputs.ownership import are_outdated
from edge.tether.journal import changes
from edge.util.errors import UserError

_ALWAYS = ["status", "sonar", "proposals", "contacts", "track", "coverage", "mosaic"]
_BATCH = 64
_ASSUMED = "The scale was assumed, so no length here is a measurement"


class LiveDive(Client):
    """A dive, as its gateway tells it."""

    read_only = False

    def __init__(self, endpoint: str, key: str | None) -> None:
        super().__init__(endpoint, [*_ALWAYS, "preview"], gateway=True, key=key)
        self.title = self.identity = endpoint
        self.placements: dict[int, Placement] = {}  # by segment, as each was when the sonar last was in it
        self.notices: list[str] = []

    def receive(self, timeout: float) -> Result | None:
        run, message = self.map.run, super().receive(timeout)
        if self.map.run != run:
            self.placements = {}
        if isinstance(message, Proposals):
            self.notices = [_ASSUMED] if message.result.assumed_metres_per_px else []
            if (pose := message.result.pose) and pose.latitude is not None:
                assert pose.longitude is not None and pose.heading_deg is not None
                sonar = Placement(pose.latitude, pose.longitude, pose.heading_deg)
                self.placements[pose.segment] = sonar @ pose.pose.inverse()
            elif pose:
                self.placements.pop(pose.segment, None)
        return message

    def show(self, view: str) -> None:
        """Only one kind of picture at a time crosses the tether."""
        self.subscribe([*_ALWAYS, view] if view != "none" else _ALWAYS)


class FinishedSurvey:
    """A survey on the disk, told as a dive would be. Looking at a whole one changes nothing."""

    placements: dict[int, Placement]

    def __init__(self, path: Path) -> None:
        self.folder = path.parent if path.name == NAME else path
        if not (self.folder / NAME).is_file():
            raise UserError(f"{path} is no folder with a {NAME}, nor an endpoint like tcp://127.0.0.1:5602")
        self.title, self.identity = self.folder.resolve().name, str(self.folder.resolve())
        self.read_only, self.map = is_read_only(self.folder / NAME), Replica()
        self._resources = ExitStack()
        if not self.read_only:
            self._resources.enter_context(closing(FolderLock(self.folder)))
        self.playback = self._resources.enter_context(closing(Playback(self.folder)))
        self._file = SurveyFile(self.folder / NAME)
        self._store: ContactStore | None = None  # once the file has been opened for writing
        if self._file.cut_short:
            self._finish_tiles()
        self.notices = _notices(self._file, self.read_only)
        self._note_placements()
        self._numbers = count(1)
        self._stamp = Stamp(run=str(time.time()), index=None, time=None, arrival=None)
        self._revisions = {
            topic.decode(): 0 for topic, declared in TOPICS.items() if declared.delivery is Delivery.MAP
        }
        self._waiting: deque[Result] = deque()
        self._opened_at = self._file.revision

    def receive(self, timeout: float) -> Result | None:
        for topic, after in self._revisions.items() if not self._waiting else ():
            most = _BATCH if topic == "mosaic" else -1  # the list of contacts need not wait for the tiles
            for revision, message in changes(self._file, topic, after, most, self._stamp):
                self._revisions[topic] = revision
                self._waiting.extend(filter(None, [self.map.update(message)]))
        if not self._waiting:
            time.sleep(timeout)
        return self._waiting.popleft() if self._waiting else None

    def send(self, control: Control) -> int:
        refusal: str | None = "this survey is finished"
        if isinstance(control, ContactControl):
            try:
                refusal = self._writable().obey(control)
            except (sqlite3.Error, UserError) as error:
                self._file.roll_back()
                refusal = f"it cannot be saved: {error}"
        number = next(self._numbers)
        self._waiting.append(Acknowledgement(**self._stamp, number=number, refusal=refusal))
        return number

    def apply(self, settings: Settings, segment: int | None = None) -> None:
        """Store whatever the settings give of a position and of the report."""
        from edge.outputs.late_settings import apply_settings, has_late_settings

        if has_late_settings(settings):
            self._writable()
            apply_settings(self._file, settings, segment)
            self._note_placements()

    def report(self) -> bytes:
        """Brings the folder's files up to date. An archive's report is given as it is."""
        from edge.outputs.results import write_results

        if not self.read_only:
            self._writable()
            write_results(self.folder)
            self._opened_at = self._file.revision
            self._note_placements()
        return (self.folder / "report.html").read_bytes()

    def close(self) -> None:
        with self._resources:
            try:
                has_changed = self._file.revision != self._opened_at
                if not self.read_only and (has_changed or are_outdated(self.folder, self._file)):
                    self.report()
            finally:
                self._file.close()

    def _finish_tiles(self) -> None:
        """A run that was cut short may not have drawn them all. An archive's are drawn in a copy."""
        from edge.mapping.survey import Survey  # it loads the kernels, which are seldom needed

        folder = self.folder
        if self.read_only:
            folder = Path(self._resources.enter_context(TemporaryDirectory(prefix="aris-edge-")))
            for file in filter(Path.exists, (self.folder / NAME, self.folder / f"{NAME}-wal")):
                shutil.copyfile(file, folder / file.name)
        Survey(folder / NAME, threshold=0).close()
        self._file.close()
        self._file = SurveyFile(folder / NAME)

    def _note_placements(self) -> None:
        fits = self._file.earth_fits()
        self.placements = {segment: fit.placement for segment, fit in fits.items() if fit.placement}

    def _writable(self) -> ContactStore:
        if self.read_only:
            raise UserError(f"{self.folder} is read-only. Copy it to a place where you can write")
        if not self._store:
            read, self._file = self._file, SurveyFile(self.folder / NAME, "write")
            self._store = ContactStore(self._file)
            read.close()
        return self._store


def _notices(file: SurveyFile, read_only: bool) -> list[str]:
    """What a reviewer must know of a survey before trusting it."""
    holds = {
        "This survey is simulated": file.run_info.is_simulated,
        _ASSUMED: file.assumed_metres_per_px,
        "The run was cut short, so this is only what it had saved": file.is_incomplete,
        "The folder is read-only, so nothing can be changed": read_only,
    }
    return [words for words, is_so in holds.items() if is_so]
