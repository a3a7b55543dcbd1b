"""Publish the frames of a recording, image folder or video, and its navigation, at the sensor's pace."""

import logging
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
    from edge.core.readings import Reading
    from edge.sources import Source
    from edge.sources.navigation_log import NavigationLog

_log = logging.getLogger(__name__)
_OVERLAP = 10.0  # seconds by which a log may miss the first frame without remark


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", type=Path, help="an .aris recording, a folder of images, or a video")
    add_endpoint(parser, "--publish", "frames", "to bind for frames")
    parser.add_argument(
        "--navigation",
        type=Path,
        action="append",
        metavar="FILE",
        help="a CSV log to publish too; repeat it for several (default: those recorded beside the input)",
    )
    add_endpoint(parser, "--publish-navigation", "navigation", "to bind, if there is navigation")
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
        if options.navigation:
            raise UserError(
                "--follow is live, and a log is not: publish navigation from the vehicle's own program"
            )
        with Stop() as stop:
            name = printable(options.input.resolve().name)
            frames = followed(options.input, stop)
            facts = send_frames(frames, name, settings.stream, stop, options.rate, live=True)
        return show_table(f"Followed {name}", facts)
    source = open_source(options.input, settings.pictures)
    log = _navigation(options.navigation, source)
    frames, readings = source.with_progress(), log.between if log else None
    if options.loop:
        laps = _Laps(source, log)
        frames, readings = laps.frames(), laps.readings if log else None
    with Stop() as stop:
        facts = send_frames(frames, source.name, settings.stream, stop, options.rate, readings=readings)
    show_table(f"Replayed {source.name}", facts | {"Damaged": f"{source.damaged} skipped"})


def _navigation(given: list[Path] | None, source: "Source") -> "NavigationLog | None":
    from edge.sources.navigation_log import read_navigation_log, recorded_navigation

    if not (paths := given or recorded_navigation(source.path)):
        return None
    log = read_navigation_log(paths)
    for warning in log.warnings:
        _log.warning("%s", warning)
    if first := next(iter(source), None):
        if (early := first.time - log.times[-1]) > _OVERLAP:
            _log.warning("%s ends %.0f s before the first frame: see to its time zone", log.name, early)
        if (late := log.times[0] - first.time) > _OVERLAP:
            _log.warning("%s starts %.0f s after the first frame", log.name, late)
    return log


class _Laps:
    """A source again and again. Index and time go on rising from lap to lap, as a sonar's would."""

    def __init__(self, source: "Source", log: "NavigationLog | None") -> None:
        self._source, self._log = source, log
        self._seconds = 0.0  # that are added to the times of the present lap

    def frames(self) -> Iterator["Frame"]:
        from dataclasses import replace

        from edge.core.frame import ARIS_FRAME_RATE

        frames, indices = self._source.with_progress(), 0  # warnings come once, after the first lap
        while first := next(frames, None):
            last = first
            for last in chain([first], frames):
                yield replace(last, index=last.index + indices, time=last.time + self._seconds)
            steps, span = last.index - first.index, last.time - first.time
            indices += last.index + 1
            self._seconds += span + span / steps if span > 0 else 1 / ARIS_FRAME_RATE
            frames = iter(self._source)

    def readings(self, after: float, until: float) -> list["Reading"]:
        from msgspec.structs import replace

        assert self._log
        found = self._log.between(after - self._seconds, until - self._seconds)
        return [replace(reading, time=reading.time + self._seconds) for reading in found]
