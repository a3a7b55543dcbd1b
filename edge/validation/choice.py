"""Building a model in each precision, judging and timing each, and keeping the fastest that passes."""

import logging
import time
from typing import Any

import msgspec
import numpy as np

from edge.core.config import Settings
from edge.core.frame import ARIS_FRAME_RATE
from edge.engines import Backend
from edge.engines.cache import digest, read_cached, write_cached
from edge.engines.model import Model, Precision
from edge.engines.precision import in_precision, precisions_of
from edge.engines.roles import DENOISER, MATCHER, PROPOSER, Role, role_of
from edge.util import hardware
from edge.util.errors import UserError
from edge.validation.check import ModelCheck
from edge.validation.denoising import DenoiserCheck
from edge.validation.matching import MatcherCheck
from edge.validation.proposing import ProposerCheck
from edge.validation.samples import Samples, simulated_samples

_log = logging.getLogger(__name__)
CHECKS: dict[Role, type[ModelCheck]] = {
    DENOISER: DenoiserCheck,
    PROPOSER: ProposerCheck,
    MATCHER: MatcherCheck,
}
START_UP_FRAMES = 12
_TIMED_FRAMES = 15


class EngineResult(msgspec.Struct, frozen=True):
    """How one precision of a model did in its check, and how fast it ran."""

    passed: bool
    finding: str
    milliseconds: float = 0.0
    engines: tuple[str, ...] = ()  # the digests of the very engines that were judged

    def __str__(self) -> str:
        return f"{self.milliseconds:.1f} ms; {self.finding}" if self.passed else f"FAILS: {self.finding}"


class BuildRecord(msgspec.Struct, frozen=True):
    """What was found of one model on this machine."""

    frames: str
    power_mode: str | None
    outcomes: dict[Precision, EngineResult]
    # What failed on the user's own frames stays out until it passes on theirs, whatever simulated ones say.
    barred: dict[Precision, str]

    def fastest(self) -> Precision | None:
        passed = (precision for precision, outcome in self.outcomes.items() if outcome.passed)
        return min(passed, key=lambda precision: self.outcomes[precision].milliseconds, default=None)


def validate(backend: Backend, model: Model, samples: Samples, settings: Settings) -> BuildRecord:
    """Try every precision, and leave the record for `ready_stage`."""
    check = CHECKS[role_of(model)](model, samples.items, settings)
    earlier = stored_record(backend, model)
    barred = dict(earlier.barred) if earlier and samples.simulated else {}
    outcomes = {
        precision: EngineResult(False, barred[precision])
        if precision in barred
        else outcome_of(check, backend, model, precision)
        for precision in precisions_of(model)
        if precision in backend.precisions
    }
    if not samples.simulated:
        judged = ((precision, each) for precision, each in outcomes.items() if each.engines)
        barred = {precision: f"{each.finding}, on {samples}" for precision, each in judged if not each.passed}
    record = BuildRecord(str(samples), hardware.power_mode(), outcomes, barred)
    write_cached(_record_name(backend, model), msgspec.json.encode(record))
    return record


def outcome_of(check: ModelCheck, backend: Backend, model: Model, precision: Precision) -> EngineResult:
    try:
        stage = check.stage(backend, in_precision(model, precision), check.settings)
    except UserError as error:  # another precision may still build
        return EngineResult(False, str(error))
    passed, _, finding = check.judge(stage)
    return EngineResult(passed, finding, _paced_ms(check, stage) if passed else 0.0, _digests(stage))


def ready_stage(backend: Backend, role: Role, settings: Settings) -> Any:
    """The role's stage, in the precision to use. An engine that has not been judged is judged first."""
    model, wanted = role.model(settings), role.settings(settings).precision

    def stage_in(precision: Precision) -> Any:
        return CHECKS[role].stage(backend, in_precision(model, precision), settings)

    def judged_stage(record: BuildRecord) -> Any:
        """None unless its engines are the very ones that passed."""
        precision = record.fastest() if wanted == "auto" else wanted
        if not (precision and (outcome := record.outcomes.get(precision)) and outcome.passed):
            return None
        stage = stage_in(precision)
        return stage if _digests(stage) == outcome.engines else None

    if wanted != "auto":
        if wanted not in backend.precisions:
            raise UserError(f"the {role.name}'s precision is set to {wanted}, which needs the GPU")
        in_precision(model, wanted)  # refuses INT8 without ranges, before any engine is built
    record = stored_record(backend, model)
    if not record and not backend.builds:  # `calibrate` has judged the file, on a CPU
        own = model.description.precision if wanted == "auto" else wanted
        return stage_in(own if own in backend.precisions else "fp32")
    if stage := record and judged_stage(record):
        return stage
    _log.info("checking the engines of %s on simulated frames, once. This can take minutes", model.name)
    record = validate(backend, model, simulated_samples(START_UP_FRAMES), settings)
    if stage := judged_stage(record):
        return stage
    raise UserError(failure(model, record))


def failure(model: Model, record: BuildRecord) -> str:
    failed = (f"{name.upper()}: {each.finding}" for name, each in record.outcomes.items() if not each.passed)
    return f"{model.name} has no engine that may be used. {'. '.join(failed)}"


def stored_record(backend: Backend, model: Model) -> BuildRecord | None:
    stored = read_cached(_record_name(backend, model))
    return msgspec.json.decode(stored, type=BuildRecord) if stored else None


def _record_name(backend: Backend, model: Model) -> str:
    # Not keyed by TensorRT's version, so that what is barred outlives an upgrade.
    return f"{digest(model.graph.SerializeToString(), type(backend).__name__.encode())[:32]}.record-1"


def _digests(stage: Any) -> tuple[str, ...]:
    return tuple(engine.digest for engine in stage.engines)


def _paced_ms(check: ModelCheck, stage: Any) -> float:
    """The median time at the sonar's pace. Clocks drop between frames, so a tight loop would flatter."""
    seconds = []
    for item in check.inputs[:_TIMED_FRAMES]:
        check.step(stage, item)  # a new range window's table is not the network's cost
        time.sleep(1 / ARIS_FRAME_RATE)
        start = time.perf_counter()
        check.step(stage, item)
        seconds.append(time.perf_counter() - start)
    return round(float(np.median(seconds)) * 1e3, 3)
