"""The one error type, shaped like PostgreSQL's own: message, detail, hint."""

from __future__ import annotations


class PgweighError(Exception):
    """A problem to show to the user without a traceback."""

    exit_status = 3

    def __init__(
        self,
        message: str,
        detail: str | None = None,
        hint: str | None = None,
        where: str | None = None,
    ) -> None:
        # All arguments go to Exception so that the error survives pickling.
        super().__init__(message, detail, hint, where)
        self.message = message
        self.detail = detail
        self.hint = hint
        self.where = where
        """`file` or `file:line`."""

    def __str__(self) -> str:
        lines = [f"{self.where}: {self.message}" if self.where else self.message]
        for label, text in (("detail", self.detail), ("hint", self.hint)):
            if text:
                lines.append(f"{label}: " + text.rstrip().replace("\n", "\n  "))
        return "\n".join(lines)


class BadInput(PgweighError):
    """The user can fix this by changing an argument or a file."""

    exit_status = 2


class RunFailed(PgweighError):
    """A build, a server or a workload failed."""


class OutOfTime(RunFailed):
    """A deadline passed, or the work was cancelled."""
