"""Writing GeoJSON files, which all carry their format's version."""

from pathlib import Path
from typing import Any

import msgspec


def write_features(features: list[dict[str, Any]], path: Path) -> None:
    """Each has its `geometry` and `properties`."""
    typed = [{"type": "Feature"} | each for each in features]
    collection = {"type": "FeatureCollection", "format": 1, "features": typed}
    path.write_bytes(msgspec.json.encode(collection) + b"\n")
