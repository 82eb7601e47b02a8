"""A learner's win rate on fixed games, which no contest deals."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np

from katan_env.internal.engine import NOBODY

from ..evaluation import schedule
from ..evaluation.matches import Block, BlockRunner
from ..evaluation.starts import options_of
from ..networks.agent import Computing
from ..networks.architecture import Trained
from ..registry import Recipe, agent_for
from .config import TrainConfig
from .curriculum import Dealer, as_option, commonest_options
from .preparation import Task

_QUICK_GAMES = 96
_DECISIONS_PER_GAME = 4000  # of training for each game of a full one, which keeps its cost small
_SHARES_ON_CORES = 8  # fixed, so that the result is the same for any number of processes


def games_to_play(config: TrainConfig, decisions_since_last: int, is_last: bool) -> int:
    """Evaluations that follow each other closely are quick ones, but for the last."""
    is_full = is_last or decisions_since_last >= _DECISIONS_PER_GAME * config.evaluation_games
    return config.evaluation_games if is_full else min(config.evaluation_games, _QUICK_GAMES)


def win_rate(task: Task, learner: Trained, games: int, share_out: Any = map) -> float:
    """At the commonest table, over the presets and the least and most trade trained on."""
    config = task.config
    commonest = commonest_options(config, task.table_sizes)
    limits = list(map(as_option, config.offers_per_turn))
    limits.sort(key=lambda limit: (limit is None, limit))
    variants = list(product(dict.fromkeys([limits[0], limits[-1]]), sorted(set(config.rules))))
    players, tables = commonest["players"], list[Any]()
    sample = Dealer([commonest], task.positions, config.held_out).deal(0, 0)
    has_partners = "partners" in options_of(sample)
    deals = schedule.Deals(-(-games // players), players, config.seed, has_partners)
    lineups = schedule.one_against(1, deals)
    blocks = schedule.make_blocks(lineups, games, deals, schedule.CHECKPOINT_RATING)
    for index, block in enumerate(blocks):
        # Of two blocks in a row, one has the least trade and the other the most.
        limit, rules = variants[index * (len(variants) - 1) % len(variants)]
        options = commonest | {"rules": rules, "offers_per_turn": limit}
        dealer = Dealer([options], task.positions, config.held_out)
        dealt = [dealer.deal(0, seed) for seed in block.seeds.tolist()]
        tables += zip(dealt, block.lineups, strict=True)
    shares = min(2 * -(-games // 256), _SHARES_ON_CORES, games) if config.device == "cpu" else 1
    play = partial(_count_wins, learner, task.rivals.evaluation, Computing(config.device))
    return int(sum(share_out(play, [tables[share::shares] for share in range(shares)]))) / games


def _count_wins(learner: Trained, opponent: Recipe, computing: Computing, tables: list[Any]) -> int:
    # New agents each time, so that no evaluation depends on another.
    agents = agent_for(learner, 0, 0.0, computing), opponent(0, computing)
    runner = BlockRunner(agents, ("the learner", "the evaluation's opponent"))
    games, lineups = zip(*tables, strict=True)
    played = runner.play(Block(np.arange(len(games)), np.array(lineups), 0), games)
    winners = zip(lineups, played.results["winner"], strict=True)  # its partner is a copy of it
    return sum(bool(seat != NOBODY and lineup[seat] == 0) for lineup, seat in winners)
