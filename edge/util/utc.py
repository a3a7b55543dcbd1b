"""Frames' times as UTC, for people to read."""

from datetime import datetime, timezone

# From 2000 to 2200. Pictures count from 0, and so does a computer whose clock was never set.
_EARLIEST, _LATEST = 946_684_800, 7_258_118_400


def utc(seconds: float) -> str | None:
    """Unix seconds as ISO 8601, such as `2026-03-01T09:30:00Z`. None if they are of no real clock."""
    if not _EARLIEST <= seconds < _LATEST:
        return None
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
