"""A learner's win rate on fixed games."""

import copy
from collections.abc import Callable
from concurrent.futures import Executor
from itertools import product

from ..agent import Agent
from ..evaluation import schedule
from ..evaluation.matches import Block, BlockRunner
from ..networks.architecture import Trained
from ..ppo.settings import game_options
from ..registry import agent_for
from .config import TrainConfig

_QUICK_GAMES = 96
_DECISIONS_PER_GAME = 4000  # of training for each game of a full rating, which keeps its cost small


def games_to_rate(config: TrainConfig, decisions_since_last: int, is_last: bool) -> int:
    """Ratings that follow each other closely are quick ones, but for the last."""
    is_full = is_last or decisions_since_last >= _DECISIONS_PER_GAME * config.evaluation_games
    return config.evaluation_games if is_full else min(config.evaluation_games, _QUICK_GAMES)


def rate(
    config: TrainConfig,
    learner: Trained,
    make_opponent: Callable[[], Agent],
    games: int,
    threads: Executor,
) -> float:
    """At the commonest table size, over the presets and the least and most trade trained on."""
    commonest = game_options(config, lambda values: max(values, key=values.count))
    limits = [None if limit == "unlimited" else limit for limit in config.offers_per_turn]
    limits.sort(key=lambda limit: (limit is None, limit))
    variants = list(product(dict.fromkeys([limits[0], limits[-1]]), sorted(set(config.rules))))
    players, agent = commonest["players"], agent_for(learner)
    lineups = schedule.one_against_copies(-(-games // players), players)
    blocks = schedule.make_blocks(lineups, games, config.seed, schedule.CHECKPOINT_RATING)

    def wins_in(index: int, block: Block, opponent: Agent) -> int:
        # Of two blocks in a row, one has the least trade and the other the most.
        limit, rules = variants[index * (len(variants) - 1) % len(variants)]
        options = commonest | {"rules": rules, "offers_per_turn": limit}
        played = BlockRunner([copy.copy(agent), opponent], ["learner", "opponent"], options).play(
            block
        )
        return int((block.lineups.argmin(axis=1) == played.results["winner"]).sum())

    opponents = [make_opponent() for _ in blocks]
    return sum(threads.map(wins_in, range(len(blocks)), blocks, opponents)) / games
