"""Taking the luck of dice and deck out of the returns.

A seat's luck in a step is what it drew, less what it could expect. That is zero on average whatever
is played, so subtracting any multiple of it leaves the expected return alone. The multiples that
remove most noise are fitted by least squares, to the changes in the network's chances of winning.
"""

import numpy as np

from katan_env.internal.engine import (
    DESERT,
    HEXES,
    PIPS,
    SEATS,
    Card,
    Resource,
    State,
    Stream,
    compiled,
    hex_yield,
    kernel,
    overwrite,
    public_points,
    seat_after,
    total,
    two_dice,
    zeros,
)
from katan_env.support.arrays import Array

from .returns import NO_DECISION, Steps, lambda_returns

# The kinds of luck are cards of each resource, and these. Each also counts times the seat's points.
_SEVEN, _VICTORY_POINT, _KNIGHT = range(len(Resource), len(Resource) + 3)
_KINDS = _KNIGHT + 1
LUCK_SHAPE = (2 * _KINDS, SEATS)
_MOST_ROLLS = 64  # in one step, which plays on through turns in which nobody has a choice


@kernel
def measure_luck(before: Array, states: Array, finals: Array, luck: Array) -> None:
    """Add up each game's luck since `before`, which is then brought up to date."""
    for game in range(len(states)):
        old, found = before[game], luck[game]
        new = states[game] if states[game].seed == old.seed else finals[game]
        _add_rolls(old, new, found)
        if total(new.deck) < total(old.deck):
            for kind, card in ((_VICTORY_POINT, Card.VICTORY_POINT), (_KNIGHT, Card.KNIGHT)):
                found[kind, old.active] = (
                    old.deck[card] - new.deck[card] - old.deck[card] / total(old.deck)
                )
        for seat in range(old.options.players):
            progress = public_points(old, seat) / old.options.points_to_win
            for kind in range(_KINDS):
                found[_KINDS + kind, seat] = found[kind, seat] * progress
        overwrite(old, states[game])


@compiled
def _add_rolls(old: State, new: State, luck: Array) -> None:
    """The dice are thrown again from the old stream. No piece moves between a step's rolls."""
    stream = zeros(1, np.uint64)
    stream[0], roller = old.streams[Stream.DICE], seat_after(old, old.active, 1 * (old.dice > 0))
    for _ in range(_MOST_ROLLS):
        if stream[0] == new.streams[Stream.DICE]:
            return
        dice = two_dice(stream, 0)
        luck[_SEVEN, roller] += (dice == 7) - PIPS[7] / 36
        for hex_ in range(HEXES):
            resource, number = new.board.terrain[hex_], new.board.numbers[hex_]
            if resource != DESERT and hex_ != new.robber:
                surprise = (dice == number) - PIPS[number] / 36
                for seat in range(SEATS):
                    luck[resource, seat] += surprise * hex_yield(new, seat, hex_)
        roller = seat_after(old, roller, 1)


@kernel
def _weigh(steps: Steps, win_chances: Array, luck: Array) -> None:
    """Turn luck into its effect on the chances of winning, as if added to their logits."""
    for game in range(len(steps.players)):
        chances, players = zeros(SEATS, np.float32), steps.players[game]
        for time in range(len(luck)):
            decision = steps.decisions[time, game]
            for row in range(players if decision != NO_DECISION else 0):
                chances[(steps.actors[time, game] + row) % players] = win_chances[decision, 0, row]
            for kind in range(2 * _KINDS):
                of_kind, mean = luck[time, game, kind], np.float32(0)
                for seat in range(SEATS):
                    mean += chances[seat] * of_kind[seat]
                for seat in range(SEATS):
                    of_kind[seat] = chances[seat] * (of_kind[seat] - mean)


def worth_of_luck(steps: Steps, luck: Array, wins: Array, win_chances: Array) -> Array:
    """Turn luck into its effect on the chances of winning, as if added to their logits."""
    win_chances = np.ascontiguousarray(win_chances[:, None])
    _weigh(steps, win_chances, luck)
    own = np.ascontiguousarray(win_chances[:, :, :1])
    following, is_known = lambda_returns(steps, np.ascontiguousarray(wins[:, :, None]), own, 0.0)
    causes = lambda_returns(steps, luck, np.zeros((len(own), luck.shape[2], 1), np.float32), 0.0)[0]
    causes, changes = causes[is_known, :, 0], (following - own)[is_known, 0, 0]
    # The ridge keeps a small rollout from fitting its own noise.
    squares = np.einsum("ij,ik->jk", causes, causes) + np.eye(luck.shape[2])
    multiples = np.linalg.solve(squares, np.einsum("ij,i->j", causes, changes))
    return np.asarray(np.einsum("tgks,k->tgs", luck, multiples.astype(np.float32)))
