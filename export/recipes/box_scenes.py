"""Labelled fan images for the box proposer: real ones as other sonars would see them, and simulated ones."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from msgspec.structs import replace as changed

from edge.core.frame import Frame, Geometry
from edge.core.pose import Pose
from edge.simulator.dive import SONARS, Dive, speckle
from edge.simulator.footprints import echo_box
from edge.simulator.seabed import Target, random_target
from edge.stages.fan import fan_image
from export.labels import LabelledImage
from export.resample import zoomed

Preprocess = Callable[[Frame], Frame]
_MARGIN = 1.2  # the data set's authors drew their boxes about this much larger than the echo
_VIEWS = 8  # of each simulated seabed


class LabelledScene(NamedTuple):
    """A fan image to train on, with its boxes in pixels."""

    image: np.ndarray
    boxes: np.ndarray  # left, top, right, bottom
    complete: bool  # whether every object in it has a box
    zoom: float = 1  # by which its objects have been resized already


def real_scenes(
    image: LabelledImage, prepare: Preprocess, rng: np.random.Generator
) -> Iterator[LabelledScene]:
    """The image as it is, through two coarser sonars, and with its objects smaller and larger.

    These changes come before the denoiser, as a sonar's own do.
    """
    frame, boxes = image.frame, rng.permutation(image.sonar_boxes())
    coarse = with_resolution(frame, int(rng.choice([48, 96])), rng.uniform(0.4, 1))
    native = coarse.samples + speckle(rng, coarse.samples.shape, "white") * rng.uniform(0, 0.8)
    views = [(frame, boxes), (with_resolution(frame, 64, 1), boxes), (_relit(coarse, native, rng), boxes)]
    for zoom in (zooms := (rng.uniform(0.42, 0.75), rng.uniform(1.4, 2.2))):
        samples, moved = zoomed(frame, boxes, zoom, frame.geometry)
        views.append((_relit(frame, samples, rng), moved))
    for (view, own), zoom in zip(views, (1, 1, 1, *zooms), strict=True):
        fan = fan_image(prepare(view))
        yield LabelledScene(fan.image, fan.to_pixels(own), complete=False, zoom=zoom)


def _relit(frame: Frame, levels: np.ndarray, rng: np.random.Generator) -> Frame:
    return replace(frame, samples=(levels + rng.uniform(-25, 25)).clip(0, 255).astype(np.uint8))


def with_resolution(frame: Frame, beams: int, sample_share: float) -> Frame:
    """The same view with fewer beams or samples."""
    old = frame.geometry
    rows = round(old.sample_count * sample_share)
    step = old.range_step * old.sample_count / rows
    bearings = cv2.resize(np.array([old.bearings]), (beams, 1), interpolation=cv2.INTER_AREA)[0].tolist()
    start = old.range_start + (step - old.range_step) / 2
    samples = cv2.resize(frame.samples, (beams, rows), interpolation=cv2.INTER_LINEAR)
    return replace(frame, samples=samples, geometry=Geometry(start, step, rows, tuple(bearings)))


def simulated_scenes(seed: int, prepare: Preprocess, left_out: list[str]) -> Iterator[LabelledScene]:
    """Views of one seabed, through one sonar. Some are of empty seabed, and some of open water."""
    rng = np.random.default_rng(seed)
    sonar = SONARS[rng.choice([3000, 3000, 1800, 1200])]
    sonar = sonar._replace(
        samples=int(sonar.samples * rng.uniform(0.6, 1.3)),
        ping_mode=rng.choice([sonar.ping_mode, 6], p=[0.8, 0.2]),
        altitude=sonar.altitude * (30 if rng.random() < 0.06 else rng.uniform(0.7, 1.3)),
        tilt_deg=sonar.tilt_deg * rng.uniform(0.8, 1.25),
    )
    near, far = (0.74e-3 * (sonar.delay_us + sonar.period_us * share * sonar.samples) for share in (0, 1))
    poses = tuple(Pose(3 * far * view, 0.0, rng.uniform(-np.pi, np.pi)) for view in range(_VIEWS))
    targets: dict[Pose, list[Target]] = {pose: [] for pose in poses}
    for pose in poses if sonar.altitude < far else ():
        for slant in np.linspace(near, far, 5)[:-1] + rng.uniform(0.15, 0.85, 4) * (far - near) / 4:
            ahead = Pose(max(slant**2 - sonar.altitude**2, 0.1) ** 0.5)
            spot = pose @ Pose(yaw=rng.uniform(-0.27, 0.27)) @ ahead
            target = random_target(rng, spot.x, spot.y)
            if rng.random() < 0.45 and target.kind not in left_out and slant > 1.2 * sonar.altitude:
                length, width, height = (far / 5) ** 0.7 * rng.uniform(0.6, 1.4) * rng.uniform(0.8, 1.2, 3)
                sizes = {"length": length * target.length, "width": width * target.width}
                targets[pose].append(changed(target, height=height * target.height, **sizes))
    everything = tuple(target for own in targets.values() for target in own)
    kind, texture = rng.choice(["white", "correlated"]), rng.triangular(0, 1.3, 2)
    for frame, pose, _ in Dive(0, sonar, kind, seed, texture=texture, poses=poses, targets=everything):
        fan = fan_image(prepare(frame))
        boxes = fan.to_pixels(np.reshape([echo_box(each, pose, frame) for each in targets[pose]], (-1, 4)))
        yield LabelledScene(fan.image, with_margin(boxes), complete=True)


def with_margin(boxes: np.ndarray) -> np.ndarray:
    centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]) * _MARGIN + 6
    return np.hstack([centres - sizes / 2, centres + sizes / 2])
