"""The settings and stages of a benchmark that runs the models in its own process."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from edge.commands.options import add_settings, settings_from
from edge.core.config import Settings
from edge.core.frame import Frame
from edge.core.results import TrackedFrames
from edge.engines import open_backend
from edge.engines.roles import Role
from edge.stages.denoise import Denoiser
from edge.stages.match import Matcher
from edge.stages.track import Tracker
from edge.validation.choice import ready_stage


def parse_with_settings(parser: ArgumentParser, *sections: str) -> tuple[Namespace, Settings]:
    """The command line may also override the engine's settings, and those of `sections`."""
    add_settings(parser, *sections, "engine")
    options = parser.parse_args()
    return options, settings_from(options)


@contextmanager
def open_stages(settings: Settings, *roles: Role) -> Iterator[list]:
    """A stage for each role, on the configured back end."""
    with closing(open_backend(settings.engine)) as backend:
        yield [ready_stage(backend, role, settings) for role in roles]


def raw_tracker(denoise: Denoiser, matcher: Matcher) -> Callable[[Frame], TrackedFrames]:
    """A tracker that is fed as the pipeline feeds it: raw frames, and denoised ones for the matcher."""
    tracker = Tracker(matcher)
    return lambda frame: tracker(frame, None, lambda: denoise(frame).samples)


def denoised(tracked: TrackedFrames, denoise: Denoiser) -> TrackedFrames:
    """As the map is given them."""
    return [(denoise(frame), pose) for frame, pose in tracked]
