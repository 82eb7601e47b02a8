"""A record, with a network's opinion of every decision in it."""

import threading
import traceback
from typing import Any

from katan_env import Record
from katan_env.internal.pictures import short_names
from katan_env.support import checks

from ..analysis.chart import Chart, draw_chart
from ..analysis.decisions import Analyst, analyse_position, move_probabilities
from ..analysis.games import analyse_game
from ..analysis.replay import Replay
from ..analysis.results import PositionAnalysis
from ..registry import load_network, pinned, unambiguous
from .frames import frame_of, log_entry, placed, talk_entry, titles_of

_LEAST_SHOWN, _MOST_SHOWN = 0.005, 8
_NAME_WIDTH, _AGENT_WIDTH = 22, 36


class Review:
    def __init__(self, record: Record, title: str, agent: str) -> None:
        self._record, self._title, self._agent_name = record, title, pinned(agent)
        self._replay, self._loaded_as = Replay(record), unambiguous(agent)
        self._network = load_network(self._loaded_as)
        self._judges = self._replay.judges(self._network)
        self._names = short_names(self._replay.names, _NAME_WIDTH)
        self._chart: Chart | None = None
        first = self._replay.games[0]
        if first.actor is not None and self._network.has_win_chances:
            self._chart = draw_chart(self._replay, Analyst.on_all_cores(self._network, 0), 1)
        self._analysis: dict[str, Any] = {"done": 0, "seats": None, "failure": None}
        self._weighed: dict[int, PositionAnalysis] = {}

    def start_analysis(self, effort: float = 1.0) -> None:
        """In the background, so that the page can be used meanwhile."""
        if self._chart is not None:
            threading.Thread(target=self._analyse, args=[self._chart, effort], daemon=True).start()

    def _analyse(self, chart: Chart, effort: float) -> None:
        def report(share: float) -> None:
            self._analysis["done"] = share

        replay, seats = self._replay, []
        try:
            analyst = Analyst(load_network(self._loaded_as), 0)
            if replay.moves:
                found, self._weighed = analyse_game(replay, chart, analyst, effort, report)
                seats = found.to_dict()["seats"]
            else:
                self._weighed = {0: analyse_position(replay.games[0], analyst, effort)}
            self._analysis["seats"] = seats
        except Exception as error:
            traceback.print_exc()
            self._analysis["failure"] = f"the analysis failed: {error}"

    def overview(self) -> dict[str, Any]:
        replay = self._replay
        steps = zip(replay.games, replay.moves, replay.games[1:], strict=False)
        log = [
            {
                **log_entry(before, move, after, self._names, None),
                "comment": self._record.comments.get(index, ""),
            }
            for index, (before, move, after) in enumerate(steps)
        ]
        return {
            "title": self._title,
            "agent": short_names([self._agent_name], _AGENT_WIDTH)[0],
            "full_agent": self._agent_name,
            "hexes": replay.games[0].position()["hexes"],
            "names": self._names,
            "winners": replay.games[-1].winners,
            "log": log,
            "notes": dict(self._record.notes),
            "talk": [
                {**talk_entry(seat, words, self._names), "move": move}
                for move, seat, words in self._record.talk
            ],
            "chances": None if self._chart is None else self._chart.win_chances.tolist(),
        }

    def analysis(self) -> dict[str, Any]:
        return dict(self._analysis)

    def step(self, index: int) -> dict[str, Any]:
        """The game after `index` moves, and the choices for the next."""
        index = checks.integer("a step", index, 0, len(self._replay.moves))
        game = self._replay.games[index]
        return {
            **frame_of(game, None, self._names),
            "titles": titles_of(self._replay.names),
            "full_names": self._replay.names,
            "played": self._replay.choice(index),
            "options": [] if game.actor is None else self._options(index),
        }

    def _options(self, index: int) -> list[dict[str, Any]]:
        """The moves that were weighed, best first; then the likeliest; and always the one made."""
        game, played = self._replay.games[index], self._replay.choice(index)
        odds = move_probabilities(self._judges[index], game)
        weighed = self._weighed[index].moves if index in self._weighed else ()
        chances = {found.move: found.win_chance for found in weighed}
        likely = [move for move, probability in odds.items() if probability >= _LEAST_SHOWN]
        shown = list(dict.fromkeys([*chances, *likely]))[:_MOST_SHOWN]
        return [
            {**placed(move), "probability": odds.get(move, 0), "win_chance": chances.get(move)}
            for move in dict.fromkeys([*shown, *([played] if played else [])])
        ]
