"""No frame makes numba compile once the pipeline is ready. Run as a module, it lists what did."""

import subprocess
import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from numba.core.dispatcher import Dispatcher

from edge.core.config import MountingSettings, ProposalSettings, Settings
from edge.core.frame import Geometry
from edge.core.results import UNCORRECTED
from edge.engines.cpu import CpuBackend
from edge.pipeline import Pipeline
from edge.simulator.dive import SONARS, Dive
from tests.helpers import ROOT

LAYOUTS = (
    lambda samples: np.frombuffer(samples.tobytes(), np.uint8).reshape(samples.shape),
    lambda samples: np.repeat(samples, 2, axis=1)[:, ::2],
    np.asfortranarray,
    np.array,
)
MOUNTINGS = {"upright": MountingSettings(), "inverted": MountingSettings(True, altitude=1, tilt_deg=20)}


def varied_frames():
    """Every beam count, few samples and many, changes of range, blank frames and leaps, in every layout."""
    usual = SONARS[3000]
    longer = usual._replace(samples=2600)
    sonars = usual, longer, usual._replace(ping_mode=6, samples=300), SONARS[1800], SONARS[1200]
    dives = [[ping.frame for ping in Dive(3, sonar, seed=5, speed=2.0)] for sonar in sonars]
    for layout, frames in product(LAYOUTS, dives):
        blank = replace(frames[0], samples=np.zeros_like(frames[0].samples), altitude=0)
        yield from (
            replace(frame, samples=layout(frame.samples)) for frame in (*frames[:2], blank, frames[2])
        )
    first = dives[0][0]
    yield replace(first, geometry=Geometry(1, 1, len(first.samples), first.geometry.bearings), altitude=2)


def signatures():
    modules = [module for name, module in sys.modules.items() if name.startswith("edge.kernels")]
    kernels = [each for module in modules for each in vars(module).values() if isinstance(each, Dispatcher)]
    return {f"{kernel.__name__}{signature}" for kernel in kernels for signature in kernel.signatures}


@pytest.mark.parametrize("mounting", MOUNTINGS)
def test_no_kernel_is_compiled_after_the_start(mounting):
    command = [sys.executable, "-m", "tests.edge.test_warm_up", mounting]
    assert subprocess.check_output(command, cwd=ROOT, text=True).splitlines() == []


if __name__ == "__main__":  # a new process, in which no other test has compiled anything
    settings = Settings(mounting=MOUNTINGS[sys.argv[1]], proposals=ProposalSettings(nms_iou=1))
    pipeline = Pipeline(CpuBackend(2), settings)
    ready = signatures()
    assert any(each.startswith("thin") for each in ready)
    frames = list(varied_frames())
    poses = [pipeline.perceive(frame).result.pose for frame in frames]
    assert any(poses)
    assert not all(poses)
    pipeline.propose.adjust(0, 3)
    list(pipeline.perceive_each(frames[:2], lambda: UNCORRECTED, heat_maps=True))
    print(*sorted(signatures() - ready), sep="\n", end="")
