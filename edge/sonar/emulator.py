"""The sonar's side of the protocol, so that a vehicle can be tested without a sonar."""

import select
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from itertools import count, pairwise
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from edge.aris.beams import acquisition_order
from edge.aris.header import SYSTEM_TYPES, with_fields
from edge.core.frame import Frame
from edge.sonar import acoustics
from edge.sonar.protocol import COMMANDS, LENGTH_BYTES, Beacon, Command, FramePart, command_end
from edge.util.errors import UserError
from edge.util.stopping import Stop

Scene = Callable[[Any], Frame | None]  # the next frame, under these acoustic settings

_PACKET, _HEADER_SENT = 1400, 744  # bytes of data, and of the header, which ends where its padding starts
_PING_PATIENCE = 5.0
_LONGEST_COMMAND = 4096
_TEMPERATURE_LIMIT = 80.0
_COOKIE_FIELDS = ("AppliedSettings", "ConstrainedSettings", "InvalidSettings")


@dataclass(frozen=True)
class EmulatedSonar:
    """The sonar that an emulator plays: its identity, its addresses and its faults."""

    model: int
    serial: int
    address: str
    command_port: int
    beacons_to: tuple[str, int]
    loss: float = 0.0  # the share of packets
    celsius: float = 45.0
    haste: float = 1.0  # how many times faster than a sonar it goes, for a soak


class Emulator:
    """Plays an ARIS on the network: it sends beacons, obeys one controller, and streams a scene's frames."""

    due: float  # when the frame that the scene is asked for should leave, on the monotonic clock
    _next_frame: float

    def __init__(self, sonar: EmulatedSonar, scene: Scene) -> None:
        self._sonar, self._scene, self._rng = sonar, scene, np.random.default_rng(sonar.serial)
        host, port = sonar.address, sonar.command_port
        try:
            self._listener = socket.create_server((host, port))
        except OSError as error:
            raise UserError(f"cannot listen on {host}:{port}: {error.strerror}") from None
        self._out = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._out.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, True)
        self._out.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton(host))
        self._out.bind((host, 0))
        self._controller: socket.socket | None = None
        self._forget_controller()
        self.frames = self.headless = 0  # sent, and sent without the packet that holds the header

    def serve(self, stop: Stop) -> None:
        next_beacon = 0.0
        while not stop.requested:
            if (now := time.monotonic()) >= next_beacon:
                next_beacon = now + 1
                self._send(self._beacon(), self._sonar.beacons_to)
            if self._controller and now - self._heard > _PING_PATIENCE:
                self._forget_controller()
            streaming = self._receiver and self._settings
            if streaming and now >= self._next_frame:
                self.due = self._next_frame
                period = 1 / self._sonar.haste / self._settings.frame_rate
                self._next_frame = max(self.due + period, now - 0.1)
                if frame := self._scene(self._settings):
                    self._send_frame(frame)
            wait = min(self._next_frame - time.monotonic() if streaming else 1, 0.1)
            sockets = [self._listener, *filter(None, [self._controller])]
            for ready in select.select(sockets, [], [], max(wait, 0))[0]:
                self._accept() if ready is self._listener else self._read()

    def close(self) -> None:
        self._forget_controller()
        self._listener.close()
        self._out.close()

    def _beacon(self) -> bytes:
        sonar = self._sonar
        return Beacon(
            serial=sonar.serial,
            system_type=SYSTEM_TYPES[sonar.model],
            busy=int(bool(self._controller)),
            temperature=sonar.celsius,
            temperature_limit=_TEMPERATURE_LIMIT,
        ).SerializeToString()

    def _accept(self) -> None:
        caller, _ = self._listener.accept()
        if self._controller:
            return caller.close()
        self._controller, self._heard = caller, time.monotonic()

    def _forget_controller(self) -> None:
        if self._controller:
            self._controller.close()
        self._controller, self._unread, self._heard, self._next_frame = None, b"", 0.0, 0.0
        self._receiver: tuple[str, int] | None = None
        self._settings: Any = None
        self._cookies: dict[str, Any] = dict.fromkeys(_COOKIE_FIELDS, 0)
        self._indices = count(1)

    def _read(self) -> None:
        assert self._controller
        try:
            self._unread += (more := self._controller.recv(_LONGEST_COMMAND))
            while len(self._unread) >= (end := command_end(self._unread)):
                self._obey(Command.FromString(self._unread[LENGTH_BYTES:end]))
                self._unread = self._unread[end:]
        except (OSError, DecodeError):
            more = b""
        if not more or len(self._unread) > _LONGEST_COMMAND:
            self._forget_controller()

    def _obey(self, said: Any) -> None:
        assert self._controller
        if said.type == COMMANDS["ping"][0]:
            self._heard = time.monotonic()
        elif said.type == COMMANDS["receiver"][0]:
            host = said.receiver.address or self._controller.getpeername()[0]
            self._receiver = host, said.receiver.port % 65536
        elif said.type == COMMANDS["acoustics"][0]:
            wanted, cookie_field = said.acoustics, "InvalidSettings"
            if self._is_valid(wanted):
                self._settings = self._constrained(wanted)
                cookie_field = "AppliedSettings" if self._settings == wanted else "ConstrainedSettings"
                self._next_frame = self._next_frame or time.monotonic()
            self._cookies[cookie_field] = wanted.cookie

    def _is_valid(self, wanted: Any) -> bool:
        model = acoustics.MODELS[self._sonar.model]
        shortest_cycle = acoustics.shortest_cycle_us(wanted.delay_us, wanted.period_us, wanted.samples)
        limited = (
            (wanted.delay_us, (acoustics.DELAY_US[0], model.longest_delay_us)),
            (wanted.period_us, (acoustics.PERIOD_US[0], model.longest_period_us)),
            (wanted.samples, acoustics.SAMPLES),
            (wanted.pulse_us, acoustics.PULSE_US),
            (wanted.cycle_us, (shortest_cycle, model.longest_cycle_us)),
            (wanted.frame_rate, (1, 15)),
            (wanted.gain_db, (0, 24)),
        )
        return (
            wanted.cookie > 0
            and wanted.ping_mode in model.ping_modes.values()
            and all(least <= value <= most for value, (least, most) in limited)
            and 1e6 / wanted.frame_rate > wanted.cycle_us * acoustics.pings_a_frame(wanted.ping_mode)
        )

    def _constrained(self, wanted: Any) -> Any:
        """Valid settings, with their frame rate and pulse brought within the model's limits."""
        model, used = acoustics.MODELS[self._sonar.model], copy(wanted)
        fastest = acoustics.highest_rate(model, used.delay_us, used.period_us, used.samples, used.ping_mode)
        used.frame_rate = min(used.frame_rate, fastest)
        used.pulse_us = acoustics.allowed_pulse_us(model, used.high_frequency, used.frame_rate, used.pulse_us)
        return used

    def _send_frame(self, frame: Frame) -> None:
        assert frame.header and self._receiver
        settings, index = self._settings, next(self._indices)
        header = with_fields(
            frame.header,
            FrameIndex=index,
            FrameTime=time.time() * 1e6,
            ReorderedSamples=0,
            SonarSerialNumber=self._sonar.serial,
            ReceiverGain=settings.gain_db,
            FrequencyHiLow=settings.high_frequency,
            PulseWidth=settings.pulse_us,
            FrameRate=settings.frame_rate,
            **self._cookies,
        )
        self.frames += 1
        for number, packet in enumerate(packets(index, header, frame.samples)):
            if self._rng.random() >= self._sonar.loss:
                self._send(packet, self._receiver)
            else:
                self.headless += number == 0

    def _send(self, packet: bytes, address: tuple[str, int]) -> None:
        with suppress(OSError):  # as on a cable, nobody need be there
            self._out.sendto(packet, address)


def packets(index: int, header: bytes, samples: np.ndarray) -> Iterator[bytes]:
    data = acquisition_order(samples).tobytes()
    starts = [0, *range(_PACKET - _HEADER_SENT, len(data), _PACKET), len(data)]
    for start, end in pairwise(starts):
        part = FramePart(frame_index=index, size=len(data), offset=start, data=data[start:end])
        if start == 0:
            part.header = header[:_HEADER_SENT]
        yield part.SerializeToString()
