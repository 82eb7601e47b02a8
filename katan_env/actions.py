"""The action space: `SIZE` ids, in a run for each `Kind` of move. See docs/encoding.md."""

import numpy as np
from gymnasium import spaces

from .engine import action_ids
from .engine.action_ids import ACTIONS, FIRST_ID, ID_COUNT, KIND_OF, OFFER_ASKS, SWAPS, Kind
from .engine.components import COSTS, RESOURCES
from .support import Array, checks
from .text.checked_play import checked_action
from .text.notation import write_action

__all__ = ["CARDS", "SIZE", "Kind", "ids", "kind", "name", "space"]

SIZE = ACTIONS
"""The number of action ids, 374."""


def space() -> spaces.Discrete:
    """`Discrete(374)`."""
    return spaces.Discrete(SIZE)


def ids(kind: Kind) -> range:
    """The ids of one kind of move."""
    index = checks.integer("kind", kind, 0, len(Kind) - 1)
    return range(FIRST_ID[index], FIRST_ID[index] + ID_COUNT[index])


def kind(action: int) -> Kind:
    """The kind of move that an id makes. Raises `IllegalMove` for one out of range."""
    return Kind(KIND_OF[checked_action(action)])


def name(action: int) -> str:
    """An id as a move. Rivals are counted from the actor: `steal +1` robs the next seat."""
    return write_action(checked_action(action), ("+1", "+2", "+3"))


def _cards_of_actions() -> Array:
    cards, one = np.zeros((SIZE, RESOURCES), np.int8), np.eye(RESOURCES, dtype=np.int8)
    bought = (Kind.ROAD, Kind.SETTLEMENT, Kind.CITY, Kind.BUY)
    for each, change in {
        **dict(zip(bought, -COSTS, strict=True)),
        **{Kind.PLENTY: action_ids.PLENTY_CARDS, Kind.MONOPOLY: one, Kind.DISCARD: -one},
        Kind.BANK: one[SWAPS[:, 1]] - one[SWAPS[:, 0]],
        **{Kind.OFFER: OFFER_ASKS - action_ids.OFFER_GIVES, Kind.GIVE: -one, Kind.ASK: one},
    }.items():
        cards[ids(each)] = change
    cards.flags.writeable = False
    return cards


CARDS = _cards_of_actions()
"""The cards that each id gains and loses at the usual prices: int8, (374, 5).

A bank's rate and a monopoly's haul count as 1.
"""
