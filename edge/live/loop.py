"""The real-time loop: receive, perceive, publish, and only then hand the frame to the map."""

import logging
import time
import uuid
from array import array
from collections import deque

import zmq

from edge.core.results import FrameResult
from edge.live.control_server import ControlServer
from edge.live.health import HealthMonitor
from edge.live.inbox import Arrival, Inbox
from edge.live.live_navigation import LiveNavigation
from edge.live.map_client import MapClient
from edge.live.previews import Previews, pictures
from edge.messages.messages import (
    FanJpeg,
    Message,
    NavigationStatus,
    Nearby,
    Proposals,
    Stamp,
    State,
    Status,
    encode,
)
from edge.outputs.folder import OutputFolder
from edge.pipeline import Perception, Pipeline
from edge.stages.view import field_of_view
from edge.util.sd_notify import SystemdNotifier
from edge.util.stopping import Stop
from edge.util.terminal import printable
from edge.util.timing import p50_p99_ms

_log = logging.getLogger(__name__)
_POLL = 0.1
_STATUS_PERIOD = 0.5
_SILENCE = 2.0  # without a frame for this long, the status says "waiting"
_RECENT_FRAMES = 150
_PICTURE_GAP = 0.8  # seconds, after which pictures go despite overload. The next frame is in 0.2 s at most.


class Loop:
    """Serves frames, the map's news and the operator's requests in turn, and tells how that goes."""

    def __init__(
        self,
        pipeline: Pipeline,
        inbox: Inbox,
        navigation: LiveNavigation,
        results: zmq.Socket,
        controls: ControlServer,
        map_client: MapClient,
        folder: OutputFolder | None,
        faults: list[str],
    ) -> None:
        self._pipeline, self._inbox, self._results, self._folder = pipeline, inbox, results, folder
        self._controls, self._navigation = controls, navigation
        self._previews = Previews(results)
        self._run = uuid.uuid4().hex
        self._stamp = Stamp(run=self._run, index=None, time=None, arrival=None)
        self._map = map_client
        map_client.start(self._stamp)
        self._frame_times: deque[float] = deque(maxlen=30)
        self._latest: Perception | None = None
        self._shed: dict[str, float] = {}  # when each kind of work was last left out
        self._pictured = 0.0  # when pictures last went
        self._health = HealthMonitor(map_client.path.parent)
        self.latencies = array("f")
        self._disk_fault: str | None = None
        self._first_faults = faults

    @property
    def faults(self) -> list[str]:
        return [
            fault
            for fault in (*self._first_faults, self._disk_fault, self._navigation.fault, self._map.fault)
            if fault
        ]

    def warnings(self) -> list[str]:
        """For the report: the faults, and those that have been got over."""
        causes, lost = self._map.failures, self._map.lost
        failed = f"The map's process failed {len(causes)} time{'s' * (len(causes) > 1)}"
        words = [f"{failed}: {'; '.join(dict.fromkeys(causes))}."] * bool(causes)
        words += [f"{lost} tracked frames are not on the map."] * bool(lost)
        return self.faults + [" ".join(words)] * bool(words)

    def facts(self) -> dict[str, str]:
        losses = f"{self._inbox.dropped} dropped; {self._inbox.malformed} malformed messages"
        facts = {"Frames": f"{self._pipeline.frames}; {losses}"}
        if self.latencies:
            median, high = p50_p99_ms(self.latencies)
            facts["Latency"] = f"p50 {median:.1f} ms, p99 {high:.1f} ms, arrival to proposals"
        if offset := self._navigation.clock_offset:
            facts["Navigation"] = f"clock offset {offset:+.2f} s, estimated"
        if self._map.shed:
            facts["Overload"] = f"{self._map.shed} frames were left out of the mosaic and contacts"
        return facts

    def run(self, stop: Stop, once: bool, notifier: SystemdNotifier) -> None:
        next_status = 0.0
        while not (stop.requested or (once and self._inbox.ended)):
            incoming = self._inbox.socket, self._navigation.inbox.socket, self._controls.requests.socket
            zmq.select([*incoming, *self._map.sockets], [], [], _POLL)
            self._navigation.inbox.receive()
            if arrival := self._inbox.newest():
                self._handle(arrival)
            for message in self._map.news():
                self._publish(message)
            self._controls.serve(self._stamp)
            if time.monotonic() >= next_status:
                next_status = time.monotonic() + _STATUS_PERIOD
                self._publish_status(state := self._state())
                notifier.progress("; ".join([state, *self.faults]))  # a hung stage never gets here

    def finish(self) -> None:
        for message in self._map.last_news():
            self._publish(message)
        self._publish_status("stopped")
        self._health.close()

    def _handle(self, arrival: Arrival) -> None:
        start = time.monotonic()
        perception = self._pipeline.perceive(
            self._navigation.added_to(arrival.frame), self._map.status.correction
        )
        result, self._latest = perception.result, perception
        self._stamp = Stamp(run=self._run, index=result.index, time=result.time, arrival=arrival.time)
        sequence, stages = len(self.latencies), self._pipeline.timings.latest_ms()
        self._publish(
            Proposals(**self._stamp, sequence=sequence, due=arrival.due, result=result, stages_ms=stages)
        )
        self.latencies.append(time.monotonic() - start)
        self._frame_times.append(start)
        wanted = self._previews.wanted()
        self._map.add(perception.tracked, result.proposals, self._stamp, Nearby in wanted)
        if self._map.behind:
            self._shed["mosaic"] = start
        if kinds := [kind for kind in wanted if issubclass(kind, FanJpeg)]:
            if overloaded := self._inbox.waiting or self._map.behind:
                self._shed["previews"] = start  # they are the first thing to go
            if not overloaded or start - self._pictured > _PICTURE_GAP:
                self._pictured = start
                for picture in pictures(kinds, self._pipeline, perception, self._stamp):
                    self._publish(picture)
        self._record(result)
        self._navigation.follow(perception.tracked)
        self._pipeline.estimate_ground()

    def _record(self, result: FrameResult) -> None:
        try:
            if self._folder and not self._disk_fault:
                self._folder.add(result)
        except OSError as error:  # a full disk must not blind the vehicle
            self._disk_fault = f"frames.jsonl stops before frame {result.index}: {error.strerror}"
            _log.warning("%s", self._disk_fault)

    def _state(self) -> State:
        if not self._frame_times or time.monotonic() - self._frame_times[-1] > _SILENCE:
            self._frame_times.clear()
            return "waiting"
        return "tracking" if self._latest and self._latest.result.pose else "lost"

    def _publish_status(self, state: State) -> None:
        times, inbox, now = self._frame_times, self._inbox, time.monotonic()
        unheard = inbox.sonar and inbox.sonar_silence >= _SILENCE and not inbox.ended
        faults = *self.faults, self._pipeline.fault, "`sonar` has stopped answering" if unheard else None
        status = Status(
            **self._stamp,
            state=state,
            sent=time.time(),
            steady=round(time.monotonic(), 4),
            frames=len(self.latencies),
            dropped=self._inbox.dropped,
            malformed=self._inbox.malformed,
            rate=round((len(times) - 1) / (times[-1] - times[0]), 2) if len(times) > 1 else 0.0,
            latency_ms=p50_p99_ms(self.latencies[-_RECENT_FRAMES:]) if self.latencies else None,
            contacts=self._map.status.contacts,
            joined=list(self._map.status.joined),
            shed=self._map.shed,
            backlog=self._map.backlog,
            shedding=[work for work, when in self._shed.items() if now - when < _SILENCE],
            sonar=inbox.sonar if inbox.sonar_silence < _SILENCE else None,
            health=self._health.latest,
            threshold=self._pipeline.propose.settings.threshold,
            max_proposals=self._pipeline.propose.settings.max_proposals,
            view=field_of_view(self._latest.denoised) if self._latest else None,
            navigation=self._navigation_status(),
            survey=printable(str(self._map.path)),
            control_socket=str(self._controls.requests.path),
            frames_from=inbox.endpoint,
            map_restarts=len(self._map.failures),
            backend=self._pipeline.backend.name,
            precision=self._pipeline.precisions["proposer"],
            precisions=self._pipeline.precisions,
            fault="; ".join(filter(None, faults)) or None,
        )
        self._publish(status)

    def _navigation_status(self) -> NavigationStatus:
        navigator, fit, latest = self._pipeline.navigator, self._map.status.earth_fit, self._latest
        sensors: dict[str, str] = dict(navigator.sensors.states)
        for name, rejections in fit.rejections.items():
            if rejections.at_present and sensors.get(name) == "in use":
                sensors[name] = "jumped"
        return NavigationStatus(
            sensors=sensors,
            notes=navigator.notes(),
            unplaced=fit.obstacle,
            altitude=latest.denoised.altitude_basis if latest else "assumed",
            tilt=latest.denoised.tilt_basis if latest else "assumed",
            clock_offset=self._navigation.clock_offset,
            malformed=self._navigation.inbox.malformed,
        )

    def _publish(self, message: Message) -> None:
        self._results.send_multipart(encode(message))
