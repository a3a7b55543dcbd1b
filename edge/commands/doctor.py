"""Check this installation, run every engine and CUDA kernel against its reference, and name each fix."""

from argparse import ArgumentParser, Namespace

from edge.commands.options import add_settings, settings_from
from edge.util.errors import UserError


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser, "engine")


def main(options: Namespace) -> None:
    from edge.commands.diagnosis import findings
    from edge.util.terminal import printable

    failed = []
    for subject, state, fix in findings(settings_from(options)):
        # Line by line, so that a crash in a driver shows how far the checks came.
        print(f"{'FAIL' if fix else 'ok':<4}  {subject:<15}  {printable(state)}", flush=True)
        if fix:
            print(f"{'':<23}Fix: {fix}", flush=True)
            failed.append(subject)
    if failed:
        raise UserError(f"these checks failed: {', '.join(failed)}")
