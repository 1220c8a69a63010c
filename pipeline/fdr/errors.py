"""What the procedures raise. None of these leaves a tester's state changed."""

from producers.base.errors import BluewatchError


class FdrError(BluewatchError, ValueError):
    """A bad parameter, p-value or snapshot."""


class DamagedSnapshot(FdrError):
    """The bytes are not a snapshot, or not the ones that were written."""


class NewerSnapshot(FdrError):
    """A later release wrote the snapshot."""
