"""The error of a worker that must not run."""

from producers.base.errors import BluewatchError


class RefusedError(BluewatchError):
    """Going on could void the guarantee. A restart will not help, so it has its own exit code."""

    exit_code = 3
