"""Command-line options that several commands share."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace, _ActionsContainer
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edge.util.errors import UserError

if TYPE_CHECKING:
    from edge.core.config import Settings

# The defaults of `StreamSettings`, for the help, which would be slow if it had to import them.
ENDPOINTS = {
    "frames": "tcp://127.0.0.1:5600",
    "publish": "tcp://127.0.0.1:5601",
    "gateway": "tcp://127.0.0.1:5602",
    "navigation": "tcp://127.0.0.1:5603",
}

# Each option overrides the setting of the same name in that section of the TOML file.
_OVERRIDES: dict[str, dict[str, dict[str, Any]]] = {
    "engine": {
        "backend": {"choices": ("auto", "cpu", "tensorrt"), "help": "what runs the networks (default: auto)"},
        "threads": {"type": int, "metavar": "N", "help": "CPU threads for the networks (default: 2)"},
        "weights": {
            "choices": ("open", "watertank"),
            "help": "the set of bundled models (default: open; watertank is not for commercial use)",
        },
    },
    "proposals": {
        "model": {"metavar": "NAME", "help": "boxes (default), objectness, or a file from `export`"},
        "scales": {"type": float, "nargs": "+", "metavar": "ZOOM", "help": "to look at (default: its own)"},
        "nms_iou": {"type": float, "metavar": "IOU", "help": "most overlap (default: 0.6; 0.3 for windows)"},
        "threshold": {"type": float, "metavar": "SCORE", "help": "objectness to exceed (default: 0.5)"},
        "max_proposals": {"type": int, "metavar": "N", "help": "most proposals a frame (default: 10)"},
    },
    "pictures": {
        "metres_per_px": {"type": float, "metavar": "M", "help": "the pictures' scale; if polar, a row's"},
        "far_range": {"type": float, "metavar": "M", "help": "or the range at the fan's far edge"},
        "frame_rate": {"type": float, "metavar": "HZ", "help": "(default: a video's own, or 15)"},
        "fan_apex_px": {"type": float, "nargs": 2, "metavar": ("COLUMN", "ROW"), "help": "the sonar's place"},
        "fan_radii_px": {"type": float, "nargs": 2, "metavar": ("NEAR", "FAR"), "help": "from the apex"},
        "fan_fov_deg": {"type": float, "metavar": "DEG", "help": "the fan's whole angle"},
        "polar_fov_deg": {
            "type": float,
            "metavar": "DEG",
            "help": "read polar pictures (a row per range, a column per beam), whose beams span this angle",
        },
        "polar_spacing": {"choices": ("sine", "angle"), "help": "in which beams are even (default: sine)"},
        "polar_near": {"choices": ("top", "bottom"), "help": "where the nearest row is (default: top)"},
        "polar_port": {"choices": ("left", "right"), "help": "where the port beams are (default: left)"},
        "near_range": {"type": float, "metavar": "M", "help": "of a polar picture (default: 0)"},
        "palette": {"metavar": "NAME", "help": "such as jet, jet_r or grey (default: recognised)"},
        "bit_depth": {
            "type": int,
            "metavar": "BITS",
            "help": "of 16-bit images (default: from their levels)",
        },
    },
    "navigation": {
        "clock_offset": {
            "type": float,
            "metavar": "S",
            "help": "to add to the log's times (default: estimated)",
        },
    },
    "georeference": {
        "latitude_deg": {"type": float, "metavar": "DEG", "help": "of the vehicle as tracking started"},
        "longitude_deg": {"type": float, "metavar": "DEG", "help": "the same; both are in WGS 84"},
        "heading_deg": {"type": float, "metavar": "DEG", "help": "of its bow then, from true north"},
        "declination_deg": {"type": float, "metavar": "DEG", "help": "to the east, for the sonar's compass"},
    },
    "report": {
        "site": {"metavar": "NAME", "help": "the report's title (default: the input's name)"},
        "client": {"metavar": "NAME", "help": "for whom the survey was made"},
        "contractor": {"metavar": "NAME", "help": "and by whom"},
        "crs": {"metavar": "CODE", "help": "of a placed mosaic.tif, such as EPSG:27700 (default: UTM)"},
    },
    "sonar": {
        "serial": {"type": int, "metavar": "N", "help": "of the sonar to use (default: the only one about)"},
        "address": {"metavar": "IP", "help": "or its address"},
        "control": {"action": "store_true", "help": "take control of it, if nothing else has"},
        "multicast": {"metavar": "GROUP", "help": "to which frames are sent; without --control, only listen"},
        "window": {"type": float, "nargs": 2, "metavar": ("NEAR", "FAR"), "help": "(default: by model)"},
        "salinity": {"choices": ("fresh", "brackish", "salt"), "help": "(default: salt)"},
    },
    "stream": {
        "key": {"metavar": "FILE", "help": "from `aris-edge keys`: needed beyond loopback"},
        "open_to_network": {"action": "store_true", "help": "allow an unprotected socket beyond loopback"},
    },
}


def add_settings(parser: ArgumentParser, *sections: str) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help="a TOML file of settings")
    for section in sections:
        group = parser.add_argument_group(section)
        for name in _OVERRIDES[section]:
            add_setting(group, section, name)


def add_setting(parser: _ActionsContainer, section: str, name: str) -> None:
    parser.add_argument(_flag(name), dest=f"{section}.{name}", default=SUPPRESS, **_OVERRIDES[section][name])


def add_endpoint(parser: ArgumentParser, flag: str, setting: str, purpose: str) -> None:
    purpose += f" (default: {ENDPOINTS[setting]})"
    parser.add_argument(flag, dest=f"stream.{setting}", default=SUPPRESS, metavar="ENDPOINT", help=purpose)


def add_option(
    parser: _ActionsContainer, flag: str, purpose: str = "", *, default: Any, **details: Any
) -> None:
    """Add an option whose help ends with its default."""
    shown = f"{default:g}" if isinstance(default, float) else default
    parser.add_argument(flag, default=default, help=f"{purpose} (default: {shown})".lstrip(), **details)


def settings_from(options: Namespace) -> "Settings":
    from edge.core.config import load_settings

    return load_settings(options.config, _overrides(options))


def settings_arguments(options: Namespace, *sections: str) -> list[str]:
    """The arguments that hand the configuration and these sections' overrides to another command."""
    arguments = [f"--config={options.config}"] if options.config else []
    for section in sections:
        for name, value in _overrides(options)[section].items():
            flag = _flag(name)
            arguments += [flag, *map(str, value)] if isinstance(value, list) else [f"{flag}={value}"]
    return arguments


def add_frame_count(parser: ArgumentParser, default: int) -> None:
    add_option(parser, "--frames", "to use", default=default, type=positive(int, 2000), metavar="N")


def add_overwrite(parser: ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results")


def add_output_file(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the file to write")
    add_overwrite(parser)


def check_output_file(path: Path, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse a file that may not be written, before the work is done, and make its folder."""
    if any(path.resolve() == each.resolve() for each in inputs):
        raise UserError(f"{path} is an input, and would be lost: give another --out")
    if path.is_dir():
        raise UserError(f"{path} is a folder: --out needs a file's name")
    if path.exists() and not overwrite:
        raise UserError(f"{path} exists: give another --out, or --overwrite")
    path.parent.mkdir(parents=True, exist_ok=True)


def check_output_folder(path: Path) -> None:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise UserError(f"{path} is not a new or empty folder: give another --out")


def positive(kind: type, most: float = 1e9) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        if not 0 < (value := kind(text)) <= most:
            raise ArgumentTypeError(f"{text} is not above 0 and at most {most:g}")
        return value

    convert.__name__ = kind.__name__  # argparse names it in its message
    return convert


def _overrides(options: Namespace) -> dict[str, dict[str, Any]]:
    """The settings that were given as options, by section."""
    overrides: dict[str, dict[str, Any]] = defaultdict(dict)
    for key, value in vars(options).items():
        if "." in key:
            section, name = key.split(".")
            overrides[section][name] = value
    return overrides


def _flag(name: str) -> str:
    return "--proposer" if name == "model" else "--" + name.replace("_", "-")
