"""The cache of built engines, and of what `build` found. A damaged entry reads as a missing one."""

import hashlib
import os
from pathlib import Path

from edge.util.atomic import write_atomically

_SIGNATURE = b"aris-edge cache 1\n"


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "aris-edge" / "engines"


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


def read_cached(name: str) -> bytes | None:
    """An entry's content, or None if it is missing or damaged.

    TensorRT does not notice a changed weight, and can crash on worse, so entries carry a checksum.
    """
    try:
        entry = (cache_folder() / name).read_bytes()
    except FileNotFoundError:
        return None
    checksum, _, content = entry.removeprefix(_SIGNATURE).partition(b"\n")
    return content if checksum == digest(content).encode() else None


def write_cached(name: str, content: bytes) -> None:
    cache_folder().mkdir(parents=True, exist_ok=True)
    write_atomically(cache_folder() / name, _SIGNATURE + digest(content).encode() + b"\n" + content)
