"""Showing our own loggers' messages on the terminal, or in the journal."""

import logging


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        return f"aris-edge: {level}{super().format(record)}"


def configure_logging() -> None:
    """Send log messages to stderr. Progress is logged at INFO, and shown for our own packages only."""
    (handler := logging.StreamHandler()).setFormatter(_Formatter())
    logging.basicConfig(handlers=[handler])
    for package in ("edge", "export", "calib", "bench", "__main__"):
        logging.getLogger(package).setLevel(logging.INFO)
