"""The map's process. It takes each frame as it comes, and draws and saves in short steps between frames."""

import gc
import math
import os
import sqlite3
import sys
import threading
import time
from collections.abc import Iterator

import zmq

from edge.core.raster import Raster
from edge.core.results import RunInfo
from edge.core.tiles import jpeg
from edge.live.map_messages import AddFrames, Answer, Close, Failure, MapStatus, Open, Opened, Order, Start
from edge.mapping.painter import DrawnTile
from edge.mapping.patch import EarthFit
from edge.mapping.survey import Survey, warm_up_survey
from edge.mapping.survey_file import SurveyFile
from edge.messages.controls import SetProposals, given_fields
from edge.messages.messages import ContactUpdate, CoverageTile, MapSquare, Nearby, Stamp, Tile, Track
from edge.util.timing import Timings

_PERIOD = 0.5  # every frame changes every tile in view, so changes are gathered for this long
_COVERAGE_PERIOD = 2.0  # longer still for the coverage, so that it takes little of a tether
_IDLE_MS = 100  # over a frame's period, so that rounds start just after a frame
_STEP = 0.008  # seconds that a step of a round may take
_REST = 2  # times the seconds that a round took
_NICENESS = 10
_NEARBY_QUALITY = 80
_NEARBY_GAP = 0.8  # seconds, after which a picture goes even though frames are waiting
_ADJUSTED = "adjusted"  # the survey's note of the threshold and limit that the operator has set


class MapServer:
    """Carries out a `MapClient`'s orders on the survey, and tells in rounds what has changed."""

    _survey: Survey

    def __init__(self, socket: zmq.Socket) -> None:
        self._socket = socket
        self._stamp: Stamp | None = None  # of the latest frame on the map
        self._round: Iterator[bool] = iter(())
        self._revisions = {"contacts": 0, "track": 0}  # the latest that have been told
        self._next_frame = math.inf  # when it is expected
        self._reported: Stamp | None = None  # in the last round
        self._next_coverage = 0.0
        self._shown = 0.0  # when the mosaic nearby last went

    def serve(self) -> None:
        """A step of the round follows each order, so that a flood of frames cannot stop the saving.

        None starts just before a frame is due: even at low priority it would slow the loop.
        """
        busy, next_round, drawing = False, 0.0, 0.0
        while True:
            free = busy and time.time() < self._next_frame - _STEP
            if self._socket.poll(0 if free else _IDLE_MS):
                self._socket.send_pyobj(Answer(self._obey(self._socket.recv_pyobj())))
            elif not free:
                self._next_frame = math.inf
            if not busy and self._stamp and time.monotonic() >= next_round:
                self._round = self._reporting(self._stamp)
                next_round = time.monotonic() + _PERIOD
            start = time.monotonic()
            busy = next(self._round, False)
            drawing += time.monotonic() - start
            if not busy:  # a long round is followed by a longer rest, or it would crowd out the painting
                next_round, drawing = max(next_round, start + _REST * drawing), 0.0

    def _obey(self, order: Order) -> object:
        match order:
            case Open():
                return self._open(order)
            case Start():
                self._start(order)
            case AddFrames():
                self._add(order)
            case SetProposals():
                self._adjust(order)
            case Close():
                return self._close()
            case _:
                return self._survey.obey(order)
        return None

    def _open(self, order: Open) -> Opened | Exception:
        settings = order.info.settings
        try:
            self._survey = Survey(order.path, settings.proposals.threshold, settings.georeference)
            self._adjust(adjusted := _still_adjusted(file := self._survey.file, order.info))
            file.put_run(order.info, ended=False)
        except Exception as error:  # the loop may try another folder
            return error
        last_dive = max((patch.dive for patch in self._survey.layout.patches), default=0)
        return Opened(max(file.scales(), default=-1) + 1, last_dive + 1, file.saved_poses, adjusted)

    def _start(self, order: Start) -> None:
        self._stamp = order.stamp
        self._survey.layout.joined.update(order.joined)
        if order.last_saved:
            self._survey.continue_stretch(order.last_saved)
        self._tell_status()

    def _add(self, order: AddFrames) -> None:
        def show(segment: int, nearby: Raster) -> None:
            place: dict = {"top": nearby.top, "left": nearby.left, "metres_per_px": nearby.metres_per_px}
            picture = jpeg(nearby.image, _NEARBY_QUALITY)
            self._shown = time.monotonic()
            self._socket.send_pyobj(Nearby(**order.stamp, **place, segment=segment, jpeg=picture))

        if (now := order.stamp["arrival"]) and self._stamp and (before := self._stamp["arrival"]):
            self._next_frame = 2 * now - before
        self._stamp, correction = order.stamp, self._survey.correction
        shown = order.nearby and (not self._socket.poll(0) or time.monotonic() - self._shown > _NEARBY_GAP)
        self._survey.add(order.frames, order.proposals, show if shown else None)
        if self._survey.correction != correction:
            self._tell_status()

    def _adjust(self, adjusted: SetProposals) -> None:
        if adjusted.threshold is not None:
            self._survey.associator.threshold = adjusted.threshold
        self._survey.file.put_note(_ADJUSTED, adjusted)
        self._survey.painter.commit()

    def _close(self) -> Timings:
        list(self._round)
        self._survey.end_track()
        while self._stamp:
            self._next_coverage = 0.0
            list(self._reporting(self._stamp))
            self._stamp = self._stamp if self._survey.painter.mosaic.stale else None
        self._survey.close()
        return self._survey.timings

    def _reporting(self, stamp: Stamp) -> Iterator[bool]:
        survey, send = self._survey, self._socket.send_pyobj
        survey.store_changes()
        for row in self._untold("contacts"):
            send(ContactUpdate(**stamp, contact=survey.file.stored_contacts(row["contact"].id)[0]))
        for row in self._untold("track"):
            send(Track(**stamp, **row))
        self._tell_status()
        yield from self._sending(Tile, survey.painter.drawing(), stamp)
        has_paused, self._reported = stamp is self._reported, stamp
        if has_paused or time.monotonic() >= self._next_coverage:
            self._next_coverage = time.monotonic() + _COVERAGE_PERIOD
            yield from self._sending(CoverageTile, survey.painter.drawing_coverage(), stamp)

    def _sending(
        self, kind: type[MapSquare], tiles: Iterator[DrawnTile | None], stamp: Stamp
    ) -> Iterator[bool]:
        for tile in tiles:
            if tile:
                key, metres_per_px, png = tile
                self._socket.send_pyobj(kind(**stamp, **key._asdict(), metres_per_px=metres_per_px, png=png))
            yield True

    def _untold(self, topic: str) -> Iterator[dict]:
        for revision, row in self._survey.file.changes(topic, self._revisions[topic]):
            self._revisions[topic] = revision
            yield row

    def _tell_status(self) -> None:
        file, layout, correction = self._survey.file, self._survey.layout, self._survey.correction
        joined, fit = tuple(layout.joined.items()), layout.fits.get(correction.segment, EarthFit())
        self._socket.send_pyobj(MapStatus(correction, file.contact_count(), file.saved_poses, joined, fit))


def _still_adjusted(survey: SurveyFile, info: RunInfo) -> SetProposals:
    """What the operator set in an earlier run, but for any setting that the user has changed since."""
    if not (given := given_fields(survey.note(_ADJUSTED, SetProposals) or SetProposals())):
        return SetProposals()
    before, now = survey.run_info.settings.proposals, info.settings.proposals
    return SetProposals(
        **{name: given[name] for name in given if getattr(before, name) == getattr(now, name)}
    )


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
        MapServer(socket).serve()
    except Exception as error:  # whatever went wrong with the map, proposals must go on
        socket.send_pyobj(Failure(str(error) if isinstance(error, sqlite3.Error) else repr(error)))
    watch.join()


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # a pipe that only the parent holds open
    os._exit(1)
