"""Build each model's engines on this machine, check and time them, and keep the fastest that passes."""

from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from edge.commands.options import add_frame_count, add_settings, settings_from
from edge.util.errors import UserError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "models",
        type=Path,
        nargs="*",
        metavar="MODEL",
        help="from `export` or `calibrate` (default: those of --config, or else the bundled ones)",
    )
    parser.add_argument(
        "--on",
        type=Path,
        nargs="+",
        metavar="INPUT",
        help="recordings, folders or videos to check on (default: simulated frames)",
    )
    parser.add_argument("--if-needed", action="store_true", help="only what `run` would build as it starts")
    add_frame_count(parser, default=48)
    add_settings(parser, "proposals", "pictures", "engine")


def main(options: Namespace) -> None:
    from edge.engines import open_backend
    from edge.engines.model import load_model
    from edge.engines.roles import ROLES, RUNNABLE, models_at_hand
    from edge.util import hardware
    from edge.util.terminal import show_table
    from edge.validation.choice import failure, ready_stage, validate
    from edge.validation.samples import recorded_samples, simulated_samples

    settings = settings_from(options)
    models = [load_model(path, *RUNNABLE) for path in options.models] or models_at_hand(settings)
    failures = []
    with closing(open_backend(settings.engine)) as backend:
        if options.if_needed:
            if options.models or options.on:
                raise UserError("--if-needed takes its models from --config, and no MODEL or --on")
            ready = {role.name: str(ready_stage(backend, role, settings).model) for role in ROLES}
            return show_table("Ready", ready)
        if options.on:
            samples = recorded_samples(options.on, options.frames, settings.pictures)
        else:
            samples = simulated_samples(options.frames)
        setup = {"Back end": backend.name, "Checked on": str(samples), "Power mode": hardware.power_mode()}
        show_table("Building", {name: value for name, value in setup.items() if value})
        for model in models:
            record = validate(backend, model, samples, settings)
            rows = {precision.upper(): str(result) for precision, result in record.outcomes.items()}
            if kept := record.fastest():
                rows["Kept"] = kept.upper()
            else:
                failures.append(failure(model, record))
            show_table(model.name, rows)
    if failures:
        raise UserError(" ".join(failures))
