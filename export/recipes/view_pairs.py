"""Two fan images of the same ground, and the motion between them. No label is used."""

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np

from edge.core.frame import Frame
from edge.core.pose import Pose
from edge.simulator.dive import SONARS, Dive
from edge.simulator.reef import on_reef
from edge.simulator.structures import plate_dive
from edge.stages.denoise import Denoiser
from edge.stages.fan import Fan
from edge.stages.match import matcher_view
from edge.stages.register import search
from edge.stages.texture import texture
from export.labels import LabelledImage, by_scene

Views = tuple[Fan, Fan]  # denoised, then raw
_CROP = 256
_TRIES, _MIN_CORRELATION, _MIN_OVERLAP = 12, 0.3, 0.4
_LOOKS = 8  # at each simulated place
_RAW_SHARE = 0.15


class ViewPair(NamedTuple):
    """Two views of the same ground to train on, and the true motion between them."""

    first: Views
    second: Views
    motion: Pose  # the second's pose in the first's frame


def real_views(images: list[LabelledImage], denoise: Denoiser) -> tuple[list[ViewPair], list[Frame]]:
    """Random frames of one scene, with the motion that dense registration finds where it is sure.

    It also returns the frames that are in any pair.
    """
    pairs, used = [], []
    rng = np.random.default_rng(0)
    for frames in by_scene(images):
        denoised = [denoise(frame) for frame in frames]
        textures = [texture(frame) for frame in denoised]
        views = list(zip(map(matcher_view, denoised), map(matcher_view, frames), strict=True))
        for ours in range(len(frames)):
            for theirs in rng.permutation(len(frames))[:_TRIES]:
                match = search(textures[ours], textures[theirs])
                # A repeated frame has the same speckle, and would teach the network to match that.
                alike = _MIN_CORRELATION < match.correlation < 0.9
                if ours != theirs and alike and match.overlap > _MIN_OVERLAP:
                    pairs.append(ViewPair(views[ours], views[theirs], match.motion))
                    used += [frames[ours], frames[theirs]]
    return pairs, used


def simulated_views(dives: int, rng: np.random.Generator, denoise: Denoiser) -> list[ViewPair]:
    """Looks at one place from poses around it, by each sonar, over gravel, reef and concrete."""
    pairs = []
    for number in range(dives):
        seed = 20_000 + int(rng.integers(1_000_000))
        if number % 4:
            sonar = SONARS[rng.choice([3000, 3000, 1800, 1200])]
            dive = Dive(1, sonar, seed=seed, texture=rng.uniform(0.4, 1.3), relief=0.02, rocking_deg=2)
            dive = on_reef(replace(dive, small_tiles=True)) if number % 4 == 1 else dive
        else:
            dive = replace(plate_dive(1, seed), texture=rng.uniform(0.7, 1.5))
        far = 0.74e-3 * (dive.sonar.delay_us + dive.sonar.period_us * dive.sonar.samples)
        shifts = rng.uniform(-1, 1, (_LOOKS, 3)) * (0.1 * far, 0.06 * far, 0.2)
        ahead = Pose(0.7 * far)
        poses = tuple(ahead @ Pose(*shift) @ ahead.inverse() for shift in shifts.tolist())
        pings = list(replace(dive, poses=poses, speckle=rng.choice(["white", "correlated"], p=[0.65, 0.35])))
        views = [(matcher_view(denoise(ping.frame)), matcher_view(ping.frame)) for ping in pings]
        pairs += [
            ViewPair(views[ours], views[theirs], poses[ours].inverse() @ poses[theirs])
            for ours, theirs in combinations(range(_LOOKS), 2)
        ]
    return pairs


def crop_pair(pair: ViewPair, cell: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """A square of each image, and where every second cell of the first lies in the second, in cells."""
    first, second = (views[int(raw)] for raw in [rng.random() < _RAW_SHARE] for views in pair[:2])
    across = np.linalg.inv(second.matrix) @ pair.motion.inverse().matrix() @ first.matrix
    height, width = first.image.shape
    centre = np.array([width / 2 + rng.uniform(-90, 90), rng.uniform(0.15, 0.75) * height, 1])
    zoom, mirror, turn = np.exp(rng.uniform(-0.25, 0.25)), rng.choice([-1, 1]), rng.uniform(-0.15, 0.15)
    true_turn = np.arctan2(across[1, 0], across[0, 0])
    second_turn = turn + true_turn + rng.triangular(-0.45, 0, 0.45)
    windows = (
        _window(centre, turn, zoom, mirror),
        _window(across @ centre, second_turn, zoom * rng.normal(1, 0.02), mirror),
    )
    windows[1][:2, 2] += rng.uniform(-40, 40, 2)
    ours, theirs = (_cropped(fan, window, rng) for fan, window in zip((first, second), windows, strict=True))
    rows, columns = np.mgrid[: _CROP : 2 * cell, : _CROP : 2 * cell].reshape(2, -1) + cell // 2
    centres = [columns - 0.5, rows - 0.5, np.ones(len(rows))]
    carried = np.linalg.inv(windows[1]) @ across @ windows[0] @ centres
    there = np.rint(carried[:2]).astype(int)
    seen = (ours[rows, columns] > 0) & (np.pad(theirs, 1)[tuple(there[::-1].clip(-1, _CROP) + 1)] > 0)
    return ours, theirs, np.where(seen, (carried[:2] + 0.5) / cell - 0.5, np.nan).T.astype(np.float32)


def _window(centre: np.ndarray, turn: float, zoom: float, mirror: int) -> np.ndarray:
    """From a crop's pixels to the image's."""
    from_middle = Pose(-_CROP / 2, -_CROP / 2).matrix()
    return Pose(centre[0], centre[1], turn).matrix() @ np.diag([zoom * mirror, zoom, 1]) @ from_middle


def _cropped(fan: Fan, window: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    levels, inside = (
        cv2.warpAffine(image, window[:2], (_CROP, _CROP), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        for image in (fan.image, fan.table.mask * 255)
    )
    relit = cv2.convertScaleAbs(levels, alpha=rng.uniform(0.8, 1.2), beta=rng.uniform(1, 15))
    return relit * (inside == 255)
