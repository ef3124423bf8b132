"""The callback interface through which long operations report progress."""


class Progress:
    """A progress listener that does nothing. Subclass it and pass an instance to `rmir.open`."""

    def stage(self, name: str, total: int | None = None) -> None:
        """Start the stage `name`, which processes `total` stories, or None if that is unknown."""

    def advance(self, stories: int) -> None:
        """Add `stories` to the number that the current stage has processed."""

    def note(self, message: str) -> None:
        """Report `message`, a warning or status for the user, such as the cause of a delay."""
