"""Who has won, and what a user's reward function is given."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, TypeAlias

import numpy as np

from .engine.components import NOBODY, SEATS, Card
from .engine.house import House
from .engine.rules.awards import points, public_points
from .engine.state import total
from .jit.compiler import kernel
from .jit.intrinsics import bit_count
from .support import Array


@dataclass(frozen=True)
class Standings:
    """How the players stand, hidden points included. Every field is int64, (games, seats)."""

    points: Array
    """With victory point cards, which the other seats cannot see."""
    public_points: Array
    """Without them."""
    settlements: Array
    """On the board."""
    cities: Array
    """On the board."""
    roads: Array
    """On the board."""
    road_length: Array
    """The length of the seat's longest line of roads."""
    longest_road: Array
    """1 for the holder of the award."""
    largest_army: Array
    """1 for the holder of the award."""
    knights: Array
    """Played so far."""
    victory_point_cards: Array
    """Held, which the other seats cannot see."""
    development_cards: Array
    """Held and not yet played."""
    hand_size: Array
    """Resource cards held."""


@dataclass(frozen=True)
class Transition:
    """One step, as a `reward` function is given it. Each array has a row for each game.

    The function returns finite rewards, (games, seats). If it raises, the step is taken back.
    """

    actors: Array
    """The seat that decided."""
    actions: Array
    """Its action, or -1 if the game was not stepped."""
    before: Standings
    """How the players stood before the step."""
    after: Standings
    """For a game that ended in this step, how it ended, and not the game that replaced it."""
    terminated: Array
    """Whether the step won the game."""
    truncated: Array
    """Whether the step ran the game into a limit."""
    winners: Array
    """The seat that reached the points, or -1. Its partner, if it has one, has won too."""
    rewards: Array
    """What the built-in reward would pay: float32, (games, seats)."""


RewardFunction: TypeAlias = Callable[[Transition], Any]
STANDING = np.dtype([(field.name, "i8", SEATS) for field in fields(Standings)])


@kernel
def fill_standings(states: Array, standings: Array) -> None:
    for game in range(len(states)):
        state, row = states[game], standings[game]
        for seat in range(SEATS):
            row.points[seat] = points(state, seat)
            row.public_points[seat] = public_points(state, seat)
            row.settlements[seat] = bit_count(state.settlements[seat])
            row.cities[seat] = bit_count(state.cities[seat])
            row.roads[seat] = state.road_counts[seat]
            row.road_length[seat] = state.road_lengths[seat]
            row.longest_road[seat] = state.longest_road == seat
            row.largest_army[seat] = state.largest_army == seat
            row.knights[seat] = state.played[seat, Card.KNIGHT]
            row.victory_point_cards[seat] = state.cards[seat, Card.VICTORY_POINT]
            row.development_cards[seat] = total(state.cards[seat])
            row.hand_size[seat] = total(state.hands[seat])


def standings_table(states: Array) -> Array:
    """By game, field of `Standings` and seat."""
    fill_standings(states, rows := np.empty(len(states), STANDING))
    return np.ndarray((len(rows), len(STANDING.names or ()), SEATS), np.int64, rows)


def standings_of(states: Array, seats: int) -> Standings:
    return Standings(*standings_table(states)[:, :, :seats].swapaxes(0, 1))


def seats_that_won(states: Array) -> Array:
    """By game and seat: the winner, and its partner if it has one."""
    winners, seats = states["winner"][:, None], np.arange(SEATS)
    partners = np.where(states["house"][:, House.PARTNERS, None], winners ^ 2, NOBODY)
    return np.asarray((seats == winners) | (seats == partners))


def winners_of(states: Array) -> tuple[int, ...]:
    """Of a one-game array."""
    return tuple(np.flatnonzero(seats_that_won(states)).tolist())
