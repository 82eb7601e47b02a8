"""The compiled steps between a network's decisions. They know nothing of the network."""

from typing import NamedTuple

import numpy as np

from katan_env.internal.engine import (
    ACTIONS,
    CARD_KINDS,
    DRAW,
    FIRST_ID,
    KIND_OF,
    NOBODY,
    RESOURCES,
    STATE,
    Kind,
    Phase,
    State,
    compiled,
    kernel,
    legal_count,
    nth_legal,
    overwrite,
    play,
    sample,
    write_mask,
    write_observation,
    zeros,
)
from katan_env.support.arrays import Array

from ..features.candidates import OFFERS_TRIED
from .sure_wins import WinSearch, shortest_win

NO_ACTION = -1
QUIET = -1  # as a horizon: stop once no placement, discard, robbery or free road is pending
_PLAIN_ROLL = 8

PLAYOUT = np.dtype(
    [
        ("horizon", "i4"),  # stop after seat 0's roll, in the first of its turns from this one on
        ("has_stopped", "?"),
        ("winner", "i1"),  # who has won, or is sure to in this turn
        ("moves_to_win", "i2"),
        ("winning_action", "i2"),  # the next move of that sure win
    ],
    align=True,
)


class Playouts(NamedTuple):
    """A row for each game that is being played forward."""

    states: Array
    progress: Array  # of PLAYOUT


@kernel
def sample_worlds(view: Array, seeds: Array, states: Array) -> bool:
    """Whole games that fit one observation, with the observer in seat 0."""
    for world in range(len(states)):  # noqa: SIM110 (Numba compiles no generators here)
        if not sample(view[0], states[world], seeds[world]):
            return False
    return True


@kernel
def advance(
    playouts: Playouts, rows: Array, actions: Array, search: WinSearch, views: Array, masks: Array
) -> None:
    """Play each row's padded actions, then the forced moves, and show what the actor sees."""
    for index in range(len(rows)):
        state, progress = playouts.states[rows[index]], playouts.progress[rows[index]]
        for action in actions[index]:
            if action != NO_ACTION:
                play(state, action, DRAW)
        while legal_count(state) == 1 and not is_at_horizon(state, progress.horizon):
            play(state, nth_legal(state, 0), DRAW)
        progress.moves_to_win, progress.winning_action = shortest_win(state, search)
        progress.winner = state.active if progress.moves_to_win else state.winner
        progress.has_stopped = progress.winner != NOBODY or is_at_horizon(state, progress.horizon)
        if progress.winner == NOBODY:
            write_observation(state, state.actor, views[index])
            write_choices(state, masks[index])


@compiled
def is_at_horizon(state: State, horizon: int) -> bool:
    phase = state.phase
    if horizon == QUIET:
        return phase == Phase.ROLL or phase == Phase.MAIN or phase >= Phase.ANSWER
    return phase == Phase.MAIN and state.active == 0 and state.turns >= horizon


@compiled
def write_choices(state: State, mask: Array) -> None:
    write_mask(state, mask)
    if mask[FIRST_ID[Kind.END]] and state.offers_made >= OFFERS_TRIED:  # or a playout may not end
        for action in range(ACTIONS):
            mask[action] &= KIND_OF[action] < Kind.OFFER


@kernel
def show_as_if_on_turn(states: Array, seat: int, views: Array, masks: Array) -> None:
    """What the seat would see if it had just rolled, and the roll had paid nobody.

    A network has learned to judge a game only where it has a decision to make.
    """
    state = zeros(1, STATE)[0]
    for row in range(len(states)):
        overwrite(state, states[row])
        state.active, state.dice = seat, _PLAIN_ROLL
        state.card_played = state.offers_made = state.is_drafting = 0
        for card in range(CARD_KINDS):
            state.new_cards[card] = 0
        for give in range(RESOURCES):
            state.draft_gives[give] = state.draft_asks[give] = 0
        play(state, FIRST_ID[Kind.WITHDRAW], DRAW)  # drops any offer, and resumes the turn
        write_observation(state, seat, views[row])
        write_mask(state, masks[row])
