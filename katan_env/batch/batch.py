"""Many games, stepped in one compiled call."""

import copy
import inspect
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ..encoding.encode import observe
from ..encoding.events import MOST_EVENTS, Event, events_seen, latest
from ..encoding.sample import sample_worlds
from ..encoding.schema import OBSERVATION, OBSERVATION_SIZE
from ..engine.action_ids import ACTIONS, NO_ACTION
from ..engine.components import NOBODY
from ..engine.house import HOUSE_SIZE
from ..engine.start import reseed_all
from ..engine.state import STATE, STATE_BYTES, copy_states
from ..game import Game, game_from, history_of, states_of
from ..observation import checked_rows
from ..options import ENVIRONMENT_OFFERS, OPTION_NAMES, SWITCHES, deal_games, make_template
from ..rewards import RewardFunction, Standings
from ..support import Array, FilePath, IllegalMove, KatanError, WrongType, checks
from ..text.checked_play import checked_action, refusal
from ..text.history import History
from . import kernels
from .histories import Histories, Recorder
from .kernels import IDLE, STEP_SETTINGS, BatchArrays, Truth, accept_actions, derive_seeds
from .own_reward import OwnReward, ended_games, standings_at
from .threads import StepThreads

MAX_TURNS = 1000
MAX_DECISIONS = 100_000
_MOST_GAMES = 2**24
SETTINGS = ("skip_forced", "max_turns", "max_decisions", "shaping", "reward", "record_to", "events")


def check_keywords(options: dict[str, Any], constructor: type) -> None:
    """Refuse a misspelt keyword, with a hint drawn from all that the constructor takes."""
    known = (*OPTION_NAMES, *SWITCHES, *SETTINGS)
    for name in options:
        if name in known:
            continue
        own = (it for it in inspect.signature(constructor).parameters if it != "options")
        hint = checks.unknown("option", name, dict.fromkeys((*known, *own))).rpartition("; ")[2]
        if name == "seed":
            hint = "an environment takes its seed in reset(seed=...)"
        # These are Python's own words, which TorchRL looks for before it drops a keyword.
        raise WrongType(f"got an unexpected keyword argument {checks.brief(name)}; {hint}")


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


class _Sampled(NamedTuple):
    states: Array


class GameBatch:
    """`games` games side by side, in each of which one seat decides per step.

    The arrays have a row per game and are overwritten by every step: copy what you keep. Give each
    thread of your own its own batch.

    Args:
        games: How many games, or `Game`s to continue, each with its own options.
        seed: Decides `random_actions` and all chance, which differs from game to game. Without
            it, given games go on with the dice and draws that they had to come.
        threads: Threads that share a step while that saves time. The games do not depend on it.
        observations: Whether to fill `observations`.
        restart: Replace a finished game at once. Otherwise its actor is -1 from then on.
        skip_forced: Play moves that have no alternative without asking.
        max_turns: Truncate a game after this many turns.
        max_decisions: Truncate a game after this many moves, forced ones included.
        shaping: Reward for each point gained, on top of 1 for a win and -1 for a loss.
        reward: A function from a `Transition` to rewards by game and seat, to use instead.
        record_to: A folder in which to save a record of every finished game.
        history: Keep the moves of each game, for `game(index)`. `record_to` does so too.
        events: How many of the latest events to show in `events`, up to 4,096.
        **options: Those of `Game`, but `offers_per_turn` is 3 unless given.
    """

    def __init__(
        self,
        games: int | Sequence[Game] | _Sampled,
        *,
        seed: int | None = None,
        threads: int = 1,
        observations: bool = True,
        restart: bool = True,
        skip_forced: bool = True,
        max_turns: int = MAX_TURNS,
        max_decisions: int = MAX_DECISIONS,
        shaping: float = 0.0,
        reward: RewardFunction | None = None,
        record_to: FilePath | None = None,
        history: bool = False,
        events: int = 0,
        **options: Any,
    ) -> None:
        check_keywords(options, GameBatch)
        settings = np.zeros(1, STEP_SETTINGS)
        is_sampled = isinstance(games, _Sampled)  # then it stands where it was observed
        settings["skips_from"] = is_sampled if checks.flag("skip_forced", skip_forced) else 2**62
        settings["restart"] = checks.flag("restart", restart)
        settings["observe"] = checks.flag("observations", observations)
        settings["max_turns"] = checks.integer("max_turns", max_turns, 1, 10**9)
        settings["max_moves"] = checks.integer("max_decisions", max_decisions, 1, 10**9)
        settings["shaping"] = checks.number("shaping", shaping)
        if reward is not None and not callable(reward):
            raise WrongType(f"reward must be a function, not {checks.brief(reward)}")
        self._reward = reward
        self._threads = checks.integer("threads", threads, 1, 256)
        events = checks.integer("events", events, 0, MOST_EVENTS)
        states = _first_states(games, seed, options)
        self._stream = np.array([checks.seed_or_random(seed)], np.uint64)
        self._recorder = None if record_to is None else Recorder(record_to)
        self._histories: Histories | None = None
        self._attach(_allocate(settings, states, events))
        if events and isinstance(games, Sequence) and not isinstance(games, _Sampled):
            self._arrays.logs[:] = [history_of(game).window(events) for game in games]
        if checks.flag("history", history) or self._recorder:
            histories_of(self)
        self._begin(self._everyone)

    @classmethod
    def from_observations(
        cls,
        observations: Any,
        samples: int = 1,
        seed: int | None = None,
        *,
        house: Any = None,
        **settings: Any,
    ) -> Self:
        """`samples` games in a row for each observation, each as `Game.from_observation` deals it.

        The observer is seat 0, and the rivals know what it knows. Every game stands where it was
        observed, even at a forced move, with no past events. Under house rules, give `house` or a
        dict that has it. `settings` are the constructor's, but `restart` is off unless given.
        Raises `InvalidPosition` with the row of an observation that no game gives.
        """
        (views, houses), seed = checked_rows(observations, house), checks.seed_or_random(seed)
        if not len(views):
            raise KatanError("expected at least one observation")
        samples = checks.integer("samples", samples, 1, _MOST_GAMES // len(views))
        seeds = derive_seeds(seed, len(views) * samples)
        states = sample_worlds(views, houses, seeds, np.full(len(views), samples))
        return cls(_Sampled(states), seed=seed, **{"restart": False, **settings})

    def _attach(self, arrays: BatchArrays) -> None:
        self._arrays, reward = arrays, self._reward
        self._step_threads = threads = StepThreads(arrays, self._threads)
        self._own_reward = None if reward is None else OwnReward(reward, arrays, threads)
        # Kernels run without the GIL and check nothing, so no other thread may come between a
        # move's check and its play. Re-entrant, since a reward function may look at the games.
        self._lock = threading.RLock()
        self._everyone = np.ones(len(arrays.states), bool)
        self._observations = arrays.views.view(np.int8).reshape(-1, OBSERVATION_SIZE)
        self._is_observed = bool(arrays.settings[0]["observe"])
        self._houses = _read_only(arrays.houses)
        self.events = arrays.events
        """The latest events as each actor saw them, oldest first: int8, (games, events, 16)."""
        self.action_masks = _read_only(arrays.masks)
        """The actors' legal actions: int8, (games, 374)."""
        self.actors = _read_only(arrays.actors)
        """The seat that decides next in each game."""
        self.rewards = arrays.rewards.view()
        """What the last step paid: float32, (games, seats)."""
        self.terminated = _read_only(arrays.terminated)
        """Whether the last step won the game."""
        self.truncated = _read_only(arrays.truncated)
        """Whether the last step ran the game into a limit."""
        self.winners = _read_only(arrays.winners)
        """The seat that reached the points in the last step, or -1. Its partner has won too."""

    def _begin(self, chosen: Array) -> None:
        """Bring newly placed games to their first decision."""
        if self._histories:
            self._histories.begin(np.flatnonzero(chosen))
        self._arrays.actions[:] = np.where(chosen, NO_ACTION, IDLE)
        self._step_threads.step_alone()
        if self._histories:
            self._histories.note_step()

    def __getstate__(self) -> dict[str, Any]:
        kept = ("_reward", "_threads", "_stream", "_recorder", "_histories")
        with self._lock:
            arrays = [each.copy() for each in self._arrays]
            return {name: getattr(self, name) for name in kept} | {"_arrays": arrays}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        arrays = BatchArrays(*map(np.array, saved.pop("_arrays")))
        self.__dict__.update(saved, _stream=saved["_stream"].copy())
        self._attach(arrays)
        if self._histories:
            self._histories.attach(arrays)

    def __copy__(self) -> "GameBatch":
        return copy.deepcopy(self, {id(self._reward): self._reward})

    def __len__(self) -> int:
        return len(self._everyone)

    @property
    def observations(self) -> Array:
        """What each game's actor sees: int8, (games, 1227)."""
        return self._if_observed(self._observations)

    @property
    def house(self) -> Array:
        """Each game's house rules, sea and dice deck: int8, (games, 64). Zeros if it has none."""
        return self._if_observed(self._houses)

    def _if_observed(self, rows: Array) -> Array:
        if not self._is_observed:
            raise KatanError("this batch was made with observations=False; observe() still works")
        return rows

    @property
    def seeds(self) -> Array:
        """The seed of each current game's chance.

        `Game` and `env.reset` deal the same game from it, if the batch dealt that game. If the
        batch's own seed gave it to a given game, that goes on as `game.copy(seed)` does.
        """
        return self._arrays.states["seed"].copy()

    def step(self, actions: Any, where: Any = None) -> None:
        """Play `actions` (games,), in all games or in those for which `where` (games,) is true.

        If any action is illegal, raises `IllegalMove` and changes no game.
        """
        self._step(checks.integers("actions", actions, len(self)), self._chosen(where))

    def _step(self, actions: Array, chosen: Array) -> None:
        """For arrays that are known to be of the right type and length."""
        arrays = self._arrays
        with self._lock:
            if self._own_reward:
                self._own_reward.check_idle()
            if (refused := accept_actions(arrays.states, actions, chosen, arrays.actions)) >= 0:
                try:
                    reason = refusal(arrays.states[refused], checked_action(int(actions[refused])))
                except IllegalMove as error:
                    reason = str(error)
                raise IllegalMove(f"game {refused}: {reason}")
            self._play_accepted()

    def _play_accepted(self) -> None:
        """The caller holds the lock."""
        (self._own_reward or self._step_threads).step()
        if self._histories:
            self._histories.note_step()

    def random_actions(self) -> Array:
        """A uniformly random legal action for each game (-1 where it has finished)."""
        actions = np.empty(len(self), np.int64)
        with self._lock:
            kernels.pick_random(self._arrays.states, self._stream, actions)
        return actions

    def observe(self, seats: Any, where: Any = None, *, final: bool = False) -> Array:
        """New observations (rows, 1227) for a seat of each game, or of those that `where` picks.

        With `final`, a game that ended in the last step is shown as it ended. A seat that waits
        can be shown only without `skip_forced`.
        """
        if (seats := checks.as_array("seats", seats)).ndim == 0:
            seats = np.full(len(self), seats)
        seats = checks.integers("seats", seats, len(self))
        games = np.flatnonzero(self._chosen(where))
        seats = seats[games]
        with self._lock:
            if ((seats < 0) | (seats >= self._arrays.states["options"]["players"][games])).any():
                raise KatanError("seats must be from 0 to one less than the number of players")
            ended = ((self.actors == NOBODY) | ((self.terminated | self.truncated) & final))[games]
            skipping_tells = self._arrays.settings[0]["skips_from"] == 0  # not of sampled cards
            if skipping_tells and (~ended & (seats != self.actors[games])).any():
                raise KatanError(
                    "a seat that waits would see who has a choice, and so what cards they hide: "
                    "make the batch with skip_forced=False, or use where= to observe only games "
                    "that have ended or in which the seat decides"
                )
            rows = observe(self._arrays.states, games, seats)
            if ended.any():
                rows[ended] = observe(self._arrays.finals, games[ended], seats[ended])
        return rows

    def truth(self) -> Truth:
        """Every seat's cards, clockwise from each game's actor: for a critic, never a policy."""
        with self._lock:
            held = kernels.cards_held(self._arrays.states, np.arange(len(self)))
        return Truth(held[:, 0], held[:, 1])

    def standings(self, *, final: bool = False) -> Standings:
        """Points and pieces. With `final`, a game that just ended stands as it ended."""
        with self._lock:
            ended = ended_games(self._arrays)
            return standings_at(self._arrays, ended if final else ended[:0])

    def game(self, index: int, *, final: bool = False) -> Game:
        """An independent copy of one game. With `final`, of the one that ended in the last step."""
        index = checks.integer("index", index, 0, len(self) - 1)
        with self._lock:
            has_just_ended = self.terminated[index] or self.truncated[index]
            has_ended = self.actors[index] == NOBODY or (final and has_just_ended)
            states = self._arrays.finals if has_ended else self._arrays.states
            end = states[index : index + 1]
            if self._histories:
                return game_from(end, self._histories.of(index, bool(has_ended)))
            return game_from(end, History(end.tobytes(), is_whole=not end[0]["moves"]))

    def _chosen(self, where: Any) -> Array:
        if where is None:
            return self._everyone
        where = checks.as_array("where", where)
        if where.dtype != bool or where.shape != (len(self),):
            raise KatanError(f"where must be {len(self)} booleans, not {where.dtype} {where.shape}")
        return where.copy()


def _first_states(games: Any, seed: int | None, options: dict[str, Any]) -> Array:
    if not isinstance(games, Sequence) or isinstance(games, str):
        template = make_template({"offers_per_turn": ENVIRONMENT_OFFERS, **options})
        count = checks.integer("games", games, 1, _MOST_GAMES)
        return deal_games(template, derive_seeds(checks.seed_or_random(seed), count))
    if option := next(iter(options), None):
        raise KatanError(f"given games have their own options, so {option} cannot be set")
    if isinstance(games, _Sampled):
        return games.states
    if not games or not all(isinstance(game, Game) for game in games):
        raise WrongType("games must be a number, or a list of at least one Game")
    states = copy_states(b"".join(states_of(game).tobytes() for game in games))
    if seed is not None:
        reseed_all(states, derive_seeds(checks.seed_or_random(seed), len(states)))
    return states


def _allocate(settings: Array, states: Array, events: int) -> BatchArrays:
    games, seats = len(states), int(states["options"]["players"].max())
    observed = games if settings[0]["observe"] else 0
    return BatchArrays(
        settings=settings,
        states=states,
        finals=np.zeros(games, STATE),
        actions=np.zeros(games, np.int64),
        views=np.zeros(observed, OBSERVATION),
        masks=np.zeros((games, ACTIONS), np.int8),
        houses=np.zeros((observed, HOUSE_SIZE), np.int8),
        logs=np.zeros((games, events, Event.SIZE), np.int8),
        events=np.zeros((games, events, Event.SIZE), np.int8),
        actors=np.zeros(games, np.int64),
        rewards=np.zeros((games, seats), np.float32),
        terminated=np.zeros(games, bool),
        truncated=np.zeros(games, bool),
        winners=np.zeros(games, np.int64),
    )


def arrays_of(batch: GameBatch) -> BatchArrays:
    """The batch's own arrays, hidden cards included. Only a step may change them."""
    return batch._arrays


def place_games(batch: GameBatch, chosen: Array, states: Array) -> None:
    """Put these states, in order, in place of the chosen games. It clears the last results."""
    with batch._lock:
        if batch._histories:
            batch._histories.leave(np.flatnonzero(chosen))
        batch._arrays.states.view(STATE_BYTES)[chosen] = np.frombuffer(states, STATE_BYTES)
        batch._arrays.logs[chosen] = 0
        batch._begin(chosen)


def keep_events(batch: GameBatch, length: int) -> None:
    """Let `events_at` go so far back. What is past comes from the histories, if there are any."""
    if length > batch._arrays.logs.shape[1]:
        logs = [latest(log, length) for log in batch._arrays.logs]
        if batch._histories:
            logs = [batch._histories.of(game).window(length) for game in range(len(batch))]
        batch._attach(batch._arrays._replace(logs=np.array(logs)))


def events_at(batch: GameBatch, games: Array, seats: Array, length: int) -> Array:
    return events_seen(batch._arrays.states, batch._arrays.logs, games, seats, length)


def histories_of(batch: GameBatch) -> Histories:
    """A batch that has kept none so far begins to."""
    with batch._lock:
        if not batch._histories:
            batch._histories = Histories(batch._arrays, batch._recorder)
        return batch._histories


def record_unfinished(batch: GameBatch, chosen: Array) -> None:
    """Save these games as truncated ones, if the batch keeps records. They must not go on."""
    if batch._recorder:
        with batch._lock:
            games = np.flatnonzero(chosen).tolist()
            batch._recorder.save({game: histories_of(batch).of(game) for game in games})


def recorder_of(batch: GameBatch) -> Recorder | None:
    return batch._recorder
