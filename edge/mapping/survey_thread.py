"""A survey that is kept by a second thread, for `process`, which must map every frame."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from edge.core.results import UNCORRECTED, MapCorrection, Proposal, TrackedFrames
from edge.mapping.survey import Survey
from edge.util.timing import Timings

_LAG = 8  # frames, which is enough to close a loop without holding up the rest


class SurveyThread(ThreadPoolExecutor):
    """`correction` always lags by the same number of frames, so that results do not depend on timing."""

    def __init__(self, path: Path, threshold: float, info: object) -> None:
        super().__init__(1)
        self.correction = UNCORRECTED
        self._corrections: deque[Future[MapCorrection]] = deque()
        self._survey = self.submit(Survey, path, threshold).result()  # SQLite stays with its first thread
        self.submit(self._survey.file.begin_run, info).result()

    def add(self, placed: TrackedFrames, proposals: list[Proposal]) -> None:
        self._corrections.append(self.submit(self._added, placed, proposals))
        if len(self._corrections) > _LAG:
            self.correction = self._corrections.popleft().result()

    def finish(self) -> Timings:
        for correction in self._corrections:
            correction.result()  # it raises what went wrong
        self.submit(self._survey.close).result()
        return self._survey.timings

    def _added(self, placed: TrackedFrames, proposals: list[Proposal]) -> MapCorrection:
        self._survey.add(placed, proposals)
        return self._survey.correction
