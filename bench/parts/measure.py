"""Running the parts of the latency benchmark."""

import logging
import os
from argparse import Namespace
from contextlib import ExitStack
from importlib.util import find_spec

from msgspec.structs import replace

from bench.harness.clip import Clip, eventful_clip, recorded_clip, simulated_clip, simulated_sonar
from bench.harness.figures import FROM_SONAR, OURS, STOCK, Figures
from bench.harness.stack import StackUnderTest
from bench.parts.arithmetic import time_networks
from bench.parts.budget import Budget, check_budget
from bench.parts.command import PARTS
from bench.parts.kernels import time_kernels
from bench.parts.machine import machine
from bench.parts.paced import paced_trials, sonar_trial, sustained_rates
from bench.parts.precisions import compare_precisions
from bench.parts.windows import time_windows
from bench.peers.stock import GUIDED_FILTER, stock_obstacle
from edge.core.config import Settings
from edge.core.frame import ARIS_FRAME_RATE
from edge.engines.roles import ROLES
from edge.util import hardware
from edge.util.errors import UserError
from edge.util.terminal import printable

_log = logging.getLogger(__name__)
_WINDOW_FRAMES = 6


def measure(options: Namespace, settings: Settings, parts: set[str]) -> Figures:
    # A wrong model is refused here, before any work.
    models = ", ".join(printable(role.model(settings).name) for role in ROLES)
    seconds = options.seconds
    threads = settings.engine.threads
    rate = options.rate or ARIS_FRAME_RATE
    sonar = simulated_sonar(options.beams or 128, options.samples, rate)
    if options.input:
        clip = recorded_clip(options.input, settings.pictures, seconds, options.rate)
    else:
        clip = (eventful_clip if parts == {"sonar"} else simulated_clip)(sonar, seconds, rate)
    left_out = _left_out(clip, settings, parts, options.only)
    clip_suits_sonar = options.input or parts == {"sonar"}
    parts = parts - left_out.keys()
    figures = Figures(setup={"Input": str(clip), "Models": models} | machine(threads))
    figures.setup |= {f"Left out: {part}": reason for part, reason in left_out.items()}
    os.sync()  # or the disk might still be catching up during the timings
    if parts & {"loop", "stock", "rate"}:
        _time_loops(figures, clip, settings, seconds, parts)
    if _begin("sonar", parts):
        eventful = clip if clip_suits_sonar else eventful_clip(sonar, seconds, rate)
        figures.trials[FROM_SONAR] = sonar_trial(eventful, settings, seconds)
    if _begin("precisions", parts):
        figures.precisions = compare_precisions(clip, settings)
    if _begin("networks", parts):
        figures.networks = time_networks(settings, clip.frames[0].samples.shape[1])
    if _begin("kernels", parts):
        on_gpu = not hardware.driver_obstacle() and find_spec("numba_cuda") is not None
        figures.kernels = time_kernels(clip.frames[0], threads, on_gpu)
    if _begin("windows", parts):
        figures.windows = time_windows(clip.frames[:_WINDOW_FRAMES], threads)
    if options.budget:
        budget = Budget(options.budget, options.mosaic_budget, options.allow_misses)
        figures.budget_results = {
            name: check_budget(each, budget) for name, each in figures.trials.items() if name != STOCK
        }
    return figures


def _begin(part: str, parts: set[str]) -> bool:
    """A progress bar would be drawn by a thread of the very process that takes the times."""
    if part in parts:
        _log.info("timing %s", PARTS[part])
    return part in parts


def _left_out(clip: Clip, settings: Settings, parts: set[str], asked: list[str] | None) -> dict[str, str]:
    left_out = {}
    if "stock" in parts and (obstacle := stock_obstacle(settings)):
        left_out["stock"] = obstacle
    if "sonar" in parts and not clip.frames[0].header:
        left_out["sonar"] = f"the emulator can send only a recording, and {clip.name} is none"
    if asked and left_out:
        raise UserError("; ".join(left_out.values()))
    return left_out


def _time_loops(figures: Figures, clip: Clip, settings: Settings, seconds: float, parts: set[str]) -> None:
    _log.info("starting. The first start is slow, as it compiles the kernels")
    with StackUnderTest(OURS, clip, settings) as first:
        first.boot()  # not timed: it may compile kernels and build engines, which no later start does
    with ExitStack() as stack:
        names = [OURS, *[STOCK] * ("stock" in parts)]
        stacks = [stack.enter_context(StackUnderTest(name, clip, settings)) for name in names]
        starts = {each.name: each.boot() for each in stacks}
        if _begin("stock", parts) or _begin("loop", parts):
            for name, trial in paced_trials(stacks, clip.rate, seconds).items():
                figures.trials[name] = replace(trial, start_s=starts[name])
        if _begin("rate", parts):
            figures.sustained_hz = sustained_rates(stacks, seconds)
    if "stock" in parts:
        figures.setup["Stock guided filter"] = GUIDED_FILTER
