"""Recording live frames as `.aris` files, in a thread of its own, so that a slow disk delays no frame."""

import os
import re
import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path
from queue import Empty, Full, Queue

from edge.aris.header import with_fields
from edge.aris.writer import RecordingWriter
from edge.core.config import RecordingSettings
from edge.core.frame import Frame

_SYNC_PERIOD = 0.4  # seconds of frames that a power cut can take
_BACKLOG = 150
_MB = 1_000_000
_RETRY = 2.0  # seconds after a failure


class Recorder:
    def __init__(self, settings: RecordingSettings) -> None:
        self._settings, self._folder = settings, Path(settings.folder)
        self._queue: Queue[Frame | None] = Queue(_BACKLOG)
        self._writer: RecordingWriter | None = None
        self._shape, self._resume_at, self._synced = (0, 0), 0.0, 0.0
        self.file: str | None = None  # the one being written
        self.trouble: str | None = None  # why none is
        self.recorded = self._offered = 0
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    @property
    def unrecorded(self) -> int:
        return max(self._offered - self.recorded - self._queue.unfinished_tasks, 0)

    def add(self, frame: Frame) -> None:
        try:
            self._queue.put_nowait(frame)
        except Full:
            self.trouble = "the disk is not keeping up"
        self._offered += 1

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join()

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
            if frame and time.monotonic() >= self._resume_at:
                self._write(frame)
            if self._writer and time.monotonic() - self._synced > _SYNC_PERIOD:
                self._synced = time.monotonic()
                self._writer.sync()
                self._check_room(1)
        except OSError as error:
            self._end_file()
            self.trouble, self._resume_at = error.strerror or str(error), time.monotonic() + _RETRY

    def _write(self, frame: Frame) -> None:
        assert frame.header
        writer = self._writer
        too_large = (
            writer and writer.size + len(frame.header) + frame.samples.size > self._settings.file_mb * _MB
        )
        if not writer or too_large or frame.samples.shape != self._shape:
            self._end_file()
            writer = self._writer = self._start_file()
            self._shape = frame.geometry.shape
        writer.write(with_fields(frame.header, FrameIndex=writer.frame_count), frame.samples)
        self.recorded, self.trouble = self.recorded + 1, None

    def _start_file(self) -> RecordingWriter:
        """Its number keeps the order, whatever the clock does."""
        self._folder.mkdir(parents=True, exist_ok=True)
        self._check_room(1.1)  # a little over, or it would start and stop at the limit
        numbers = (
            int(found[1]) for each in self._folder.iterdir() if (found := re.match(r"([0-9]{6})_", each.name))
        )
        name = f"{max(numbers, default=0) + 1:06}_{time.strftime('%Y-%m-%d_%H%M%S', time.gmtime())}.aris"
        writer, self.file = RecordingWriter(self._folder / name), name
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            os.fsync(folder)  # or a power cut could take the file's name
        finally:
            os.close(folder)
        return writer

    def _check_room(self, times: float) -> None:
        if (free := shutil.disk_usage(self._folder).free / _MB) < times * self._settings.reserve_mb:
            raise OSError(f"the disk is nearly full, with {free:.0f} MB free")

    def _end_file(self) -> None:
        writer, self._writer, self.file = self._writer, None, None
        if writer:
            with suppress(OSError):  # its frames and their count are written already
                writer.close()
