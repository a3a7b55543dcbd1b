"""The map's process. It takes each frame as it comes, and draws and saves in short steps between frames."""

import gc
import math
import multiprocessing
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import zmq

from edge.core.results import Proposal, TrackedFrames, TrackedPose
from edge.core.tiles import Raster, jpeg
from edge.live.map_client import MapStatus, Opened, Saved
from edge.live.map_process import Answer, Failure
from edge.mapping.database import Database
from edge.mapping.survey import Survey, warm_up_survey
from edge.messages.controls import AddContact, EditContact, NewMosaic, SetProposals, given_fields
from edge.messages.messages import ContactUpdate, Nearby, Stamp, Tile, Track
from edge.outputs.run_info import RunInfo
from edge.util.timing import Timings

_PERIOD = 0.5  # every frame changes every tile in view, so changes are gathered for this long
_IDLE_MS = 100  # over a frame's period, so that rounds start just after a frame
_STEP = 0.008  # seconds that a step of a round may take
_REST = 2  # times the seconds that a round took
_NICENESS = 10
_NEARBY_QUALITY = 80
_NEARBY_GAP = 0.8  # seconds, after which a picture goes even though frames are waiting
_ADJUSTED = "adjusted"  # the survey's note of the threshold and limit that the operator has set


class MapServer:
    """Its public methods are the orders that `Charting` gives."""

    def __init__(self, socket: zmq.Socket) -> None:
        self._socket = socket
        self._stamp: Stamp | None = None  # of the latest frame on the map
        self._round: Iterator[bool] = iter(())
        self._drawing = 0.0  # seconds, in this round
        self._next_round, self._next_frame, self._shown = 0.0, math.inf, 0.0

    def open(self, path: Path, info: RunInfo) -> Opened | Exception:
        try:
            survey = self._survey = Survey(path, info.settings.proposals.threshold)
            self.adjust(adjusted := _still_adjusted(survey.file, info))
            survey.file.begin_run(info)
        except Exception as error:  # the loop may try another folder
            return error
        return Opened(survey.next_segment, survey.saved_poses, adjusted)

    def carry_on(self, last_saved: TrackedPose | None, joined: tuple[tuple[int, int], ...]) -> None:
        """Take up where an earlier process of this run left off."""
        self._survey.loop_closer.joined.update(joined)
        if last_saved:
            self._survey.continue_stretch(last_saved)
        self._tell_standing()

    def report(self, stamp: Stamp) -> None:
        self._stamp = stamp

    def add(self, placed: TrackedFrames, proposals: list[Proposal], stamp: Stamp, nearby: bool) -> None:
        def show(segment: int, window: Raster) -> None:
            place, self._shown = window._asdict(), time.monotonic()
            picture = jpeg(place.pop("image"), _NEARBY_QUALITY)
            self._socket.send_pyobj(Nearby(**stamp, **place, segment=segment, jpeg=picture))

        if (now := stamp["arrival"]) and self._stamp and (before := self._stamp["arrival"]):
            self._next_frame = 2 * now - before
        self._stamp, correction = stamp, self._survey.correction
        shown = nearby and (not self._socket.poll(0) or time.monotonic() - self._shown > _NEARBY_GAP)
        self._survey.add(placed, proposals, show if shown else None)
        if self._survey.correction != correction:
            self._tell_standing()

    def adjust(self, adjusted: SetProposals) -> None:
        if adjusted.threshold is not None:
            self._survey.contacts.threshold = adjusted.threshold
        self._survey.file.put_note(_ADJUSTED, adjusted)
        self._survey.commit()

    def obey(self, control: NewMosaic | AddContact | EditContact) -> str | None:
        return self._survey.obey(control)

    def close(self) -> Timings:
        list(self._round)
        self._survey.end_track()
        while self._stamp:
            list(self._reporting(self._stamp))
            self._stamp = self._stamp if self._survey.undrawn else None
        self._survey.close()
        return self._survey.timings

    def work(self) -> None:
        """A step of the round follows each order, so that a flood of frames cannot stop the saving.

        None starts just before a frame is due: even at low priority it would slow the loop.
        """
        busy = False
        while True:
            free = busy and time.time() < self._next_frame - _STEP
            if self._socket.poll(0 if free else _IDLE_MS):
                name, arguments = self._socket.recv_pyobj()
                self._socket.send_pyobj(Answer(getattr(self, name)(*arguments)))
            elif not free:
                self._next_frame = math.inf
            if not busy and self._stamp and time.monotonic() >= self._next_round:
                self._round, self._next_round = self._reporting(self._stamp), time.monotonic() + _PERIOD
            start = time.monotonic()
            busy = next(self._round, False)
            self._drawing += time.monotonic() - start
            if not busy:  # a long round is followed by a longer rest, or it would crowd out the painting
                self._next_round = max(self._next_round, start + _REST * self._drawing)
                self._drawing = 0.0

    def _reporting(self, stamp: Stamp) -> Iterator[bool]:
        survey, send = self._survey, self._socket.send_pyobj
        for contact in survey.changed_contacts():
            send(ContactUpdate(**stamp, contact=contact))
        for part in survey.changed_track():
            send(Track(**stamp, **part._asdict()))
        self._tell_standing()
        for tile in survey.drawing():
            if tile:
                send(Tile(**stamp, metres_per_px=tile.metres_per_px, png=tile.png, **tile.key._asdict()))
            yield True
        send(Saved(survey.saved_poses))

    def _tell_standing(self) -> None:
        survey = self._survey
        self._socket.send_pyobj(
            MapStatus(survey.correction, len(survey.contact_store), tuple(survey.loop_closer.joined.items()))
        )


def _still_adjusted(survey: Database, info: RunInfo) -> SetProposals:
    """What the operator set in an earlier run, but for any setting that the user has changed since."""
    adjusted, earlier = survey.note(_ADJUSTED, SetProposals), survey.note("account", RunInfo)
    if not (adjusted and earlier):
        return SetProposals()
    before, now = earlier.settings.proposals, info.settings.proposals
    standing = (each for each in given_fields(adjusted) if getattr(before, each) == getattr(now, each))
    return SetProposals(**{name: getattr(adjusted, name) for name in standing})


def serve(endpoint: str) -> None:
    """Until the loop's process kills this one, or itself ends."""
    watch = threading.Thread(target=_end_with_parent, daemon=True)
    watch.start()
    warm_up_survey()
    gc.freeze()  # keeps numba's many objects out of later collections
    socket = zmq.Context().socket(zmq.PAIR)
    socket.hwm = 0
    socket.bind(endpoint)
    os.nice(_NICENESS)
    try:
        MapServer(socket).work()
    except Exception as error:  # whatever went wrong with the map, proposals must go on
        socket.send_pyobj(Failure(str(error) if isinstance(error, sqlite3.Error) else repr(error)))
    watch.join()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
