"""The pipeline on a GPU made of doubles: the order of its work, and what is left to do after its start."""

import threading
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

for needed in ("msgspec", "onnxruntime", "cv2", "rich", "tifffile", "numba.cuda"):
    pytest.importorskip(needed)

from edge.core.config import ModelSettings, ProposalSettings, Settings
from edge.core.pose import Pose
from edge.core.results import UNCORRECTED
from edge.pipeline import Pipeline
from edge.stages.register import Match
from edge.stages.track import Tracker
from edge.validation.choice import CHECKS
from tests.doubles import cuda_driver, stack, tensorrt_runtime

FP32 = ModelSettings(precision="fp32")
SETTINGS = Settings(denoise=FP32, register=FP32, proposals=ProposalSettings(precision="fp32", threshold=0.2))


@pytest.fixture
def gpu(monkeypatch):
    """Its engines are not vetted, so none has run when the pipeline is made, as with a full cache."""
    monkeypatch.setattr(
        "edge.pipeline.ready_stage",
        lambda backend, role, settings: CHECKS[role].stage(backend, role.reference(settings), settings),
    )
    with closing(stack.install(monkeypatch).GpuBackend()) as backend:
        yield backend


def perceived(pipeline, frames, command):
    if command == "run":
        return map(pipeline.perceive, frames)
    return pipeline.perceive_each(frames, lambda: UNCORRECTED, heat_maps=True)


@pytest.mark.parametrize("command", ["run", "process"])
def test_the_cpu_tracks_while_the_gpu_proposes(gpu, backend, pings, monkeypatch, command):
    ours, reference = Pipeline(gpu, SETTINGS), Pipeline(backend, SETTINGS)
    # With no help from correlation, only the matcher can bridge the leap.
    monkeypatch.setattr("edge.stages.pairing.search", lambda *textures: Match(Pose(), 0.0, 0.0))
    frames = [replace(pings[at].frame, time=at / 40) for at in (0, 14, 15)]
    expected, track, thread = (
        list(perceived(reference, frames, command)),
        Tracker.__call__,
        threading.get_ident(),
    )

    def tracking(tracker, *inputs):
        assert threading.get_ident() == thread
        cuda_driver.events.append(("track",))
        placed = track(tracker, *inputs)
        cuda_driver.events.append(("tracked",))
        return placed

    monkeypatch.setattr(Tracker, "__call__", tracking)
    cuda_driver.events.clear()
    orders = []
    for own, other in zip(perceived(ours, frames, command), expected, strict=True):
        names = [event[0] for event in cuda_driver.events]
        orders.append(names[names.index("scan_convert") : names.index("tracked") + 3])
        assert "wait" not in names[: names.index("track")]
        cuda_driver.events.clear()
        assert own.result.pose.pose == pytest.approx(other.result.pose.pose, abs=1e-3)
        assert len(own.result.proposals) == len(other.result.proposals) > 0
        for box, theirs in zip(own.result.proposals, other.result.proposals, strict=True):
            assert (box.score, *box.box) == pytest.approx((theirs.score, *theirs.box), abs=2e-3)
        if command == "process":
            assert np.mean(np.abs(own.heat_map - other.heat_map.astype(int)) > 1) < 0.01
    queued, matching = (
        ["scan_convert", "engine", "suppress", "download"],
        ["download", "wait", "upload", "engine", "download", "wait"],  # only now is the denoiser waited for
    )
    assert orders == [
        [*queued, "track", *during, "tracked", "download", "wait"] for during in ([], matching, [])
    ]
    assert expected[1].result.pose.pose == pytest.approx(pings[14].pose, abs=0.01)
    assert {stage: len(seconds) for stage, seconds in ours.timings.seconds.items()} == dict.fromkeys(
        ("denoise", "propose", "register"), 3
    )


def test_every_engine_and_kernel_has_run_before_the_first_frame(gpu, monkeypatch):
    ran, execute = set(), tensorrt_runtime._Engine.execute_async_v3
    monkeypatch.setattr(
        tensorrt_runtime._Engine,
        "execute_async_v3",
        lambda engine, on: ran.add(engine) or execute(engine, on),
    )
    cuda_driver.events.clear()
    Pipeline(gpu, SETTINGS)
    assert len(ran) == len(tensorrt_runtime.builds) == 8
    kernels = {"cut_strips", "join_strips", "guided_filter", "thin", "scan_convert", "suppress"}
    assert kernels < {event[0] for event in cuda_driver.events}
