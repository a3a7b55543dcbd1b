"""Publish the frames of a recording, image folder or video at the sensor's pace."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from edge.commands.options import add_endpoint, add_settings, positive, settings_from
from edge.util.errors import UserError
from edge.util.stopping import Stop

if TYPE_CHECKING:
    from edge.core.frame import Frame
    from edge.sources import Source


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", type=Path, help="an .aris recording, a folder of fan images, or a video")
    add_endpoint(parser, "--publish", "frames", "to bind for frames")
    manner = parser.add_mutually_exclusive_group()
    manner.add_argument(
        "--follow", action="store_true", help="send a recording's frames as it grows, from its newest"
    )
    manner.add_argument("--loop", action="store_true", help="start again at the end, until stopped")
    parser.add_argument("--rate", type=positive(float), metavar="HZ", help="in place of the recorded pace")
    add_settings(parser, "pictures", "stream")


def main(options: Namespace) -> None:
    from edge.sources import open_source
    from edge.sources.rolled import followed
    from edge.stream.sender import send_frames
    from edge.util.terminal import printable, show_table

    settings = settings_from(options)
    if options.follow:
        is_recording = options.input.is_file() and options.input.suffix.lower() == ".aris"
        if not (is_recording or options.input.is_dir()):
            raise UserError(f"--follow needs an .aris recording or a folder, and {options.input} is neither")
        with Stop() as stop:
            name = printable(options.input.resolve().name)
            frames = followed(options.input, stop)
            facts = send_frames(frames, name, settings.stream, stop, options.rate, live=True)
        return show_table(f"Followed {name}", facts)
    source = open_source(options.input, settings.pictures)
    frames = _looped(source) if options.loop else source.with_progress()
    with Stop() as stop:
        facts = send_frames(frames, source.name, settings.stream, stop, options.rate)
    show_table(f"Replayed {source.name}", facts | {"Damaged": f"{source.damaged} skipped"})


def _looped(source: "Source") -> Iterator["Frame"]:
    """Index and time go on rising from lap to lap, as a sonar's would."""
    from dataclasses import replace

    from edge.core.frame import ARIS_FRAME_RATE

    frames = source.with_progress()  # warnings come once, after the first lap
    indices, seconds = 0, 0.0
    while first := next(frames, None):
        last = first
        for last in chain([first], frames):
            yield replace(last, index=last.index + indices, time=last.time + seconds)
        steps, span = last.index - first.index, last.time - first.time
        indices += last.index + 1
        seconds += span + span / steps if span > 0 else 1 / ARIS_FRAME_RATE
        frames = iter(source)
