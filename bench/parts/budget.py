"""Whether a trial kept to its budget."""

from typing import NamedTuple

from bench.harness.figures import BudgetResult, Trial


class Budget(NamedTuple):
    """The latency that a trial must keep to, and the share of frames that may miss it."""

    proposals_ms: float
    mosaic_ms: float | None
    misses_percent: float


def check_budget(trial: Trial, budget: Budget) -> BudgetResult:
    """A dropped frame is a miss, however soon the next one came."""
    delays = trial.latency["proposals"].each_ms
    late = {at for at, delay in enumerate(delays) if delay > budget.proposals_ms} - set(trial.dropped_at)
    allowed, misses = int(trial.sent * budget.misses_percent / 100), len(late) + trial.dropped
    causes = f"{len(late)} late, {trial.dropped} dropped"
    words = [f"{misses} of {trial.sent} frames missed {budget.proposals_ms:g} ms ({causes})"]
    passed = misses <= allowed
    if budget.mosaic_ms:
        nearby = trial.latency.get("nearby")
        slow = sum(delay > budget.mosaic_ms for delay in nearby.each_ms) if nearby else trial.sent
        words.append(f"{slow} missed the mosaic's {budget.mosaic_ms:g} ms")
        passed &= slow <= allowed
    words.append(f"{allowed} may")
    unrecorded = trial.events.get("Frames not recorded")
    troubles = [
        trial.fault,
        trial.shed and f"the map went without {trial.shed} frames",
        unrecorded and f"{unrecorded} were not recorded",
    ]
    words += map(str, filter(None, troubles))
    if trial.throttling:
        words.append(f"THROTTLED: {', '.join(trial.throttling)}")
    passed &= not any(troubles)
    return BudgetResult(passed, f"{'PASS' if passed else 'FAIL'}: {'; '.join(words)}")
