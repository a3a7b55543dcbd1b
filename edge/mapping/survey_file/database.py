"""The connection to a survey file, and the notes that it keeps of each run."""

import os
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from msgspec import msgpack
from msgspec.structs import replace

from edge.core.config import Settings
from edge.core.pose import Pose
from edge.core.results import RunInfo
from edge.mapping.survey_file.schema import APPLICATION, MIGRATIONS, VIEWS
from edge.util.boot import boot_id
from edge.util.errors import UserError

WRITTEN = "written"  # the note of the files that were made from it, which format 1 may lack
RESTATED = "restated"  # the note of whether its settings or its place have changed since


class Database:
    """A connection to `survey.sqlite`. What is put reaches the disk at `commit`, whole or not at all."""

    def __init__(self, path: Path, mode: Literal["read", "write", "create"] = "read") -> None:
        """A file in an earlier format is migrated, unless it is only to be read."""
        self._writes = mode != "read"
        try:
            self._connect(path, mode == "create")
            self.poses = self.saved_poses = self._one("SELECT coalesce(max(rowid), 0) FROM poses")
        except sqlite3.Error as error:
            raise UserError(f"cannot open {path} as a survey: {error}") from None

    def commit(self) -> None:
        self._connection.commit()
        self.saved_poses = self.poses

    def roll_back(self) -> None:
        """Forget all that has been put since the last commit."""
        self._connection.rollback()
        self.poses = self.saved_poses

    def close(self) -> None:
        if self._writes:  # so that the main file holds everything, even while a gateway has it open
            with suppress(sqlite3.Error):
                self._run("PRAGMA wal_checkpoint(TRUNCATE)")
        self._connection.close()

    def damage(self) -> str | None:
        """What SQLite finds wrong, on reading the whole file."""
        return None if (found := self._one("PRAGMA quick_check")) == "ok" else found

    def note(self, name: str, kind: Any) -> Any:
        stored = self._one("SELECT value FROM notes WHERE name = ?", name)
        return stored and msgpack.decode(stored, type=kind)

    def put_note(self, name: str, value: object) -> None:
        self._put("notes", name=name, value=msgpack.encode(value))

    def put_run(self, info: RunInfo, ended: bool) -> None:
        """Commit what a run says of itself, as it begins or ends."""
        for name, value in {"account": info, "ended": ended, "boot": boot_id()}.items():
            self.put_note(name, value)
        self.commit()

    def put_settings(self, settings: Settings) -> None:
        """Those of a finished survey. The files that were made from it are then out of date."""
        self.put_note("account", replace(self.run_info, settings=settings))
        self.put_note(RESTATED, True)

    @property
    def run_info(self) -> RunInfo:
        return self.note("account", RunInfo)

    @property
    def cut_short(self) -> bool:
        return not self.note("ended", bool)

    @property
    def is_incomplete(self) -> bool:
        """Whether its run was cut short, or was stopped before the end of its input."""
        return self.cut_short or "Interrupted" in self.run_info.facts

    @property
    def rebooted_since(self) -> bool:
        """Whether the latest run is known to have been in another boot of the machine."""
        return self.note("boot", str) not in (None, boot_id())

    @property
    def assumed_metres_per_px(self) -> float | None:
        return self.note("assumed_metres_per_px", float)

    def _connect(self, path: Path, create: bool) -> None:
        if not self._writes and is_read_only(path) and not Path(f"{path}-shm").exists():
            self._connection = _archive_connection(path)
        else:
            address = f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
            self._connection = sqlite3.connect(address, uri=True)
        is_new, version = create and not self._one("PRAGMA schema_version"), self._one("PRAGMA user_version")
        if not is_new and self._one("PRAGMA application_id") != APPLICATION:
            raise UserError(f"{path} is not an aris-edge survey")
        if version > max(MIGRATIONS):
            raise UserError(f"{path} is in survey format {version}, which needs a newer aris-edge")
        if is_new:
            self._run("PRAGMA journal_mode = WAL")
        steps = "".join(script for number, script in MIGRATIONS.items() if number > version)
        if not self._writes:
            self._connection.executescript(f"{VIEWS.get(version, '')} PRAGMA query_only = 1;")
        elif steps:
            with self._connection:  # which rolls back on an error
                self._connection.executescript(f"BEGIN; {steps} PRAGMA user_version = {max(MIGRATIONS)};")
                if is_new:
                    self.put_note(WRITTEN, {})
        self._connection.row_factory = sqlite3.Row

    def _run(self, statement: str, *values: object) -> list[sqlite3.Row]:
        return self._connection.execute(statement, values).fetchall()

    def _one(self, query: str, *values: object) -> Any:
        return rows[0][0] if (rows := self._run(query, *values)) else None

    def _put(self, table: str, **values: object) -> None:
        columns, marks = ",".join(f'"{name}"' for name in values), ",".join("?" * len(values))
        self._run(f"INSERT OR REPLACE INTO {table}({columns}) VALUES ({marks})", *values.values())


def is_read_only(path: Path) -> bool:
    """Whether the survey at that path is an archive, which this user cannot change."""
    return not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK))


def _archive_connection(path: Path) -> sqlite3.Connection:
    """SQLite's readers make an index file beside the database, unless they are told that they are alone."""
    how = "mode=ro&vfs=unix-none" if Path(f"{path}-wal").exists() else "mode=ro&immutable=1"
    connection = sqlite3.connect(f"{path.absolute().as_uri()}?{how}", uri=True)
    connection.execute("PRAGMA locking_mode = EXCLUSIVE")
    return connection


def pose_in(row: sqlite3.Row) -> Pose:
    return Pose(row["x"], row["y"], row["yaw"])
