"""Denoising and registration on the watertank runs: `python -m bench.accuracy FOLDER [--split train]`."""

from argparse import ArgumentParser
from contextlib import closing
from pathlib import Path

from bench.scoring.denoising import show_denoising
from bench.scoring.registration import show_registration
from bench.scoring.runs import read_runs
from edge.commands.options import add_settings, settings_from
from edge.engines import open_backend
from edge.engines.roles import DENOISER, MATCHER
from edge.validation.choice import ready_stage
from export.labels import LabelledImages


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds recordings/, and the labelled images")
    parser.add_argument("--split", choices=("train", "test"), default="test")
    parser.add_argument("--only", choices=("denoising", "registration"))
    add_settings(parser, "engine")
    options = parser.parse_args()
    settings, runs = settings_from(options), read_runs(options.folder, options.split)
    with closing(open_backend(settings.engine)) as backend:
        denoise, matcher = (ready_stage(backend, role, settings) for role in (DENOISER, MATCHER))
        if options.only != "registration":
            show_denoising(list(runs.values()), denoise)
        if options.only != "denoising":
            show_registration(
                runs, list(LabelledImages(options.folder / f"{options.split}.json")), denoise, matcher
            )


if __name__ == "__main__":
    main()
