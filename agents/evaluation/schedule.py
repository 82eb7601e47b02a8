"""Who sits where, and on which board.

A deal is one seed, and so one board and one stream of dice. It is played once for each rotation of
its line-up, so that every agent has the luck of every seat.
"""

import numpy as np

from katan_env.internal.games import derive_seeds
from katan_env.support.arrays import Array

from .matches import BLOCK_GAMES, Block

# Branches of a seed. Training draws its games elsewhere, so no two purposes share a game.
EVALUATION, CHECKPOINT_RATING = 1 << 40, 2 << 40


def one_against_copies(deals: int, players: int) -> Array:
    return np.tile(np.arange(players).clip(0, 1), (deals, 1))


def one_against_mix(opponents: int, deals: int, players: int, seed: int) -> Array:
    """Entrant 0 at every table. The others share the remaining seats, in a shuffled order."""
    if opponents == 1:
        return one_against_copies(deals, players)
    return np.insert(1 + balanced(opponents, deals, players - 1, seed), 0, 0, axis=1)


def balanced(entrants: int, deals: int, players: int, seed: int) -> Array:
    """Line-ups of those who have played least, who take several seats if there are too few."""
    random, seats_taken = np.random.default_rng(seed), np.zeros(entrants)
    lineups = np.empty((deals, players), np.int64)
    for lineup in lineups:
        lineup[:] = random.permutation(
            np.resize((seats_taken + random.random(entrants)).argsort(), players)
        )
        np.add.at(seats_taken, lineup, 1)
    return lineups


def make_blocks(deal_lineups: Array, games: int, seed: int, purpose: int) -> list[Block]:
    deals, players = deal_lineups.shape
    seeds = np.repeat(derive_seeds(seed, deals, purpose), players)[:games]
    rotations = [np.roll(deal_lineups, steps, axis=1) for steps in range(players)]
    lineups = np.stack(rotations, axis=1).reshape(-1, players)[:games]
    starts = range(0, games, BLOCK_GAMES)
    agent_seeds = derive_seeds(seed, len(starts), purpose + deals).tolist()
    return [
        Block(seeds[start:][:BLOCK_GAMES], lineups[start:][:BLOCK_GAMES], agent_seed, start)
        for start, agent_seed in zip(starts, agent_seeds, strict=True)
    ]
