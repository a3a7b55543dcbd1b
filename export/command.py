"""Turn a trained ONNX model into one that the loop can run, and check it against its source."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from math import isfinite
from pathlib import Path
from typing import Any

from edge.commands.options import add_output_file, check_output_file, positive
from edge.util.errors import UserError

_KINDS = ("window", "boxes", "denoiser", "matcher")
_LAYOUTS = ("cells", "yolov8", "yolov5", "corners")
_SWITCH = {"action": "store_true"}


def _finite(text: str) -> float:
    if not isfinite(value := float(text)):
        raise ArgumentTypeError(f"{text} is not a finite number")
    return value


# Each option, with the kinds that it applies to.
_OPTIONS: dict[str, tuple[tuple[str, ...], str, dict[str, Any]]] = {
    "--input-scale": (
        _KINDS,
        "what grey levels (0 to 255) were multiplied by in training (default: 1/255, or 1 if it rescales)",
        {"type": positive(float), "metavar": "FACTOR"},
    ),
    "--mean": (_KINDS, "then subtracted, by channel", {"type": _finite, "nargs": "+"}),
    "--std": (_KINDS, "then divided by", {"type": positive(float), "nargs": "+"}),
    "--size": (
        _KINDS,
        "its input, where the file leaves that open",
        {"type": positive(int, 4096), "nargs": 2, "metavar": ("HEIGHT", "WIDTH")},
    ),
    "--licence": (_KINDS, "shown in reports", {"metavar": "TEXT"}),
    "--raw": (("window", "boxes"), "show it frames that are not denoised", _SWITCH),
    "--polar": (("boxes",), "show it the polar image, not the fan", _SWITCH),
    "--scales": (
        ("window", "boxes"),
        "zooms at which the loop is to show it each frame (default: 1)",
        {"type": float, "nargs": "+", "metavar": "ZOOM"},
    ),
    "--stride": (("window",), "between windows (default: 8)", {"type": positive(int, 256), "metavar": "PX"}),
    "--object-class": (
        ("window",),
        "the output that means object (default: 1 of two)",
        {"type": int, "metavar": "N"},
    ),
    "--scores": (("window",), "what its outputs are, if no probabilities", {"choices": ("logits", "plain")}),
    "--decode": (("boxes",), "the layout of its output", {"choices": _LAYOUTS}),
    "--normalised-boxes": (("boxes",), "its boxes run from 0 to 1, not in pixels", _SWITCH),
    "--consensus": (("boxes",), "cut the score of a cell whose neighbours draw other boxes", _SWITCH),
    "--labels": (("boxes",), "its classes, in order", {"nargs": "+", "metavar": "NAME"}),
    "--stretch": (("boxes", "matcher"), "fill its input with the fan image, and add no border", _SWITCH),
    "--predicts-noise": (("denoiser",), "its output is to be subtracted from its input", _SWITCH),
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="an ONNX file, with any file of weights beside it")
    add_output_file(parser)
    parser.add_argument("--kind", choices=_KINDS, default="window", help="(default: window, a classifier)")
    parser.add_argument("--accept-error", action="store_true", help="save it even if it is not exact")
    for flag, (kinds, purpose, details) in _OPTIONS.items():
        only_for = "" if kinds == _KINDS else f"{', '.join(kinds)}: "
        parser.add_argument(flag, help=only_for + purpose, **details)


def main(options: Namespace) -> None:
    from edge.core.config import Settings, load_settings
    from edge.engines.cpu import CpuBackend
    from edge.engines.roles import role_of
    from edge.util.terminal import printable, show_table
    from edge.validation.choice import CHECKS
    from export.boxes import export_boxes
    from export.denoiser import export_denoiser
    from export.fcn import export_windows
    from export.matcher import export_matcher
    from export.request import ExportOptions
    from export.source import SourceModel

    check_output_file(options.out, options.overwrite, inputs=[options.model])
    load_settings(None, {"proposals": {"scales": options.scales}})  # which knows their limits
    source = SourceModel.read(options.model, ExportOptions(**_declared(options)))
    exporters = export_windows, export_boxes, export_denoiser, export_matcher
    try:
        model, facts, failed = exporters[_KINDS.index(options.kind)](source)
        CHECKS[role_of(model)].stage(CpuBackend(1), model, Settings())  # as the loop will at its start
    except UserError as error:
        raise UserError(f"{options.model}: {error}") from None
    if failed:
        if not options.accept_error:
            raise UserError(f"{options.model}: {failed.reason}. To save it all the same, give --accept-error")
        model = model.changed(model.graph, accepted_error=failed.error)
        facts["Accepted"] = failed.reason
    model.save(options.out)
    facts["Licence"] = printable(model.description.credit)
    show_table(f"Exported {options.out}", source.facts() | facts)


def _declared(options: Namespace) -> dict[str, Any]:
    given = {}
    for flag, (kinds, _, _) in _OPTIONS.items():
        name = flag[2:].replace("-", "_")
        value = getattr(options, name)
        if value is not None and value is not False:
            if options.kind not in kinds:
                raise UserError(f"{flag} is for --kind {' or '.join(kinds)}, not {options.kind}")
            given[name] = tuple(value) if isinstance(value, list) else value
    return given
