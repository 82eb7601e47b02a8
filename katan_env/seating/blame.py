"""Calling a user's code, which may fail or never answer, and saying whose it was and where."""

import traceback
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..batch.batch import GameBatch, arrays_of
from ..errors import IllegalMove, KatanError, WrongType
from ..support.arrays import Array
from ..support.waiting import Patience, side_by_side
from ..text.checked_play import refusal

_GAMES_NAMED = 6
_FEW_GAMES = 32  # for these a loop is quicker than NumPy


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
    raised_at = traceback.extract_tb(error.__traceback__)[-1]
    return KatanError(
        f"{name} failed {where}: {what} ({raised_at.filename}, line {raised_at.lineno})"
    )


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
            return (
                f"{self.name} gave no answer within the move timeout of {self.seconds:g} "
                f"seconds, {self._place(games[index], when)}"
            )

        patience = None if self.seconds is None else Patience(self.seconds, complaint)
        return side_by_side([partial(blamed, each) for each in games], at_once, patience)

    def check_legal(self, games: Array, actions: Array) -> None:
        masks = self.batch.action_masks
        if len(games) > _FEW_GAMES and masks[games, actions[games]].all():
            return
        for game in games.tolist():
            if not masks.item(game, action := actions.item(game)):
                reason = refusal(arrays_of(self.batch).states[game], action)
                raise IllegalMove(
                    f"{self.name} chose an illegal move: {reason}; this was {self._place(game)}"
                )

    def _place(self, concerned: Any, when: str = "") -> str:
        games = np.atleast_1d(concerned)
        numbers = [str(self.first_game + game) for game in games[:_GAMES_NAMED].tolist()]
        if len(games) > 1:
            more = f" and {len(games) - _GAMES_NAMED} more" * (len(games) > _GAMES_NAMED)
            return f"on the batch of games {', '.join(numbers)}{more}"
        state = arrays_of(self.batch).states[games[0]]
        when = when or f"in turn {state['turns']}, at seat {state['actor']}"
        return f"in game {numbers[0]} (seed {state['seed']}), {when}"
