"""Finding the processes under test, and what they hold."""

import psutil


def usage(pid: int) -> str:
    """Memory, and open files."""
    process = psutil.Process(pid)
    return f"{process.memory_info().rss >> 20} MiB, {process.num_fds()}"


def map_process(run: int) -> int:
    return next(
        child.pid for child in psutil.Process(run).children() if "map_server" in "".join(child.cmdline())
    )
