"""Playing scheduled games, in blocks that give the same result wherever they run."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from katan_env import Game, GameBatch
from katan_env.internal import engine
from katan_env.internal import games as seating
from katan_env.internal.compiler import kernel
from katan_env.internal.engine import ARGUMENT_OF, KIND_OF, NOBODY, SEATS, STANDING, Kind, Phase
from katan_env.internal.games import Seated, arrays_of, is_compiled, is_ours, recorder_of, unwrapped
from katan_env.support import Array

from ..networks.agent import NetworkAgent
from ..players.chat import ChatModel
from ..players.greedy import GreedyAgent
from .alphabeta import AlphaBeta
from .entrants import ALPHABETA, Entrant, make_player
from .reply_cache import InFlight, Line, Past, ReplyCache, Tell

NO_CHOICE = -1  # in place of an action: the game is over, or its player has not been asked yet

ACTIVITY = ("offers", "player_trades", "bank_trades", "decisions", "fallbacks")
_REPLIES = ("replies", "replies_cut_off", "replies_refused", "replies_failed")
USAGE = (*_REPLIES, "prompt_tokens", "completion_tokens")  # of a language model
RESULT = np.dtype(
    [
        ("winner", "i8"),  # a seat, or -1 if the game was truncated
        ("first", "i8"),  # the seat that took the first turn
        ("turns", "i8"),
        ("standing", STANDING),
        *((name, "i8", SEATS) for name in (*ACTIVITY, *USAGE)),
    ]
)
BLOCK_GAMES = 48  # whole rotations for every table size
_SECONDS_BETWEEN_NEWS = 0.2
# A call to torch has a fixed cost, which many games should share. With a large network that cost is
# slight, and smaller blocks keep more cores busy.
_MOST_GAMES_JOINED, _MOST_GAMES_TIMES_WEIGHTS = 512, 2**26


@kernel
def count_activity(states: Array, actions: Array, results: Array) -> None:
    """Note the actions that are about to be played."""
    for game in range(len(states)):
        state, result, action = states[game], results[game], actions[game]
        if state.actor == NOBODY or action == NO_CHOICE:
            continue
        seat, kind = state.actor, KIND_OF[action]
        result.decisions[seat] += 1
        if kind == Kind.BANK:
            result.bank_trades[seat] += 1
        elif kind == Kind.TRADE:
            result.player_trades[seat] += 1
            result.player_trades[(seat + ARGUMENT_OF[action] + 1) % state.options.players] += 1
        elif (kind == Kind.OFFER or kind == Kind.PROPOSE) and state.phase == Phase.MAIN:
            result.offers[seat] += 1


class Block(NamedTuple):
    seeds: Array
    lineups: Array  # by game and seat, the index of an entrant
    agent_seed: int
    first_game: int = 0  # its number in the whole contest
    field: int = 0  # which choice of the agents plays it, as each of the two in a comparison is
    past: Past | None = None  # what the journal has of it, if there is a journal


class Played(NamedTuple):
    results: Array
    replaced: list[str]  # the outside opponent's moves that our rules refused
    games: Array  # their numbers in the whole contest
    records: list[str]  # their files, or empty text where none is saved
    is_complete: bool = False  # whether the whole block has now been played


Keep = Callable[[Block, Played | Line], None]


@dataclass(frozen=True)
class BlockRunner:
    """All that a block needs besides its games. It pickles. It seats users' own objects."""

    entrants: Sequence[Entrant]
    names: Sequence[str]
    options: Mapping[str, Any] = field(default_factory=dict)
    batch_options: Mapping[str, Any] = field(default_factory=dict)
    move_timeout: float | None = None
    starts: Sequence[Game] = ()  # positions that the deals take in turn, in place of the options

    def deal(self, seed: int, game: int) -> Game:
        if not self.starts:
            return Game(seed=seed, **self.options)
        return self.starts[game // self.starts[0].players % len(self.starts)].copy(seed)

    @property
    def is_compiled(self) -> bool:
        return all(map(is_compiled, self.entrants))

    @property
    def plays_in_bulk(self) -> bool:
        """Whether a torch network plays, and the others may go first until all games wait for it.

        A block's games share each agent's random numbers, so a new order changes them. Here that
        can only change how `greedy` breaks ties.
        """
        if self.is_compiled or not all(map(is_ours, self.entrants)):
            return False
        return all(
            each.is_deterministic if isinstance(each, NetworkAgent) else type(each) is GreedyAgent
            for each in map(unwrapped, self.entrants)
        )

    def joined(self, blocks: Sequence[Block]) -> list[Block]:
        """The blocks of a whole contest, as this runner plays them.

        torch rounds differently in a batch of another size, so this must not depend on the machine.
        """
        if not self.plays_in_bulk:
            return list(blocks)
        networks = [unwrapped(each).network for each in self.entrants if not is_compiled(each)]
        weights = max(sum(each.numel() for each in network.parameters()) for network in networks)
        size = min(_MOST_GAMES_JOINED, _MOST_GAMES_TIMES_WEIGHTS / max(weights, 1))
        count = 2 * math.ceil(sum(len(each.seeds) for each in blocks) / size / 2)  # for two cores
        return [
            blocks[indices[0]]._replace(
                seeds=np.concatenate([blocks[each].seeds for each in indices]),
                lineups=np.concatenate([blocks[each].lineups for each in indices]),
            )
            for indices in np.array_split(np.arange(len(blocks)), min(count, len(blocks)))
        ]

    def processes_for(self, blocks: int, wanted: int) -> int:
        """How many share the blocks, or 0 if this process is to play them by itself."""
        models = [each for each in self.entrants if isinstance(unwrapped(each), ChatModel)]
        # With more, a model's limits on requests and on failures would be multiplied.
        count = min(1 if models else wanted, blocks)
        # Only another process can stop compiled code that hangs. An object goes only if asked to.
        foreign = [e for e in self.entrants if not (is_compiled(e) or e in (ALPHABETA, *models))]
        can_travel = all(isinstance(e, str) and "__main__:" not in e for e in foreign)
        is_watched = self.move_timeout is not None and foreign and (wanted > 1 or can_travel)
        return 0 if count == 1 and not is_watched else count

    def play(self, block: Block, games: Sequence[Game] = ()) -> Played:
        """`games`, one for each seed, take the place of those that it would deal."""
        match = _Match(self, block, games)
        while match.step():
            pass
        return match.news(is_last=True)

    def play_and_keep(self, block: Block, keep: Keep, in_flight: InFlight) -> None:
        """Hand over the games as they finish, so that a failure loses none of them.

        With what a journal has of the block, it also hands over each new reply and move of a model.
        """
        match, told_at = _Match(self, block), time.monotonic()
        tell = partial(keep, block._replace(past=None))
        if block.past:
            match.follow_journal(block.past, tell, in_flight)
        try:
            while match.step():
                is_due = time.monotonic() - told_at > _SECONDS_BETWEEN_NEWS
                if is_due or (block.past and len(match.untold)):
                    tell(match.news(is_last=False))
                    told_at = time.monotonic()
        finally:
            tell(match.news(is_last=True))


class _Match:
    """The games of one block, played side by side."""

    def __init__(self, runner: BlockRunner, block: Block, games: Sequence[Game] = ()) -> None:
        self._block, seeds = block, block.seeds.tolist()
        if not games:
            numbers = {seed: game for game, seed in enumerate(seeds, block.first_game)}
            dealt = {seed: runner.deal(seed, game) for seed, game in numbers.items()}
            games = [dealt[seed] for seed in seeds]
        self._batch = GameBatch(games, restart=False, history=True, **runner.batch_options)
        if recorder := recorder_of(self._batch):
            for game, lineup in enumerate(block.lineups):
                recorder.names[game] = tuple(runner.names[each] for each in lineup)
        self._files = recorder.files if recorder else {}
        self._arrays = arrays_of(self._batch)
        self._results, self._is_told = np.zeros(len(games), RESULT), np.zeros(len(games), bool)
        self._actions = np.empty(len(games), np.int64)
        present, lineups = np.unique(block.lineups, return_inverse=True)
        players = [self._seat(runner, entrant) for entrant in present.tolist()]
        self._seating = seating.Seating(self._batch, players)
        self._seating.sit_down(np.arange(len(games)), lineups.reshape(block.lineups.shape))
        asked = {at: each for at, each in enumerate(players) if isinstance(each, seating.Asked)}
        self._tables = {place: it for each in asked.values() for place, it in each.tables.items()}
        agents = [unwrapped(runner.entrants[each]) for each in present]
        # The slow are asked only once all games wait for them, to save calls. A model is slow at
        # any concurrency, so that this can change without changing the games.
        models = [isinstance(each, ChatModel) for each in agents]
        self._slow = {at for at, each in asked.items() if each.at_once > 1 or models[at]}
        if runner.plays_in_bulk:
            self._slow = {at for at, each in enumerate(agents) if not is_compiled(each)}

    def follow_journal(self, past: Past, tell: Tell, in_flight: InFlight) -> None:
        if recorder := recorder_of(self._batch):
            recorder.is_repeat = past.is_repeat
        for table in self._tables.values():
            table.journal = ReplyCache((table.game_number, table.seat), past, tell, in_flight)

    def _seat(self, runner: BlockRunner, index: int) -> Seated:
        first_game, seed = self._block.first_game, self._block.agent_seed ^ index
        entrant, name = runner.entrants[index], runner.names[index]
        if entrant == ALPHABETA:
            return AlphaBeta(self._batch)
        try:
            agent = make_player(entrant, seed)
        except (Exception, SystemExit) as error:
            raise seating.blame(name, f"before game {first_game}", error) from error
        seed_of = partial(seating.one_way_seed, seed)
        return seating.seat(agent, self._batch, name, first_game, runner.move_timeout, seed_of)

    def step(self) -> bool:
        """Play a decision in each game. Returns False once all are over."""
        if not (due := list(self._seating.due())):
            return False
        actions = self._actions
        if self._slow:  # the quick go first, until every game waits for the slow
            due = [each for each in due if each[0] not in self._slow] or due
            actions.fill(NO_CHOICE)
        for index, games in due:
            self._seating.players[index].choose(games, actions)
        count_activity(self._arrays.states, actions, self._results)
        self._batch.step(actions, actions != NO_CHOICE if self._slow else None)
        return True

    @property
    def untold(self) -> Array:
        return np.flatnonzero((self._arrays.actors == NOBODY) & ~self._is_told)

    def news(self, is_last: bool) -> Played:
        """The games that have ended since the last call."""
        ended = self.untold
        self._is_told[ended] = True
        finals, results = self._arrays.finals[ended], self._results[ended]
        standings = np.empty(len(ended), STANDING)
        engine.fill_standings(finals, standings)
        results["winner"], results["turns"] = finals["winner"], finals["turns"]
        results["first"], results["standing"] = finals["order"][:, 0], standings
        for (game, place), table in self._tables.items():
            for name, count in table.counts.items():
                results[name][ended == game, place] = count
        outsiders = [each for each in self._seating.players if isinstance(each, AlphaBeta)]
        replaced = [move for each in outsiders for move in each.replaced] if is_last else []
        records = [str(self._files.get(game, "")) for game in ended.tolist()]
        is_complete = is_last and bool(self._is_told.all())
        return Played(results, replaced, self._block.first_game + ended, records, is_complete)
