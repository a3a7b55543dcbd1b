"""Each model in each back end and precision at hand: its time, and how near FP32 it is."""

from contextlib import closing

from bench.figures import Precision
from bench.film import Film
from edge import board
from edge.config import EngineSettings, Settings
from edge.engines import open_backend
from edge.engines.precision import precisions_of
from edge.roles import ROLES
from edge.terminal import printable
from edge.vetting.choice import TRIALS, outcome_of
from edge.vetting.samples import most_varied, paired

_FRAMES = 12


def compare_precisions(film: Film, settings: Settings) -> list[Precision]:
    """Unlike `build`, it leaves no record, and so changes nothing that `run` will choose."""
    samples, threads, rows = most_varied(paired(iter(film.frames)), _FRAMES), settings.engine.threads, []
    engines = [EngineSettings("cpu", threads)] + [EngineSettings("tensorrt", threads)] * (
        not board.gpu_obstacle()
    )
    for role in ROLES:
        model = role.model(settings)
        trial = TRIALS[role](model, samples, settings)
        for engine in engines:
            with closing(open_backend(engine)) as backend:
                for precision in (each for each in precisions_of(model) if each in backend.precisions):
                    outcome = outcome_of(trial, backend, model, precision)
                    finding = outcome.finding if outcome.passed else str(outcome)
                    name = printable(model.name)
                    rows.append(
                        Precision(engine.backend, name, precision, outcome.milliseconds or None, finding)
                    )
    return rows
