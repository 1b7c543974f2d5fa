"""Failures that a user can act on."""


class IsolineError(Exception):
    """The message names the file and the cause, and is shown to the user unchanged."""


class CancelledError(IsolineError):
    """Raised by a progress callback to cancel a long operation."""


class StoreError(IsolineError):
    """The store could not be read or written. What was saved before is still there."""


class CommitUnconfirmedError(StoreError):
    """The connection was lost during a commit, so the action may or may not have been saved."""
