"""Check a settings file, and print every setting as it would be used."""

from argparse import ArgumentParser, Namespace

from edge.commands.options import add_settings, settings_from


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser)


def main(options: Namespace) -> None:
    from edge.core.config import settings_toml

    print(settings_toml(settings_from(options)), end="")
