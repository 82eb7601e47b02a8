"""Whole games in one call: from action ids to moves as they are said, and back."""

from typing import Any, TypeAlias

import numpy as np

from ..jit.compiler import compiled, kernel
from ..jit.intrinsics import clear
from ..support.arrays import Array
from .action_ids import ARGUMENT_OF, FIRST_ID, KIND_OF, OFFER_ASKS, OFFER_GIVES, Kind
from .chance import DRAW
from .components import NOBODY, RESOURCES
from .legal import is_legal, legal_count, nth_legal
from .rules.dice import ways_to_roll
from .state import Phase, State, seat_after, steps_between
from .turn import play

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


@kernel
def tell_actions(
    states: Array, actions: Array, outcomes: Array, skips_forced: bool, moves: int, told: Array
) -> int:
    """Make so many moves, and tell all but the cards of drafts.

    Returns how many it told, or -1 if the actions are not those of a game.
    With `skips_forced`, the actions leave out each move that had no alternative.
    """
    state = states[0]
    given = count = 0
    for _ in range(moves):
        if skips_forced and legal_count(state) == 1:
            action, outcome = nth_legal(state, 0), DRAW
        elif given < len(actions) and is_legal(state, actions[given]):
            action, outcome = actions[given], outcomes[given]
            given += 1
        else:
            return -1
        said = told[count]
        tell(state, action, said)
        said.outcome = play(state, action, outcome)
        count += not is_draft_card(action)
    return count


@compiled
def is_draft_card(action: int) -> bool:
    return KIND_OF[action] == Kind.GIVE or KIND_OF[action] == Kind.ASK


@compiled
def tell(state: State, action: int, said: Said) -> None:
    kind, argument = KIND_OF[action], ARGUMENT_OF[action]
    clear(said)
    said.seat, said.kind, said.argument = state.actor, kind, argument
    if kind == Kind.STEAL or kind == Kind.TRADE:
        said.argument = seat_after(state, state.actor, argument + 1)
    elif kind == Kind.PROPOSE:
        tell_draft(state, said)
    elif kind == Kind.OFFER:
        said.is_counter = state.phase == Phase.ANSWER
        for resource in range(RESOURCES):
            said.gives[resource] = OFFER_GIVES[argument, resource]
            said.asks[resource] = OFFER_ASKS[argument, resource]


@compiled
def tell_draft(state: State, said: Said) -> None:
    said.kind, said.argument = Kind.OFFER.value, UNCOMMON
    said.is_counter = state.phase == Phase.ANSWER
    for resource in range(RESOURCES):
        said.gives[resource] = state.draft_gives[resource]
        said.asks[resource] = state.draft_asks[resource]


@kernel
def play_said(states: Array, moves: Array, steps: Array) -> tuple[int, int]:
    """Play moves until one is refused, which may leave it half made.

    Each move gains what it left open, and `steps` the action ids. Returns how many of each.
    """
    state, taken = states[0], 0
    for index in range(len(moves)):
        said = moves[index]
        if not fits(state, said):
            return index, taken
        said.seat = state.actor
        is_made = False
        while not is_made:
            action = next_action(state, said)
            if not is_legal(state, action):
                return index, taken
            is_made = said.kind != Kind.OFFER or not is_draft_card(action)
            if KIND_OF[action] == Kind.PROPOSE:
                tell_draft(state, said)
            step = steps[taken]
            step.action, step.outcome = action, said.outcome
            step.is_forced = legal_count(state) == 1
            play(state, action, said.outcome)
            taken += 1
    return len(moves), taken


@compiled
def fits(state: State, said: Said) -> bool:
    """Whether all that a move says beyond its action ids is true of the game."""
    if state.actor == NOBODY or (said.seat != NOBODY and said.seat != state.actor):
        return False
    if said.kind == Kind.OFFER:
        is_the_draft = True
        for resource in range(RESOURCES):
            is_the_draft &= said.gives[resource] == state.draft_gives[resource]
            is_the_draft &= said.asks[resource] == state.draft_asks[resource]
        is_answer = state.phase == Phase.ANSWER
        return said.is_counter == is_answer and (is_the_draft or not state.is_drafting)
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
