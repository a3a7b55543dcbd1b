"""numba kernels. They are serial, release the GIL, and are compiled once into numba's cache."""

from numba import njit

# Everything in `fastmath` but its assumption that no value is NaN or infinite.
kernel = njit(
    cache=True, nogil=True, error_model="numpy", fastmath={"nsz", "arcp", "contract", "afn", "reassoc"}
)
