"""Keeping two programs from changing one results folder."""

import fcntl
import os
from pathlib import Path

from edge.util.errors import UserError


class FolderLock:
    """Holds a folder for this process, until it is closed or the process ends."""

    def __init__(self, folder: Path) -> None:
        self._handle = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(self._handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise UserError(f"{folder} is in use by another `run`, `process` or `console`") from None

    def close(self) -> None:
        os.close(self._handle)
