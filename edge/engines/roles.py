"""The three places where the pipeline runs a model, and which file the settings put in each."""

from pathlib import Path
from typing import NamedTuple

from edge.core.config import BUNDLED_PROPOSERS, ModelSettings, Settings, Weights
from edge.engines.model import BUNDLED, Kind, Model, load_model
from edge.engines.precision import in_precision
from edge.util.errors import UserError

_PUBLISHED = BUNDLED_PROPOSERS[1]


class Role(NamedTuple):
    """A job that a network does in the pipeline, and the models that can do it."""

    name: str
    section: str  # of the settings
    kinds: tuple[Kind, ...]
    bundled: str  # the name of its bundled network

    def settings(self, settings: Settings) -> ModelSettings:
        return getattr(settings, self.section)

    def model(self, settings: Settings) -> Model:
        named = self.settings(settings).model
        if not named or named in BUNDLED_PROPOSERS:
            return load_model(bundled_file(named or self.bundled, settings.engine.weights), *self.kinds)
        if self.section == "proposals" and not Path(named).exists():
            raise UserError(f"{named} is no file, nor a bundled proposer ({', '.join(BUNDLED_PROPOSERS)})")
        return load_model(Path(named), *self.kinds)

    def reference(self, settings: Settings) -> Model:
        return in_precision(self.model(settings), "fp32")


DENOISER = Role("denoiser", "denoise", ("denoiser",), "denoiser")
PROPOSER = Role("proposer", "proposals", ("objectness", "cells", "boxes"), BUNDLED_PROPOSERS[0])
MATCHER = Role("matcher", "register", ("matcher",), "matcher")
ROLES = DENOISER, PROPOSER, MATCHER
RUNNABLE = tuple(kind for role in ROLES for kind in role.kinds)


def bundled_file(name: str, weights: Weights) -> Path:
    if name == _PUBLISHED:  # it has watertank weights alone
        return BUNDLED / "objectness.int8.onnx"
    return BUNDLED / (f"{name}.onnx" if weights == "open" else f"{name}.{weights}.onnx")


def role_of(model: Model) -> Role:
    return next(role for role in ROLES if model.description.kind in role.kinds)


def models_at_hand(settings: Settings) -> list[Model]:
    """For each role, the model that the settings name, or else every one of the bundled set."""
    models = [role.model(settings) for role in ROLES]
    if not settings.proposals.model:
        models.append(load_model(bundled_file(_PUBLISHED, settings.engine.weights), *PROPOSER.kinds))
    return models
