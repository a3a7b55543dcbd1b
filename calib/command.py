"""Make an INT8 version of an exported objectness model, calibrated on your own frames."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from edge.commands.options import add_output_file, add_settings, check_output_file, positive, settings_from
from edge.errors import UserError

_HELD_OUT = 4  # one frame in this many is kept back for the check


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="what `aris-edge export` wrote")
    parser.add_argument("inputs", type=Path, nargs="+", metavar="INPUT", help="recordings, folders or videos")
    add_output_file(parser)
    parser.add_argument("--frames", type=positive(int), default=200, help="how many to use (default: 200)")
    add_settings(parser, "pictures")


def main(options: Namespace) -> None:
    from calib.frames import sample_fans
    from calib.gate import MAX_ERROR, agreement
    from calib.quantize import quantized
    from calib.ranges import activation_ranges, equalized
    from edge.engines.cpu import CpuBackend
    from edge.engines.model import load_model
    from edge.terminal import show_table

    check_output_file(options.out, options.overwrite)
    settings = settings_from(options)
    model = load_model(options.model, "objectness")
    if model.description.precision != "fp32":
        raise UserError(f"{options.model} is already in {model.description.precision.upper()}")
    backend = CpuBackend(settings.engine.threads)
    fans = sample_fans(options.inputs, options.frames, backend, settings)
    if len(fans) < _HELD_OUT:
        raise UserError(f"calibration needs at least {_HELD_OUT} frames, and has {len(fans)}")
    checking, calibrating = fans[: len(fans) // _HELD_OUT], fans[len(fans) // _HELD_OUT :]
    even = equalized(model, calibrating, settings.engine.threads)
    int8 = quantized(even, activation_ranges(even, calibrating, settings.engine.threads))
    result = agreement(model, int8, checking, backend)
    if not result.passed:
        raise UserError(f"INT8 moves scores by {result.high_error:.3f}, over {MAX_ERROR}, and was not saved")
    int8.save(options.out)
    show_table(
        f"Calibrated {options.out}",
        {
            "Frames": f"{len(calibrating)} for the ranges, {len(checking)} others for the check",
            "Score error": f"mean {result.mean_error:.4f}, 99.9th percentile {result.high_error:.4f}",
        },
    )
