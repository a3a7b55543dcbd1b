"""The sonar's own process: frames from the link go to the stream and the recorder, whatever else fails."""

import logging
import time
import uuid

import msgspec
import zmq

from edge.aris.header import read_fields
from edge.core.frame import Frame
from edge.messages.controls import SetSonar, waiting_requests
from edge.messages.messages import Acknowledgement, End, SonarStatus, encode
from edge.sonar.assembler import PATIENCE
from edge.sonar.link import SonarLink
from edge.sonar.overrides import Overrides
from edge.sonar.recorder import Recorder
from edge.stream.sender import frame_message
from edge.util.sd_notify import SystemdNotifier
from edge.util.stopping import Stop

_log = logging.getLogger(__name__)
_POLL, _STATUS_PERIOD = 0.1, 0.5


class SonarService:
    def __init__(
        self, link: SonarLink, recorder: Recorder | None, out: zmq.Socket, control_socket: zmq.Socket
    ) -> None:
        self._overrides = Overrides(link)
        self._link, self._recorder, self._out, self._control_socket = link, recorder, out, control_socket
        self._stream, self._frames = uuid.uuid4().hex, 0
        self._latest: Frame | None = None
        self._said = ""

    def serve(self, stop: Stop, notifier: SystemdNotifier) -> None:
        link, next_status = self._link, 0.0
        while not stop.requested:
            zmq.select(
                [link.receiver, link.beacons.socket, self._control_socket],
                [],
                [],
                PATIENCE / 4 if link.assembler.busy else _POLL,
            )
            for frame in link.turn():
                origin = f"ARIS {link.sonar.model}, serial {link.sonar.serial}" if link.sonar else "ARIS"
                self._out.send_multipart(
                    encode(frame_message(frame, self._stream, self._frames, time.time(), origin))
                )
                if self._recorder:
                    self._recorder.add(frame)
                self._latest, self._frames = frame, self._frames + 1
            for envelope, request in waiting_requests(self._control_socket):
                refusal = (
                    self._overrides.obey(request.control)
                    if isinstance(request.control, SetSonar)
                    else "not for the sonar"
                )
                answer = Acknowledgement(run=request.run, number=request.number, refusal=refusal)
                self._control_socket.send_multipart([*envelope, msgspec.msgpack.encode(answer)])
            if time.monotonic() >= next_status:
                next_status = time.monotonic() + _STATUS_PERIOD
                self._out.send_multipart(encode(status := self.status()))
                if (words := "; ".join([status.state, *status.notes])) != self._said:
                    _log.info("%s", words)
                self._said = words
                notifier.progress(words)
        self._overrides.forget()
        self._out.send_multipart(encode(End(stream=self._stream)))

    def status(self) -> SonarStatus:
        link, recorder, (state, notes) = self._link, self._recorder, self._link.state()
        fields = read_fields(self._latest.header) if self._latest and self._latest.header else None
        if recorder and recorder.trouble:
            notes.append(f"NOT RECORDING: {recorder.trouble}")
        return SonarStatus(
            state=state,
            notes=notes,
            model=link.sonar.model if link.sonar else None,
            serial=link.sonar.serial if link.sonar else None,
            celsius=round(link.sonar.temperature, 1) if link.sonar and link.sonar.time else None,
            in_control=link.in_control,
            wants_control=link.wants_control,
            stream=self._stream,
            window=link.window,
            gain_db=None if fields is None else int(fields["ReceiverGain"]),
            frequency=None if fields is None else "high" if fields["FrequencyHiLow"] else "low",
            frames=self._frames,
            incomplete=link.assembler.incomplete,
            lost=link.assembler.lost,
            foreign=link.assembler.foreign,
            recording=recorder.file if recorder else None,
            unrecorded=recorder.unrecorded if recorder else 0,
            control_socket=self._control_socket.get_string(zmq.LAST_ENDPOINT).removeprefix("ipc://"),
        )
