"""Each model in each back end and precision at hand: its time, and how near FP32 it is."""

from contextlib import closing

from bench.harness.clip import Clip
from bench.harness.figures import PrecisionFigures
from edge.core.config import EngineSettings, Settings
from edge.engines import open_backend
from edge.engines.precision import precisions_of
from edge.engines.roles import ROLES
from edge.util import hardware
from edge.util.terminal import printable
from edge.validation.choice import CHECKS, outcome_of
from edge.validation.samples import most_varied, paired

_FRAMES = 12


def compare_precisions(clip: Clip, settings: Settings) -> list[PrecisionFigures]:
    """Unlike `build`, it leaves no record, and so changes nothing that `run` will choose."""
    samples = most_varied(paired(iter(clip.frames)), _FRAMES)
    engines = [EngineSettings("cpu", settings.engine.threads)]
    if not hardware.gpu_obstacle():
        engines.append(EngineSettings("tensorrt", settings.engine.threads))
    rows = []
    for role in ROLES:
        model = role.model(settings)
        name = printable(model.name)
        check = CHECKS[role](model, samples, settings)
        for engine in engines:
            with closing(open_backend(engine)) as backend:
                for precision in (each for each in precisions_of(model) if each in backend.precisions):
                    outcome = outcome_of(check, backend, model, precision)
                    finding = outcome.finding if outcome.passed else str(outcome)
                    milliseconds = outcome.milliseconds or None
                    rows.append(PrecisionFigures(engine.backend, name, precision, milliseconds, finding))
    return rows
