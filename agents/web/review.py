"""A record, with a network's opinion of every decision in it."""

from typing import Any

import numpy as np

from katan_env import Record
from katan_env.internal.games import game_from, states_of
from katan_env.support import checks

from ..players.network import Analysis, NetworkAgent
from ..registry import load_tensors
from .frames import frame_of, placed
from .narration import log_entry

_LEAST_SHOWN = 0.005


class Review:
    def __init__(self, record: Record, title: str, agent: str) -> None:
        self._record, self._title, self._agent_name = record, title, agent
        self._agent = NetworkAgent(load_tensors(agent))
        # Positions only: a copy that also carried its moves would make a long record quadratic.
        self._games = [game_from(states_of(game)) for game in record.replay()]
        seats = range(self._games[0].players)
        self._names = [f"{record.names[seat] if record.names else 'Seat'} {seat}" for seat in seats]
        if record.names and len(set(record.names)) == len(seats):
            self._names = list(record.names)

    def overview(self) -> dict[str, Any]:
        steps = zip(self._games, self._record.moves, self._games[1:], strict=False)
        log = [
            {
                **log_entry(before, move, after, self._names, None),
                "comment": self._record.comments.get(index, ""),
            }
            for index, (before, move, after) in enumerate(steps)
        ]
        return {
            "title": self._title,
            "agent": self._agent_name,
            "log": log,
            "chances": self._chances(),
        }

    def _analyse(self, index: int) -> Analysis | None:
        game = self._games[index]
        return None if game.actor is None else self._agent.analyse(game.observe(game.actor))

    def _chances(self) -> list[list[float]]:
        """By seat, as the one who decides sees them. A forced move keeps the last estimate."""
        players = self._games[0].players
        latest, chances = np.full(players, 1 / players), []
        for index, game in enumerate(self._games):
            if (analysis := self._analyse(index)) is None:
                latest = np.eye(players)[game.winner]
            elif np.count_nonzero(analysis.probabilities) > 1 or index == 0:
                latest = np.roll(analysis.win_chances, game.actor or 0)
            chances.append([round(float(chance), 4) for chance in latest])
        return chances

    def step(self, index: int) -> dict[str, Any]:
        """The game after `index` moves, and the network's probabilities for the next."""
        index = checks.integer("a step", index, 0, len(self._games) - 1)
        game, analysis = self._games[index], self._analyse(index)
        probabilities = np.zeros(0) if analysis is None else analysis.probabilities
        played = (
            self._record.moves[index].partition(" = ")[0]
            if index < len(self._record.moves)
            else None
        )
        options = [
            {**placed(game.move_name(action)), "probability": float(probabilities[action])}
            for action in np.argsort(-probabilities, kind="stable")
            if probabilities[action] >= _LEAST_SHOWN
            or (probabilities[action] and game.move_name(action) == played)
        ]
        return {**frame_of(game, None, self._names), "options": options, "played": played}
