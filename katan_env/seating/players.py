"""What a table knows of any agent, how it speaks to one, and whom it blames for a failure.

An agent has `act(observation)` or `act_batch(observations, masks)`, or is a function like the
first. An `act_batch` that can take `house` is given it. An agent may have `reseed(seed)`.
One with `new_game()` or `new_game(table)` makes a player for each seat of a game.
"""

import hashlib
import traceback
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from ..batch.batch import GameBatch, arrays_of
from ..observation import house_of
from ..support import Array, IllegalMove, KatanError, WrongType, checks
from ..support.waiting import Patience, side_by_side
from ..text.checked_play import checked_action, refusal

_PARAMETERS = {"act": ["observation"], "act_batch": ["observations", "masks"], "reseed": ["seed"]}
_GAMES_NAMED = 6
_FEW_GAMES = 32  # for these a loop is quicker than NumPy


def can_act(player: Any) -> bool:
    return callable(getattr(player, "act_batch", getattr(player, "act", player)))


def has_memory(agent: Any) -> bool:
    return callable(getattr(agent, "new_game", None))


def name_of(agent: Any) -> str:
    return str(getattr(agent, "__name__", type(agent).__name__))


def _has_ours(agent: Any, attribute: str) -> bool:
    """A user's class may have an attribute of any name, or inherit one and change the rest."""
    return type(agent).__module__.startswith("katan_agents.") and hasattr(agent, attribute)


def unwrapped(agent: Any) -> Any:
    """The agent that decides, behind any `no-offers:`."""
    return unwrapped(agent.inner) if _has_ours(agent, "inner") else agent


def is_ours(agent: Any) -> bool:
    """Whether it is a built-in agent, or our player of a network. These seat themselves."""
    return _has_ours(unwrapped(agent), "seated")


def is_compiled(agent: Any) -> bool:
    """Whether it runs no user's code, not even a torch module, and so neither fails nor hangs."""
    return is_ours(agent) and unwrapped(agent).is_compiled


def one_way_seed(*parts: int) -> int:
    """Seeds that `derive_seeds` made can be traced back to the boards and dice. These cannot."""
    digest = hashlib.sha256(" ".join(map(str, ("agent", *parts))).encode()).digest()
    return int.from_bytes(digest[:8]) >> 1


def reseed(agent: Any, seed: int) -> None:
    """Ours trace nothing back, and keep the seeds that decide their published results."""
    if hasattr(agent, "reseed"):
        agent.reseed(seed if is_ours(agent) else one_way_seed(seed))


def check_methods(agent: Any) -> None:
    """A method with one of our names must take what we would call it with."""
    for name, parameters in _PARAMETERS.items():
        if not hasattr(agent, name) or checks.accepts(method := getattr(agent, name), *parameters):
            continue
        if name != "act_batch" or not _takes_house(method):
            raise _misfit(agent, name)
    if has_memory(agent):
        _with_table(agent.new_game, name_of(agent))
    elif not (hasattr(agent, "act") or hasattr(agent, "act_batch") or checks.accepts(agent, None)):
        raise WrongType(f"{name_of(agent)} must take one argument, the observation")


def _misfit(agent: Any, name: str, reason: str = "") -> WrongType:
    parameters = ", ".join(_PARAMETERS[name]) + ", house" * (name == "act_batch")
    return WrongType(f"{reason}{name_of(agent)} must have {name}(self, {parameters})")


def _with_table(new_game: Callable[..., Any], owner: str = "an agent") -> Callable[[Any], Any]:
    """An optional parameter of another name may or may not be meant for the table."""
    if checks.accepts(new_game, table=None):
        return lambda table: new_game(table=table)
    if not getattr(new_game, "__defaults__", None):
        if checks.accepts(new_game):
            return lambda _: new_game()
        if checks.accepts(new_game, None):
            return new_game
    raise WrongType(f"{owner} must have new_game(self) or new_game(self, table)")


def call_new_game(new_game: Callable[..., Any], table: Any) -> Any:
    player = _with_table(new_game)(table)
    if can_act(player):
        check_methods(player)
    return player


def new_player(agent: Any, seed: int, table: Any) -> Any:
    """The player for one seat of one game, reseeded: from `new_game`, or else the agent itself."""
    if has_memory(agent) and not can_act(agent := call_new_game(agent.new_game, table)):
        raise WrongType(f"new_game() must return a player, not {checks.brief(agent)}")
    reseed(agent, seed)
    return agent


def calls_at_once(player: Any) -> int:
    """How many calls of `ask` to wait for side by side, or 0 if it is better to `ask_batch`."""
    if own_answer := getattr(player, "_calls_at_once", None):
        return int(own_answer())
    # An inherited `act_batch` would pass over the `act` of a subclass.
    owners = [vars(each) for each in type(player).__mro__ if {"act", "act_batch"} & set(vars(each))]
    return int(not hasattr(player, "act_batch") or (bool(owners) and "act_batch" not in owners[0]))


def ask(player: Any, seen: Mapping[str, Array]) -> int:
    """An action id, which may yet be illegal."""
    if hasattr(player, "act_batch") and not hasattr(player, "act"):
        row = seen["observation"], seen["action_mask"], house_of(seen)
        return int(ask_batch(player, *(np.asarray(each)[None] for each in row))[0])
    action = getattr(player, "act", player)(seen)
    is_wrapped = type(action) is not np.int64 and getattr(action, "ndim", None) == 0  # as by torch
    return checked_action(action.item() if is_wrapped else action)


def _takes_house(act_batch: Any) -> bool:
    if function := getattr(act_batch, "__func__", None):  # kept without the agent that it is of
        return _method_takes_house(function)
    return checks.accepts(act_batch, None, None, house=None)


@lru_cache(256)
def _method_takes_house(function: Callable[..., Any]) -> bool:
    return checks.accepts(function, None, None, None, house=None)


def ask_batch(player: Any, observations: Array, masks: Array, houses: Array) -> Array:
    """An action id for each row."""
    if _takes_house(player.act_batch):
        answer = player.act_batch(observations, masks, house=houses)
    elif np.count_nonzero(houses):
        raise _misfit(player, "act_batch", "to know of the house rules or the sea, ")
    else:
        answer = player.act_batch(observations, masks)
    chosen = checks.integers("its actions", answer, len(masks))
    for extreme in (chosen.min(initial=0), chosen.max(initial=0)):
        checked_action(extreme)
    return chosen


class Explained(KatanError):
    """Raised by our own code inside an agent. Its message says all, so no line of code is named."""

    def __init__(self, message: str, blames_agent: bool = True) -> None:
        super().__init__(message)
        self.blames_agent = blames_agent
        """If not, a contest ends with this error as it is, or with its cause if it has one."""


def blame(name: str, where: str, error: BaseException) -> KatanError:
    """An error that says whose code raised this one, and when."""
    if type(error) in (IllegalMove, WrongType, Explained):
        return type(error)(f"{name} failed {where}: {error}")  # type: ignore[return-value]
    what = str(error) if isinstance(error, KatanError) else f"{type(error).__name__}: {error}"
    if isinstance(error, SystemExit):
        what = f"it called sys.exit({error.code!r})"
    origin = traceback.extract_tb(error.__traceback__)[-1]
    return KatanError(f"{name} failed {where}: {what} ({origin.filename}, line {origin.lineno})")


class Referee(NamedTuple):
    """It watches one agent in the games of a batch."""

    batch: GameBatch
    name: str
    first_game: int
    seconds: float | None

    def call(
        self, function: Callable[[Any], Any], games: Sequence[Any], at_once: int = 1, when: str = ""
    ) -> list[Any]:
        """The function's result for each entry of `games`, which is a game or an array of them."""

        def blamed(concerned: Any) -> Any:
            try:
                return function(concerned)
            except (Exception, SystemExit) as error:
                if isinstance(error, Explained) and not error.blames_agent:
                    raise error.__cause__ or error from None
                raise blame(self.name, self._place(concerned, when), error) from error

        def complaint(index: int) -> str:
            limit, where = f"{self.seconds:g} seconds", self._place(games[index], when)
            return f"{self.name} gave no answer within the move timeout of {limit}, {where}"

        patience = None if self.seconds is None else Patience(self.seconds, complaint)
        return side_by_side([partial(blamed, each) for each in games], at_once, patience)

    def check_legal(self, games: Array, actions: Array) -> None:
        masks = self.batch.action_masks
        if len(games) > _FEW_GAMES and masks[games, actions[games]].all():
            return
        for game in games.tolist():
            if not masks.item(game, action := actions.item(game)):
                reason = refusal(arrays_of(self.batch).states[game], action)
                where = self._place(game)
                raise IllegalMove(f"{self.name} chose an illegal move: {reason}; this was {where}")

    def _place(self, concerned: Any, when: str = "") -> str:
        games = np.atleast_1d(concerned)
        numbers = [str(self.first_game + game) for game in games[:_GAMES_NAMED].tolist()]
        if len(games) > 1:
            more = f" and {len(games) - _GAMES_NAMED} more" * (len(games) > _GAMES_NAMED)
            return f"on the batch of games {', '.join(numbers)}{more}"
        state = arrays_of(self.batch).states[games[0]]
        when = when or f"in turn {state['turns']}, at seat {state['actor']}"
        return f"in game {numbers[0]} (seed {state['seed']}), {when}"
