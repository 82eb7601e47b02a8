"""Playing scheduled games, in blocks that give the same result wherever they run."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from katan_env import Game, GameBatch
from katan_env.errors import IllegalMove
from katan_env.internal.engine import (
    ARGUMENT_OF,
    KIND_OF,
    NOBODY,
    STANDING,
    Kind,
    Phase,
    fill_standings,
)
from katan_env.internal.games import arrays_of, name_seats
from katan_env.support import checks
from katan_env.support.arrays import Array
from katan_env.text.checked_play import checked_action

from ..agent import Agent, BatchAgent
from ..registry import load
from .alphabeta import AlphaBeta

BLOCK_GAMES = 48  # whole rotations for every table size
ACTIVITY = ("decisions", "offers", "player_trades", "bank_trades")
RESULT = np.dtype(
    [
        ("winner", "i8"),  # a seat, or -1 if the game was truncated
        ("first", "i8"),  # the seat that took the first turn
        ("turns", "i8"),
        ("standing", STANDING),
        *((name, "i8", 4) for name in ACTIVITY),
    ]
)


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
        games = [Game(seed=int(seed), **self.options) for seed in block.seeds]
        batch = GameBatch(games, seed=0, restart=False, **self.batch_options)
        name_seats(batch, np.array(self.names)[block.lineups].tolist())
        players = {index: self._seat(index, block) for index in np.unique(block.lineups).tolist()}
        results, actions = np.zeros(len(batch), RESULT), np.zeros(len(batch), np.int64)
        while len(live := np.flatnonzero(batch.actors != NOBODY)):
            deciders = block.lineups[live, batch.actors[live]]
            for index, player in players.items():
                if len(rows := live[deciders == index]):
                    self._ask(player, self.names[index], batch, rows, actions)
            _count_activity(results, batch, live, actions[live])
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


def _count_activity(results: Array, batch: GameBatch, live: Array, actions: Array) -> None:
    seats, kinds = batch.actors[live], KIND_OF[actions]
    is_main = arrays_of(batch).states["phase"][live] == Phase.MAIN
    results["decisions"][live, seats] += 1
    results["offers"][live, seats] += ((kinds == Kind.OFFER) | (kinds == Kind.PROPOSE)) & is_main
    results["bank_trades"][live, seats] += kinds == Kind.BANK
    if (is_trade := kinds == Kind.TRADE).any():
        partners = (seats + ARGUMENT_OF[actions] + 1) % batch.rewards.shape[1]
        for party in (seats, partners):
            results["player_trades"][live[is_trade], party[is_trade]] += 1
