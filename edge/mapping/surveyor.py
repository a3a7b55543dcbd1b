"""A survey that is kept by a second thread, for `process`, which must map every frame."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from edge.mapping.survey import Survey
from edge.results import UNCORRECTED, Placed, Placing, Proposal
from edge.timing import Timings

_LAG = 8  # frames, which is enough to close a loop without holding up the rest


class Surveyor(ThreadPoolExecutor):
    """`placing` always lags by the same number of frames, so that results do not depend on timing."""

    def __init__(self, path: Path, threshold: float, account: object) -> None:
        super().__init__(1)
        self.placing = UNCORRECTED
        self._placings: deque[Future[Placing]] = deque()
        self._survey = self.submit(Survey, path, threshold).result()  # SQLite stays with its first thread
        self.submit(self._survey.file.begin_run, account).result()

    def add(self, placed: Placed, proposals: list[Proposal]) -> None:
        self._placings.append(self.submit(self._added, placed, proposals))
        if len(self._placings) > _LAG:
            self.placing = self._placings.popleft().result()

    def finish(self) -> Timings:
        for placing in self._placings:
            placing.result()  # it raises what went wrong
        self.submit(self._survey.close).result()
        return self._survey.timings

    def _added(self, placed: Placed, proposals: list[Proposal]) -> Placing:
        self._survey.add(placed, proposals)
        return self._survey.placing
