"""Starting our own code in a child process."""

import sys


def python_command(code: str, *arguments: object) -> list[str]:
    """It imports what this process does. Plain `-c` or `-m` would prefer an edge.py in the working folder."""
    return [sys.executable, "-c", f"import sys; sys.path = {sys.path!r}; {code}", *map(str, arguments)]
