"""The error for everything a user can put right. Any other exception is our bug."""


class BluewatchError(Exception):
    """Its message names the cause, the place and what to do; it is shown without a traceback."""

    exit_code = 1
