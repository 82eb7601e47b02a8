"""One step of many games: forced moves, limits, rewards, restarts and outputs."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from .engine.awards import points, public_points
from .engine.chance import DRAW, below, derive_seed, next_seed
from .engine.compiler import compiled, kernel
from .engine.components import NOBODY, SEATS
from .engine.intrinsics import overwrite, zeros
from .engine.legal import forbid_all, is_legal, legal_count, nth_legal, write_mask
from .engine.moves import NO_ACTION
from .engine.start import deal
from .engine.state import Phase, State
from .engine.topology import Array
from .engine.turn import play
from .observer import write_observation

IDLE = -2  # in place of an action: leave this game as it is


class Setting(IntEnum):
    SKIP_FORCED = 0
    RESTART = 1
    OBSERVE = 2
    MAX_TURNS = 3
    MAX_MOVES = 4
    SHAPING = 5


class Tables(NamedTuple):
    """The arrays of a batch, each with a row per game but for the settings."""

    settings: Array
    states: Array
    finals: Array  # how each table's last game ended
    actions: Array
    views: Array
    masks: Array
    actors: Array
    rewards: Array
    terminated: Array
    truncated: Array
    winners: Array


@compiled
def is_past_limit(state: State, settings: Array) -> bool:
    return state.turns >= settings[Setting.MAX_TURNS] or state.moves >= settings[Setting.MAX_MOVES]


@compiled
def advance(state: State, action: int, settings: Array) -> None:
    """Play an action, if there is one, and then the forced moves if those are skipped."""
    while True:
        if action != NO_ACTION:
            play(state, action, DRAW)
        if not settings[Setting.SKIP_FORCED] or legal_count(state) != 1:
            return
        if is_past_limit(state, settings):
            return
        action = nth_legal(state, 0)


@compiled
def step_games(tables: Tables, first: int, stop: int) -> None:
    settings, shaping = tables.settings, tables.settings[Setting.SHAPING]
    before = zeros(SEATS, np.int64)
    for game in range(first, stop):
        state, rewards = tables.states[game], tables.rewards[game]
        tables.terminated[game] = tables.truncated[game] = False
        tables.winners[game] = NOBODY
        for seat in range(len(rewards)):
            rewards[seat] = 0
        if tables.actions[game] == IDLE:
            continue
        if shaping:
            for seat in range(SEATS):
                before[seat] = public_points(state, seat)
        advance(state, tables.actions[game], settings)
        has_ended = state.phase == Phase.OVER or is_past_limit(state, settings)
        if shaping:
            for seat in range(state.options.players):
                shown = points(state, seat) if has_ended else public_points(state, seat)
                rewards[seat] = shaping * (shown - before[seat])
        if has_ended:
            finish(tables, game)
        tables.actors[game] = state.actor
        write_mask(state, tables.masks[game])
        if settings[Setting.OBSERVE]:
            write_observation(state, max(state.actor, 0), tables.views[game])


@compiled
def finish(tables: Tables, game: int) -> None:
    state, final = tables.states[game], tables.finals[game]
    overwrite(final, state)
    tables.winners[game] = state.winner
    tables.terminated[game] = state.winner != NOBODY
    tables.truncated[game] = state.winner == NOBODY
    if state.winner != NOBODY:
        for seat in range(state.options.players):
            tables.rewards[game, seat] += 1 if seat == state.winner else -1
    if tables.settings[Setting.RESTART]:
        deal(state, final, next_seed(final.seed))
    else:
        forbid_all(state)
        state.actor = NOBODY


@kernel
def accept_actions(states: Array, actions: Array, chosen: Array, accepted: Array) -> int:
    """Fill `accepted` for the chosen games in play. Returns the first refused game, or -1."""
    for game in range(len(states)):
        state = states[game]
        if not chosen[game] or state.actor == NOBODY:
            accepted[game] = IDLE
        elif is_legal(state, actions[game]):
            accepted[game] = actions[game]
        else:
            return game
    return -1


@kernel
def pick_random(states: Array, stream: Array, actions: Array) -> None:
    for game in range(len(states)):
        state = states[game]
        actions[game] = nth_legal(state, below(stream, 0, legal_count(state)))


@kernel
def fill_seeds(seed: int, first_branch: int, seeds: Array) -> None:
    for index in range(len(seeds)):
        seeds[index] = derive_seed(seed, first_branch + index)


def derive_seeds(seed: int, count: int, first_branch: int = 0) -> Array:
    """Seeds unrelated to each other, and to the streams of the game with this seed."""
    seeds = np.empty(count, np.int64)
    fill_seeds(seed, 16 + first_branch, seeds)
    return seeds
