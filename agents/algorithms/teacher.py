"""What any agent makes of a learner's decisions, and the loss of learning from that."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from katan_env.internal.engine import ACTIONS, SEATS, House
from katan_env.internal.games import ask_batch, has_memory, name_of
from katan_env.support import Array, KatanError, checks

from ..networks.agent import NetworkAgent
from ..networks.policy import Evaluation
from ..players.outside import as_agent
from .algorithm import Batch, Rollout

_ROWS_AT_ONCE = 1024


class Teacher:
    def __init__(self, agent: Any) -> None:
        self._agent, self._players = agent, dict[int, Any]()
        if has_memory(agent) and not checks.accepts(agent.new_game):
            raise KatanError(f"{name_of(agent)} cannot teach: its new_game needs a table to sit at")

    def opinions(self, rollout: Rollout) -> Array | Callable[[Array], Array]:
        """A target of shape (N, 374 + 4): its probabilities, and then any win chances.

        An agent without `analyse_batch` is sure of the move that it would make. Where the seat has
        no choice, only one that `judges_waiting` is asked, and only for its win chances.
        """

        def in_parts(rows: Array) -> Array:
            parts = np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE))
            return np.concatenate([_opinions(self._agent, rollout, part) for part in parts])

        return self._followed(rollout) if has_memory(self._agent) else in_parts

    def _followed(self, rollout: Rollout) -> Array:
        """A player for each seat meets all its decisions in order, from one rollout to the next."""
        episodes, found = rollout.episodes.tolist(), []
        self._players = {
            episode: self._players.get(episode) or as_agent(self._agent.new_game())
            for episode in dict.fromkeys(episodes)
        }
        for row, episode in enumerate(episodes):
            found.append(_opinions(player := self._players[episode], rollout, np.array([row])))
            if hasattr(player, "analyse_batch") and not rollout.forced[row]:  # that left its memory
                player.act_batch(*_seen(player, rollout, [row]))
        return np.concatenate(found)


def _seen(agent: Any, rollout: Rollout, rows: Any) -> tuple[Array, ...]:
    masks = rollout.action_masks[rows].view(np.int8)
    seen = rollout.observations[rows], masks, rollout.house[rows]
    if not (length := isinstance(agent, NetworkAgent) and agent.events_length):
        return seen
    if length > rollout.events.shape[1]:
        raise KatanError(f"{name_of(agent)} can teach only a network that reads {length} events")
    return *seen, rollout.events[rows]


def _opinions(agent: Any, rollout: Rollout, rows: Array) -> Array:
    found, forced = np.zeros((len(rows), ACTIONS + SEATS), np.float32), rollout.forced[rows]
    is_asked = ~forced | getattr(agent, "judges_waiting", False)
    if is_asked.any():
        found[is_asked] = _ask(agent, rollout, rows[is_asked])
    found[forced, :ACTIONS] = rollout.action_masks[rows[forced]]
    return found


def _ask(agent: Any, rollout: Rollout, rows: Array) -> Array:
    _, masks, houses, *_ = seen = _seen(agent, rollout, rows)
    masks[rollout.forced[rows]] = 0  # as for any seat that waits
    found = np.zeros((len(rows), ACTIONS + SEATS), np.float32)
    if hasattr(agent, "analyse_batch"):
        agent.reseed(np.random.randint(2**31))  # or a search would meet the same dice each time
        analysis = agent.analyse_batch(*seen)
        found[:, :ACTIONS] = analysis.probabilities
        if analysis.win_chances is not None:  # partners split theirs, as a network's add up to 1
            found[:, ACTIONS:] = analysis.win_chances / (1 + houses[:, House.PARTNERS, None])
        return found
    actions = ask_batch(agent, *seen)
    if not masks[np.arange(len(rows)), actions].all():
        raise KatanError(f"{name_of(agent)} cannot teach: it chose an illegal action")
    found[np.arange(len(rows)), actions] = 1
    return found


def teacher_loss(output: Evaluation, batch: Batch, temperature: float) -> Tensor:
    """The KL from the teacher's softened policy, and from its win chances, to the learner's."""
    probabilities, chances = batch.teacher.split([ACTIONS, SEATS], dim=1)
    # Where a scorer passes over a move, it cannot learn it, so that counts for nothing.
    logs = torch.where(probabilities > 0, probabilities.clamp(min=1e-30).log() / temperature, -1e4)
    logs = logs.log_softmax(dim=1)
    wanted = logs.exp() * (output.logits > -1e4)
    loss = (wanted * (logs - output.logits.log_softmax(dim=1))).sum(dim=1)
    if output.win_logits is None:
        return loss
    return loss + (chances.xlogy(chances) - chances * output.win_logits.log_softmax(1)).sum(dim=1)
