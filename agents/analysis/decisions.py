"""One decision: the moves worth trying, and the evidence gathered on each."""

import copy
from typing import Any, Self

import numpy as np

from katan_env import Game
from katan_env.internal.engine import NO_ACTION
from katan_env.internal.games import has_memory, states_of
from katan_env.support import Array
from katan_env.support.machine import usable_cores

from ..agent import as_batch
from ..lookahead.beliefs import Prior
from ..lookahead.playouts import Lookahead, Trial
from ..networks.scorer.agent import ScorerAgent
from .replay import actions_left, whole_move
from .results import MoveChance, PositionAnalysis

_OFFERS_TRIED = 12
_SCREENING_WORLDS, _FINAL_WORLDS, _FINALISTS = 48, 336, 5
# The largest of many gaps is often a quirk of the network's estimate, which further play undoes.
MEASURING_ROUNDS = 2
_WORLDS_THAT_LOGITS_WEIGH = 2  # at most, unlike a search: the network's own blunders are sought too


class Analyst:
    """One thread may use it at a time."""

    def __init__(self, network: Any, seed: int, threads: int = 1) -> None:
        self.network, self._random = network, np.random.default_rng(seed)
        self.lookahead = Lookahead(network, finds_wins=True, threads=threads)

    @classmethod
    def on_all_cores(cls, network: Any, seed: int) -> Self:
        """Or on one, since anyone else's network may not be safe in threads."""
        return cls(network, seed, usable_cores() if type(network) is ScorerAgent else 1)

    def draw_seeds(self, worlds: int | tuple[int, ...]) -> Array:
        return self._random.integers(2**63, size=worlds)


def _seen_by(player: Any, game: Game) -> dict[str, Array]:
    return game.observe(game.actor or 0, player.events_length)


def _greedy(player: Any) -> Any:
    """A copy, with a memory of its own, that takes the likeliest move."""
    (player := copy.copy(player)).temperature = 0
    return player


def favourite_move(network: Any, game: Game) -> str:
    choose = _greedy(network).act
    return whole_move(game, choose(_seen_by(network, game)), choose, network.events_length)


def move_probabilities(network: Any, game: Game) -> dict[str, float]:
    """The probabilities by whole move, likeliest first. Give a seat's player for a memory."""
    seen = _seen_by(network, game)
    shares, found = network.analyse(seen).probabilities, dict[str, float]()
    if has_memory(network := _greedy(network)):  # copies go on with offers of several actions
        network.act(seen)
    for action in np.flatnonzero(shares).tolist():
        move = whole_move(game, action, copy.copy(network).act, network.events_length)
        found[move] = found.get(move, 0.0) + float(shares[action])
    return dict(sorted(found.items(), key=lambda pair: -pair[1]))


class Decision:
    """`played` is the move that was made here, if one was. See `Replay.judges` for `judge`."""

    def __init__(
        self, game: Game, analyst: Analyst, played: str | None = None, judge: Any = None
    ) -> None:
        self.game, self.played = game, played
        if judge is None:
            network = analyst.network
            judge = network.new_game() if has_memory(network) else network
        self.probabilities = move_probabilities(judge, game)
        seen = _seen_by(judge, game)
        self._seen = judge.seen(*as_batch(seen), seen.get("events"))
        found = judge.favourites(self._seen, np.arange(1), judge.memories(1), 0)
        self._memory, prior = found.memories[0], Prior.at(self._seen, found.win_chances[0])
        self._prior = prior._replace(weight=min(prior.weight, _WORLDS_THAT_LOGITS_WEIGH))
        (winning,) = analyst.lookahead.winning_actions(states_of(game))
        # Not while an offer awaits answers.
        can_win = winning != NO_ACTION and bool(seen["action_mask"][winning])
        self.musts = [favourite_move(judge, game)]
        """Moves to try whatever else is: the favourite, a sure win and the one played."""
        self.musts += [game.move_name(winning)] if can_win else []
        self.musts += [] if played is None else [played]
        self.misses_win = can_win and played is not None and _loses_sure_win(game, played, analyst)
        self._chances: dict[str, Array] = {}
        self._lengths: dict[str, float] = {}

    def shortlist(self, most: int | None, most_offers: int) -> list[str]:
        """The musts and the likeliest moves. Offers count apart, or they crowd out the rest."""
        listed = sorted(self.game.legal_moves(), key=lambda move: -self.probabilities.get(move, 0))
        offers = [move for move in self.probabilities if move not in listed]
        return [*dict.fromkeys([*self.musts, *listed[:most], *offers[:most_offers]])]

    def forget_evidence(self) -> None:
        self._chances.clear()

    def trial(self, moves: list[str], seeds: Array) -> Trial:
        plans = [actions_left(self.game, move) for move in moves]
        return Trial(self._seen, self._memory, plans, seeds)

    def add_evidence(self, move: str, chances: Array, lengths: Array) -> None:
        self._chances[move] = np.append(self._chances.get(move, []), chances)
        self._lengths[move] = lengths.mean()

    def _gaps(self, move: str, other: str) -> Array:
        own, others = self._chances[move], self._chances[other]
        return np.asarray(own[: len(others)] - others[: len(own)])

    def gain(self, move: str, other: str) -> tuple[float, float]:
        """What a move adds to the other's chance, in the worlds both met; and its 95% margin."""
        gaps = self._gaps(move, other)
        return float(gaps.mean()), float(1.96 * gaps.std(ddof=1) / np.sqrt(len(gaps)))

    def hope(self, move: str, other: str, deviations: float) -> float:
        """A gain that is so far above what to expect. Unlike `gain`, it holds for a few worlds."""
        logits = np.log([self.probabilities.get(each, 0) + 1e-9 for each in (other, move)])
        expected = self._prior.gains(logits[1] - logits[0])
        gain, doubt = self._prior.updated(expected, self._gaps(move, other))
        return float(gain + deviations * doubt)

    def ranked(self) -> list[MoveChance]:
        """A move that was dropped early is measured against the leader, in the worlds both met."""
        tried = self._chances
        leader = max(tried, key=lambda move: (len(tried[move]), tried[move].mean()))
        best, found = float(tried[leader].mean()), []
        for move in tried:
            gain, margin = self.gain(move, leader)
            figures = min(max(best + gain, 0.0), best), margin, self.probabilities.get(move, 0.0)
            found.append(MoveChance(move, *(round(each, 4) for each in figures)))
        return sorted(found, key=self._rank)

    def _rank(self, found: MoveChance) -> tuple[float, float, int, float]:
        # Many moves keep a sure win in hand; the one that gets on with it comes first.
        delay = self._lengths[found.move] if found.win_chance == 1 else 0
        return -found.win_chance, delay, -len(self._chances[found.move]), -found.probability

    def result(self) -> PositionAnalysis:
        return PositionAnalysis(self.game.actor or 0, tuple(self.ranked()), self.played)


def _loses_sure_win(game: Game, move: str, analyst: Analyst) -> bool:
    (after := game.copy()).play(move)
    if after.winner is not None:
        return False
    (winning,) = analyst.lookahead.winning_actions(states_of(after))
    return bool(after.active != game.active or winning == NO_ACTION)


def try_moves(
    analyst: Analyst, choices: dict[Decision, list[str]], worlds: int, rounds: int = 1
) -> None:
    """All in one batch. A move must have been tried in its decision's earlier worlds too."""
    if not choices:
        return
    choices = {decision: list(dict.fromkeys(moves)) for decision, moves in choices.items()}
    trials = [each.trial(moves, analyst.draw_seeds(worlds)) for each, moves in choices.items()]
    for decision, results in zip(choices, analyst.lookahead.try_plans(trials, rounds), strict=True):
        for move, chances, lengths in zip(choices[decision], *results, strict=True):
            decision.add_evidence(move, chances[:, 0], lengths)


def analyse_position(
    game: Game, analyst: Analyst, effort: float, played: str | None = None, judge: Any = None
) -> PositionAnalysis:
    """Tries every legal move; but offers are too many, so of those the network's favourites."""
    decision = Decision(game, analyst, played, judge)
    everything = decision.shortlist(None, _OFFERS_TRIED)
    try_moves(analyst, {decision: everything}, scaled(_SCREENING_WORLDS, effort))
    leaders = [*decision.musts, *(found.move for found in decision.ranked()[:_FINALISTS])]
    try_moves(analyst, {decision: leaders}, scaled(_FINAL_WORLDS, effort), MEASURING_ROUNDS)
    return decision.result()


def scaled(worlds: float, effort: float) -> int:
    return max(round(worlds * effort), 2)
