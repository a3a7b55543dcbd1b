"""Recognising the palette in which pictures are drawn, and which of its ends is the weak echo."""

from collections.abc import Sequence

import numpy as np

from edge.sources.palettes import GREY, PaletteInverse, distance, named_palettes, nearest

_CELL = 4  # pixels a side, over which a codec keeps the mean colour
_CELLS = 4096
_TRIED_CELLS = 96
# Compression can make a palette look like a similar one, so these are preferred.
_COMMON = (
    "jet",
    "turbo",
    "viridis",
    "inferno",
    "magma",
    "plasma",
    "hot",
    "copper",
    "bone",
    "ocean",
    "parula",
    "hsv",
)
_RARITY = 1.3
_WORST_FIT = 7.0  # of a cell's mean colour
_WORST_RAMP = 4.0
_PLAIN_SURROUND = 0.4  # the least share of a picture's border that is of one colour


def echo_cells(pictures: Sequence[np.ndarray]) -> np.ndarray:
    """Small squares of BGR pixels from all over the speckle, as cells × pixels × 3."""
    found = []
    for picture in pictures:
        step = _CELL * max(1, round(max(picture.shape) / 400))
        rows, columns = (np.arange(0, size - _CELL + 1, step) for size in picture.shape[:2])
        down, across = np.divmod(np.arange(_CELL**2), _CELL)
        cells = picture[rows[:, None, None] + down, columns[:, None] + across].reshape(-1, _CELL**2, 3)
        found.append(cells[np.ptp(cells, axis=1).max(axis=1) > 3])
    return _thinned(np.concatenate(found), _CELLS)


def _thinned(cells: np.ndarray, count: int) -> np.ndarray:
    return cells[np.linspace(0, len(cells) - 1, min(len(cells), count)).astype(int)]


def _varied(cells: np.ndarray) -> np.ndarray:
    """Some of each colour. Palettes that start alike are told apart by the few strong echoes."""
    kinds = (cells.mean(axis=1) // 32) @ [1, 8, 64]
    common = [cells[kinds == kind] for kind in np.unique(kinds)]
    each = max(2, _TRIED_CELLS // len(common))
    return np.concatenate([_thinned(cells, _TRIED_CELLS), *(_thinned(kind, each) for kind in common)])


def surround_colour(pictures: Sequence[np.ndarray]) -> np.ndarray | None:
    """None if the border has no one colour, as in a polar picture."""
    border = np.concatenate(
        [edge for each in pictures for edge in (each[0], each[-1], each[:, 0], each[:, -1])]
    )
    colour = np.median(border, axis=0)
    return colour if np.mean(distance(border, colour) < 3) > _PLAIN_SURROUND else None


def palette_noise(palette: np.ndarray, cells: np.ndarray) -> float:
    return float(np.median(nearest(palette, _thinned(cells, _TRIED_CELLS))[0])) if len(cells) else 0.0


def find_palette(pictures: Sequence[np.ndarray], given: np.ndarray | None) -> PaletteInverse:
    """Raises ValueError, saying why, if the BGR pictures do not tell."""
    cells, surround = echo_cells(pictures), surround_colour(pictures)
    for mixed_in in (surround, GREY[-1]) if surround is not None else ():  # at the fan's edge, and under text
        is_pure = distance(cells, mixed_in).min(axis=1, initial=np.inf) > 6
        cells = cells[is_pure] if is_pure.sum() > len(cells) / 2 else cells
    palette = given if given is not None else _recognised(cells, surround) if len(cells) else GREY
    return PaletteInverse(palette, surround, palette_noise(palette, cells))


def _recognised(cells: np.ndarray, surround: np.ndarray | None) -> np.ndarray:
    if np.median(np.ptp(cells, axis=2)) <= 2:
        # Grey is taken as it is, unless it is plainly a negative on white.
        is_negative = surround is not None and surround.min() > 245 and _rising(cells[..., 1]) <= -1.5
        return GREY[::-1] if is_negative else GREY
    palettes, tried = named_palettes(), _varied(cells)
    # Without compression, most pixels have the very colours of their palette.
    exact = {
        name: each for name, each in palettes.items() if _holds_most(each, _thinned(cells, _TRIED_CELLS))
    }
    misfits = {name: _misfit(palette, tried) for name, palette in (exact or palettes).items()}
    doubt, name = min(
        (misfit * (1 if name.endswith(_COMMON) else _RARITY), name) for name, misfit in misfits.items()
    )
    ramp = _brightening_ramp(tried, surround)
    # A ramp is fitted to these very colours, so it must do much better than a known palette.
    if ramp is not None and _misfit(ramp, tried) < min(_WORST_RAMP, 0.45 * doubt):
        return _from_weakest(ramp, "a ramp of its own", cells, surround)
    if misfits[name] > _WORST_FIT and not exact:
        raise ValueError("its colours follow no known palette, and do not brighten steadily")
    return _from_weakest(palettes[name], name, cells, surround)


def _holds_most(palette: np.ndarray, cells: np.ndarray) -> bool:
    places = [1, 1 << 8, 1 << 16]
    return bool(np.isin(cells @ places, palette @ places).mean() > 0.7)


def _misfit(palette: np.ndarray, cells: np.ndarray) -> float:
    """How far the cells lie from their redrawing in that palette. The worst, as under text, are left out."""
    distances, levels = nearest(palette, cells)
    errors = distance(palette[levels].mean(axis=1), cells.mean(axis=1)) + distances.mean(axis=1) / 4
    misfit = float(np.sort(errors)[: len(errors) * 9 // 10 + 1].mean())
    # A plain ramp is also the first stretch of some rich palettes, but echoes would use more of those.
    return misfit * (2 if np.ptp(np.percentile(levels, [2, 98])) < 80 else 1)


def _brightening_ramp(cells: np.ndarray, surround: np.ndarray | None) -> np.ndarray | None:
    """The colours in order of brightness, as in a viewer's amber or blue ramp. None if a channel falls."""
    colours = cells.reshape(-1, 3).astype(float)
    parts = np.array_split(colours[np.argsort(colours.sum(axis=1))], min(32, len(colours)))
    knots = np.array([np.zeros(3), *(np.median(part, axis=0) for part in parts)])
    if surround is not None and (surround <= knots[1] + 3).all():
        knots[0] = surround
    if (np.maximum.accumulate(knots) - knots).max() > 10 or not knots[-1].any():
        return None
    # It goes on as it last went, until its fastest channel is full.
    heading = (knots[-1] - knots[len(knots) * 3 // 4]).clip(min=0) + 1e-6
    top = knots[-1] + heading * (255 - knots[-1, heading.argmax()]) / heading.max()
    knots = np.vstack([knots, top.clip(max=255)])
    sums = np.maximum.accumulate(knots.sum(axis=1))
    return np.column_stack([np.interp(np.linspace(0, sums[-1], 256), sums, channel) for channel in knots.T])


def _from_weakest(
    palette: np.ndarray, name: str, cells: np.ndarray, surround: np.ndarray | None
) -> np.ndarray:
    """The palette or its reverse. A surround is often drawn as no echo, but a white one may be the page."""
    votes = _rising(nearest(palette, _thinned(cells, 4 * _TRIED_CELLS))[1])
    if surround is not None:
        at_start, at_end = (distance(palette[[0, -1]], surround) < 6).tolist()
        votes += (at_start - at_end) * (1 if surround.min() > 245 else 3)
    if not votes:
        advice = f", as {name} or {name}_r" if name in named_palettes() else ""
        raise ValueError(f"either end of its palette could be the strong echo{advice}")
    return palette if votes > 0 else palette[::-1]


def _rising(levels: np.ndarray) -> float:
    """From -2.5 to 2.5: how much the levels look like echoes, which are weak but for a tail."""
    low, middle, high = np.percentile(levels, [2, 50, 98])
    skew = (high + low - 2 * middle) / max(high - low, 1)
    return 1.5 * (int(middle < 120) - int(middle > 135)) + int(skew > 0.1) - int(skew < -0.1)
