"""Make a survey's report and other files again, with a position, names or a coordinate system given now."""

from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from edge.commands.options import add_settings, settings_from
from edge.util.errors import UserError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a folder of results")
    parser.add_argument(
        "--segment", type=int, metavar="N", help="at whose start the position was (default: the first)"
    )
    add_settings(parser, "georeference", "report")


def main(options: Namespace) -> None:
    from edge.mapping.survey_file import NAME, SurveyFile
    from edge.mapping.survey_file.database import is_read_only
    from edge.outputs.late_settings import apply_settings
    from edge.outputs.lock import FolderLock
    from edge.outputs.results import write_results
    from edge.util.terminal import show_table

    settings = settings_from(options)
    start = settings.georeference
    folder = options.folder.parent if options.folder.name == NAME else options.folder
    if not (path := folder / NAME).is_file():
        raise UserError(f"{options.folder} is no folder with a {NAME}")
    if is_read_only(path):
        raise UserError(f"{folder} is read-only: make a copy that you can write to, and give that")
    if options.segment is not None and start.latitude_deg is None and start.heading_deg is None:
        raise UserError("--segment needs a position or a heading")
    with closing(FolderLock(folder)):
        with closing(SurveyFile(path)) as file:
            cut_short = file.cut_short
        if cut_short:  # so some of its tiles may not have been drawn
            from edge.mapping.survey import Survey  # it loads the kernels, which are seldom needed

            Survey(path, threshold=0).close()
        with closing(SurveyFile(path, "write")) as file:
            apply_settings(file, settings, options.segment)
        facts = write_results(folder)
    show_table(f"Results are in {folder}", facts)
