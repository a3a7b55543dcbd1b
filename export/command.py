"""Turn a window classifier's ONNX into a network that scores every window in one pass."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from edge.commands.options import add_output_file, check_output_file, positive
from edge.errors import UserError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="an ONNX model that gives one score for one window")
    add_output_file(parser)
    parser.add_argument(
        "--stride", type=positive(int, 256), metavar="PX", help="between windows (default: 8)"
    )
    parser.add_argument(
        "--input-scale",
        type=positive(float),
        metavar="FACTOR",
        help="what grey levels (0 to 255) were multiplied by in training (default: 1/255)",
    )


def main(options: Namespace) -> None:
    from msgspec.structs import replace

    from edge.engines.model import Description, Model, describe, read_graph
    from edge.terminal import show_table
    from export.fcn import TOLERANCE, fully_convolutional, largest_difference, trial_image

    check_output_file(options.out, options.overwrite)
    graph = read_graph(options.model)
    stated = describe(graph, options.model)
    description = stated or Description(kind="window", input_scale=1 / 255)
    if description.kind != "window":
        raise UserError(f"{options.model} is already fully convolutional, and needs no export")
    description = replace(description, input_scale=options.input_scale or description.input_scale)
    source = Model(options.model.name, graph, description)
    try:
        fcn = fully_convolutional(source, options.stride)
    except UserError as error:
        raise UserError(f"{options.model}: {error}") from None
    difference = largest_difference(source, fcn, trial_image(fcn))
    if not difference <= TOLERANCE:
        raise UserError(f"{options.model}: the export differs from it by {difference:.2g}, and was not saved")
    fcn.save(options.out)
    assumed = "" if stated or options.input_scale else " (assumed: give --input-scale if training differed)"
    show_table(
        f"Exported {options.out}",
        {
            "Window": "{} × {} px, every {} px".format(*fcn.description.window, fcn.description.stride),
            "Input": f"grey level × {description.input_scale:.6g}{assumed}",
            "Difference": f"at most {difference:.1e} from the source, window by window",
        },
    )
