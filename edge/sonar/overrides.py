"""Keeping what the operator has told the sonar through a crash of its process.

Without this, a restart would undo their range window, and seize a sonar that they had let a pilot have.
"""

import logging
from contextlib import suppress
from typing import Literal

import msgspec
from msgspec.structs import replace

from edge.engines.cache import cache_folder, digest
from edge.messages.controls import SetSonar, given_fields
from edge.sonar.link import SonarLink
from edge.util.atomic import write_atomically
from edge.util.boot import boot_id

_log = logging.getLogger(__name__)


class _Stored(msgspec.Struct):
    format: Literal[1]
    boot: str
    control: SetSonar


class Overrides:
    """Passes the operator's controls to the sonar, and stores them to apply again after a crash.

    They end with a clean stop, a reboot, or a change of the settings under `[sonar]`.
    """

    def __init__(self, link: SonarLink) -> None:
        self._link, self._control = link, SetSonar()
        self._path = cache_folder().with_name(f"sonar-{digest(msgspec.json.encode(link.settings))[:16]}.json")
        with suppress(OSError, msgspec.DecodeError):
            if (stored := msgspec.json.decode(self._path.read_bytes(), type=_Stored)).boot == boot_id():
                self._control = stored.control
                link.obey(replace(stored.control, in_control=True))
                link.obey(SetSonar(in_control=stored.control.in_control))

    def obey(self, control: SetSonar) -> str | None:
        """Apply and store a control, or return why it cannot be applied."""
        if refusal := self._link.obey(control):
            return refusal
        self._control = replace(self._control, **given_fields(control))
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self._path, msgspec.json.encode(_Stored(1, boot_id(), self._control)))
        except OSError as error:  # a full disk must not keep the operator from the sonar
            _log.warning("the sonar's new settings would not outlast a crash: %s", error.strerror)
        return None

    def forget(self) -> None:
        with suppress(OSError):
            self._path.unlink()
