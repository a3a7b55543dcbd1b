"""The survey file's layout and version. It loads no kernel, so that the gateway can read a survey too."""

import fcntl
import os
import sqlite3
from pathlib import Path
from typing import Any

import msgspec

from edge.util.boot import boot_id
from edge.util.errors import UserError

NAME = "survey.sqlite"
FORMAT = 1
BOOT = "boot"  # the note that says in which boot of its machine the latest run began
WRITTEN = "written"  # the note of the files that were made from it, which 0.3.0 did not keep
_ENDED = "ended"
_APPLICATION = int.from_bytes(b"ARIe", "big")
# A row that is replaced gets a new and higher revision, so a reader can ask for what it has not yet seen.
_REVISION = "revision INTEGER PRIMARY KEY AUTOINCREMENT"
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE notes(name PRIMARY KEY, value);
CREATE TABLE patches(
    number INTEGER PRIMARY KEY, segment, x, y, yaw, far, metres_per_px, top, "left", rows, columns);
CREATE INDEX patches_by_segment ON patches(segment);
CREATE TABLE pictures(patch INTEGER PRIMARY KEY, levels, worth);
CREATE TABLE links(first, second, x, y, yaw, place_x, place_y, shift_sigma, yaw_sigma, travel, closes);
CREATE INDEX links_by_second ON links(second);
CREATE TABLE poses(
    patch INTEGER, time, x, y, yaw, confidence, latitude_deg, longitude_deg, heading_deg, compass_deg);
CREATE INDEX poses_by_patch ON poses(patch);
CREATE TABLE tracks({_REVISION}, patch UNIQUE, segment, points);
CREATE TABLE mosaics(segment INTEGER PRIMARY KEY, metres_per_px);
CREATE TABLE tiles(
    {_REVISION}, level, segment, row, "column", blank, metres_per_px, png,
    UNIQUE(level, segment, row, "column"));
CREATE INDEX tiles_by_revision ON tiles(level, revision);
CREATE TABLE contacts({_REVISION}, id UNIQUE, contact);
CREATE TABLE chips({_REVISION}, id UNIQUE, png);
CREATE TABLE edits(id INTEGER PRIMARY KEY, label, verdict);
CREATE TABLE added(id INTEGER PRIMARY KEY, patch, x, y);
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Database:
    """What is written reaches the disk at `commit`, whole or not at all."""

    def __init__(self, path: Path, *, create: bool = False) -> None:
        try:
            address = f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
            self._connection = sqlite3.connect(address, uri=True)
            if create and not self.one("SELECT count(*) FROM sqlite_master"):
                self._connection.executescript(_SCHEMA)
                self.put_note(WRITTEN, {})
                self.commit()
            application, version = (self.one(f"PRAGMA {name}") for name in ("application_id", "user_version"))
        except sqlite3.Error as error:
            raise UserError(f"cannot open {path} as a survey: {error}") from None
        if application != _APPLICATION:
            raise UserError(f"{path} is not an aris-edge survey")
        if version > FORMAT:
            raise UserError(f"{path} is in survey format {version}, which needs a newer aris-edge")

    def run(self, statement: str, *values: object) -> sqlite3.Cursor:
        return self._connection.execute(statement, values)

    def one(self, query: str, *values: object) -> Any:
        return next(iter(self.run(query, *values).fetchall()), [None])[0]

    def put(self, table: str, *values: object) -> None:
        self.run(f"INSERT OR REPLACE INTO {table} VALUES ({','.join('?' * len(values))})", *values)

    def note(self, name: str, kind: Any) -> Any:
        stored = self.one("SELECT value FROM notes WHERE name = ?", name)
        return stored and msgspec.msgpack.decode(stored, type=kind)

    def put_note(self, name: str, value: object) -> None:
        self.put("notes", name, msgspec.msgpack.encode(value))

    def continues(self, patch: int) -> bool:
        """Whether the sonar was tracked into this patch from the one before."""
        return bool(self.one("SELECT 1 FROM links WHERE second = ? AND NOT closes", patch))

    @property
    def reviewed(self) -> bool:
        """Whether it holds any of the operator's verdicts, labels or added contacts."""
        return bool(self.one("SELECT EXISTS(SELECT 1 FROM edits) OR EXISTS(SELECT 1 FROM added)"))

    @property
    def revision(self) -> int:
        """It rises whenever a contact, a tile or the track changes."""
        return self.one("SELECT coalesce(sum(seq), 0) FROM sqlite_sequence")

    def begin_run(self, info: object) -> None:
        self.put_note("account", info)
        self.put_note(BOOT, boot_id())
        self.run("DELETE FROM notes WHERE name = ?", _ENDED)
        self.commit()

    def end_run(self, info: object) -> None:
        self.put_note("account", info)
        self.put_note(_ENDED, True)
        self.commit()

    @property
    def cut_short(self) -> bool:
        return not self.note(_ENDED, bool)

    def commit(self) -> None:
        self._connection.commit()

    def close(self) -> None:
        self._connection.close()


class FolderLock:
    """One program at a time may change a folder's results. The lock goes with the process."""

    def __init__(self, folder: Path) -> None:
        self._handle = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(self._handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise UserError(f"{folder} is in use by another `run`, `process` or `console`") from None

    def close(self) -> None:
        os.close(self._handle)
