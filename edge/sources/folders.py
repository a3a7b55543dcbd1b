"""Listing the recordings or the images in a folder."""

import re
from pathlib import Path

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".webp")


def recordings_in(folder: Path) -> list[Path]:
    return _listed(folder, (".aris",))


def images_in(folder: Path) -> list[Path]:
    return _listed(folder, IMAGE_SUFFIXES)


def _listed(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    files = (file for file in folder.iterdir() if file.suffix.lower() in suffixes and file.name[0] != ".")
    return sorted((file for file in files if not file.is_dir()), key=_natural_order)


def _natural_order(file: Path) -> tuple[list[str | int], str]:
    """`2.png` comes before `10.png`."""
    parts = re.split(r"([0-9]+)", file.name.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], file.name
