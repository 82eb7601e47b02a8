"""What bad input raises."""

from collections.abc import Iterator
from contextlib import contextmanager


class KatanError(ValueError):
    """The base of every error that this project raises for bad input."""


class IllegalMove(KatanError):
    """A move that cannot be read, or that the rules forbid here. The game is unchanged."""


class InvalidPosition(KatanError):
    """A position that is malformed or impossible."""


class InvalidRecord(KatanError):
    """A game record that cannot be read or replayed."""


class WrongType(KatanError, TypeError):
    """An argument of the wrong type, or a keyword that does not exist."""


class NotReset(KatanError, RuntimeError):
    """An environment was used without a game in progress."""


@contextmanager
def refused_as(kind: type[KatanError], prefix: str, *caught: type[Exception]) -> Iterator[None]:
    """An error of ours, or else one of `caught`, becomes one of this kind that says where it is."""
    caught = caught or (KatanError,)
    try:
        yield
    except caught as error:
        raise kind(f"{prefix}{error}") from None
