"""The colour palettes that are known by name, and turning a palette's colours back into levels."""

import json
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from edge.util.errors import UserError

GREY = np.repeat(np.arange(256, dtype=np.uint8)[:, None], 3, axis=1)
INK = 255  # the level of a colour that is far from the palette, so that it is found as an overlay
# From BGR to luma and chroma. Codecs keep luma and blur chroma, which therefore counts for less.
_LUMA = np.array([0.114, 0.587, 0.299])
_SPACE = np.column_stack([_LUMA, 0.2 * (np.eye(3)[0] - _LUMA), 0.25 * (np.eye(3)[2] - _LUMA)])


@cache
def named_palettes() -> dict[str, np.ndarray]:
    """Each as 256 BGR colours, from the weakest echo to the strongest."""
    palettes = {"grey": GREY}
    for name, rgb in json.loads(Path(__file__).with_name("matplotlib_palettes.json").read_bytes()).items():
        palettes[name] = np.frombuffer(bytes.fromhex(rgb), np.uint8).reshape(256, 3)[:, ::-1]
    for name in (each for each in dir(cv2) if each.startswith("COLORMAP_")):
        colours = cv2.applyColorMap(GREY[:, :1].copy(), getattr(cv2, name))
        palettes[name.replace("COLORMAP_", "opencv_").lower()] = colours[:, 0]
    return palettes


def named_palette(name: str) -> np.ndarray:
    """The name may end in `_r`, for the reverse."""
    known = {each.lower(): colours for each, colours in named_palettes().items()}
    plain = name.lower().removesuffix("_r").replace("gray", "grey")
    if plain not in known:
        raise UserError(f"the palette {name!r} is unknown: give one of {', '.join(named_palettes())}")
    return known[plain][:: -1 if name.lower().endswith("_r") else 1]


def nearest(palette: np.ndarray, colours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each colour's distance from the palette, and its level there."""
    from scipy.spatial import KDTree  # grey pictures need not wait for it

    distances, levels = KDTree(palette @ _SPACE).query(colours @ _SPACE)
    return distances, levels


def distance(colours: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.linalg.norm((colours.astype(float) - others) @ _SPACE, axis=-1)


class PaletteInverse:
    """Gives the levels of pictures in one palette. Each colour is looked up once, and then remembered."""

    def __init__(self, palette: np.ndarray, surround: np.ndarray | None, noise: float) -> None:
        """`noise` is how far compression moves a typical colour from the palette."""
        self.palette, self.noise, self._surround = palette, noise, surround
        if surround is not None and distance(palette, surround).min() < 6 < distance(palette[0], surround):
            self._surround = None  # echoes have its colour too
        self._known = np.zeros(1 << 24, np.uint16)  # a level plus one, by colour

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        keys = cv2.cvtColor(picture, cv2.COLOR_BGR2BGRA).view("<u4")[..., 0] & 0xFFFFFF
        if not (levels := self._known[keys]).all():
            new = np.unique(keys[levels == 0]).astype("<u4")
            self._known[new] = self._levels(new.view(np.uint8).reshape(-1, 4)[:, :3]) + 1
            levels = self._known[keys]
        return (levels - 1).astype(np.uint8)

    def _levels(self, colours: np.ndarray) -> np.ndarray:
        distances, levels = nearest(self.palette, colours)
        levels[distances > 12 + 8 * self.noise] = INK
        if self._surround is not None:
            # Compression scatters the surround's colour, and in a cyclic palette as far as the other end.
            levels[distance(colours, self._surround) < np.where(distances > 0, distances + 3, 1e-6)] = 0
        return levels
