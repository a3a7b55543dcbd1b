"""The gateway's reading of the survey file. After an error it says so, opens the file anew, and goes on."""

import logging
import sqlite3
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from edge.mapping.survey_file import SurveyFile
from edge.messages.messages import Result, Stamp
from edge.tether.journal import changes
from edge.util.errors import UserError

_log = logging.getLogger(__name__)
_RETRY, _SHOWN = 0.5, 3.0  # seconds after an error: until that topic is read again, and that it is a fault


class SurveyReader:
    """Gives the gateway the map's changes, or a fault that says why it cannot."""

    def __init__(self, path: str) -> None:
        self._path, self._error = Path(path), ""
        self._survey: SurveyFile | None = None
        self._failed: dict[str, float] = {}  # by topic, so that damage to one table holds up no other
        with suppress(UserError):  # opened now, it can still be read once `run` has deleted a temporary one
            self._survey = SurveyFile(self._path)

    @property
    def fault(self) -> str | None:
        if any(time.monotonic() - when < _SHOWN for when in self._failed.values()):
            return f"the gateway cannot read the map: {self._error}"
        return None

    def changes(self, topic: str, after: int, most: int, stamp: Stamp) -> list[tuple[int, Result]]:
        if topic in self._failed and time.monotonic() - self._failed[topic] < _RETRY:
            return []
        try:
            self._survey = self._survey or SurveyFile(self._path)
            return changes(self._survey, topic, after, most, stamp)
        except UserError as error:
            self._fail(topic, f"{error}. It must run on the machine of `run`, as its user")
        except (sqlite3.Error, msgspec.DecodeError) as error:
            self._fail(topic, str(error))
        return []

    def close(self) -> None:
        if self._survey:
            self._survey.close()
        self._survey = None

    def _fail(self, topic: str, error: str) -> None:
        is_news, self._error, self._failed[topic] = not self.fault, error, time.monotonic()
        self.close()
        if is_news:
            _log.warning("%s", self.fault)
