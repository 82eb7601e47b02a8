"""A whole record: every seat's costliest decisions, and its luck."""

from collections.abc import Callable
from typing import Any

from katan_env.support.arrays import Array

from .analyst import Analyst
from .chart import Chart
from .decisions import Decision, scaled
from .drafts import is_draft
from .replay import Replay
from .results import GameAnalysis, Mistake, PositionAnalysis, SeatAnalysis, Swing
from .suspects import disputed, find_suspects, measure

_MOST_DECISIONS = 1500
_LEAST_COST = 0.002
_HAGGLING = ("offer", "counter", "decline", "withdraw", "give")
_SWINGS = 3
_LUCK_KINDS = {"roll": "rolls", "buy": "cards", "steal": "thefts"}


def analyse_game(
    replay: Replay, chart: Chart, analyst: Analyst, effort: float, report: Callable[[float], Any]
) -> tuple[GameAnalysis, dict[int, PositionAnalysis]]:
    """Also returns each decision that was weighed. `report` is told the share of work done."""
    chances, players = tuple(map(tuple, chart.win_chances.tolist())), replay.games[0].players
    seats: list[SeatAnalysis] = []
    weighed: dict[int, PositionAnalysis] = {}
    for seat, decisions in enumerate(decisions_by_seat(replay, analyst, effort)):
        mistakes, results = find_mistakes(
            replay, decisions, analyst, effort, lambda share: report((len(seats) + share) / players)
        )
        seats.append(_seat_analysis(replay, seat, mistakes, chart.luck))
        weighed |= results
    report(1)
    end = replay.games[-1]
    return GameAnalysis(end.winner, tuple(seats), chances, end.winners), weighed


def decisions_by_seat(replay: Replay, analyst: Analyst, effort: float) -> list[dict[int, Any]]:
    """For each seat, its decisions by index, each with the network that is to judge it."""
    judges = replay.judges(analyst.network)
    free = _free_choices(replay, scaled(_MOST_DECISIONS, max(effort, 1)))
    return [
        {index: judges[index] for index in free if replay.games[index].actor == seat}
        for seat in range(replay.games[0].players)
    ]


def find_mistakes(
    replay: Replay,
    judges: dict[int, Any],
    analyst: Analyst,
    effort: float,
    report: Callable[[float], Any] = lambda share: None,
) -> tuple[list[Mistake], dict[int, PositionAnalysis]]:
    """One seat's, costliest first; and each of its decisions that was weighed."""
    indices = {
        Decision(replay.games[index], analyst, replay.choice(index), judge): index
        for index, judge in judges.items()
    }
    choices = disputed(indices)
    suspects = find_suspects(choices, analyst, effort, lambda share: report(share / 2))
    measure(suspects, analyst, effort)
    mistakes = []
    for decision, (played, better) in suspects.items():
        cost, margin = (round(each, 4) for each in decision.gain(better, played))
        if cost > max(margin, _LEAST_COST):
            index = indices[decision]
            mistakes.append(Mistake(index, replay.turn(index), played, better, cost, margin))
    mistakes.sort(key=lambda mistake: -mistake.cost)
    return mistakes, {indices[decision]: decision.result() for decision in choices}


def _free_choices(replay: Replay, most: int) -> list[int]:
    """The moves that were not forced. Of too many, haggling goes first, then the early turns.

    An offer that was typed card by card is one choice, made at its first card.
    """
    free = [
        index
        for index, game in enumerate(replay.games[:-1])
        if game.observe(game.actor or 0)["action_mask"].sum() > 1
        and not (index and is_draft(replay.moves[index - 1]))
    ]
    by_need = sorted(
        free, key=lambda i: (replay.moves[i].startswith(_HAGGLING), replay.turn(i) > 0, -i)
    )
    return sorted(by_need[:most])


def _seat_analysis(
    replay: Replay, seat: int, mistakes: list[Mistake], luck: dict[int, Array]
) -> SeatAnalysis:
    sums = dict.fromkeys(_LUCK_KINDS.values(), 0.0)
    own = {index: float(gains[seat]) for index, gains in luck.items()}
    for index, gain in own.items():
        sums[_LUCK_KINDS[replay.moves[index].partition(" ")[0]]] += gain
    largest = sorted(own, key=lambda index: -abs(own[index]))[:_SWINGS]
    swings = (Swing(i, replay.turn(i), replay.moves[i], round(own[i], 4)) for i in largest)
    totals = {kind: round(total, 4) for kind, total in sums.items()}
    return SeatAnalysis(seat, replay.names[seat], tuple(mistakes), totals, tuple(swings))
