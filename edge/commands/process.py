"""Process every frame of recordings, image folders or videos into one survey, as fast as it goes."""

import logging
import time
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack, closing
from itertools import takewhile
from pathlib import Path

from edge.commands.options import add_overwrite, add_settings, settings_from
from edge.util.errors import UserError
from edge.util.stopping import Stop

_log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "input",
        type=Path,
        nargs="+",
        help="each dive: an .aris recording, a folder of those or of images, or a video",
    )
    parser.add_argument(
        "--navigation",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="a CSV log, as often as needed (default: any that was recorded beside the frames)",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the results")
    parser.add_argument("--denoised", action="store_true", help="also write denoised.aris")
    parser.add_argument(
        "--heat-maps", action="store_true", help="also write each frame's scores as a picture"
    )
    add_overwrite(parser)
    add_settings(parser, "proposals", "pictures", "navigation", "report", "engine")


def main(options: Namespace) -> None:
    from edge.aris.writer import RecordingWriter
    from edge.engines import open_backends
    from edge.mapping.survey_thread import SurveyThread
    from edge.navigation.logged import LoggedNavigation
    from edge.outputs.earlier import DENOISED, HEAT, earlier_results
    from edge.outputs.earth import named_system
    from edge.outputs.folder import OutputFolder
    from edge.outputs.review import take_over_review
    from edge.outputs.run_info import UNFINISHED, run_info
    from edge.pipeline import Pipeline
    from edge.sources import Recording
    from edge.sources.inputs import Inputs
    from edge.util.terminal import show_table

    settings = settings_from(options)
    if settings.report.crs:
        named_system(settings.report.crs)  # a slip is refused before the work is done
    inputs = Inputs(options.input, settings.pictures)
    source, *others = inputs.sources
    if options.denoised and others:
        raise UserError("--denoised writes one recording: give it one input")
    if options.denoised and not isinstance(source, Recording):
        raise UserError(f"--denoised keeps a recording's headers, and {source.path} is no .aris recording")
    earlier = earlier_results(options.out, options.overwrite).files
    replaced = [options.out, *earlier, *(path.parent for path in earlier)]
    if {path.resolve() for path in (*inputs.paths, *options.navigation)} & {
        path.resolve() for path in replaced
    }:
        raise UserError(f"results in {options.out} would replace or mix with the input: give another --out")
    navigation = LoggedNavigation(inputs.sources, options.navigation, settings)
    for warning in navigation.warnings:
        _log.warning("%s", warning)
    with ExitStack() as stack:
        backend, *spare = (stack.enter_context(closing(each)) for each in open_backends(settings.engine))
        pipeline = Pipeline(backend, settings, *spare)
        stop = stack.enter_context(Stop())
        extras = [DENOISED] * options.denoised + [HEAT] * options.heat_maps
        folder = OutputFolder(options.out, options.overwrite, pipeline, extras=extras)
        stack.callback(folder.close)
        info, writer = run_info(pipeline, inputs.name, {}, [UNFINISHED]), None
        survey_thread = stack.enter_context(SurveyThread(folder.survey_path, info))
        if options.denoised and isinstance(source, Recording):
            writer = stack.enter_context(closing(RecordingWriter(options.out / DENOISED, source.file_header)))
        start = time.perf_counter()
        frames = takewhile(lambda _: not stop.requested, navigation.added_to(inputs.frames(shown=True)))
        for perception in pipeline.perceive_each(frames, lambda: survey_thread.correction, options.heat_maps):
            frame = perception.raw
            survey_thread.add(perception.tracked, perception.result.proposals)
            folder.add(perception.result)
            if perception.heat_map is not None:
                folder.add_heat_map(frame.index, perception.heat_map)
            if writer and frame.header:
                beams = -1 if settings.mounting.upside_down else 1  # back in the header's order
                writer.write(frame.header, perception.denoised.samples[:, ::beams])
        timings = survey_thread.finish()
        count = pipeline.frames
        rate = count / (time.perf_counter() - start)
        facts = {
            "Frames": f"{count} at {rate:.0f} a second; {inputs.damaged} damaged and skipped"
        } | navigation.facts()
        if stop.requested:
            facts["Interrupted"] = "the results cover only those frames"
        warnings = inputs.warnings + navigation.warnings  # reading the input again would start them afresh
        facts |= take_over_review(folder, inputs, settings, stop)
        facts = folder.conclude(run_info(pipeline, inputs.name, facts, warnings, timings))
    show_table(f"Results are in {options.out}", facts)
    if stop.requested:
        raise KeyboardInterrupt
