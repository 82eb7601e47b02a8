"""The luck of dice and deck, which is a control variate for the returns.

A seat's luck in a step is what it drew, less what it could expect. That is zero on average whatever
is played, so subtracting any multiple of it leaves the expected return alone. The multiples that
remove most noise are fitted by least squares, to the changes in the network's chances of winning.
"""

import numpy as np

from katan_env.internal import engine
from katan_env.internal.compiler import compiled, kernel, overwrite, zeros
from katan_env.internal.engine import HOUSE_SIZE, SEATS, Card, Resource, State, Stream
from katan_env.support import Array

from ..returns import NO_DECISION, Chains, Steps, lambda_returns

# The kinds of luck are cards of each resource, and these. Each also counts times the seat's points.
_SEVEN, _VICTORY_POINT, _KNIGHT = range(len(Resource), len(Resource) + 3)
_KINDS = _KNIGHT + 1
_CAUSES = 2 * _KINDS
LUCK_SHAPE = (SEATS, _CAUSES)
_MOST_ROLLS = 64  # in one step, which plays on through turns in which nobody has a choice


@kernel
def measure_luck(before: Array, states: Array, finals: Array, luck: Array) -> None:
    """Add up each game's luck since `before`, which is then brought up to date."""
    for game in range(len(states)):
        old, found = before[game], luck[game]
        new = states[game] if states[game].seed == old.seed else finals[game]
        _add_rolls(old, new, found)
        if engine.total(new.deck) < engine.total(old.deck):
            for kind, card in ((_VICTORY_POINT, Card.VICTORY_POINT), (_KNIGHT, Card.KNIGHT)):
                found[old.active, kind] = (
                    old.deck[card] - new.deck[card] - old.deck[card] / engine.total(old.deck)
                )
        for seat in range(old.options.players):
            progress = engine.public_points(old, seat) / old.options.points_to_win
            for kind in range(_KINDS):
                found[seat, _KINDS + kind] = found[seat, kind] * progress
        overwrite(old, states[game])


@compiled
def _add_rolls(old: State, new: State, luck: Array) -> None:
    """The rolls are drawn again, from the old stream and deck. No piece moves between them."""
    stream, house = zeros(1, np.uint64), zeros(HOUSE_SIZE, np.int8)
    engine.write_house(old, house)
    stream[0] = old.streams[Stream.DICE]
    roller = engine.seat_after(old, old.active, 1 * (old.dice > 0))
    for _ in range(_MOST_ROLLS):
        if stream[0] == new.streams[Stream.DICE]:
            return
        dice = engine.draw_roll(house, stream, 0)
        luck[roller, _SEVEN] += (dice == 7) - engine.roll_chance(house, 7)
        for hex_ in range(engine.HEXES):
            resource, number = new.board.terrain[hex_], new.board.numbers[hex_]
            if resource != engine.DESERT and hex_ != new.robber:
                surprise = (dice == number) - engine.roll_chance(house, number + 0)
                for seat in range(SEATS):
                    luck[seat, resource] += surprise * engine.hex_yield(new, seat, hex_)
        engine.spend_roll(house, dice)
        roller = engine.seat_after(old, roller, 1)


@kernel
def _weigh(steps: Steps, win_chances: Array, luck: Array, chances: Array) -> None:
    """Turn luck into its effect on the chances of winning, as if added to their logits."""
    for time in range(len(luck)):
        for game in range(len(steps.players)):
            decision, players = steps.decisions[time, game], steps.players[game]
            for row in range(players if decision != NO_DECISION else 0):
                seat = steps.actors[time, game] + row
                chances[game, seat - players * (seat >= players)] = win_chances[decision, row]
            means = zeros(_CAUSES, np.float32)
            for seat in range(SEATS):
                for cause in range(_CAUSES):
                    means[cause] += chances[game, seat] * luck[time, game, seat, cause]
            for seat in range(SEATS):
                own, chance = luck[time, game, seat], chances[game, seat]
                for cause in range(_CAUSES):
                    own[cause] = chance * (own[cause] - means[cause])


@kernel
def _gather(latest: Array, luck: Array, causes: Array) -> None:
    """For each decision, its seat's luck until that seat's next one in the same game."""
    for time in range(len(luck)):
        for game in range(luck.shape[1]):
            for seat in range(SEATS):
                decision = latest[time, game, seat]
                for cause in range(_CAUSES if decision != NO_DECISION else 0):
                    causes[decision, cause] += luck[time, game, seat, cause]


@kernel
def _add_products(causes: Array, changes: Array, is_known: Array, products: Array) -> None:
    """The normal equations. NumPy would start threads for them, on cores that are all busy."""
    for row in range(len(causes)):
        for first in range(_CAUSES + 1 if is_known[row] else 0):
            factor = causes[row, first] if first < _CAUSES else changes[row]
            for cause in range(_CAUSES):
                products[first, cause] += factor * causes[row, cause]


def worth_of_luck(steps: Steps, chains: Chains, luck: Array, won: Array, chances: Array) -> Array:
    """By step, game and seat, how much luck added to the chance of winning. It changes `luck`.

    `won` says of each decision whether its seat won before its next; `chances` are its forecast.
    """
    own, causes = chances[:, 0], np.zeros((len(won), _CAUSES), np.float32)
    _weigh(steps, chances, luck, np.zeros((len(steps.players), SEATS), np.float32))
    _gather(chains.latest, luck, causes)
    following = lambda_returns(chains.next, chains.terminated, won, own, 0.0, 1.0)
    products = np.eye(_CAUSES + 1, _CAUSES)  # the ridge keeps a small rollout from fitting noise
    _add_products(causes, following - own, ~chains.truncated, products)
    multiples = np.linalg.solve(products[:-1], products[-1]).astype(np.float32)
    return np.asarray(np.einsum("tgsk,k->tgs", luck, multiples))
