"""Make an exported model's INT8 or FP16 form, calibrated and judged on your own frames."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from edge.commands.options import (
    add_frame_count,
    add_option,
    add_output_file,
    add_setting,
    add_settings,
    check_output_file,
    positive,
    settings_from,
)
from edge.util.errors import UserError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="what `aris-edge export` wrote")
    parser.add_argument("inputs", type=Path, nargs="+", metavar="INPUT", help="recordings, folders or videos")
    add_output_file(parser)
    add_frame_count(parser, default=200)
    add_option(parser, "--precision", default="int8", choices=("int8", "fp16"))
    methods = "percentile", "entropy", "minmax"
    add_option(parser, "--method", "how INT8 ranges are chosen", default="percentile", choices=methods)
    add_option(parser, "--percentile", default=99.999, type=positive(float, 100))
    add_settings(parser, "proposals", "pictures")
    add_setting(parser, "engine", "weights")  # for the denoiser that comes before the model


def main(options: Namespace) -> None:
    from calib.calibrate import CalibrationOptions, calibrated
    from edge.engines.model import load_model
    from edge.engines.roles import RUNNABLE
    from edge.util.terminal import printable, show_table
    from edge.validation.samples import recorded_samples

    check_output_file(options.out, options.overwrite, inputs=[options.model, *options.inputs])
    settings = settings_from(options)
    model = load_model(options.model, *RUNNABLE)
    if model.description.precision != "fp32":
        raise UserError(f"{options.model} is already in {model.description.precision.upper()}")
    samples = recorded_samples(options.inputs, options.frames, settings.pictures)
    wanted = CalibrationOptions(options.precision, options.method, options.percentile)
    lowered, facts = calibrated(model, samples.items, wanted, settings)
    lowered.save(options.out)
    show_table(f"Calibrated {options.out}", facts | {"Licence": printable(lowered.description.credit)})
