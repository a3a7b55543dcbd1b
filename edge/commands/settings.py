"""Check a settings file, and print every setting as it would be used."""

import io
import sys
from argparse import ArgumentParser, Namespace

from edge.commands.options import add_settings, settings_from


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser)


def main(options: Namespace) -> None:
    from edge.core.config import settings_toml
    from edge.sources.palettes import named_palette

    settings = settings_from(options)
    if settings.pictures.palette is not None:
        named_palette(settings.pictures.palette)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # as TOML is, in any locale
    print(settings_toml(settings), end="")
