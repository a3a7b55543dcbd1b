"""Following acoustic shadows along each beam."""

import numpy as np

from edge.kernels import kernel

# Grey levels from the seabed's, besides its roughness: of what casts a shadow, and of a shadow by itself.
_HIGHLIGHT, _DEEP = 9.0, 33.0
_EVIDENCE = 4  # in roughnesses: the summed darkness that makes a shadow. Twice as much light ends one.
# Reverberation fills the shadow of a strong highlight: by this share of it, which fades from cell to cell.
_GLARE, _FADING = 0.2, 0.95
_NO_GLARE = 20.0  # a cell that is this dark shows that there is none


@kernel
def clear_shadows(excess: np.ndarray, roughness: float, seen: np.ndarray) -> None:
    """Clear `seen` along each dark stretch of a beam that follows a highlight, or starts very dark.

    `excess` is each cell's level over the seabed's, from which plain ground strays by `roughness`. A shadow
    ends where its summed darkness is greatest, so neither speckle nor a ghost cuts it short.
    """
    for beam in range(excess.shape[1]):
        first, darkness, darkest, glare = -1, 0.0, 0.0, 0.0
        for row in range(len(excess)):
            level = excess[row, beam]
            highlight = max(level - roughness - _HIGHLIGHT, 0.0)
            glare = glare * _FADING + _GLARE * highlight if level > -_NO_GLARE else 0.0
            if highlight:
                first, darkness, darkest = row + 1, 0.0, 0.0
                continue
            if first < 0 and level < -roughness - _DEEP:
                first, darkness, darkest = row, 0.0, 0.0
            if first < 0:
                continue
            darkness += glare - roughness - level
            if darkness > max(darkest, _EVIDENCE * roughness):
                seen[first : row + 1, beam] = 0
                first = row + 1
            darkest = max(darkest, darkness)
            if darkness < darkest - 2 * _EVIDENCE * roughness:
                first = -1
