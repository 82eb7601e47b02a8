"""The one table that declares the house rules.

A game keeps them in a row of bytes, its house, with whatever else of them the table can see. Agents
are given that row as it is, so it holds no secret. Without house rules it is all zeros, and that
alone decides whether an observation is marked as having one.

All else about a rule follows from its entry. A new one goes last: stored data knows it by place.
"""

from typing import Any, NamedTuple

import numpy as np

from ..support import Column
from .components import CARD_KINDS, COSTS, DECK
from .topology import HEXES

HOUSE_SIZE = 64
"""The length of `house`. The columns past the last of `House` are room for more."""
FORMER_HOUSE_SIZE = 48  # in the datasets and weights that release 3 stored
DEAREST_PRICE, LARGEST_DECK = 9, 40


class About(NamedTuple):
    """What makes a column an option: a switch if its highest value is 1, and else a number."""

    meaning: str  # for help texts
    in_words: str  # for prompts and pages, with {} for the value
    file_version: int  # the first version of positions and records that can hold it
    usual: int = 1  # suggested to someone who only switches a number on


def _rule(meaning: str, in_words: str = "", *, high: int = 1, width: int = 1, **more: int) -> Any:
    return width, high, About(meaning, in_words or meaning, **more)


class House(Column):
    """The columns of `house` (64,): the dice deck's cards, the sea, and each house rule."""

    DICE_LEFT = 11, 6  # the cards in the dice deck, for each total from 2 to 12
    SEA = HEXES, 1
    DICE_DECK = _rule(
        "Draw rolls from a deck of the 36 outcomes, made whole after this many draws.",
        "Rolls are drawn from a deck of the 36 outcomes of two dice, "
        "which is made whole and shuffled after every {} draws.",
        high=36,
        usual=36,
        file_version=3,
    )
    FRIENDLY_ROBBER = _rule(
        "Keep the robber from rivals who have at most this many public points.",
        "The robber may not move to a hex where a rival with at most {} public points has a "
        "building, unless no other hex is left.",
        high=22,
        usual=2,
        file_version=3,
    )
    PARTNERS = _rule(
        "Four players in two teams: seats 0 and 2 win together, and so do 1 and 3.",
        "Seats 0 and 2 are partners, and so are 1 and 3: when one wins, both have won. "
        "Points are not added up, and hands stay hidden.",
        file_version=4,
    )
    NO_ROBBER = _rule(
        "A seven does nothing, and a knight only counts for the largest army.",
        "There is no robber: a seven does nothing, and a knight is only counted.",
        file_version=4,
    )
    NO_LONGEST_ROAD = _rule("Nobody gets the longest road.", file_version=4)
    NO_LARGEST_ARMY = _rule("Nobody gets the largest army.", file_version=4)
    # These two hold differences from the box: by item and resource, and by card.
    COSTS = _rule(
        'Other prices, such as "city: 2 grain + 2 ore, road: brick".',
        "These prices differ from the usual ones: {}.",
        width=COSTS.size,
        high=DEAREST_PRICE,
        file_version=4,
    )
    CARD_DECK = _rule(
        'Other counts of development cards, such as "5 knight, 0 monopoly".',
        "These counts of development cards differ from the usual ones: {}.",
        width=CARD_KINDS,
        high=LARGEST_DECK,
        file_version=4,
    )


HOUSE_RULES = {column.name.lower(): column for column in House if column.about}
HOUSE_LOW = np.zeros(HOUSE_SIZE, np.int8)
"""The lowest value of each column of `house`: int8, (64,)."""
HOUSE_HIGH = np.ones(HOUSE_SIZE, np.int8)
"""The highest value of each column of `house`: int8, (64,)."""
HOUSE_LOW[House.COSTS.span], HOUSE_LOW[House.CARD_DECK.span] = -COSTS.ravel(), -DECK
for _column in House:
    HOUSE_HIGH[_column.span] = _column.high + HOUSE_LOW[_column.span]
HOUSE_LOW.flags.writeable = HOUSE_HIGH.flags.writeable = False
