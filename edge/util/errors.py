"""The one error that commands show as a line of text, without a traceback."""


class UserError(Exception):
    """A problem that the user can mend. The message names the cause."""
