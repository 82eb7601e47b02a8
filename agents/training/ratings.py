"""A learner's win rate on fixed games."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np

from katan_env import GameBatch
from katan_env.internal.engine import NOBODY
from katan_env.internal.games import Seating, arrays_of, seat

from ..evaluation import schedule
from ..networks.architecture import Trained
from ..networks.policy import Computing
from ..registry import Recipe, agent_for
from .config import TrainConfig
from .curriculum import Dealer, commonest_options
from .task import Task

_QUICK_GAMES = 96
_DECISIONS_PER_GAME = 4000  # of training for each game of a full rating, which keeps its cost small
_SHARES_ON_CORES = 8  # fixed, so that a rating does not depend on the number of processes
_LEARNER, _OPPONENT = 0, 1


def games_to_rate(config: TrainConfig, decisions_since_last: int, is_last: bool) -> int:
    """Ratings that follow each other closely are quick ones, but for the last."""
    is_full = is_last or decisions_since_last >= _DECISIONS_PER_GAME * config.evaluation_games
    return config.evaluation_games if is_full else min(config.evaluation_games, _QUICK_GAMES)


def rate(task: Task, learner: Trained, opponent: Recipe, games: int, share_out: Any = map) -> float:
    """At the commonest table, over the presets and the least and most trade trained on."""
    config = task.settings
    commonest = commonest_options(config, task.table_sizes)
    limits = [None if limit == "unlimited" else limit for limit in config.offers_per_turn]
    limits.sort(key=lambda limit: (limit is None, limit))
    variants = list(product(dict.fromkeys([limits[0], limits[-1]]), sorted(set(config.rules))))
    players, tables = commonest["players"], list[Any]()
    lineups = schedule.one_against_copies(-(-games // players), players)
    blocks = schedule.make_blocks(lineups, games, config.seed, schedule.CHECKPOINT_RATING)
    for index, block in enumerate(blocks):
        # Of two blocks in a row, one has the least trade and the other the most.
        limit, rules = variants[index * (len(variants) - 1) % len(variants)]
        options = commonest | {"rules": rules, "offers_per_turn": limit}
        dealer = Dealer([options], task.positions)
        dealt = [dealer.deal(0, seed) for seed in block.seeds.tolist()]
        tables += zip(dealt, block.lineups, strict=True)
    shares = min(2 * -(-games // 256), _SHARES_ON_CORES, games) if config.device == "cpu" else 1
    play = partial(_count_wins, learner, opponent, Computing(config.device))
    return int(sum(share_out(play, [tables[share::shares] for share in range(shares)]))) / games


def _count_wins(learner: Trained, opponent: Recipe, computing: Computing, tables: list[Any]) -> int:
    batch = GameBatch([game for game, _ in tables], restart=False)
    # New agents each time, so that no rating depends on another.
    agents = agent_for(learner, 0, 0.0, computing), opponent(0, computing)
    seating = Seating(batch, [seat(agent, batch) for agent in agents])
    lineups = np.array([lineup for _, lineup in tables])
    seating.sit_down(np.arange(len(batch)), lineups)
    actions, is_moving = np.zeros(len(batch), np.int64), np.zeros(len(batch), bool)
    while due := dict(seating.due()):
        # The opponents go first, until every game waits for the learner: it then decides in bulk.
        player = _OPPONENT if _OPPONENT in due else _LEARNER
        seating.players[player].choose(due[player], actions)
        is_moving[:] = False
        is_moving[due[player]] = True
        batch.step(actions, is_moving)
    winners = arrays_of(batch).finals["winner"]
    return int(((winners != NOBODY) & (lineups.argmin(axis=1) == winners)).sum())
