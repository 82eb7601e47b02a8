"""What happened at the table, as a row of bytes for each move. docs/events.md describes them.

A *log* has the game's own seat numbers, and every card. `write_events` makes a seat's view of it.
A forced move looks like any other, and the cards of a draft are left out, so neither tells a hand.
"""

from enum import nonmember

import numpy as np

from ..engine.action_ids import ARGUMENT_OF, KIND_OF, Kind
from ..engine.bits import ONLY_COUNTS
from ..engine.chance import DRAW
from ..engine.components import BANK_SUPPLY, NOBODY, RESOURCES, SEATS, Card, Resource
from ..engine.state import Phase, State, seat_after, steps_between
from ..engine.topology import EDGES, NOWHERE
from ..engine.turn import play
from ..jit.compiler import compiled, kernel
from ..jit.intrinsics import least_bytes, load_word, never_inline, store_word, word_at
from ..support import Array, Column

MOST_EVENTS = 4096  # in a window
_COUNTER = len(Kind)  # as if it were one more
_WORD = 8


def _words(*names: str) -> tuple[str, ...]:
    return ("", *(name.lower().replace("_", "-") for name in names))


class Event(Column):
    """The columns of an event, which is one move as a seat saw it.

    Attributes:
        SIZE: The length of an event, 16.
        KINDS: The first word of a move, by the value of `KIND`.
        CARDS: The name of a card, by the value of `CARD`.
    """

    KIND = 1, _COUNTER + 1
    PLACE = 1, EDGES - 1
    DICE = 1, 12
    GAVE = RESOURCES, BANK_SUPPLY
    # Only this second word depends on who looks.
    SEAT = 1, SEATS - 1
    TARGET = 1, SEATS - 1
    CARD = 1, len(Resource) + len(Card)
    GOT = RESOURCES, BANK_SUPPLY

    SIZE = nonmember(2 * _WORD)
    KINDS = nonmember(_words(*Kind.__members__, "counter"))
    CARDS = nonmember(_words(*Resource.__members__, *Card.__members__))


IS_DRAFT = np.isin(Event.KINDS, ("give", "ask"))  # by `Event.KIND`
EVENT_HIGH = np.array([column.high for column in Event for _ in range(column.width)], np.int8)
EVENT_LOW = -np.isin(range(Event.SIZE), (Event.PLACE, Event.TARGET)).astype(np.int8)


@compiled
def is_draft_card(action: int) -> bool:
    return KIND_OF[action] == Kind.GIVE or KIND_OF[action] == Kind.ASK


@compiled
def play_into(state: State, action: int, outcome: int, row: Array) -> None:
    """Make a move, and write its event. No seat's view may hold that of a draft's card."""
    kind, argument, seat = KIND_OF[action], ARGUMENT_OF[action], state.actor
    target = state.active if state.phase == Phase.ANSWER else NOBODY
    asked, offered = load_word(state.asks[state.active]), load_word(state.gives[state.active])
    before = load_word(state.hands[seat]) & ONLY_COUNTS
    outcome = play(state, action, outcome)
    after = load_word(state.hands[seat]) & ONLY_COUNTS
    gave, got = before - least_bytes(before, after), after - least_bytes(before, after)
    place, card = NOWHERE, 0
    if kind <= Kind.ROAD or kind == Kind.ROBBER:
        place = argument
    elif kind == Kind.BUY:
        card = 1 + RESOURCES + outcome
    elif kind == Kind.MONOPOLY or kind == Kind.DISCARD or is_draft_card(action):
        card = 1 + argument
    elif kind == Kind.STEAL:
        target, place, card = seat_after(state, seat, argument + 1), state.robber, 1 + outcome
    elif kind == Kind.TRADE:
        target = seat_after(state, seat, argument + 1)
    elif kind == Kind.DECLINE:
        gave, got = asked, offered
    elif Kind.OFFER <= kind <= Kind.ACCEPT:
        gave, got = load_word(state.gives[seat]), load_word(state.asks[seat])
        if kind != Kind.ACCEPT:
            kind = Kind.OFFER.value if target == NOBODY else _COUNTER
    dice = outcome if kind == Kind.ROLL else 0
    store_word(row, 0, kind + 1 | (place & 0xFF) << 8 | dice << 16 | gave << 24)
    store_word(row, _WORD, seat | (target & 0xFF) << 8 | card << 16 | got << 24)


@compiled
def play_noted(state: State, action: int, log: Array | None) -> None:
    """Make a move. The log, which may have no room at all, drops its oldest event for the new."""
    if log is None or not len(log) or is_draft_card(action):
        play(state, action, DRAW)
        return
    for index in range(2 * len(log) - 2):
        store_word(log, index * _WORD, word_at(log, (index + 2) * _WORD))
    play_into(state, action, DRAW, log[-1])


@compiled
def write_events(state: State, log: Array, observer: int, seen: Array) -> None:
    """The last of a log. Only the seats that had a part see a card that is bought or stolen."""
    never_inline()
    steps = NOBODY << 56  # a byte for each seat, and the last for NOBODY
    for seat in range(state.options.players):
        steps |= steps_between(state, observer, seat) << 8 * seat
    last = log[len(log) - len(seen) :]
    for index in range(len(seen)):
        start = 2 * index * _WORD
        public, private = word_at(last, start), word_at(last, start + _WORD)
        kind = (public & 0xFF) - 1
        seat, target = steps >> (private << 3 & 56) & 0xFF, steps >> (private >> 5 & 56) & 0xFF
        is_hidden = ((kind == Kind.BUY) | (kind == Kind.STEAL)) & (seat != 0) & (target != 0)
        cards = 0 if is_hidden else private & ~0xFFFF
        store_word(seen, start, public)
        store_word(seen, start + _WORD, cards | seat | target << 8 if public else 0)


@kernel
def _write_all(states: Array, logs: Array, games: Array, seats: Array, seen: Array) -> None:
    for row in range(len(games)):
        write_events(states[games[row]], logs[games[row]], seats[row], seen[row])


def events_seen(states: Array, logs: Array, games: Array, seats: Array, length: int) -> Array:
    """A new array with a window for each pair of a game and a seat. Nothing is checked."""
    seen = np.empty((len(games), length, Event.SIZE), np.int8)
    _write_all(states, logs, games, seats, seen)
    return seen


def latest(log: Array, length: int) -> Array:
    """With zeros before the start."""
    return np.concatenate([np.zeros((length, Event.SIZE), np.int8), log])[len(log) :]
