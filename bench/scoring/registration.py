"""Scoring registration on real frames, by where the authors' boxes land."""

import math
import time
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from bench.harness.stages import raw_tracker
from bench.peers.registrars import ORB, Registrar, registrars
from bench.scoring.runs import TankRun
from edge.core.frame import Frame
from edge.core.pose import Pose
from edge.stages.denoise import Denoiser
from edge.stages.match import Matcher
from edge.stages.pairing import TexturedFrame, register
from edge.stages.texture import texture
from edge.util.terminal import show_table
from export.labels import LabelledImage

LANDMARK_TOLERANCE = 0.056  # 15 pixels of the source images
_UNRELATED_PAIRS = 600


def tracker_view(frame: Frame, denoise: Denoiser) -> TexturedFrame:
    """A raw frame as the tracker holds it."""
    return TexturedFrame(frame, texture(frame), denoised=lambda: denoise(frame).samples)


def landed(runs: Iterable[TankRun], registrar: Registrar, gap: int) -> list[bool]:
    """For each landmark in two frames `gap` apart, whether registration carries it to its earlier place."""
    found = []
    for run in runs:
        views = [registrar.prepare(frame) for frame in run.frames]
        for at in range(len(views) - gap):
            seen = [marks for marks in run.landmarks if at in marks and at + gap in marks]
            motion = registrar.motion(views[at], views[at + gap]) if seen else None
            found += [
                motion is not None
                and math.dist(motion.apply(marks[at + gap]), marks[at]) < LANDMARK_TOLERANCE
                for marks in seen
            ]
    return found


def scatter(run: TankRun, poses: Sequence[Pose]) -> float:
    """The root mean square distance of the landmarks from their means, in the map."""
    places = (np.array([poses[at].apply(place) for at, place in marks.items()]) for marks in run.landmarks)
    offsets = np.vstack([each - each.mean(axis=0) for each in places])
    return float(np.sqrt(np.square(offsets).sum(axis=1).mean()))


def false_match_rate(images: list[LabelledImage], denoise: Denoiser, matcher: Matcher, count: int) -> float:
    """The share of random pairs from different scenes that the tracker would take as one place."""
    rng, accepted = np.random.default_rng(0), 0
    views = [tracker_view(image.frame, denoise) for image in images]
    drawn = rng.integers(len(images), size=(9 * count, 2))
    pairs = [(first, second) for first, second in drawn if images[first].scene != images[second].scene]
    for first, second in pairs[:count]:
        accepted += register(views[first], views[second], Pose(), matcher) is not None
    return accepted / count


def show_registration(
    runs: dict[str, TankRun], images: list[LabelledImage], denoise: Denoiser, matcher: Matcher
) -> None:
    clear = {name: TankRun(list(map(denoise, run.frames)), run.landmarks) for name, run in runs.items()}
    rows = {}
    others = registrars(matcher)
    ours = Registrar(partial(tracker_view, denoise=denoise), others["aris-edge"].motion)
    for name, registrar in (others | {"aris-edge": ours}).items():
        start = time.perf_counter()
        hits = [landed((runs if registrar is ours else clear).values(), registrar, gap) for gap in (1, 8, 16)]
        each_ms = (time.perf_counter() - start) / sum(map(len, hits)) * 1e3
        rows[name] = ", ".join(f"{sum(each)}/{len(each)}" for each in hits) + f"; about {each_ms:.0f} ms"
    show_table("Landmarks within 15 px, in frames 1, 8 and 16 apart", rows)
    rows = {}
    for name, run in clear.items():
        track = raw_tracker(denoise, matcher)
        poses = [pose.pose for frame in runs[name].frames for _, pose in track(frame) if pose.segment == 0]
        theirs = min(scatter(run, list(ORB.chained(each.frames))) for each in (run, runs[name]))
        own = f"{scatter(run, poses) * 1e3:.1f} mm" if len(poses) == len(run.frames) else "LOST"
        rows[name] = f"{own}; chained ORB, on raw or denoised frames, {theirs * 1e3:.1f} mm"
    show_table("Scatter of the landmarks along the track", rows)
    share = false_match_rate(images, denoise, matcher, _UNRELATED_PAIRS)
    show_table("Pairs from different scenes", {"Accepted": f"{share:.2%} of {_UNRELATED_PAIRS}"})
