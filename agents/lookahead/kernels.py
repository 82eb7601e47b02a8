"""The compiled steps between a network's decisions. They know nothing of the network."""

from typing import Any, NamedTuple, Self

import numpy as np

from katan_env.internal import engine
from katan_env.internal.compiler import compiled, kernel, overwrite, zeros
from katan_env.internal.engine import ACTIONS, KIND_OF, NOBODY, Kind, Phase, State
from katan_env.support import Array

from ..features.candidates import OFFERS_TRIED
from .sure_wins import WinSearch, drop_offer, shortest_win

QUIET = -1  # as a horizon: stop once no placement, discard, robbery or free road is pending
_PLAIN_ROLL = 8
_SCATTER = 0x2545F4914F6CDD1D  # any large odd number
# Any other move is one that the last search for a sure win foresaw, or leaves the hands alone.
_IS_NEWS = np.isin(KIND_OF, (Kind.ROLL, Kind.END, Kind.BUY, Kind.ROBBER, Kind.STEAL, Kind.TRADE))

PLAYOUT = np.dtype(
    [
        ("horizon", "i4"),  # from this turn on, stop where the game can be judged
        ("last_trade", "i4"),  # after this turn, no offer is made
        ("is_for_all", "?"),  # by every seat; or else by seat 0
        ("may_wait", "?"),  # to be judged as the turn begins, whoever is to act
        ("has_stopped", "?"),
        ("was_searched", "?"),  # for a sure win, with no news since
        ("winner", "i1"),  # who has won, or is sure to in this turn
        ("moves_to_win", "i2"),
    ],
    align=True,
)


class Playouts(NamedTuple):
    """A row for each game that is being played forward."""

    states: Array
    progress: Array  # of PLAYOUT
    views: Array  # of the actor
    masks: Array
    houses: Array
    events: Array
    logs: Array

    @classmethod
    def of(cls, states: Array, logs: Array, horizon: Array, is_for_all: bool = False) -> Self:
        count = len(states)
        progress = np.zeros(count, PLAYOUT)
        progress["horizon"], progress["is_for_all"] = horizon, is_for_all
        progress["last_trade"] = np.iinfo(np.int32).max
        masks, houses = (np.empty((count, size), np.int8) for size in (ACTIONS, engine.HOUSE_SIZE))
        views = np.empty(count, engine.OBSERVATION)
        return cls(states, progress, views, masks, houses, np.empty_like(logs), logs)


@kernel
def advance(playouts: Playouts, rows: Array, plans: Array, search: WinSearch) -> None:
    """Play each row's padded actions, then the forced moves, and show what the actor sees."""
    for index in range(len(rows)):
        row = rows[index]
        state, progress, log = playouts.states[row], playouts.progress[row], playouts.logs[row]
        is_refused = False  # only if a user's mask allowed too much; the move then loses
        for action in plans[index]:
            if action != engine.NO_ACTION:
                is_refused |= not engine.is_legal(state, action)
                if not is_refused:
                    play_on(state, action, progress, log)
        while engine.legal_count(state) == 1 and not is_at_horizon(state, progress):
            play_on(state, engine.nth_legal(state, 0), progress, log)
        if not progress.was_searched:
            progress.moves_to_win, progress.was_searched = shortest_win(state, search)[0], True
        progress.winner = state.active if progress.moves_to_win else state.winner
        if is_refused:
            progress.winner = 1
        progress.has_stopped = progress.winner != NOBODY or is_at_horizon(state, progress)
        if state.turns > progress.last_trade and not progress.has_stopped:
            state.offers_made = offers_allowed(state)
        if progress.winner == NOBODY:
            engine.write_observation(state, state.actor, playouts.views[row])
            write_choices(state, playouts.masks[row])
            engine.write_house(state, playouts.houses[row])
            engine.write_events(state, log, state.actor, playouts.events[row])


@compiled
def play_on(state: State, action: int, progress: Any, log: Array) -> None:
    engine.play_noted(state, action, log)
    progress.was_searched &= not _IS_NEWS[action]


@compiled
def is_at_horizon(state: State, progress: Any) -> bool:
    phase = state.phase
    if progress.horizon == QUIET:
        return phase == Phase.ROLL or phase == Phase.MAIN or phase >= Phase.ANSWER
    decides = state.actor == 0 and phase != Phase.ROLL
    can_judge = phase == Phase.MAIN if progress.is_for_all else decides or progress.may_wait
    return state.turns >= progress.horizon and can_judge


@compiled
def offers_allowed(state: State) -> int:
    """Without a limit, a playout may not end."""
    return min(state.options.offers_per_turn + 0, OFFERS_TRIED)


@compiled
def write_choices(state: State, mask: Array) -> None:
    engine.write_mask(state, mask)
    if mask[engine.FIRST_ID[Kind.END]] and state.offers_made >= offers_allowed(state):
        for action in range(ACTIONS):
            mask[action] &= KIND_OF[action] < Kind.OFFER


@kernel
def draw_rivals_plans(states: Array, rows: Array, plans: Array, logits: Array) -> None:
    """Puts a drawn plan first. In one world, a move gets the same noise whatever led up to it."""
    stream = zeros(1, np.uint64)
    for index in range(len(rows)):
        state, best, most = states[rows[index]], 0, -np.inf
        for rank in range(logits.shape[1] if state.actor else 0):
            key = state.turns * engine.SEATS + state.actor
            for action in plans[index, rank]:
                key = key * ACTIONS + action
            stream[0] = state.seed + key * _SCATTER
            score = logits[index, rank] - np.log(-np.log(engine.fraction(stream, 0) + 2**-23.0))
            best, most = (rank, score) if score > most else (best, most)
        for step in range(plans.shape[2]):
            plans[index, 0, step] = plans[index, best, step]


@kernel
def show_to(playouts: Playouts, rows: Array, seat: int, as_if_on_turn: bool) -> None:
    """What the seat sees; or what it would, if it had just rolled and the roll had paid nobody.

    The second is for a network that has learned to judge a game only where it has to decide.
    """
    state = zeros(1, engine.STATE)[0]
    for row in rows:
        overwrite(state, playouts.states[row])
        if as_if_on_turn:
            drop_offer(state)
            state.active, state.dice = seat, _PLAIN_ROLL
            state.card_played = state.offers_made = 0
            for card in range(engine.CARD_KINDS):
                state.new_cards[card] = 0
            # This resumes the turn, and lists its moves.
            engine.play(state, engine.FIRST_ID[Kind.WITHDRAW], engine.DRAW)
        engine.write_observation(state, seat, playouts.views[row])
        engine.write_mask(state, playouts.masks[row])
        for action in range(0 if state.actor == seat else ACTIONS):
            playouts.masks[row, action] = 0
        engine.write_events(state, playouts.logs[row], seat, playouts.events[row])
        engine.write_house(state, playouts.houses[row])
