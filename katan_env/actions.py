"""The action space: `SIZE` ids, in a run for each `Kind` of move. See docs/encoding.md."""

from gymnasium import spaces

from .engine.action_ids import ACTIONS, FIRST_ID, ID_COUNT, KIND_OF, Kind
from .support import checks
from .text.checked_play import checked_action
from .text.notation import write_action

__all__ = ["SIZE", "Kind", "ids", "kind", "name", "space"]

SIZE = ACTIONS


def space() -> spaces.Discrete:
    return spaces.Discrete(SIZE)


def ids(kind: Kind) -> range:
    """The ids of one kind of move."""
    index = checks.integer("kind", kind, 0, len(Kind) - 1)
    return range(FIRST_ID[index], FIRST_ID[index] + ID_COUNT[index])


def kind(action: int) -> Kind:
    return Kind(KIND_OF[checked_action(action)])


def name(action: int) -> str:
    """An id as a move. Rivals are counted from the actor: `steal +1` robs the next seat."""
    return write_action(checked_action(action), ("+1", "+2", "+3"))
