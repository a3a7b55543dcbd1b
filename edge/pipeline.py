"""The per-frame pipeline that `run` and `process` share. It does no I/O."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from edge.aris.beams import beam_bearings
from edge.config import Settings
from edge.engines import Backend
from edge.frame import Frame, Geometry
from edge.results import FrameResult
from edge.stages.denoise import Denoiser
from edge.stages.fan import fan_image
from edge.stages.mosaic import TileKey
from edge.stages.propose import Proposer
from edge.stages.track import Placed, Tracker
from edge.survey import Survey
from edge.timing import Timings


@dataclass(frozen=True)
class Perception:
    result: FrameResult
    denoised: Frame
    placed: Placed


class Pipeline:
    def __init__(self, backend: Backend, settings: Settings) -> None:
        self.backend = backend
        self.settings = settings
        self.denoise = Denoiser(backend, settings.denoise)
        self.propose = Proposer(backend, settings.proposals)
        self._warm_up()

    def perceive(self, frame: Frame) -> Perception:
        """Everything that is published at once. The mosaic waits for `chart`."""
        with self.timings("denoise"):
            denoised = self.denoise(frame)
        with self.timings("fan image"):
            fan = fan_image(denoised)
        with self.timings("propose"):
            proposals = self.propose(fan, frame.pixels)
        with self.timings("register"):
            placed = self._track(denoised)
        result = FrameResult(
            index=frame.index,
            time=frame.time,
            source=frame.source,
            pose=placed[-1][1] if placed else None,
            proposals=proposals,
            assumed_metres_per_px=frame.assumed_metres_per_px,
        )
        return Perception(result, denoised, placed)

    def chart(self, perception: Perception) -> list[tuple[int, TileKey]]:
        """Add a perceived frame to the survey, and return the segment and key of each changed tile."""
        result, survey = perception.result, self.survey
        survey.frames += 1
        survey.proposals += len(result.proposals)
        survey.assumed_metres_per_px = result.assumed_metres_per_px or survey.assumed_metres_per_px
        with self.timings("mosaic"):
            changed = [
                (fix.segment, key) for frame, fix in perception.placed for key in survey.place(frame, fix)
            ]
            if result.pose:
                survey.contacts.add(perception.denoised, result.pose, result.proposals)
        return changed

    def _reset(self) -> None:
        self._track, self.survey, self.timings = Tracker(), Survey(), Timings()

    def _warm_up(self) -> None:
        """Compile or load every kernel now, so that the first real frame is as quick as the rest."""
        self._reset()
        geometry = Geometry(1.0, 0.005, 512, beam_bearings(128, telephoto=False))
        noise = np.random.default_rng(0).integers(0, 256, geometry.shape, np.uint8)
        frame = Frame(0, 0.0, cv2.blur(noise, (3, 7)), geometry)
        for samples in (frame.samples, frame.samples, noise[::-1]):  # a start, a match, and a loss
            self.chart(self.perceive(replace(frame, samples=samples)))
        self._reset()
