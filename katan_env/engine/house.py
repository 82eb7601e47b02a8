"""The one table that declares the house rules.

A game keeps them in a row of bytes, its house, with whatever else of them the table can see. Agents
are given that row as it is, so it holds no secret. Without house rules it is all zeros, and that
alone decides whether an observation is marked as having one.

A rule's option, check, flag, training setting, key in files and line in a prompt follow from its
entry. Networks and datasets know a column by its place, so a new one goes last.
"""

from typing import NamedTuple

import numpy as np

from ..support.columns import Column
from .topology import HEXES

HOUSE_SIZE = 48  # the columns past the last entry are room for more


class About(NamedTuple):
    """What makes a column an option, which goes from 0, for off, to the column's highest value."""

    meaning: str  # for help texts
    in_words: str  # for prompts and pages, with {} for the value
    usual: int  # suggested to someone who only switches the rule on
    file_version: int  # the first version of positions and records that can hold it


class House(Column):
    DICE_LEFT = 11, 6  # the cards in the dice deck, for each total from 2 to 12
    SEA = HEXES, 1
    DICE_DECK = (
        1,
        36,
        About(
            "Draw rolls from a deck of the 36 outcomes, made whole after this many draws.",
            "Rolls are drawn from a deck of the 36 outcomes of two dice, "
            "which is made whole and shuffled after every {} draws.",
            usual=36,
            file_version=3,
        ),
    )
    FRIENDLY_ROBBER = (
        1,
        22,
        About(
            "Keep the robber from rivals who have at most this many public points.",
            "The robber may not move to a hex where a rival with at most {} public points has a "
            "building, unless no other hex is left.",
            usual=2,
            file_version=3,
        ),
    )


HOUSE_RULES = {column.name.lower(): column for column in House if column.about}
HOUSE_HIGH = np.ones(HOUSE_SIZE, np.int8)
for _column in House:
    HOUSE_HIGH[range(_column, _column + _column.width)] = _column.high
HOUSE_HIGH.flags.writeable = False
