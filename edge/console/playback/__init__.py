"""Playing a finished survey back: its frames in order, their pictures, and which of them saw a place."""

from edge.console.playback.answers import DiveFrames, FanPicture, PlayedFrame, Timeline
from edge.console.playback.player import Playback
from edge.outputs.survey_frames.sight import Pass

__all__ = ["DiveFrames", "FanPicture", "Pass", "Playback", "PlayedFrame", "Timeline"]
