"""What every agent that plays a network can do. Importing this module does not load torch."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from katan_env import GameBatch
from katan_env.internal.engine import EVENT_HIGH, EVENT_LOW, NO_ACTION, SEATS, Event, House, Option
from katan_env.internal.games import arrays_of, asking_table, events_at
from katan_env.observation import tensors
from katan_env.support import Array, KatanError, checks

from ..agent import BatchAgent, as_batch, check_row, checked_batch
from ..features.candidates import MOST_STEPS
from .architecture import Tensors


class Computing(NamedTuple):
    device: str = "cpu"
    bfloat16: bool = False
    compile: bool = False


@dataclass(frozen=True)
class Analysis:
    probabilities: Array
    """For each action id, whatever the temperature."""
    win_chances: Any
    """For each seat, clockwise from the observer, a partner's win included. None if it has none."""
    action_values: Any = None
    """A search's chance of winning after each action id, NaN where untried; otherwise None."""


def with_partners(by_seat: Array, houses: Array) -> Array:
    """A row of figures for each house, in which each seat has its partner's added to its own."""
    return np.asarray(by_seat + houses[:, House.PARTNERS, None] * np.roll(by_seat, 2, axis=1))


class Seen(NamedTuple):
    """All that a network is shown, with a row for each decision, as a kernel may read it."""

    views: Array
    masks: Array
    houses: Array
    events: Array

    @classmethod
    def at(cls, batch: GameBatch, games: Array, length: int) -> Self:
        """With a row for every game. Only these games' events are filled in."""
        arrays, events = arrays_of(batch), np.empty((len(batch), length, Event.SIZE), np.int8)
        if length:
            events[games] = events_at(batch, games, arrays.actors[games], length)
        return cls(arrays.views, arrays.masks, arrays.houses, events)


class Favourites(NamedTuple):
    """A network's likeliest moves, with a row for each decision."""

    plans: Array  # by move, its action ids: several, for an offer that is composed card by card
    logits: Array  # by move, less the likeliest's; -inf where there are no more moves
    win_chances: Array  # of being the first to the points, clockwise from the seat that decides
    memories: Array  # what that seat then remembers

    @classmethod
    def blank(cls, memories: Array, count: int) -> Self:
        rows = len(memories)
        return cls(
            np.full((rows, count, MOST_STEPS), NO_ACTION),
            np.full((rows, count), -np.inf, np.float32),
            np.zeros((rows, SEATS), np.float32),
            memories.copy(),
        )


class NetworkAgent(BatchAgent):
    memory_size = events_length = 0
    has_win_chances, judges_waiting = True, False
    rows_at_once = 192
    """Internal: the games that the look-ahead plays side by side."""

    def __init__(self, seed: int | None = None, temperature: float = 0.0) -> None:
        super().__init__(seed)
        self.temperature = temperature
        self._memory: Array | None = None  # one row, in a player from `new_game`

    @property
    def new_game(self) -> Callable[[], Self]:
        """Only a network with a memory has this. It makes the player for one seat of one game."""
        if not self.memory_size:
            raise AttributeError("new_game")
        return self._with_empty_memory

    def _with_empty_memory(self) -> Self:
        player = copy.copy(self)
        self._stream += 1  # or every seat would draw alike
        player.reseed(int(np.random.default_rng(self._stream).integers(2**63)))
        player._memory = np.zeros((1, self.memory_size), np.float32)
        return player

    def memories(self, rows: int) -> Array:
        """Internal: what it remembers, once for each row."""
        return np.zeros((rows, self.memory_size), np.float32) + (
            0 if self._memory is None else self._memory
        )

    def seen(
        self, observations: Any, action_masks: Any, house: Any, events: Any, may_wait: bool = False
    ) -> Seen:
        """Internal, checked. One who is asked at a table needs to be given no events."""
        rows = checked_batch(observations, action_masks, house, may_wait)
        count, length = len(rows[0]), self.events_length
        if not length:
            return Seen(*rows, np.empty((count, 0, Event.SIZE), np.int8))
        if events is None and count == 1 and (table := asking_table()):
            events = table.events(length)
        events = checks.as_array("events", () if events is None else events)
        events = events[None] if events.ndim == 2 else events
        is_whole = events.ndim == 3 and events.dtype.kind in "iu"
        if not is_whole or (events := events[:, -length:]).shape != (count, length, Event.SIZE):
            raise KatanError(
                f"{type(self.network).__name__} reads events, so it needs the last {length} with "
                f"each observation: give events={length} to the environment, the batch or `observe`"
            )
        if (events.clip(EVENT_LOW, EVENT_HIGH) != events).any():
            raise KatanError("the events hold values outside their space")
        return Seen(*rows, np.array(events, np.int8, order="C"))

    def act(self, observation: Mapping[str, Array]) -> int:
        return int(self.act_batch(*as_batch(observation), observation.get("events"))[0])

    def act_batch(
        self, observations: Array, action_masks: Array, house: Any = None, events: Any = None
    ) -> Array:
        seen = self.seen(observations, action_masks, house, events)
        rows, actions = np.arange(len(seen.views)), np.zeros(len(seen.views), np.int64)
        if self.memory_size and (self._memory is None or len(rows) != 1):
            raise KatanError(
                f"{type(self.network).__name__} has a memory, so each seat of each game needs a "
                "player of its own: make one with agent.new_game(), and give it one observation"
            )
        memories = self.choose_with(seen, rows, self.memories(len(rows)), actions)
        self._memory = None if self._memory is None else memories
        return actions

    def choose_with(self, seen: Seen, rows: Array, memories: Array, actions: Array) -> Array:
        """Internal: as `choose`, from each row's memory. Returns what they then remember."""
        check_row(self.choose(*seen[:3], rows, actions))
        return memories

    @property
    def temperature(self) -> float:
        """0 takes the likeliest action, 1 draws as in training, and more draws more evenly."""
        return self._temperature

    @temperature.setter
    def temperature(self, value: float) -> None:
        self._temperature = checks.number("temperature", value, 0, 1e6)

    @property
    def is_deterministic(self) -> bool:
        """Internal: whether its moves rest on no random numbers."""
        return not self.temperature

    def analyse(self, observation: Mapping[str, Array]) -> Analysis:
        """What the network makes of the observation of a seat that is to act.

        `champion-3`, and any network that `judges_waiting`, also takes that of a seat that waits.
        """
        seen, mask, house = as_batch(observation)
        found = self.analyse_batch(seen, mask, house, observation.get("events"))
        players = int(tensors(seen[0]).options[Option.PLAYERS])
        return Analysis(
            found.probabilities[0],
            None if found.win_chances is None else found.win_chances[0, :players],
            None if found.action_values is None else found.action_values[0],
        )

    @abstractmethod
    def analyse_batch(
        self, observations: Array, action_masks: Array, house: Any = None, events: Any = None
    ) -> Analysis:
        """As `analyse`, with a row for each observation. Seats that are empty have no chance."""

    @abstractmethod
    def favourites(self, seen: Seen, rows: Array, memories: Array, count: int) -> Favourites:
        """Internal: the `count` likeliest moves in these rows. `memories` has a row for each.

        Where a row has only one move, its win chances need not be filled in.
        """

    @property
    @abstractmethod
    def network(self) -> Any:
        """Its torch module. The agent plays with whatever weights that has."""

    @abstractmethod
    def load_weights(self, tensors: Tensors) -> None:
        """Internal: go on with other weights of the same architecture."""
