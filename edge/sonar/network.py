"""The sockets on which a sonar's beacons and frames arrive."""

import ipaddress
import socket
import time
from collections.abc import Iterator
from typing import NamedTuple

from google.protobuf.message import DecodeError

from edge.aris.header import MODEL_OF_SYSTEM_TYPE
from edge.core.config import SonarSettings
from edge.sonar.protocol import Beacon
from edge.util.errors import UserError

_BUFFER = 4 << 20  # the kernel gives no more than net.core.rmem_max allows
_MOST_AT_ONCE, _MOST_SONARS = 2000, 64
CENSUS = 1.2  # seconds in which every sonar about sends a beacon
_FORGOTTEN = 4.0  # seconds without a beacon


class DiscoveredSonar(NamedTuple):
    """What a sonar's latest beacon said. The defaults are for one that only the settings tell of."""

    address: str
    serial: int
    model: int
    busy: bool = False
    temperature: float = 0.0
    temperature_limit: float = 0.0
    time: float = 0.0


def listening(address: str, port: int) -> socket.socket:
    """A non-blocking UDP socket that is bound to this address.

    A port that is not 0 is shared, as the vendor's program may be listening too.
    """
    receiver = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    receiver.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, port > 0)
    receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER)
    receiver.setblocking(False)
    try:
        receiver.bind((address, port))
    except OSError as error:
        receiver.close()
        raise UserError(f"cannot listen on {address}:{port}: {error.strerror}") from None
    return receiver


def join_group(receiver: socket.socket, group: str, sonar: str) -> None:
    """Join a multicast group on the network that the sonar at this address is on."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect((sonar, 9))  # nothing is sent: this only finds the machine's own address there
        membership = socket.inet_aton(group) + socket.inet_aton(probe.getsockname()[0])
    receiver.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, membership)


def waiting(receiver: socket.socket) -> Iterator[tuple[bytes, str]]:
    """Each packet that has come, and its sender."""
    for _ in range(_MOST_AT_ONCE):
        try:
            packet, (sender, _) = receiver.recvfrom(1 << 16)
        except BlockingIOError:
            return
        yield packet, sender


class Beacons:
    """Discovers sonars by listening for their beacons."""

    def __init__(self, settings: SonarSettings) -> None:
        self._settings = settings
        # A broadcast reaches only a socket on every address. An emulator on this machine needs none.
        local = settings.address and ipaddress.ip_address(settings.address).is_loopback
        self.host = "127.0.0.1" if local else "0.0.0.0"
        self.socket = listening(self.host, settings.beacon_port)
        self._heard: dict[tuple[str, int], DiscoveredSonar] = {}

    def candidates(self) -> list[DiscoveredSonar]:
        """The sonars about that the settings allow."""
        now, wanted = time.monotonic(), self._settings
        for packet, sender in waiting(self.socket):
            try:
                beacon = Beacon.FromString(packet)
            except DecodeError:
                continue
            model, key = MODEL_OF_SYSTEM_TYPE.get(beacon.system_type), (sender, beacon.serial)
            fits = wanted.address in (None, sender) and wanted.serial in (None, beacon.serial)
            if model and beacon.serial and fits and (key in self._heard or len(self._heard) < _MOST_SONARS):
                self._heard[key] = DiscoveredSonar(
                    *key, model, bool(beacon.busy), beacon.temperature, beacon.temperature_limit, now
                )
        self._heard = {key: each for key, each in self._heard.items() if now - each.time < _FORGOTTEN}
        return list(self._heard.values())
