"""The loop under the single-seat environments: a learner has one seat, and opponents the rest."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from .. import observation
from ..batch.batch import GameBatch, arrays_of, events_at, place_games, record_unfinished
from ..batch.kernels import derive_seeds
from ..engine.action_ids import ACTIONS
from ..engine.components import NOBODY
from ..engine.legal import random_legal
from ..engine.rules.awards import points, public_points
from ..engine.rules.terms import are_allies
from ..errors import NotReset
from ..jit.compiler import kernel
from ..seating import asking
from ..seating.players import can_act, has_memory, name_of, reseed, unwrapped
from ..support import Array, InvalidPosition, KatanError, WrongType, checks
from .common import IDLE_MASK, ILLEGAL_ACTION_POLICIES, Dealer

_MOST_FRUITLESS_GAMES = 100

# The learner's observation and info, of one game or with a row for each of some. Each array is new.
Sight = tuple[Array, dict[str, Any]]


class Outcome:
    """What the moves between two of the learner's decisions add up to, by game."""

    def __init__(self, counts: Array) -> None:
        games = len(counts)
        self.counts = counts  # false for a game that has begun since the learner's last move
        self.rewards = np.zeros(games)
        self.terminated, self.truncated = np.zeros(games, bool), np.zeros(games, bool)
        self.endings: list[tuple[Array, Sight]] = []  # of the games that were restarted at once
        self.deals: dict[int, int] = {}


class Tables:
    """Unless in `SAME_STEP`, an ended game stays, as `is_over`, until `play` or `start`."""

    def __init__(
        self,
        count: int,
        options: Mapping[str, Any],
        opponents: Any,
        seat: int,
        scaled: bool,
        on_illegal: str,
        threads: int = 1,
        max_episode_steps: int | None = None,
        autoreset: AutoresetMode = AutoresetMode.NEXT_STEP,
    ) -> None:
        self._dealer = Dealer(options)
        large_deck = self._dealer.large_deck
        self.observation_space = observation.space(scaled=scaled, large_deck=large_deck)
        self._batch, players = self._dealer.make_batch(count, threads), self._dealer.players
        self.seat = checks.integer("seat", seat, 0, players - 1)
        self.opponents = Opponents(opponents, self._batch, players, self.seat)
        self._show = observation.scaled_unchecked if checks.flag("scaled", scaled) else np.array
        self._on_illegal = checks.one_of("on_illegal", on_illegal, ILLEGAL_ACTION_POLICIES)
        self._max_steps = None
        if max_episode_steps not in (None, -1):  # Gymnasium's two ways to say that there is none
            self._max_steps = checks.integer("max_episode_steps", max_episode_steps, 1)
        self._restarts_at_once = autoreset == AutoresetMode.SAME_STEP
        self._has_started = self._has_failed = False
        self.is_over, self._is_from_position, self._was_replaced = np.zeros((3, count), bool)
        self._steps = np.zeros(count, np.int64)

    @property
    def batch(self) -> GameBatch:
        if not self._has_started:
            raise NotReset("call reset() first")
        return self._batch

    def start(self, games: Array, seeds: Sequence[Any], positions: Sequence[object]) -> list[int]:
        """Begin these games, in rising order. A seed or position may be None. Returns the seeds."""
        is_all = len(games) == len(self.is_over)
        if not is_all and (self._has_failed or not self._has_started):
            raise NotReset("call reset() for all the games first")
        states = self._dealer.deal(games.tolist(), seeds, positions)
        seeds, outcome = states["seed"].tolist(), Outcome(np.zeros_like(self.is_over))
        self._has_started = self._has_failed = True
        self._steps[games] = 0
        if is_all:
            self.opponents.reseed(seeds[0])
        self._begin(games, states, [position is not None for position in positions], outcome)
        self._let_rivals_play(outcome)
        self._has_failed = False
        return list(seeds)

    def replace_opponents(self, lineups: Sequence[Any], games: list[int]) -> None:
        self.opponents.replace(lineups, games)
        if self._has_started and games:
            seeds, has_failed, self._has_failed = self._batch.seeds[games], self._has_failed, True
            self.opponents.reseed(int(seeds[0]), games)
            self.opponents.sit_down(np.array(games), are_new=False)
            self._has_failed = has_failed

    def play(self, actions: Array) -> Outcome:
        """The learner's move in each game, then the rivals'. A game that was over begins anew.

        The actions must be an int64 for each game, in an array that may be changed.
        """
        if self._has_failed:
            raise NotReset("an opponent, a reward or a position failed: call reset()")
        batch, outcome, was_over = self.batch, Outcome(~self.is_over), self.is_over.nonzero()[0]
        if self._on_illegal == "replace":
            self._make_legal(actions)
        batch._step(actions, outcome.counts)
        self._has_failed = True
        self._take_note(outcome)
        self._deal_next(was_over, outcome)
        self._let_rivals_play(outcome)
        if self._max_steps is not None:
            self._cut_late_games(self._max_steps, outcome)
        self._has_failed = False
        return outcome

    def look(self, games: Array | slice | int = slice(None)) -> Sight:
        batch, figures = self.batch, np.empty((4, len(self.is_over)), np.int64)
        _fill_figures(arrays_of(batch).states, self.seat, self._was_replaced, figures)
        chosen = figures[:, games]
        scores, winners, were_replaced, has_won = chosen.tolist() if chosen.ndim == 1 else chosen
        infos = {
            "points": scores,
            "winner": winners,
            "illegal_action": were_replaced,
            "is_success": has_won == 1,
            "action_mask": batch.action_masks[games].copy(),
        }
        if self._dealer.shows_house:
            infos["house"] = batch.house[games].copy()
        if length := batch.events.shape[1]:
            every, seats = np.arange(len(batch)), np.full(len(batch), self.seat)
            infos["events"] = events_at(batch, every, seats, length)[games]
        return self._show(batch.observations[games]), infos

    def _make_legal(self, actions: Array) -> None:
        actions[self.is_over] = 0
        if ((actions >= 0) & (actions < ACTIONS)).all():  # or the batch refuses them
            is_legal = self._batch.action_masks[np.arange(len(actions)), actions] != 0
            self._was_replaced = ~(is_legal | self.is_over)
            self.opponents.at_random.choose(self._was_replaced.nonzero()[0], actions)

    def _let_rivals_play(self, outcome: Outcome) -> None:
        while self.opponents.play():
            self._take_note(outcome)

    def _take_note(self, outcome: Outcome) -> None:
        batch, arrays = self._batch, arrays_of(self._batch)
        if not _has_news(arrays.rewards, arrays.terminated, arrays.truncated):
            return
        outcome.rewards += batch.rewards[:, self.seat] * outcome.counts
        if np.count_nonzero(ended := batch.terminated | batch.truncated):
            outcome.terminated |= batch.terminated & outcome.counts
            outcome.truncated |= batch.truncated & outcome.counts
            # No step writes the rows of an ended game, so they can show it to the learner.
            batch.observations[ended] = batch.observe(self.seat, ended)
            arrays.masks[ended] = IDLE_MASK
            self._close(ended, outcome)

    def _cut_late_games(self, max_steps: int, outcome: Outcome) -> None:
        """As Gymnasium's `TimeLimit` does, this also flags a game that ended on its last step."""
        has_ended = outcome.terminated | outcome.truncated
        self._steps += outcome.counts | has_ended
        is_late = self._steps >= max_steps
        self._steps[is_late | has_ended] = 0
        if is_late.any():
            outcome.truncated |= is_late
            record_unfinished(self._batch, is_late & outcome.counts)
            self._close(is_late & outcome.counts, outcome)
            self._let_rivals_play(outcome)

    def _close(self, ended: Array, outcome: Outcome) -> None:
        """A game in which the learner never moved is no episode, and gives way to the next."""
        episodes = ended & outcome.counts
        if (ended & ~episodes & self._is_from_position).any():
            raise InvalidPosition("the game ends before the learner has anything to decide")
        outcome.counts &= ~ended
        if not self._restarts_at_once:
            self.is_over |= episodes
        elif len(games := episodes.nonzero()[0]):
            outcome.endings.append((games, self.look(games)))
        self._deal_next((ended & ~self.is_over).nonzero()[0], outcome)

    def _deal_next(self, games: Array, outcome: Outcome) -> None:
        if not len(games):
            return
        places = games.tolist()
        outcome.deals |= {game: outcome.deals.get(game, 0) + 1 for game in places}
        if max(outcome.deals.values()) > _MOST_FRUITLESS_GAMES:
            raise KatanError("games are truncated before the learner has anything to decide")
        self._begin(games, self._dealer.deal(places, [None] * len(games)), False, outcome)

    def _begin(self, games: Array, states: Array, is_from_position: Any, outcome: Outcome) -> None:
        chosen = np.zeros(len(self.is_over), bool)
        chosen[games] = True
        place_games(self._batch, chosen, states)
        self.is_over[games] = self._was_replaced[games] = False
        self._is_from_position[games] = is_from_position
        self.opponents.at_random.streams[games] = states["seed"]
        self.opponents.sit_down(games, are_new=True)
        self._take_note(outcome)  # forced moves alone may have ended a game


@kernel
def _has_news(rewards: Array, terminated: Array, truncated: Array) -> bool:
    for game in range(len(rewards)):
        for seat in range(rewards.shape[1]):
            if rewards[game, seat] or terminated[game] or truncated[game]:
                return True
    return False


@kernel
def _fill_figures(states: Array, seat: int, was_replaced: Array, figures: Array) -> None:
    for game in range(len(states)):
        state, has_ended = states[game], states[game].actor == NOBODY
        figures[0, game] = points(state, seat) if has_ended else public_points(state, seat)
        figures[1, game], figures[2, game] = state.winner, was_replaced[game]
        figures[3, game] = are_allies(state, seat, state.winner)


class Opponents:
    """Who plays the rivals' seats in each of several games. `None` stands for `at_random`."""

    def __init__(self, given: Any, batch: GameBatch, players: int, learner: int) -> None:
        self._batch, self.at_random = batch, RandomMoves(batch)
        self._seating = asking.Seating(batch, [])
        self._learner, self._rival_seats = learner, (learner + np.arange(1, players)) % players
        self._opponents: list[Any] = []  # in the order of the seating's players
        self._is_unseated = np.zeros(self._seating.lineups.shape, bool)
        self._actions = np.full(len(batch), NOBODY, np.int64)
        self.given: list[Any] = [None] * len(batch)
        self.replace([given] * len(batch), range(len(batch)))

    def replace(self, lineups: Sequence[Any], games: Sequence[int]) -> None:
        """A lineup is one opponent for all rivals, or one for each, clockwise from the learner."""
        seats, indices = self._rival_seats, self._seating.lineups.copy()
        distinct = {id(given): given for given in lineups}
        rivals = {key: _read_lineup(given, len(seats) + 1) for key, given in distinct.items()}
        newcomers = [rival for lineup in rivals.values() for rival in lineup]
        known = list({id(each): each for each in [*self._opponents, *newcomers]}.values())
        seated = [*self._seating.players, *map(self._seated, known[len(self._opponents) :])]
        index_of = {id(each): index for index, each in enumerate(known)}
        rows = {key: [index_of[id(rival)] for rival in lineup] for key, lineup in rivals.items()}
        for game, given in zip(games, lineups, strict=True):
            indices[game, seats], self.given[game] = rows[id(given)], given
        self._is_unseated |= indices != self._seating.lineups
        # Let go of those who no longer play: a long curriculum would pile up their networks.
        playing, self._seating.lineups[:, seats] = np.unique(indices[:, seats], return_inverse=True)
        self._opponents = [known[index] for index in playing]
        self._seating.players = [seated[index] for index in playing]
        self._are_all_random = self._seating.players == [self.at_random]

    def _seated(self, opponent: Any) -> asking.Seated:
        if opponent is None:
            return self.at_random
        return asking.seat(opponent, self._batch, f"{name_of(unwrapped(opponent))} as an opponent")

    def reseed(self, seed: int, games: Sequence[int] | None = None) -> None:
        """Of all opponents, or of those in these games."""
        seeds = derive_seeds(seed, len(self._opponents)).tolist()
        for index, opponent in enumerate(self._opponents):
            if games is None or index in self._seating.lineups[games]:
                reseed(opponent, seeds[index])

    def sit_down(self, games: Array, are_new: bool) -> None:
        """In games that go on, an opponent that keeps its seat keeps its memory too."""
        lineups = self._seating.lineups[games]
        self._seating.sit_down(games, lineups, are_new or self._is_unseated[games])
        self._is_unseated[games] = False

    def play(self) -> bool:
        """One decision in each game that waits for a rival. Returns False if none does."""
        seating, actions = self._seating, self._actions
        if self._are_all_random:  # sorting the games by player would take as long as the move
            states, streams = arrays_of(self._batch).states, self.at_random.streams
            is_any_due = _pick_for_rivals(states, streams, self._learner, seating.is_due, actions)
        else:
            is_any_due = seating.choose(actions)
        if is_any_due:
            self._batch._step(actions, seating.is_due)
        return is_any_due


def _read_lineup(given: Any, players: int) -> list[Any]:
    is_list = isinstance(given, Sequence) and not isinstance(given, str)
    rivals = list(given) if is_list else [given] * (players - 1)
    if len(rivals) != players - 1:
        raise KatanError(f"{players} players need {players - 1} opponents, not {len(rivals)}")
    for rival in rivals:
        if isinstance(rival, str):
            raise WrongType(f"opponents are agents, not names: use katan_agents.load({rival!r})")
        if not (rival is None or can_act(rival) or has_memory(rival)):
            raise WrongType(f"an opponent is an agent or a function, not {checks.brief(rival)}")
    return rivals


class RandomMoves(asking.Seated):
    """They depend on their own game alone, whatever else is in the batch."""

    def __init__(self, batch: GameBatch) -> None:
        self._batch, self.streams = batch, np.zeros(len(batch), np.uint64)

    def choose(self, games: Array, actions: Array) -> None:
        _pick_each(arrays_of(self._batch).states, self.streams, games, actions)


@kernel
def _pick_each(states: Array, streams: Array, games: Array, actions: Array) -> None:
    for game in games:
        actions[game] = random_legal(states[game], streams, game)


@kernel
def _pick_for_rivals(
    states: Array, streams: Array, learner: int, is_due: Array, actions: Array
) -> bool:
    """Wherever another seat is to act, which it notes in `is_due`. Returns whether any is."""
    is_any_due = False
    for game in range(len(states)):
        is_due[game] = states[game].actor != learner and states[game].actor != NOBODY
        if is_due[game]:
            actions[game] = random_legal(states[game], streams, game)
            is_any_due = True
    return is_any_due
