"""An output folder while a run is under way: its lock, and the files that are written as frames come."""

from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

import msgspec
import numpy as np

from edge import __version__
from edge.core.results import FrameResult, RunInfo
from edge.core.tiles import png
from edge.mapping.survey_file import NAME
from edge.outputs.earlier import DENOISED, FRAMES, RUN, heat_map_path, make_room, waiting_review
from edge.outputs.lock import FolderLock
from edge.outputs.ownership import make_way
from edge.pipeline import Pipeline
from edge.util.atomic import write_atomically

FORMAT = 1


class OutputFolder:
    """Makes room in a folder, holds its lock, and writes a run's results there."""

    def __init__(
        self,
        path: Path,
        overwrite: bool,
        pipeline: Pipeline,
        resume: bool = False,
        extras: Sequence[str] = (),
    ) -> None:
        """`extras` names the optional results that will be written: `DENOISED` and `HEAT`."""
        self.path, self.survey_path = path, path / NAME
        path.mkdir(parents=True, exist_ok=True)
        self._lock = FolderLock(path)
        self.set_aside: Path | None = None  # where this run has moved a reviewed survey
        self.review = waiting_review(path)  # where this run or the one before has
        if not (resume and self.survey_path.exists()):
            self.set_aside = make_room(path, overwrite)
            self.review = self.set_aside or self.review
            for name in (FRAMES, RUN, *[DENOISED] * (DENOISED in extras)):
                make_way(path / name)
        run = {
            "format": FORMAT,
            "aris_edge": __version__,
            "backend": pipeline.backend.name,
            "precisions": pipeline.precisions,
            "settings": pipeline.settings,
            "extras": list(extras),
            "review": self.review.name if self.review else "",
        }
        write_atomically(path / RUN, msgspec.json.format(msgspec.json.encode(run)) + b"\n")
        self._lines = (path / FRAMES).open("ab", buffering=0)
        self._earlier_frames = size = 0
        with (path / FRAMES).open("rb") as lines:
            for line in takewhile(lambda line: line.endswith(b"}\n") and b"\0" not in line, lines):
                self._earlier_frames, size = self._earlier_frames + 1, size + len(line)
        self._lines.truncate(size)  # a power cut can leave part of a line, or zeros

    def add(self, result: FrameResult) -> None:
        self._lines.write(result.json_line())

    def add_heat_map(self, index: int, heat_map: np.ndarray) -> None:
        (path := heat_map_path(self.path, index)).parent.mkdir(exist_ok=True)
        make_way(path)
        path.write_bytes(png(heat_map))

    def conclude(self, info: RunInfo) -> dict[str, str]:
        """Make the files of a run that has ended, and return its summary."""
        from edge.outputs.results import write_results  # only now, as every moment of a start counts

        return write_results(
            self.path, msgspec.structs.replace(info, frames=info.frames + self._earlier_frames)
        )

    def close(self) -> None:
        self._lines.close()
        self._lock.close()
