"""A player that reads the game as text and answers in text, such as a language model."""

import inspect
import threading
from abc import abstractmethod
from collections.abc import Awaitable, Mapping
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from katan_env import Game
from katan_env.errors import IllegalMove, WrongType
from katan_env.internal.engine import KIND_OF, Kind
from katan_env.internal.games import FALLBACKS, states_of
from katan_env.internal.text import find_move, read_text
from katan_env.support import checks
from katan_env.support.arrays import Array
from katan_env.support.waiting import awaited, side_by_side

from ..agent import Agent, as_batch, checked_batch

_PASSIVE = np.isin(KIND_OF, (Kind.ROLL, Kind.END, Kind.DECLINE, Kind.WITHDRAW, Kind.PROPOSE))
_AWAITED_AT_ONCE = 16
_PLANNING = threading.Lock()


class TextAgent(Agent):
    """Turns `reply(prompt)` into a player. It is seat 0 in every prompt, wherever it sits."""

    instructions: str = (
        "Choose your next move in the game below. You may think it over first. "
        'End your reply with a line that starts with "Move:" and gives one move.'
    )
    """What each prompt starts with. `Game.text` follows."""
    retries: int = 2
    """How often to ask again, with the reason, after a reply without a legal move."""
    concurrency: int | None = None
    """How many replies to wait for at once. Unless set, 16 if `reply` is async, and else 1."""

    @abstractmethod
    def reply(self, prompt: str) -> str | Awaitable[str]:
        """Answer with text that names a move. It may be an `async def`."""

    def fallback(self, observation: Mapping[str, Array]) -> int:
        """Played when the retries are used up: it passes if it can, or takes the first action."""
        is_legal = observation["action_mask"] != 0
        return int((is_legal * (1 + _PASSIVE)).argmax())

    def act(self, observation: Mapping[str, Array]) -> int:
        views, masks = checked_batch(*as_batch(observation))
        seen = {"observation": views.view(np.int8).reshape(-1), "action_mask": masks[0]}
        if np.count_nonzero(masks) == 1:
            return int(masks.argmax())
        if (planned := self._take_planned(views.tobytes())) is not None:
            return planned
        # A game sampled from the observation holds no secret that a prompt could give away.
        game = Game.from_observation(seen["observation"], seed=0)
        if states_of(game)[0]["is_drafting"]:  # only a fallback leaves an offer half composed
            return self.fallback(seen)
        if (actions := self._ask(game, masks[0])) is None:
            FALLBACKS.count += 1
            return self.fallback(seen)
        self._plan(game, actions)
        return actions[0]

    def act_batch(self, observations: Array, action_masks: Array) -> Array:
        pairs = zip(observations, action_masks, strict=True)
        calls = [partial(self.act, {"observation": o, "action_mask": m}) for o, m in pairs]
        return np.array(side_by_side(calls, self._calls_at_once()), np.int64)

    def _calls_at_once(self) -> int:
        if self.concurrency is None:
            return _AWAITED_AT_ONCE if inspect.iscoroutinefunction(self.reply) else 1
        return checks.integer("concurrency", self.concurrency, 1, 4096)

    def _ask(self, game: Game, mask: Array) -> list[int] | None:
        text = game.text(0)
        complaints: list[str] = []
        for _ in range(1 + checks.integer("retries", self.retries, 0, 100)):
            reply = self.reply("\n\n".join([self.instructions, *complaints, text]))
            reply = awaited(reply) if inspect.iscoroutine(reply) else reply
            if not isinstance(reply, str):
                raise WrongType(f"reply must return text, not {checks.brief(reply)}")
            if (move := find_move(reply, game.legal_moves())) is None:
                complaints.append("You were asked before, and your reply named no move.")
                continue
            try:
                return actions_for(game, move, mask)
            except IllegalMove as error:
                complaints.append(f'You chose "{move}", which cannot be played: {error}.')
        return None

    @cached_property
    def _planned(self) -> dict[bytes, list[int]]:
        """The rest of the offers that take several actions, by the observation that calls for each.

        So one object can serve many games, and needs no `__init__` that a subclass must call.
        """
        return {}

    def _plan(self, game: Game, actions: list[int]) -> None:
        for done, following in pairwise(actions):
            game.step(done)
            seen = game.observe(0)
            if np.count_nonzero(seen["action_mask"]) > 1:
                with _PLANNING:
                    self._planned.setdefault(seen["observation"].tobytes(), []).append(following)

    def _take_planned(self, seen: bytes) -> int | None:
        with _PLANNING:
            if not (actions := self._planned.pop(seen, None)):
                return None
            if len(actions) > 1:
                self._planned[seen] = actions[1:]
            return actions[0]


def actions_for(game: Game, move: str, mask: Array) -> list[int]:
    """One action id if the move has its own, and else those that compose its offer."""
    said = game.copy().play(move).partition(" = ")[0]
    for action in np.flatnonzero(mask).tolist():
        if game.move_name(action) == said:
            return [action]
    actions = read_text(states_of(game)[0], move).actions
    if not mask[actions[0]]:
        raise IllegalMove("this player may not make that move here")
    return actions
