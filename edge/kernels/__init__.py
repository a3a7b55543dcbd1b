"""The numba kernels that do the work on pixels and samples.

They are serial, release the GIL, and are compiled once into numba's cache. Those on the frame's way to its
proposals have CUDA forms in `cuda.py`. The arithmetic of each is in functions of plain numbers, which both
forms call.
"""

import numpy as np
from numba import njit

# Everything in `fastmath` but its assumption that no value is NaN or infinite.
_OPTIONS = {"error_model": "numpy", "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"}}
kernel = njit(cache=True, nogil=True, **_OPTIONS)
inlined = njit(forceinline=True, **_OPTIONS)  # a call in a loop would keep the loop from being vectorised


@kernel
def is_sound(value: float) -> bool:
    """False for NaN, infinity and the like. Under `reassoc`, `isfinite` can be optimised into True."""
    return abs(value) < np.float32(1e9)
