"""Starting a recipe or a benchmark that is run as `python -m NAME`."""

import sys
from collections.abc import Callable

from edge.util.errors import UserError
from edge.util.log import configure_logging


def run_script(main: Callable[[], None]) -> None:
    """Its progress is shown, and bad input ends it with one line, as with a command."""
    configure_logging()
    try:
        main()
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
