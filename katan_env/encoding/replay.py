"""Playing moves for their events or observations: from action ids, or as the moves are said."""

from typing import Any, TypeAlias

import numpy as np

from ..engine.action_ids import FIRST_ID, Kind
from ..engine.chance import DRAW
from ..engine.components import NOBODY, RESOURCES, SEATS
from ..engine.legal import is_legal, legal_count, nth_legal, write_mask
from ..engine.rules.awards import public_points
from ..engine.rules.dice import ways_to_roll
from ..engine.state import Phase, State, covers, steps_between
from ..engine.turn import play
from ..jit.compiler import compiled, kernel
from ..jit.intrinsics import load_word, zeros
from ..support import Array
from .encode import write_house, write_observation
from .events import is_draft_card, play_into

REFUSED = (0, 0)  # no move has an event of zeros
Said: TypeAlias = Any  # one record of SAID
SAID = np.dtype(
    [
        ("seat", "i1"),  # who moves, or NOBODY if that is left open
        ("kind", "i1"),  # OFFER for every offer and counter that states its terms
        ("argument", "i1"),  # as in an action id, but a rival is a seat
        ("outcome", "i1"),
        ("is_counter", "?"),
        ("gives", "i1", RESOURCES),
        ("asks", "i1", RESOURCES),
    ]
)
UNCOMMON = -1  # the argument of an offer that has no id of its own, and so is drafted
STEP = np.dtype([("action", "i2"), ("outcome", "i1"), ("is_forced", "?")])
STAND = np.dtype([("turn", "i4"), ("phase", "i4"), ("points", "i4", SEATS)])


@kernel
def try_play(states: Array, action: int, outcome: int) -> tuple[int, int]:
    """The move's event as two words, or REFUSED if it is not legal."""
    event = zeros(16, np.int8)
    if is_legal(states[0], action):
        play_into(states[0], action, outcome, event)
    return load_word(event), load_word(event[8:])


@kernel
def tell_decisions(states: Array, actions: Array, skips_from: int, told: Array) -> int:
    """Make a move for each row of `told`, as a batch did, and tell all but the cards of drafts.

    Returns how many it told, or -1 if the actions are not those of these moves.
    """
    state = states[0]
    given = count = 0
    for _ in range(len(told)):
        if state.moves >= skips_from and legal_count(state) == 1:
            action = nth_legal(state, 0)
        elif given < len(actions) and is_legal(state, actions[given]):
            action = actions[given]
            given += 1
        else:
            return -1
        play_into(state, action, DRAW, told[count])
        count += not is_draft_card(action)
    return count if given == len(actions) else -1


@kernel
def fill_rows(states: Array, steps: Array, is_row: Array, rows: tuple[Array, ...]) -> None:
    """Play steps that are known to be legal, and write a row before each one that is marked."""
    views, masks, houses, seats = rows
    state, row = states[0], 0
    for index in range(len(steps)):
        if is_row[index]:
            write_observation(state, state.actor, views[row])
            write_mask(state, masks[row])
            write_house(state, houses[row])
            seats[row] = state.actor
            row += 1
        play(state, steps[index].action, steps[index].outcome)


@kernel
def play_said(
    states: Array, moves: Array, told: Array, stands: Array, steps: Array
) -> tuple[int, int]:
    """Play moves until one is refused, which may leave it half made.

    Each gets its event, a `STAND` before and after it, and its `STEP`s. Returns how many moves and
    steps were played.
    """
    state, taken = states[0], 0
    for index in range(len(stands)):
        stands[index].turn, stands[index].phase = state.turns, state.phase
        for seat in range(SEATS):
            stands[index].points[seat] = public_points(state, seat)
        if index == len(moves) or not fits(state, moves[index]):
            break
        said, is_made = moves[index], False
        while not is_made:
            action = next_action(state, said)
            if not is_legal(state, action):
                return index, taken
            is_made = said.kind != Kind.OFFER or not is_draft_card(action)
            step = steps[taken]
            step.action, step.outcome = action, said.outcome
            step.is_forced = legal_count(state) == 1
            play_into(state, action, said.outcome, told[index])
            taken += 1
    return index, taken


@compiled
def fits(state: State, said: Said) -> bool:
    """Whether all that a move says beyond its action ids is true of the game."""
    if state.actor == NOBODY or (said.seat != NOBODY and said.seat != state.actor):
        return False
    if said.kind == Kind.OFFER:
        has_draft = covers(said.gives, state.draft_gives) and covers(said.asks, state.draft_asks)
        return has_draft and said.is_counter == (state.phase == Phase.ANSWER)
    if said.kind == Kind.STEAL or said.kind == Kind.TRADE:
        if said.argument == state.actor or said.argument >= state.options.players:
            return False
        return said.kind == Kind.TRADE or state.hands[said.argument, said.outcome] > 0
    if said.kind == Kind.ROLL:
        return ways_to_roll(state.house, said.outcome + 0) > 0
    return said.kind != Kind.BUY or state.deck[said.outcome] > 0


@compiled
def next_action(state: State, said: Said) -> int:
    if said.kind == Kind.STEAL or said.kind == Kind.TRADE:
        return FIRST_ID[said.kind] + steps_between(state, state.actor, said.argument) - 1
    if said.kind != Kind.OFFER or not (said.argument == UNCOMMON or state.is_drafting):
        return FIRST_ID[said.kind] + said.argument
    for resource in range(RESOURCES):
        if state.draft_gives[resource] < said.gives[resource]:
            return FIRST_ID[Kind.GIVE] + resource
    for resource in range(RESOURCES):
        if state.draft_asks[resource] < said.asks[resource]:
            return FIRST_ID[Kind.ASK] + resource
    return FIRST_ID[Kind.PROPOSE]
