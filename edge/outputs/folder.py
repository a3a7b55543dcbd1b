"""An output folder: making room in it, and the files that are written as frames come."""

import re
from itertools import takewhile
from pathlib import Path

import msgspec
import numpy as np

from edge import __version__
from edge.atomic import write_atomically
from edge.errors import UserError
from edge.mapping.database import NAME, FolderLock
from edge.outputs.contacts_file import CHIPS
from edge.pipeline import Pipeline
from edge.results import FrameResult
from edge.tiles import png

FORMAT = 1
_HEAT = "heat"
_RESULT_NAME = re.compile(
    r"frames\.jsonl|contacts\.(csv|geojson)|denoised\.aris|report\.html|run\.json"
    r"|survey\.sqlite(-wal|-shm)?|trajectory(_\d+)?\.tum|mosaic(_\d+)?\.(png|tif)"
    rf"|({CHIPS}|{_HEAT})/\d+\.png"
)


def earlier_results(path: Path, overwrite: bool) -> list[Path]:
    """The files that new results in `path` would replace. Raises if there are any, unasked."""
    if path.exists() and not path.is_dir():
        raise UserError(f"{path} is a file: --out needs a folder")
    files = (file for folder in (".", CHIPS, _HEAT) for file in (path / folder).glob("*"))
    found = [file for file in files if _RESULT_NAME.fullmatch(file.relative_to(path).as_posix())]
    if found and not overwrite:
        raise UserError(f"{path} holds earlier results: give another --out, or --overwrite")
    return found


class OutputFolder:
    def __init__(self, path: Path, overwrite: bool, pipeline: Pipeline, resume: bool = False) -> None:
        self.path, self.survey_path = path, path / NAME
        path.mkdir(parents=True, exist_ok=True)
        self._lock = FolderLock(path)
        for file in () if resume and self.survey_path.exists() else earlier_results(path, overwrite):
            file.unlink()
        self._lines = (path / "frames.jsonl").open("ab", buffering=0)
        self.earlier_frames = size = 0
        with (path / "frames.jsonl").open("rb") as lines:
            for line in takewhile(lambda line: line.endswith(b"}\n") and b"\0" not in line, lines):
                self.earlier_frames, size = self.earlier_frames + 1, size + len(line)
        self._lines.truncate(size)  # a power cut can leave part of a line, or zeros
        run = {
            "format": FORMAT,
            "aris_edge": __version__,
            "backend": pipeline.backend.name,
            "precisions": pipeline.precisions,
            "settings": pipeline.settings,
        }
        write_atomically(path / "run.json", msgspec.json.format(msgspec.json.encode(run)) + b"\n")

    def add(self, result: FrameResult) -> None:
        self._lines.write(result.json_line())

    def add_heat_map(self, index: int, heat_map: np.ndarray) -> None:
        (self.path / _HEAT).mkdir(exist_ok=True)
        (self.path / _HEAT / f"{index:06}.png").write_bytes(png(heat_map))

    def close(self) -> None:
        self._lines.close()
        self._lock.close()
