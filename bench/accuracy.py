"""Denoising and registration on the watertank runs: `python -m bench.accuracy FOLDER [--split train]`."""

from argparse import ArgumentParser
from pathlib import Path

from bench.harness.stages import open_stages, parse_with_settings
from bench.scoring.denoising import show_denoising
from bench.scoring.registration import show_registration
from bench.scoring.runs import read_runs
from edge.engines.roles import DENOISER, MATCHER
from export.labels import LabelledImages
from export.script import run_script


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds recordings/, and the labelled images")
    parser.add_argument("--split", choices=("train", "test"), default="test")
    parser.add_argument("--only", choices=("denoising", "registration"))
    options, settings = parse_with_settings(parser)
    runs = read_runs(options.folder, options.split)
    with open_stages(settings, DENOISER, MATCHER) as (denoise, matcher):
        if options.only != "registration":
            show_denoising(list(runs.values()), denoise)
        if options.only != "denoising":
            images = list(LabelledImages(options.folder / f"{options.split}.json"))
            show_registration(runs, images, denoise, matcher)


if __name__ == "__main__":
    run_script(main)
