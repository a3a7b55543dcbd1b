"""Finding the sonar, taking and giving up control, and getting its frames, through reboots and cuts."""

import time
from contextlib import suppress

from msgspec.structs import replace

from edge.core.config import SonarSettings
from edge.core.frame import Frame
from edge.messages.controls import SetSonar, given_fields
from edge.messages.messages import SonarState
from edge.sonar.acoustics import acoustics_for, window_of
from edge.sonar.assembler import Assembler
from edge.sonar.cabling import missing_address
from edge.sonar.controller import Controller
from edge.sonar.network import CENSUS, Beacons, DiscoveredSonar, join_group, listening, waiting

_SILENT, _REDIAL = 2.5, 6.0  # seconds without a frame. The slowest sonar sends one a second.
_RETRY = 0.5
_HOT_MARGIN = 5.0  # degrees under the temperature at which it shuts down


class SonarLink:
    """The vehicle's connection to one sonar, which `turn` keeps up and reads frames from."""

    def __init__(self, settings: SonarSettings) -> None:
        self.settings, self.assembler = settings, Assembler()
        self.sonar: DiscoveredSonar | None = None
        self.beacons = Beacons(settings)
        port = settings.multicast_port if settings.multicast else 0
        self.receiver = listening(settings.multicast or self.beacons.host, port)
        self._controller: Controller | None = None
        self._released, self._rivals, self._joined = False, 0, ""
        self._trouble: str | None = None
        self._started, self._tried, self._last_frame = time.monotonic(), 0.0, -_REDIAL

    def turn(self) -> list[Frame]:
        """Do whatever is due, and return the frames that have come."""
        self._find()
        now, sonar, settings = time.monotonic(), self.sonar, self.settings
        for packet, sender in waiting(self.receiver):
            if sonar and sender == sonar.address:
                self.assembler.add(packet, now)
            else:
                self.assembler.foreign += sonar is not None
        frames = self.assembler.frames(now)
        self._last_frame = now if frames else self._last_frame
        try:
            if sonar and settings.multicast and self._joined != sonar.address:
                join_group(self.receiver, settings.multicast, sonar.address)
                self._joined = sonar.address
            self._command(frames, now)
        except OSError as error:
            self._hang_up(f"the connection failed: {error.strerror or error}")
        except ValueError as error:
            self._hang_up(f"the settings do not suit this sonar: {error}")
        return frames

    def obey(self, control: SetSonar) -> str | None:
        """Apply the operator's control, or change nothing and return why it cannot be applied."""
        changes = given_fields(control)
        if not self.settings.control:
            return "the vehicle's settings do not let it control the sonar"
        if not changes.pop("in_control", self.in_control) and changes:
            return "the vehicle is not in control of a sonar"
        try:
            settings = replace(self.settings, **changes)
            if changes and self._controller:
                self._controller.apply(settings)
            elif changes and self.sonar:
                acoustics_for(settings, self.sonar.model)
        except (OSError, ValueError) as error:
            return str(error)
        self.settings = settings
        if control.in_control is not None:
            self._released = not control.in_control
        if self._released:
            self._hang_up(None)
        return None

    @property
    def wants_control(self) -> bool:
        return self.settings.control and not self._released

    @property
    def window(self) -> tuple[float, float] | None:
        return window_of(self.settings, self.sonar.model) if self.sonar else self.settings.window

    @property
    def in_control(self) -> bool:
        return self._controller is not None

    def state(self) -> tuple[SonarState, list[str]]:
        """The sonar's state, and whatever is wrong, in words."""
        now, sonar, controller = time.monotonic(), self.sonar, self._controller
        notes = [self._trouble, controller.objection if controller else None]
        if sonar and 0 < sonar.temperature_limit <= sonar.temperature + _HOT_MARGIN:
            heat = f"{sonar.temperature:.0f} °C, of {sonar.temperature_limit:.0f} at most"
            notes.append(f"the sonar is too hot: {heat}")
        state: SonarState
        if now - self._last_frame < _SILENT:
            state = "streaming"
        elif controller:
            state = "connecting" if now - controller.since < _SILENT else "silent"
            if state == "silent":
                notes.append("the sonar sends no frames: it may have refused the settings")
        elif not sonar:
            state = "searching"
            if self._rivals > 1:
                notes.append(f"{self._rivals} sonars answer: set `serial` under [sonar]")
        elif not self.wants_control:
            state = "released" if self._released else "listening"
            if state == "listening" and not self.settings.multicast:
                notes.append("neither `control` nor `multicast` is set under [sonar]")
        else:
            state = "busy" if sonar.busy else "connecting"
        if sonar and sonar.busy and self.wants_control and not controller:
            notes.append("the sonar is busy: another program controls it. The vehicle will take it next")
        if state != "streaming":
            notes.append(missing_address(sonar.address if sonar else self.settings.address))
        return state, [note for note in notes if note]

    def close(self) -> None:
        self._hang_up(None)
        self.receiver.close()
        self.beacons.socket.close()

    def _find(self) -> None:
        candidates, settings = self.beacons.candidates(), self.settings
        all_heard = time.monotonic() - self._started > CENSUS
        same = [each for each in candidates if self.sonar and each.serial == self.sonar.serial]
        self._rivals = len({each.serial for each in candidates})
        if same or (self._rivals == 1 and (settings.address or settings.serial or all_heard)):
            self.sonar = max(same or candidates, key=lambda each: each.time)
            self.assembler.serial = self.sonar.serial
        elif time.monotonic() - self._last_frame > _SILENT:  # frames count for more than beacons
            self.sonar = None
            if settings.address and settings.model and all_heard:
                self.sonar = DiscoveredSonar(settings.address, settings.serial or 0, settings.model)

    def _command(self, frames: list[Frame], now: float) -> None:
        sonar, controller = self.sonar, self._controller
        if controller:
            quiet_since = max(self._last_frame, controller.since)
            rebooted = sonar and not sonar.busy and sonar.time > quiet_since + CENSUS
            if rebooted or now - quiet_since > _REDIAL:
                return self._hang_up("the sonar fell silent, so the connection is being made anew")
            controller.keep_alive()
            for frame in frames:
                controller.note(frame)
                self._trouble = None
        elif sonar and self.wants_control and not sonar.busy and now - self._tried > _RETRY:
            self._tried = now
            acoustics_for(self.settings, sonar.model)  # a sonar is not taken for settings that it cannot have
            self._controller = Controller(sonar, self.settings, self.receiver.getsockname()[1])
            self.assembler.restart()

    def _hang_up(self, trouble: str | None) -> None:
        if self._controller:
            with suppress(OSError):
                self._controller.close()
        self._controller, self._trouble = None, trouble
