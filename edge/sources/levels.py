"""Turning an input's pictures into grey levels from 0 to 255, whatever their palette and bit depth."""

from collections.abc import Callable, Sequence
from functools import cached_property

import cv2
import numpy as np

from edge.core.config import PictureSettings
from edge.sources.palette_match import echo_cells, find_palette, palette_noise
from edge.sources.palettes import GREY, INK, PaletteInverse, named_palette
from edge.util.errors import UserError

_BIT_DEPTHS = 8, 10, 12, 14, 16
_TINT = 8  # between channels. A codec leaves less than this in a grey picture.
_VIVID = 60  # between the channels of what is drawn in colour over a grey picture
_CHECKED_PIXELS = 128  # along a side, to tell grey from colour


class GreyLevels:
    """Gives each picture's levels. It goes by fixed examples from the input, so the order does not matter."""

    def __init__(
        self,
        settings: PictureSettings,
        examples: Callable[[], Sequence[np.ndarray]],
        is_one_palette: bool = False,
    ) -> None:
        """Unless `is_one_palette`, as in a video, a picture unlike the examples is judged alone."""
        self._is_one_palette = is_one_palette or settings.palette is not None
        self._examples, self._given_depth = examples, settings.bit_depth
        self._given = None if settings.palette is None else named_palette(settings.palette)

    def __call__(self, picture: np.ndarray, name: str) -> np.ndarray:
        picture = self._in_8_bits(picture)
        if self._given is not None and np.array_equal(self._given, GREY):
            return _mean(picture)
        if self._given is None and not (
            self._has_palette if self._is_one_palette else _may_have_palette(picture)
        ):
            return _mean(picture)
        try:
            inverse = self._inverse_for(_bgr(picture))
        except ValueError as reason:
            raise UserError(
                f"{name} cannot be read as echo levels: {reason}. "
                "Give --palette with its name, or --palette grey to take the mean of its channels"
            ) from None
        return _with_colour_as_ink(picture) if inverse.palette is GREY else inverse(_bgr(picture))

    def _in_8_bits(self, picture: np.ndarray) -> np.ndarray:
        if picture.dtype == np.uint8:
            return picture
        depth = self._given_depth or max(self._depth, _bit_depth(picture))
        return (picture >> (depth - 8)).clip(max=255).astype(np.uint8)

    @cached_property
    def _depth(self) -> int:
        return max(map(_bit_depth, self._examples()), default=8)

    @cached_property
    def _has_palette(self) -> bool:
        return any(map(_may_have_palette, self._examples()))

    def _inverse_for(self, picture: np.ndarray) -> PaletteInverse:
        usual = self._usual_inverse
        if usual and self._is_one_palette:
            return usual
        if usual and palette_noise(usual.palette, echo_cells([picture])) <= 2 * usual.noise + 2:
            return usual
        return find_palette([picture], self._given)

    @cached_property
    def _usual_inverse(self) -> PaletteInverse | None:
        pictures = [_bgr(each) for each in map(self._in_8_bits, self._examples()) if _may_have_palette(each)]
        try:
            return find_palette(pictures, self._given) if pictures else None
        except ValueError:  # they may each have their own
            return None


def _bit_depth(picture: np.ndarray) -> int:
    """The least usual depth that holds its levels. Full white may be lettering or the surround."""
    top = int(picture.max(initial=0, where=picture < 0xFFFF))
    return next(depth for depth in _BIT_DEPTHS if top < 1 << depth)


def _may_have_palette(picture: np.ndarray) -> bool:
    """Whether it has colour, or the white corners of a negative."""
    if np.median(picture[[0, 0, -1, -1], [0, -1, 0, -1]]) > 245:
        return True
    if picture.ndim == 2:
        return False
    few = cv2.resize(picture, (_CHECKED_PIXELS,) * 2, interpolation=cv2.INTER_NEAREST)
    return bool(_spread(few).max() > _TINT)


def _spread(picture: np.ndarray) -> np.ndarray:
    blue, green, red = cv2.split(picture)
    return np.maximum(np.maximum(blue, green), red) - np.minimum(np.minimum(blue, green), red)


def _with_colour_as_ink(picture: np.ndarray) -> np.ndarray:
    return (
        picture if picture.ndim == 2 else np.where(_spread(picture) > _VIVID, np.uint8(INK), _mean(picture))
    )


def _mean(picture: np.ndarray) -> np.ndarray:
    return picture if picture.ndim == 2 else cv2.transform(picture, np.full((1, 3), 1 / 3))


def _bgr(picture: np.ndarray) -> np.ndarray:
    return picture if picture.ndim == 3 else cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR)
