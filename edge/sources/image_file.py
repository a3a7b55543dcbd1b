"""Decoding an image file, whose size is checked before any memory is spent on it."""

import io
import warnings
from pathlib import Path

import cv2
import numpy as np

from edge.util.errors import UserError

_MAX_SIDE = 16384
_MAX_PIXELS = 1 << 27


def read_image(file: Path) -> np.ndarray:
    """An image as it is stored: grey or BGR, in 8 or 16 bits."""
    from PIL import Image  # OpenCV cannot read a header alone

    data = file.read_bytes()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            check_size(*Image.open(io.BytesIO(data)).size, file)
        picture = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
    except Image.DecompressionBombError:
        raise _too_large(file) from None
    except (OSError, ValueError, cv2.error):
        picture = None
    if picture is None:
        raise UserError(f"{file} is not an image that OpenCV can decode")
    if picture.dtype not in (np.uint8, np.uint16):
        raise UserError(
            f"{file} holds {picture.dtype} values, whose scale is unknown: save it in 8 or 16 bits"
        )
    return picture


def check_size(width: float, height: float, file: Path) -> None:
    if max(width, height) > _MAX_SIDE or width * height > _MAX_PIXELS:
        raise _too_large(file)


def _too_large(file: Path) -> UserError:
    return UserError(f"{file} is over the limit of {_MAX_SIDE} pixels a side, or {_MAX_PIXELS} in all")
