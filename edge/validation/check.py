"""What every model's check does: run a role's stage on sample frames, and compare it with FP32 on the CPU."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from edge.core.config import Settings
from edge.engines import Backend
from edge.engines.cpu import CpuBackend
from edge.engines.model import Model
from edge.engines.precision import in_precision
from edge.validation.samples import Sample


class CheckResult(NamedTuple):
    """Whether a model passed its check, by how much it erred, and what was found, in words."""

    passed: bool
    error: float  # grows smoothly with the harm, so that it can rank layers
    finding: str


UNSOUND = CheckResult(False, np.inf, "it gives NaN or infinity")


class ModelCheck(ABC):
    """Compares a model's precisions and engines with FP32 on the CPU. Each role has a subclass.

    Frames reach the network through the loop's own stages.
    """

    def __init__(self, model: Model, samples: list[Sample], settings: Settings) -> None:
        self.settings, self.cpu = settings, CpuBackend(settings.engine.threads)
        self.fp32 = in_precision(model, "fp32")
        self.inputs = self.prepare(samples)

    @cached_property
    def expected(self) -> list[Any]:
        reference = self.stage(self.cpu, self.fp32, self.settings)
        return [self.output(reference, each) for each in self.inputs]

    def judge(self, stage: Any) -> CheckResult:
        return self.compare([self.output(stage, each) for each in self.inputs])

    def judge_on_cpu(self, model: Model) -> CheckResult:
        return self.judge(self.stage(self.cpu, model, self.settings))

    @staticmethod
    @abstractmethod
    def stage(backend: Backend, model: Model, settings: Settings) -> Any:
        """The stage that the loop would run `model` in. It refuses one that does not fit."""

    @abstractmethod
    def prepare(self, samples: list[Sample]) -> list[Any]:
        """What the earlier stages make of the samples."""

    @abstractmethod
    def step(self, stage: Any, item: Any) -> Any:
        """What the stage does in the loop, with its copies and its final wait."""

    @abstractmethod
    def output(self, stage: Any, item: Any) -> Any:
        """What is compared."""

    @abstractmethod
    def compare(self, outputs: list[Any]) -> CheckResult: ...

    @abstractmethod
    def network_inputs(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each image as the network gets it, as channels × rows × columns, and the mask of its fan."""

    @property
    def telling(self) -> bool:
        """Whether the frames hold anything for the model to find."""
        return True
