"""Who sits where, and on which board.

A deal is one seed, and so one board and one stream of dice. It is played once for each rotation of
its line-up, so that every agent has the luck of every seat.
"""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from katan_env.internal.games import derive_seeds
from katan_env.support import Array, KatanError

from .matches import BLOCK_GAMES, Block

# Branches of a seed. Training draws its games elsewhere, so no two purposes share a game.
EVALUATION, CHECKPOINT_RATING = 1 << 40, 2 << 40


class Deals(NamedTuple):
    """What line-ups are wanted for."""

    number: int
    players: int
    seed: int
    has_partners: bool


def one_against(opponents: int, deals: Deals, has_own_partner: bool = False) -> Array:
    """Entrant 0 at every table. The opponents share the other seats, in a shuffled order.

    Its partner is a copy of itself, or else the entrant after the opponents.
    """
    if has_own_partner and not deals.has_partners:
        raise KatanError("a partner needs a game with partners: add --partners, or partners=True")
    seats = deals.players - 1 - deals.has_partners
    rivals = np.zeros((deals.number, seats), np.int64)
    if opponents > 1:
        rivals = balanced(opponents, deals.number, seats, deals.seed)
    if deals.has_partners:
        return np.insert(1 + rivals, [0, 1], [0, (1 + opponents) * has_own_partner], axis=1)
    return np.insert(1 + rivals, 0, 0, axis=1)


def all_against_all(entrants: int, cross_play: bool, deals: Deals) -> Array:
    """Partners are copies of each other. With `cross_play`, every two entrants are a team too."""
    if not deals.has_partners:
        if cross_play:
            raise KatanError("cross-play needs partners: add --partners, or partners=True")
        return balanced(entrants, deals.number, deals.players, deals.seed)
    pairs = combinations_with_replacement(range(entrants), 2)
    teams = np.array([pair for pair in pairs if cross_play or pair[0] == pair[1]])
    return teams[balanced(len(teams), deals.number, 2, deals.seed)].swapaxes(1, 2).reshape(-1, 4)


def balanced(entrants: int, deals: int, players: int, seed: int) -> Array:
    """Line-ups of those who have played least, who take several seats if there are too few."""
    random, seats_taken = np.random.default_rng(seed), np.zeros(entrants)
    lineups = np.empty((deals, players), np.int64)
    for lineup in lineups:
        by_need = (seats_taken + random.random(entrants)).argsort()
        lineup[:] = random.permutation(np.resize(by_need, players))
        np.add.at(seats_taken, lineup, 1)
    return lineups


def make_blocks(deal_lineups: Array, games: int, wanted: Deals, purpose: int) -> list[Block]:
    deals, players, seed, has_partners = wanted
    seeds = np.repeat(derive_seeds(seed, deals, purpose)[:, None], players, axis=1)
    if has_partners:  # two teams of copies have only two rotations, so these get another deal
        repeats = (deal_lineups[:, :2] == deal_lineups[:, 2:]).all(axis=1)
        seeds[repeats, 2:] = derive_seeds(seed, deals, purpose + 2 * deals)[repeats, None]
    rotations = [np.roll(deal_lineups, steps, axis=1) for steps in range(players)]
    lineups = np.stack(rotations, axis=1).reshape(-1, players)[:games]
    seeds, starts = seeds.ravel()[:games], range(0, games, BLOCK_GAMES)
    agent_seeds = derive_seeds(seed, len(starts), purpose + deals).tolist()
    return [
        Block(seeds[start:][:BLOCK_GAMES], lineups[start:][:BLOCK_GAMES], agent_seed, start)
        for start, agent_seed in zip(starts, agent_seeds, strict=True)
    ]
