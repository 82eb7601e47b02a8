"""Names for the columns of a row."""

from enum import IntEnum
from typing import Any, Self


class Column(IntEnum):
    """A member is declared as (width, highest value), and is the index of its first column."""

    width: int
    high: int
    about: Any

    def __new__(cls, width: int, high: int = 127, about: Any = None) -> Self:
        start = sum(column.width for column in cls.__members__.values())
        column = int.__new__(cls, start)
        column._value_, column.width, column.high, column.about = start, width, high, about
        return column

    @property
    def span(self) -> slice:
        return slice(self.value, self.value + self.width)
