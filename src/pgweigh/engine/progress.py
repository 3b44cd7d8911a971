"""Where the engine tells what it is doing."""


class Progress:
    """Says nothing; the command line's subclass writes to standard error."""

    def say(self, text: str) -> None:
        """A line that stays."""

    def status(self, text: str, seconds_left: float | None = None) -> None:
        """The current activity, which the next one replaces."""
