"""Turn reviewed surveys into a training set, in COCO and YOLO form."""

import logging
from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from edge.commands.options import add_option, add_settings, check_output_folder, positive, settings_from

_log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folders", type=Path, nargs="+", metavar="DIR", help="folders of reviewed results")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    parser.add_argument(
        "--recordings", type=Path, nargs="+", default=[], metavar="PATH", help="where they are, if they moved"
    )
    sides = parser.add_mutually_exclusive_group()
    purpose = "of the confirmed objects, to validate on"
    add_option(sides, "--val", purpose, default=0.2, type=positive(float, 0.9), metavar="SHARE")
    sides.add_argument("--no-val", action="store_true", help="train on them all")
    parser.add_argument("--no-yolo", action="store_true", help="write the COCO set alone, which is quicker")
    add_settings(parser, "engine")


def main(options: Namespace) -> None:
    from edge.engines import open_backend
    from edge.engines.roles import DENOISER
    from edge.outputs.training_set.coco import class_names, write_coco
    from edge.outputs.training_set.split import split
    from edge.outputs.training_set.survey import labelled_frames
    from edge.outputs.training_set.yolo import write_yolo
    from edge.util.terminal import show_table
    from edge.validation.choice import ready_stage

    settings, out = settings_from(options), options.out
    check_output_folder(out)
    frames = labelled_frames(options.folders, options.recordings)
    sides, names = split(frames, 0 if options.no_val else options.val), class_names(frames)
    if not options.no_yolo:
        with closing(open_backend(settings.engine)) as backend:
            write_yolo(out / "yolo", sides, names, ready_stage(backend, DENOISER, settings))
    facts = {"Classes": ", ".join(names)}
    for side, own in sides.items():
        write_coco(out / f"{side}.json", own, names)
        confirmed = [each for frame in own for each in frame.confirmed]
        rejected = [each for frame in own for each in frame.rejected]
        facts[f"{side}.json"] = (
            f"images: {len(own)}; confirmed objects: {len(set(confirmed))}, in {len(confirmed)} boxes; "
            f"rejected contacts: {len(set(rejected))}, in {len(rejected)} boxes"
        )
    if both := len(frames) - sum(map(len, sides.values())):
        facts["Left out"] = f"frames that show both sides: {both}"
    if not (sides["val"] or options.no_val):
        _log.warning("val is empty, as no two confirmed objects are known to lie apart: add another site")
    show_table(f"The set is in {out}", facts)
