"""Recording live frames as `.aris` files, in a thread of its own, so that a slow disk delays no frame."""

import os
import shutil
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from queue import Empty, Queue

from edge.aris.header import HEADER_SIZE, with_fields
from edge.aris.writer import RecordingWriter
from edge.core.config import RecordingSettings
from edge.core.frame import Frame, FramePlace

_SYNC_PERIOD = 0.4  # seconds of frames that a power cut can take
_BACKLOG = 150
_MB = 1_000_000
_RETRY = 2.0  # seconds after a failure


class Recorder:
    """Gives each frame its place in a recording at once, and writes it there when the disk allows.

    A file is given up at its first failure, so a place holds its own frame or none.
    """

    def __init__(self, settings: RecordingSettings) -> None:
        self._settings = settings
        self._folder = Path(settings.folder).resolve()
        self._queue: Queue[Frame | None] = Queue(_BACKLOG)
        self._writer: RecordingWriter | None = None
        self._path, self._count, self._shape = "", 0, (0, 0)  # of the file in which places are being given
        self._number, self._highest = 0, self._highest_number()  # that file's, and the folder's
        self._resume_at = self._synced = 0.0
        self.file: str | None = None  # the one being written
        self.trouble: str | None = None  # why none is
        self.recorded = self._offered = 0
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    @property
    def unrecorded(self) -> int:
        return max(self._offered - self.recorded - self._queue.unfinished_tasks, 0)

    def add(self, frame: Frame) -> Frame:
        """Returns it with its place, unless recording is failing."""
        placed = frame
        if self._queue.full():
            self.trouble = "the disk is not keeping up"
        elif time.monotonic() >= self._resume_at:
            self._queue.put(placed := replace(frame, place=self._next_place(frame)))
        self._offered += 1
        return frame if self.trouble else placed

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join()

    def _next_place(self, frame: Frame) -> FramePlace:
        """A file's number keeps the order, whatever the clock does."""
        size = HEADER_SIZE + (self._count + 1) * (HEADER_SIZE + frame.samples.size)
        if self._resume_at or size > self._settings.file_mb * _MB or frame.geometry.shape != self._shape:
            self._number = max(self._highest, 0 if self._resume_at else self._number) + 1
            name = f"{self._number:06}_{time.strftime('%Y-%m-%d_%H%M%S', time.gmtime())}.aris"
            self._path, self._count, self._shape, self._resume_at = (
                str(self._folder / name),
                0,
                frame.geometry.shape,
                0.0,
            )
        self._count += 1
        return FramePlace(os.fsencode(self._path).decode(errors="replace"), self._count - 1)

    def _work(self) -> None:
        while True:
            try:
                frame = self._queue.get(timeout=_SYNC_PERIOD / 2)
            except Empty:
                self._attempt(None)
                continue
            if frame is None:
                return self._end_file()
            self._attempt(frame)
            self._queue.task_done()

    def _attempt(self, frame: Frame | None) -> None:
        try:
            if frame:
                self._write(frame)
            if time.monotonic() - self._synced > _SYNC_PERIOD:
                self._synced = time.monotonic()
                self._highest = self._highest_number()
                if self._writer:
                    self._writer.sync()
                    self._check_room(1)
        except OSError as error:
            self._end_file()
            self.trouble, self._resume_at = error.strerror or str(error), time.monotonic() + _RETRY

    def _write(self, frame: Frame) -> None:
        assert frame.header and frame.place
        if not frame.place.frame:
            self._end_file()
            self._start_file(self._folder / Path(frame.place.recording).name)
        if self._writer:
            self._writer.write(with_fields(frame.header, FrameIndex=frame.place.frame), frame.samples)
            self.recorded, self.trouble = self.recorded + 1, None

    def _start_file(self, path: Path) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        self._check_room(1.1)  # a little over, or it would start and stop at the limit
        self._writer = RecordingWriter(path)
        self.file = path.name
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            os.fsync(folder)  # or a power cut could take the file's name
        finally:
            os.close(folder)

    def _highest_number(self) -> int:
        with suppress(OSError):  # writing there will fail too, and say why
            return max((int(each.name[:6]) for each in self._folder.glob("[0-9]" * 6 + "_*")), default=0)
        return 0

    def _check_room(self, times: float) -> None:
        if (free := shutil.disk_usage(self._folder).free / _MB) < times * self._settings.reserve_mb:
            raise OSError(f"the disk is nearly full, with {free:.0f} MB free")

    def _end_file(self) -> None:
        writer, self._writer, self.file = self._writer, None, None
        if writer:
            with suppress(OSError):  # its frames and their count are written already
                writer.close()
