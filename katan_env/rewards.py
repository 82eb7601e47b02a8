"""Who has won, and what a user's reward function is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from .engine.calls import STANDING, fill_standings
from .engine.components import NOBODY, SEATS
from .engine.house import House
from .support.arrays import Array


@dataclass(frozen=True)
class Standings:
    """How the players stand. Every field has a row for each game and a column for each seat.

    `points` and `victory_point_cards` are hidden from the other seats during a game.
    """

    points: Array
    public_points: Array
    settlements: Array
    cities: Array
    roads: Array
    road_length: Array
    longest_road: Array
    largest_army: Array
    knights: Array
    victory_point_cards: Array
    development_cards: Array
    hand_size: Array


@dataclass(frozen=True)
class Transition:
    """One step of several games; the AEC environment passes one game. Arrays have a row each."""

    actors: Array
    actions: Array
    before: Standings
    after: Standings
    """For a game that ended in this step, how it ended, and not the game that replaced it."""
    terminated: Array
    truncated: Array
    winners: Array
    """The seat that reached the points, or -1. Its partner, if it has one, has won too."""
    rewards: Array
    """What the built-in reward would pay, by game and seat."""


RewardFunction: TypeAlias = Callable[[Transition], Any]


def standings_of(states: Array, seats: int) -> Standings:
    rows = np.empty(len(states), STANDING)
    fill_standings(states, rows)
    return Standings(**{name: rows[name][:, :seats] for name in STANDING.names or ()})


def seats_that_won(states: Array) -> Array:
    """By game and seat: the winner, and its partner if it has one."""
    winners, seats = states["winner"][:, None], np.arange(SEATS)
    partners = np.where(states["house"][:, House.PARTNERS, None], winners ^ 2, NOBODY)
    return np.asarray((seats == winners) | (seats == partners))


def winners_of(states: Array) -> tuple[int, ...]:
    """Of a one-game array."""
    return tuple(np.flatnonzero(seats_that_won(states)).tolist())
