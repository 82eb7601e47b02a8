"""Simple scripted players, and variations on other agents."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from katan_env import GameBatch
from katan_env.internal import engine
from katan_env.internal.compiler import kernel
from katan_env.internal.engine import ACTIONS, KIND_OF, Kind, Option, Phase, Player, Turn
from katan_env.internal.games import Seated, arrays_of, ask, ask_batch, call_new_game, calls_at_once
from katan_env.observation import as_seen
from katan_env.support import Array

from ..agent import Agent, BatchAgent, as_batch, checked_batch
from ..features.candidates import OFFERS_TRIED, has_offered_enough, offer_terms
from .greedy import GreedyAgent
from .outside import as_agent

_FIRST_LOPSIDED = engine.OFFER_RATIOS.tolist().index([1, 2]) * engine.SWAP_COUNT
_OFFERS = len(engine.OFFER_RATIOS) * engine.SWAP_COUNT
_OFFERING = np.flatnonzero(KIND_OF >= Kind.OFFER)


class RandomAgent(BatchAgent):
    """Picks uniformly among the legal action ids, but makes at most three offers a turn."""

    def choose(self, views: Array, masks: Array, houses: Array, rows: Array, actions: Array) -> int:
        _pick_any(views, masks, rows, self._stream, actions)
        return -1


class HagglerAgent(GreedyAgent):
    """`greedy`, except that it spends every offer on asking two or three cards for one."""

    def choose(self, views: Array, masks: Array, houses: Array, rows: Array, actions: Array) -> int:
        failed = super().choose(views, masks, houses, rows, actions)
        _ask_too_much(views, masks, rows, self._stream, actions)
        return failed


class WithoutOffers(Agent):
    """Another agent, kept from making offers. It still accepts, declines and counters."""

    def __init__(self, agent: Agent) -> None:
        self.inner = agent

    def __copy__(self) -> "WithoutOffers":
        return WithoutOffers(copy.copy(self.inner))

    @property
    def new_game(self) -> Callable[..., Agent]:
        """Present only if the inner agent has one: otherwise this raises AttributeError."""
        new_game = self.inner.new_game  # type: ignore[attr-defined]
        return lambda table=None: WithoutOffers(as_agent(call_new_game(new_game, table)))

    def act(self, observation: Mapping[str, Array]) -> int:
        seen, masks, houses = _without_offers(*as_batch(observation))
        return ask(self.inner, {**observation, **as_seen(seen[0], masks[0], houses[0])})

    def act_batch(self, observations: Array, action_masks: Array, house: Any = None) -> Array:
        return ask_batch(self.inner, *_without_offers(observations, action_masks, house))

    def reseed(self, seed: int) -> None:
        self.inner.reseed(seed)

    def _calls_at_once(self) -> int:
        return calls_at_once(self.inner)

    def seated(self, batch: GameBatch) -> Seated:
        """Internal, and only for an inner agent that seats itself."""
        return _SeatsWithoutOffers(self.inner.seated(batch), batch)  # type: ignore[attr-defined]


class _SeatsWithoutOffers:
    """The inner seats read the batch's own arrays, so those are changed while they choose."""

    def __init__(self, seats: Seated, batch: GameBatch) -> None:
        self._seats, self._batch, self.sit_down = seats, batch, seats.sit_down

    def choose(self, games: Array, actions: Array) -> None:
        arrays = arrays_of(self._batch)
        before = arrays.views["turn"][games], arrays.masks[games]
        try:
            _hide_offers(arrays.views, arrays.masks, games)
            self._seats.choose(games, actions)
        finally:
            arrays.views["turn"][games], arrays.masks[games] = before


def _without_offers(observations: Array, masks: Array, house: Any) -> tuple[Array, Array, Array]:
    views, masks, houses = checked_batch(observations, masks, house)
    _hide_offers(views, masks, np.arange(len(views)))
    return views.view(np.int8).reshape(len(views), -1), masks, houses


def _hide_offers(views: Array, masks: Array, rows: Array) -> None:
    rows = rows[masks[rows, engine.FIRST_ID[Kind.END]] == 1]
    masks[rows[:, None], _OFFERING] = 0
    # It also sees its offers as used up, or it would plan for trades that it cannot make.
    limits = views["options"][rows, Option.OFFERS_PER_TURN]
    views["turn"][rows, Turn.OFFERS_MADE] = np.minimum(limits, OFFERS_TRIED)


@kernel
def _pick_any(views: Array, masks: Array, rows: Array, stream: Array, actions: Array) -> None:
    for row in rows:
        mask, is_spent = masks[row], has_offered_enough(views[row], masks[row])
        seen = 0
        for action in range(ACTIONS):
            if mask[action] and not (is_spent and KIND_OF[action] >= Kind.OFFER):
                seen += 1
                if engine.below(stream, 0, seen) == 0:
                    actions[row] = action


@kernel
def _ask_too_much(views: Array, masks: Array, rows: Array, stream: Array, actions: Array) -> None:
    """Offer from the largest pile, for what the card count says that a rival can pay."""
    for row in rows:
        view = views[row]
        if not view.turn[Turn.PHASE + Phase.MAIN] or view.turn[Turn.OFFERS_MADE] >= OFFERS_TRIED:
            continue
        best = -np.inf
        for offer in range(_FIRST_LOPSIDED, _OFFERS):
            _, give, asked, wanted = offer_terms(offer)
            can_pay = False
            for seat in range(1, len(view.players)):
                can_pay |= view.players[seat, Player.AT_MOST + wanted] >= asked
            value = view.players[0, Player.AT_LEAST + give] + engine.below(stream, 0, 300) / 100
            if masks[row, engine.FIRST_ID[Kind.OFFER] + offer] and can_pay and value > best:
                actions[row], best = engine.FIRST_ID[Kind.OFFER] + offer, value
