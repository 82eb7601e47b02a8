"""Playing scheduled games, in blocks that give the same result wherever they run."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from katan_env import Game, GameBatch
from katan_env.internal.engine import NOBODY, STANDING, fill_standings
from katan_env.internal.games import arrays_of, name_seats
from katan_env.internal.records import record_files
from katan_env.support.arrays import Array

from ..agent import BatchAgent
from ..players.seating import is_built_in
from .alphabeta import AlphaBeta
from .asking import Asker
from .entrants import ALPHABETA, Entrant, blame, make_player
from .tally import NO_CHOICE, RESULT, count_activity, sort_by_entrant

BLOCK_GAMES = 48  # whole rotations for every table size
_SECONDS_BETWEEN_NEWS = 0.2


class Block(NamedTuple):
    seeds: Array
    lineups: Array  # by game and seat, the index of an entrant
    agent_seed: int
    first_game: int = 0  # its number in the whole contest


class Played(NamedTuple):
    results: Array
    replaced: list[str]  # the outside opponent's moves that our rules refused
    games: Array  # their numbers in the whole contest
    records: list[str]  # their files, or empty text where none is saved


@dataclass(frozen=True)
class BlockRunner:
    """All that a block needs besides its games. It pickles, and threads may share it."""

    entrants: Sequence[Entrant]
    names: Sequence[str]
    options: Mapping[str, Any]
    batch_options: Mapping[str, Any] = field(default_factory=dict)
    move_timeout: float | None = None
    shares_agents: bool = False
    """Seat users' own objects, and not copies. Only one thread may then play at a time."""

    @property
    def is_built_in(self) -> bool:
        return all(map(is_built_in, self.entrants))

    def play(self, block: Block) -> Played:
        match = _Match(self, block)
        while match.step():
            pass
        return match.news(is_last=True)

    def play_and_tell(self, block: Block, tell: Callable[[Played], None]) -> None:
        """Hand over the games as they finish, so that a failure loses none of them."""
        match, told_at = _Match(self, block), time.monotonic()
        try:
            while match.step():
                if time.monotonic() - told_at > _SECONDS_BETWEEN_NEWS:
                    tell(match.news(is_last=False))
                    told_at = time.monotonic()
        finally:
            tell(match.news(is_last=True))


class _Match:
    """The games of one block, played side by side."""

    def __init__(self, runner: BlockRunner, block: Block) -> None:
        self._block, seeds = block, block.seeds.tolist()
        dealt = {seed: Game(seed=seed, **runner.options) for seed in set(seeds)}
        games = [dealt[seed] for seed in seeds]
        self._batch = GameBatch(games, restart=False, **runner.batch_options)
        name_seats(self._batch, [[runner.names[each] for each in row] for row in block.lineups])
        self._arrays = arrays_of(self._batch)
        self._results, self._is_told = np.zeros(len(games), RESULT), np.zeros(len(games), bool)
        self._actions = np.empty(len(games), np.int64)
        self._rows = np.empty((len(runner.entrants), len(games)), np.int64)
        self._counts = np.empty(len(runner.entrants), np.int64)
        self._outsiders: list[AlphaBeta] = []
        self._slow: set[int] = set()
        self._choosers = {
            entrant: self._seat(runner, entrant) for entrant in np.unique(block.lineups).tolist()
        }

    def _seat(self, runner: BlockRunner, index: int) -> Callable[[Array], Any]:
        """What fills in this entrant's actions, given the games in which it is to act."""
        block, arrays, actions = self._block, self._arrays, self._actions
        entrant, name, seed = runner.entrants[index], runner.names[index], block.agent_seed ^ index
        if isinstance(entrant, str) and entrant == ALPHABETA:
            self._outsiders.append(outsider := AlphaBeta())
            return lambda rows: actions.put(
                rows, outsider.choose(arrays.states[rows], arrays.masks[rows])
            )
        try:
            agent = make_player(entrant, seed, runner.shares_agents)
        except (Exception, SystemExit) as error:
            raise blame(name, f"before game {block.first_game}", error) from error
        if is_built_in(agent) and type(agent).act_batch is BatchAgent.act_batch:
            assert isinstance(agent, BatchAgent)
            return lambda rows: agent.choose(arrays.views, arrays.masks, rows, actions)
        seconds = None if is_built_in(agent) else runner.move_timeout  # ours may have to compile
        asker = Asker(agent, name, self._batch, block.first_game, seconds)
        asker.take_seats(block.lineups == index, seed)
        if asker.waits_side_by_side:
            self._slow.add(index)
        return partial(asker.choose, actions=actions, fallbacks=self._results["fallbacks"])

    def step(self) -> bool:
        """Play a decision in each game. Returns False once all are over."""
        rows, actions = self._rows, self._actions
        if not sort_by_entrant(self._arrays.actors, self._block.lineups, rows, self._counts):
            return False
        due = [(entrant, count) for entrant, count in enumerate(self._counts.tolist()) if count]
        if self._slow:  # the quick go first, until every game waits for a slow reply
            due = [each for each in due if each[0] not in self._slow] or due
            actions.fill(NO_CHOICE)
        for entrant, count in due:
            self._choosers[entrant](rows[entrant, :count])
        count_activity(self._arrays.states, actions, self._results)
        self._batch.step(actions, actions != NO_CHOICE if self._slow else None)
        return True

    def news(self, is_last: bool) -> Played:
        """The games that have ended since the last call."""
        ended = np.flatnonzero((self._arrays.actors == NOBODY) & ~self._is_told)
        self._is_told[ended] = True
        finals, results = self._arrays.finals[ended], self._results[ended]
        standings = np.empty(len(ended), STANDING)
        fill_standings(finals, standings)
        results["winner"], results["turns"] = finals["winner"], finals["turns"]
        results["first"], results["standing"] = finals["order"][:, 0], standings
        replaced = [move for each in self._outsiders for move in each.replaced] if is_last else []
        records = [str(record_files(self._batch).get(game, "")) for game in ended.tolist()]
        return Played(results, replaced, self._block.first_game + ended, records)
