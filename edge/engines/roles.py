"""The three places where the pipeline runs a model, and which file the settings put in each."""

from pathlib import Path
from typing import NamedTuple

from edge.core.config import BUNDLED_PROPOSERS, ModelSettings, Settings
from edge.engines.model import BUNDLED, Kind, Model, load_model
from edge.engines.precision import in_precision
from edge.util.errors import UserError


class Role(NamedTuple):
    """A job that a network does in the pipeline, and the models that can do it."""

    name: str
    section: str  # of the settings
    kinds: tuple[Kind, ...]
    bundled: tuple[str, ...]  # the first is the default

    def settings(self, settings: Settings) -> ModelSettings:
        return getattr(settings, self.section)

    def model(self, settings: Settings) -> Model:
        named = self.settings(settings).model
        if not named or named in BUNDLED_PROPOSERS:
            return load_model(BUNDLED / (BUNDLED_PROPOSERS[named] if named else self.bundled[0]), *self.kinds)
        if self.section == "proposals" and not Path(named).exists():
            raise UserError(f"{named} is no file, nor a bundled proposer ({', '.join(BUNDLED_PROPOSERS)})")
        return load_model(Path(named), *self.kinds)

    def reference(self, settings: Settings) -> Model:
        return in_precision(self.model(settings), "fp32")


DENOISER = Role("denoiser", "denoise", ("denoiser",), ("denoiser.onnx",))
PROPOSER = Role("proposer", "proposals", ("objectness", "cells", "boxes"), tuple(BUNDLED_PROPOSERS.values()))
MATCHER = Role("matcher", "register", ("matcher",), ("matcher.onnx",))
ROLES = DENOISER, PROPOSER, MATCHER
RUNNABLE = tuple(kind for role in ROLES for kind in role.kinds)


def role_of(model: Model) -> Role:
    return next(role for role in ROLES if model.description.kind in role.kinds)


def models_at_hand(settings: Settings) -> list[Model]:
    """For each role, the model that the settings name, or else every bundled one."""
    models = []
    for role in ROLES:
        if role.settings(settings).model:
            models.append(role.model(settings))
        else:
            models += [load_model(BUNDLED / name, *role.kinds) for name in role.bundled]
    return models
