"""A batch's compiled code: a step with its limits, rewards and restarts; seeds; hidden cards."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..encoding.encode import write_house, write_observation
from ..encoding.events import play_noted, write_events
from ..encoding.schema import OBSERVATION_SIZE
from ..engine.action_ids import ACTIONS, NO_ACTION
from ..engine.chance import derive_seed, next_seed
from ..engine.components import NOBODY, RESOURCES, SEATS
from ..engine.legal import forbid_all, is_legal, legal_count, nth_legal, random_legal, write_mask
from ..engine.rules.awards import points, public_points
from ..engine.rules.terms import are_allies
from ..engine.start import deal
from ..engine.state import STATE, Phase, State, seat_after
from ..jit.compiler import compiled, kernel
from ..jit.intrinsics import never_inline, overwrite, prefetch, zeros
from ..support import Array

IDLE = -2  # in place of an action: leave this game as it is
_STATE_SIZE = STATE.itemsize

Settings: TypeAlias = Any  # one record of STEP_SETTINGS
STEP_SETTINGS = np.dtype(
    [
        ("shaping", "f8"),
        ("max_turns", "i8"),
        ("max_moves", "i8"),
        ("skips_from", "i8"),  # once a game has had so many moves, its forced ones are skipped
        ("restart", "?"),
        ("observe", "?"),
    ],
    align=True,
)
TRUTH_SHAPE = (2, SEATS, RESOURCES)  # there are as many kinds of development card


class BatchArrays(NamedTuple):
    """The arrays of a batch, each with a row per game but for the settings."""

    settings: Array
    states: Array
    finals: Array  # how each table's last game ended
    actions: Array
    views: Array
    masks: Array
    houses: Array
    logs: Array  # at least as long as the events, which are the actor's view of them
    events: Array
    actors: Array
    rewards: Array
    terminated: Array
    truncated: Array
    winners: Array


@compiled
def is_past_limit(state: State, settings: Settings) -> bool:
    return state.turns >= settings.max_turns or state.moves >= settings.max_moves


@compiled
def advance(state: State, action: int, settings: Settings, log: Array | None) -> None:
    """Play an action, if there is one, and then the forced moves if those are skipped."""
    never_inline()  # or the loop over games would carry a pointer to every field of the state
    while True:
        if action != NO_ACTION:
            play_noted(state, action, log)
        if state.moves < settings.skips_from or legal_count(state) != 1:
            return
        if is_past_limit(state, settings):
            return
        action = nth_legal(state, 0)


@compiled
def step_games(arrays: BatchArrays, first: int, stop: int) -> None:
    settings = arrays.settings[0]
    shaping = settings.shaping
    before = zeros(SEATS, np.int64)
    for game in range(first, stop):
        state, rewards = arrays.states[game], arrays.rewards[game]
        arrays.terminated[game] = arrays.truncated[game] = False
        arrays.winners[game] = NOBODY
        for seat in range(SEATS):  # of fixed length, or it would become a call to memset
            rewards[min(seat, len(rewards) - 1)] = 0
        if arrays.actions[game] == IDLE:
            continue
        if game + 1 < stop:  # a batch is larger than the nearest caches
            prefetch(arrays.states[game + 1], _STATE_SIZE)
        prefetch(arrays.masks[game], ACTIONS)
        if settings.observe:
            prefetch(arrays.views[game], OBSERVATION_SIZE)
        if shaping:
            for seat in range(SEATS):
                before[seat] = public_points(state, seat)
        if arrays.logs.shape[1]:
            advance(state, arrays.actions[game], settings, arrays.logs[game])
        else:  # compiled apart, so that it pays nothing for the events
            advance(state, arrays.actions[game], settings, None)
        has_ended = state.phase == Phase.OVER or is_past_limit(state, settings)
        if shaping:
            for seat in range(state.options.players):
                shown = points(state, seat) if has_ended else public_points(state, seat)
                rewards[seat] = shaping * (shown - before[seat])
        if has_ended:
            finish(arrays, game)
        arrays.actors[game] = state.actor
        write_mask(state, arrays.masks[game])
        if settings.observe:
            write_observation(state, max(state.actor, 0), arrays.views[game])
            write_house(state, arrays.houses[game])
        if arrays.events.shape[1]:
            write_events(state, arrays.logs[game], max(state.actor, 0), arrays.events[game])


@compiled
def finish(arrays: BatchArrays, game: int) -> None:
    never_inline()
    state, final = arrays.states[game], arrays.finals[game]
    overwrite(final, state)
    arrays.winners[game] = state.winner
    arrays.terminated[game] = state.winner != NOBODY
    arrays.truncated[game] = state.winner == NOBODY
    if state.winner != NOBODY:
        for seat in range(state.options.players):
            arrays.rewards[game, seat] += 1 if are_allies(state, seat, state.winner) else -1
    if arrays.settings[0].restart:
        deal(state, final, next_seed(final.seed))
        arrays.logs[game] = 0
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
        actions[game] = random_legal(states[game], stream, 0)


@kernel
def fill_seeds(seed: int, first_branch: int, seeds: Array) -> None:
    for index in range(len(seeds)):
        seeds[index] = derive_seed(seed, first_branch + index)


def derive_seeds(seed: int, count: int, first_branch: int = 0) -> Array:
    """Seeds unrelated to each other, and to the streams of the game with this seed."""
    seeds = np.empty(count, np.int64)
    fill_seeds(seed, 16 + first_branch, seeds)
    return seeds


class Truth(NamedTuple):
    """All hidden cards. Each is int8, (games, 4, 5), by seat clockwise from the one to decide."""

    hands: Any
    """Brick, lumber, wool, grain and ore."""
    cards: Any
    """Unplayed development cards, in the order of the observation's `Own.CARDS`."""


def cards_held(states: Array, games: Array) -> Array:
    """The fields of `Truth` side by side: int8, (games, *TRUTH_SHAPE)."""
    held = np.zeros((len(games), *TRUTH_SHAPE), np.int8)
    _write_cards(states, games, held)
    return held


@kernel
def _write_cards(states: Array, games: Array, held: Array) -> None:
    for row in range(len(games)):
        state = states[games[row]]
        for step in range(state.options.players):
            seat = seat_after(state, max(state.actor, 0), step)
            for kind in range(RESOURCES):
                held[row, 0, step, kind] = state.hands[seat, kind]
                held[row, 1, step, kind] = state.cards[seat, kind]
