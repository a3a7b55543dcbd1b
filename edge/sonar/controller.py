"""One connection to a sonar's command port. Nothing is acknowledged: only frames show what it has done."""

import socket
import time

from edge.aris.header import read_fields
from edge.core.config import SonarSettings
from edge.core.frame import Frame
from edge.sonar.acoustics import acoustics_for, window_of
from edge.sonar.network import DiscoveredSonar
from edge.sonar.protocol import SALINITIES, command

_PING_PERIOD, _TIMEOUT = 0.8, 1.0


class Controller:
    """Sends a sonar its settings, and keeps control of it.

    Methods raise OSError once the connection is lost.
    """

    def __init__(self, sonar: DiscoveredSonar, settings: SonarSettings, receiver_port: int) -> None:
        self.sonar, self.since = sonar, time.monotonic()
        self.objection: str | None = None  # the sonar's, to the latest settings
        self._cookie, self._pinged = 0, 0.0
        self._socket = socket.create_connection((sonar.address, settings.command_port), _TIMEOUT)
        try:
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            # Without an address, frames go to the controller's.
            self._send("receiver", port=receiver_port, address=settings.multicast)
            self._send("date_time", text=date_time(time.gmtime()))
            self.apply(settings)
        except OSError:
            self.close()
            raise

    def apply(self, settings: SonarSettings) -> None:
        acoustics = acoustics_for(settings, self.sonar.model)._asdict()
        acoustics["high_frequency"] = int(acoustics["high_frequency"])
        self._cookie, self.objection = self._cookie + 1, None
        self._send("acoustics", cookie=self._cookie, transmit=True, high_voltage=True, **acoustics)
        self._send("salinity", parts=SALINITIES[settings.salinity])
        self._send("telephoto", fitted=settings.telephoto)
        self._send("focus", range=sum(window_of(settings, self.sonar.model)) / 2)

    def keep_alive(self) -> None:
        if time.monotonic() - self._pinged > _PING_PERIOD:
            self._pinged = time.monotonic()
            self._send("ping")

    def note(self, frame: Frame) -> None:
        assert frame.header
        fields = read_fields(frame.header)
        if fields["InvalidSettings"] == self._cookie:
            self.objection = "the sonar has refused the settings, and keeps its earlier ones"
        elif fields["ConstrainedSettings"] == self._cookie:
            used = f"a pulse of {fields['PulseWidth']} µs at {fields['FrameRate']:.3g} Hz"
            self.objection = f"the sonar has constrained the settings, to {used}"

    def close(self) -> None:
        self._socket.close()

    def _send(self, name: str, **fields: object) -> None:
        self._socket.sendall(command(name, **fields))


def date_time(moment: time.struct_time) -> str:
    month = time.asctime(moment).split()[1]  # unlike %b, this is English in any locale
    return time.strftime(f"%Y-{month}-%d %H:%M:%S", moment)
