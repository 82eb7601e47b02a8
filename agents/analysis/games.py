"""A whole record: every seat's costliest decisions, and its luck."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from katan_env import Game, Record
from katan_env.internal.games import game_from, has_memory, states_of
from katan_env.support.arrays import Array

from ..lookahead.playouts import joined
from ..players.text import actions_for
from .analyst import Analyst
from .decisions import Decision, scaled, try_moves
from .results import GameAnalysis, Mistake, PositionAnalysis, SeatAnalysis, Swing

# Playouts are counted, not timed, so that a seed gives the same analysis on any machine.
_SCREENING_PLAYOUTS, _MOST_SCREENING_WORLDS = 9_000, 32
_CONFIRMING_WORLDS, _SUSPECTS = 128, 6
_ALTERNATIVES, _LEAST_PROBABILITY = 3, 0.03
_SUSPICION_OF_THE_UNLIKELY = 0.02  # decides what is looked at again, and adds to no cost
_LEAST_COST = 0.002
_MOST_DECISIONS, _DECISIONS_AT_ONCE = 1500, 24
_HAGGLING = ("offer", "counter", "decline", "withdraw")
_SWINGS = 3
_LUCK_KINDS = {"roll": "rolls", "buy": "cards", "steal": "thefts"}


class Replay:
    """A record's positions, and its moves in our own spelling."""

    def __init__(self, record: Record) -> None:
        # Positions only: copies that also carried their moves would make a long record quadratic.
        self.games = [game_from(states_of(game)) for game in record.replay()]
        self.moves = [
            game.copy().play(move) for game, move in zip(self.games, record.moves, strict=False)
        ]
        self.names = record.names or [f"Seat {seat}" for seat in range(self.games[0].players)]

    def choice(self, index: int) -> str | None:
        """The move that was chosen after `index` moves, without its chance outcome."""
        return self.moves[index].partition(" = ")[0] if index < len(self.moves) else None

    def turn(self, index: int) -> int:
        game = self.games[index]
        return 0 if game.phase.startswith("setup") else game.turns + 1

    def judges(self, network: Any) -> list[Any]:
        """For each position, the network with the deciding seat's memory of the record so far."""
        if not has_memory(network):
            return [network] * len(self.games)
        players, judges = [network.new_game() for _ in range(self.games[0].players)], []
        for index, game in enumerate(self.games):
            judges.append(copy.copy(player := players[seat := game.actor or 0]))
            if move := self.choice(index):
                game, seen = game.copy(), game.observe(seat)
                player.act(seen)
                for action in actions_for(game, move, seen["action_mask"])[:-1]:
                    game.step(action)  # an offer that is composed card by card
                    player.act(game.observe(seat))
        return judges

    def win_chances(self, analyst: Analyst) -> Array:
        return analyst.table_chances(joined([states_of(game) for game in self.games]))


def analyse_game(
    replay: Replay, analyst: Analyst, effort: float, report: Callable[[float], Any]
) -> tuple[GameAnalysis, dict[int, PositionAnalysis]]:
    """Also returns each decision that was weighed. `report` is told the share of work done."""
    win_chances = replay.win_chances(analyst)
    luck = _luck(replay, analyst)
    decisions = _screen(replay, analyst, effort, lambda share: report(share / 2))
    suspects = _suspects(decisions, replay.games[0].players)
    for done, index in enumerate(suspects, 1):
        _confirm(decisions[index], analyst, effort)
        report((1 + done / len(suspects)) / 2)
    mistakes = {index: _mistake(replay, index, decisions[index]) for index in suspects}
    seats = tuple(
        _seat_analysis(replay, seat, mistakes, luck) for seat in range(replay.games[0].players)
    )
    chances = tuple(map(tuple, win_chances.round(4).tolist()))
    report(1)
    weighed = {index: decision.result() for index, decision in decisions.items()}
    return GameAnalysis(replay.games[-1].winner, seats, chances), weighed


def _screen(
    replay: Replay, analyst: Analyst, effort: float, report: Callable[[float], Any]
) -> dict[int, Decision]:
    """A first look at each decision where the network, or a sure win, suggests another move."""
    decisions, choices, judges = {}, {}, replay.judges(analyst.network)
    for index in _free_choices(replay, scaled(_MOST_DECISIONS, max(effort, 1))):
        decision = Decision(replay.games[index], analyst, replay.choice(index), judges[index])
        likely = [m for m, p in decision.probabilities.items() if p >= _LEAST_PROBABILITY]
        if len(moves := list(dict.fromkeys([*decision.musts, *likely[:_ALTERNATIVES]]))) > 1:
            decisions[index], choices[decision] = decision, moves
    affordable = _SCREENING_PLAYOUTS / max(sum(map(len, choices.values())), 1)
    worlds = scaled(min(affordable, _MOST_SCREENING_WORLDS), effort)
    pairs = list(choices.items())
    for first in range(0, len(pairs), _DECISIONS_AT_ONCE):
        report(first / len(pairs))
        try_moves(analyst, dict(pairs[first : first + _DECISIONS_AT_ONCE]), worlds)
    return decisions


def _free_choices(replay: Replay, most: int) -> list[int]:
    """The moves that were not forced. Of too many, haggling goes first, then the early turns."""
    free = [
        index
        for index, game in enumerate(replay.games[:-1])
        if game.observe(game.actor or 0)["action_mask"].sum() > 1
    ]
    by_need = sorted(
        free, key=lambda i: (replay.moves[i].startswith(_HAGGLING), replay.turn(i) > 0, -i)
    )
    return sorted(by_need[:most])


def _cost(decision: Decision) -> tuple[str, float, float]:
    """The best move, what the played one gave up, and the margin of that."""
    ranked = decision.ranked()
    played = next(found for found in ranked if found.move == decision.played)
    return ranked[0].move, round(ranked[0].win_chance - played.win_chance, 4), played.margin


def _suspects(decisions: dict[int, Decision], players: int) -> list[int]:
    """Each seat's decisions that most deserve a closer look."""

    def suspicion(index: int) -> float:
        decision = decisions[index]
        _, cost, margin = _cost(decision)
        is_unlikely = decision.probabilities.get(decision.played or "", 0) < _LEAST_PROBABILITY
        return cost - margin / 2 + _SUSPICION_OF_THE_UNLIKELY * is_unlikely

    ordered = sorted(decisions, key=suspicion, reverse=True)
    return [
        index
        for seat in range(players)
        for index in [i for i in ordered if decisions[i].game.actor == seat][:_SUSPECTS]
    ]


def _confirm(decision: Decision, analyst: Analyst, effort: float) -> None:
    """In fresh worlds: those that made a decision look worst would overstate its cost."""
    rivals = [found.move for found in decision.ranked() if found.move != decision.played][:2]
    decision.forget_evidence()
    moves = [decision.played or "", *rivals]
    try_moves(analyst, {decision: moves}, scaled(_CONFIRMING_WORLDS, effort))


def _mistake(replay: Replay, index: int, decision: Decision) -> Mistake:
    return Mistake(index, replay.turn(index), decision.played or "", *_cost(decision))


def _luck(replay: Replay, analyst: Analyst) -> dict[int, Array]:
    """By chance move and seat: the chance after its outcome, less the mean over all outcomes."""
    luck = {}
    for index, move in enumerate(replay.moves):
        if " = " in move:
            game = replay.games[index]
            odds = game.outcomes(replay.choice(index) or "")
            chances = analyst.table_chances(joined([_after(game, each) for each in odds]))
            luck[index] = chances[list(odds).index(move)] - np.dot(list(odds.values()), chances)
    return luck


def _after(game: Game, move: str) -> Array:
    game = game.copy()
    game.play(move)
    return states_of(game)


def _seat_analysis(
    replay: Replay, seat: int, mistakes: dict[int, Mistake], luck: dict[int, Array]
) -> SeatAnalysis:
    clear = [
        mistake
        for index, mistake in mistakes.items()
        if replay.games[index].actor == seat and mistake.cost > max(mistake.margin, _LEAST_COST)
    ]
    sums = dict.fromkeys(_LUCK_KINDS.values(), 0.0)
    for index, gains in luck.items():
        sums[_LUCK_KINDS[replay.moves[index].partition(" ")[0]]] += float(gains[seat])
    largest = sorted(luck, key=lambda index: -abs(luck[index][seat]))[:_SWINGS]
    return SeatAnalysis(
        seat=seat,
        name=replay.names[seat],
        mistakes=tuple(sorted(clear, key=lambda mistake: -mistake.cost)),
        luck={kind: round(total, 4) for kind, total in sums.items()},
        swings=tuple(
            Swing(i, replay.turn(i), replay.moves[i], round(float(luck[i][seat]), 4))
            for i in largest
        ),
    )
