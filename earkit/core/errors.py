"""The errors that earkit raises about its input."""


class EarkitError(ValueError):
    """Something the user gave cannot be used. The message says what, and what was expected."""


class ImageError(EarkitError):
    """One image cannot be used; others of the same batch may be fine."""

    def __init__(self, cause: str, name: str | None = None) -> None:
        super().__init__(f"{name}: {cause}" if name else cause)
        self.cause, self.name = cause, name


class ServerError(EarkitError):
    """A model server could not be reached, took too long or refused. The message holds the server's own text."""
