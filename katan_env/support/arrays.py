"""The type of the arrays in our signatures, and names for the columns of a row."""

from enum import IntEnum
from typing import Any, Self, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


class Column(IntEnum):
    """A member is declared as (width, highest value), and is the index of its first column."""

    width: int
    """How many columns it has."""
    high: int
    """Their highest value."""
    about: Any
    """Of a house rule, its description."""

    def __new__(cls, width: int, high: int = 127, about: Any = None) -> Self:
        start = sum(column.width for column in cls.__members__.values())
        column = int.__new__(cls, start)
        column._value_, column.width, column.high, column.about = start, width, high, about
        return column

    @property
    def span(self) -> slice:
        """All of its columns, as in `own[Own.HAND.span]`."""
        return slice(self.value, self.value + self.width)
