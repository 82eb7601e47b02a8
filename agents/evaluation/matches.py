"""Playing scheduled games, in blocks that give the same result wherever they run."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from katan_env import Game, GameBatch
from katan_env.errors import IllegalMove
from katan_env.internal.engine import NOBODY, STANDING, fill_standings
from katan_env.internal.games import arrays_of, name_seats
from katan_env.support import checks
from katan_env.support.arrays import Array
from katan_env.text.checked_play import checked_action

from ..agent import Agent, BatchAgent
from ..registry import load
from .alphabeta import AlphaBeta
from .tally import RESULT, count_activity, sort_by_entrant

BLOCK_GAMES = 48  # whole rotations for every table size


class Block(NamedTuple):
    seeds: Array
    lineups: Array  # by game and seat, the index of an entrant
    agent_seed: int


class Played(NamedTuple):
    results: Array
    replaced: list[str]  # the outside opponent's moves that our rules refused


@dataclass(frozen=True)
class BlockRunner:
    """All that a block needs besides its games. It pickles, for other processes."""

    entrants: Sequence[Agent | str]
    names: Sequence[str]
    options: Mapping[str, Any]
    batch_options: Mapping[str, Any] = field(default_factory=dict)

    def play(self, block: Block) -> Played:
        dealt = {seed: Game(seed=seed, **self.options) for seed in set(block.seeds.tolist())}
        games = [dealt[seed] for seed in block.seeds.tolist()]
        batch = GameBatch(games, seed=0, restart=False, **self.batch_options)
        name_seats(batch, np.array(self.names)[block.lineups].tolist())
        players = {index: self._seat(index, block) for index in np.unique(block.lineups).tolist()}
        results, actions = np.zeros(len(batch), RESULT), np.zeros(len(batch), np.int64)
        rows = np.empty((len(self.entrants), len(batch)), np.int64)
        counts, states = np.empty(len(self.entrants), np.int64), arrays_of(batch).states
        while sort_by_entrant(arrays_of(batch).actors, block.lineups, rows, counts):
            for index, count in enumerate(counts.tolist()):
                if count:
                    self._ask(
                        players[index], self.names[index], batch, rows[index, :count], actions
                    )
            count_activity(states, actions, results)
            try:
                batch.step(actions)
            except IllegalMove as error:
                raise self._blame(error, batch, block, actions) from None
        finals, standings = arrays_of(batch).finals, np.empty(len(batch), STANDING)
        fill_standings(finals, standings)
        results["winner"], results["turns"] = finals["winner"], finals["turns"]
        results["first"], results["standing"] = finals["order"][:, 0], standings
        outsiders = [player for player in players.values() if isinstance(player, AlphaBeta)]
        return Played(results, [move for player in outsiders for move in player.replaced])

    def _seat(self, index: int, block: Block) -> Agent | AlphaBeta:
        """A fresh copy, so that no block depends on those played before it."""
        entrant, seed = self.entrants[index], block.agent_seed ^ index
        if isinstance(entrant, str):
            return AlphaBeta() if entrant == "alphabeta" else load(entrant, seed)
        agent = copy.copy(entrant) if isinstance(entrant, BatchAgent) else entrant
        agent.reseed(seed)
        return agent

    @staticmethod
    def _ask(
        player: Agent | AlphaBeta, name: str, batch: GameBatch, rows: Array, actions: Array
    ) -> None:
        arrays = arrays_of(batch)
        if isinstance(player, AlphaBeta):
            actions[rows] = player.choose(arrays.states[rows], arrays.masks[rows])
        elif type(player).act_batch is BatchAgent.act_batch and type(player).act is BatchAgent.act:
            player.choose(arrays.views, arrays.masks, rows, actions)  # type: ignore[attr-defined]
        else:
            chosen = player.act_batch(batch.observations[rows], batch.action_masks[rows])
            chosen = checks.integers(f"the actions of {name}", chosen, len(rows))
            actions[rows] = [checked_action(action) for action in chosen]

    def _blame(
        self, error: IllegalMove, batch: GameBatch, block: Block, actions: Array
    ) -> IllegalMove:
        is_refused = (batch.actors != NOBODY) & (
            batch.action_masks[np.arange(len(batch)), actions] == 0
        )
        game = int(is_refused.argmax())
        name = self.names[block.lineups[game, batch.actors[game]]]
        return IllegalMove(f"{name} chose an illegal move: {str(error).partition(': ')[2]}")
