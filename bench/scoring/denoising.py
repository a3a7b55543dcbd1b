"""Scoring denoisers: on real frames against their neighbours, and on thin targets in simulated ones."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from importlib.util import find_spec

import cv2
import numpy as np

from bench.scoring.runs import TankRun
from edge.core.frame import Frame
from edge.simulator.artefacts import LEVELS_PER_DB
from edge.simulator.dive import Dive
from edge.stages.denoise import Denoiser
from edge.stages.register import search
from edge.stages.reproject import reproject
from edge.stages.texture import texture
from edge.util.terminal import show_table
from edge.util.timing import Timings

Method = Callable[[Frame], np.ndarray]
_BM3D_SIGMA = 22  # its best on the train runs


def denoising_psnr(runs: Iterable[TankRun], methods: dict[str, Method]) -> dict[str, float]:
    """PSNR of every seventh frame against the mean of its six registered neighbours."""
    scores: dict[str, list[float]] = {name: [] for name in methods}
    for run in runs:
        textures = [texture(frame) for frame in run.frames]
        for at in range(3, len(run.frames) - 3, 7):
            others = [other for other in range(at - 3, at + 4) if other != at]
            motions = {other: search(textures[at], textures[other]).motion for other in others}
            looks = [reproject(run.frames[i], motions[i], run.frames[at], cv2.INTER_LINEAR) for i in others]
            for name, method in methods.items():
                error = np.nanmean((method(run.frames[at]) - np.mean(looks, axis=0)) ** 2)
                scores[name].append(10 * np.log10(255**2 / error))
    return {name: float(np.mean(values)) for name, values in scores.items()}


def contrast_kept(method: Method, speckle: str, decibels: float, beams: int) -> float:
    """The share of their contrast that targets two samples wide keep, on simulated seabed."""
    shares, rise = [], round(decibels * LEVELS_PER_DB)
    for frame, _, _ in Dive(4, speckle=speckle, seed=77, speed=15, targets=()):
        rows, columns = np.indices(frame.samples.shape)
        targets = (rows % 41 // 2 == 10) & (columns % 27 >= 10) & (columns % 27 < 10 + beams)
        with_targets = replace(frame, samples=cv2.add(frame.samples, targets.astype(np.uint8) * rise))
        shares.append((method(with_targets) - method(frame).astype(float))[targets].mean() / rise)
    return float(np.mean(shares))


def show_denoising(runs: list[TankRun], denoise: Denoiser) -> None:
    ours: dict[str, Method] = {
        "Network": lambda frame: denoise.guide(frame.samples),
        "Network and guided filter": lambda frame: denoise(frame).samples,
    }
    methods: dict[str, Method] = {
        "None": lambda frame: frame.samples,
        "Gaussian, 1 beam × 2 samples": lambda frame: cv2.GaussianBlur(frame.samples, (0, 0), 1, sigmaY=2),
    }
    if find_spec("bm3d"):
        from bm3d import bm3d

        methods["BM3D"] = lambda frame: bm3d(frame.samples.astype(float), _BM3D_SIGMA)
    timings = Timings()

    def timed(name: str, method: Method) -> Method:
        def run(frame: Frame) -> np.ndarray:
            with timings(name):
                return method(frame)

        return run

    scores = denoising_psnr(runs, {name: timed(name, method) for name, method in (methods | ours).items()})
    median_ms = {name: np.median(seconds) * 1e3 for name, seconds in timings.seconds.items()}
    rows = {name: f"{score:.2f} dB, {median_ms[name]:.2f} ms" for name, score in scores.items()}
    show_table("Denoising real frames", {"BM3D": "not installed: it is in the `peers` extra"} | rows)
    rows = {
        f"{speckle}, {decibels} dB, {beams} beams long": " then ".join(
            f"{contrast_kept(method, speckle, decibels, beams):.1%}" for method in ours.values()
        )
        for speckle in ("white", "correlated")
        for decibels in (10, 15, 20)
        for beams in (8, 2)
    }
    show_table("Contrast of simulated targets two samples wide, before and after the guided filter", rows)
