"""Whether `katan analyse` can be trusted: planted moves, calibration and time.

python benchmarks/analysis_quality.py [planted] [calibration] [--agent champion]

The agent plays every seat, four players under the default rules, and then analyses its own games.
"""

import argparse
import time
from collections import defaultdict
from typing import Any

import numpy as np

from katan_agents.analysis.analyst import Analyst
from katan_agents.analysis.decisions import Decision
from katan_agents.analysis.drafts import whole_move
from katan_agents.analysis.entry import analyse
from katan_agents.analysis.games import Replay
from katan_agents.analysis.results import GameAnalysis
from katan_agents.lookahead.playouts import joined
from katan_agents.registry import load_network
from katan_env import Game, Record
from katan_env.internal.games import states_of
from katan_env.support.arrays import Array

PLANTED = 3  # in each game, all in one seat
LEAST_CHOICES = 3  # a random move among fewer is too often a good one
PLANTING_ODDS = 0.15
WORLDS_PLAYED_OUT, MOST_ROUNDS = 100, 1000
POSITIONS, WORLDS = 4, 16  # for each game of the calibration
BINS = np.array([0, 0.05, 0.15, 0.25, 0.4, 0.6, 0.8, 0.95])


def self_play(agent: Any, seed: int, offers: int, victim: int) -> tuple[Game, dict[int, str]]:
    """A game; and for each move that was drawn at random, by index, what the agent had chosen."""
    game, random = Game(seed=seed, offers_per_turn=offers), np.random.default_rng(seed)
    planted: dict[int, str] = {}
    while game.actor is not None:
        move = whole_move(game, agent.act(game.observe(game.actor)), agent.act)
        may_plant = game.actor == victim and len(planted) < PLANTED
        moves = game.legal_moves() if may_plant else []
        if len(moves) >= LEAST_CHOICES and random.random() < PLANTING_ODDS:
            planted[len(game.moves())] = move
            move = str(random.choice([other for other in moves if other != move]))
        game.play(move)
    return game, planted


def played_out_cost(analyst: Analyst, replay: Replay, index: int, better: str) -> Array:
    """For each world, the wins lost by the move, with no estimate: games are played to the end."""
    moves, seeds = [better, replay.choice(index) or ""], analyst.draw_seeds(WORLDS_PLAYED_OUT)
    trial = Decision(replay.games[index], analyst).trial(moves, seeds)
    wins = analyst.lookahead.try_plans([trial], rounds=MOST_ROUNDS)[0].chances[:, :, 0]
    return np.asarray(wins[0] - wins[1])


def planted_moves(agent: Any, games: int, offers: int, effort: float) -> None:
    analyst, seconds, tops, leading = Analyst(agent, 1), [], 0, 0
    costs: dict[str, list[tuple[float, Array]]] = defaultdict(list)
    for seed in range(games):
        game, planted = self_play(agent, seed, offers, victim := seed % 4)
        began = time.process_time()
        analysis = analyse(record := Record.of(game), agent, effort=effort)
        seconds.append(time.process_time() - began)
        assert isinstance(analysis, GameAnalysis)
        replay, mistakes = Replay(record), analysis.seats[victim].mistakes
        tops += any(mistake.index in planted for mistake in mistakes[:1])
        leading += sum(mistake.index in planted for mistake in mistakes[:PLANTED])
        for rank, mistake in enumerate(mistakes):
            if mistake.index in planted or rank < PLANTED:
                kind = "planted, listed" if mistake.index in planted else "its own, near the top"
                lost = played_out_cost(analyst, replay, mistake.index, mistake.better)
                costs[kind].append((mistake.cost, lost))
        for index in sorted(planted.keys() - {mistake.index for mistake in mistakes}):
            lost = played_out_cost(analyst, replay, index, planted[index])
            costs["planted, not listed"].append((0, lost))
        listed = (f"{100 * m.cost:.1f}{'*' * (m.index in planted)}" for m in mistakes)
        print(f"game {seed}, {len(planted)} planted (*), costs: {' '.join(listed)}", flush=True)
    print(f"A planted move heads its seat's list in {tops} of {games} games.")
    print(f"{leading} planted moves are among their seat's first {PLANTED}.")
    print(f"{'The moves':22} count  mean cost listed  and played out, with a 95% interval")
    for kind, pairs in sorted(costs.items()):
        said, lost = (np.array(column) for column in zip(*pairs, strict=True))
        margin = 1.96 * lost.std() / np.sqrt(lost.size)
        print(f"{kind:22} {len(pairs):5} {said.mean():17.1%} {lost.mean():8.1%} +- {margin:.1%}")
    print(f"CPU seconds a game: {np.mean(seconds):.0f} on average, {max(seconds):.0f} at most.\n")


def calibration(agent: Any, games: int, offers: int) -> None:
    analyst, random = Analyst(agent, 0), np.random.default_rng(0)
    moves, charts = [], []
    for seed in range(10**6, 10**6 + games):
        game, decisions = Game(seed=seed, offers_per_turn=offers), []
        while game.actor is not None:
            action = agent.act(seen := game.observe(game.actor))
            if seen["action_mask"].sum() > 1:
                decisions.append((game.copy(), game.move_name(action)))
            game.step(action)
        chosen = [decisions[i] for i in random.choice(len(decisions), POSITIONS, replace=False)]
        trials = [
            Decision(at, analyst).trial([move], analyst.draw_seeds(WORLDS)) for at, move in chosen
        ]
        chances = [each.chances[0, :, 0].mean() for each in analyst.lookahead.try_plans(trials)]
        moves.append(
            [
                (chance, at.actor == game.winner)
                for (at, _), chance in zip(chosen, chances, strict=True)
            ]
        )
        chart = analyst.table_chances(joined([states_of(at) for at, _ in chosen]))
        charts.append([(row[seat], seat == game.winner) for row in chart for seat in range(4)])
    print_calibration("The chance given to the move that was played", np.array(moves))
    print_calibration("The chart, for every seat", np.array(charts))


def print_calibration(title: str, pairs: Array) -> None:
    """`pairs` holds a forecast and a result, by game. Intervals resample whole games."""
    said, won = pairs[..., 0], pairs[..., 1]
    draws = np.random.default_rng(0).integers(len(pairs), size=(1000, len(pairs)))
    print(f"{title}\n  forecasts   said    won  95% interval")
    gap = 0.0
    for index in range(len(BINS)):
        if not (inside := np.digitize(said, BINS) == index + 1).any():
            continue
        wins, counts = (won * inside).sum(axis=1), inside.sum(axis=1)
        shares = wins[draws].sum(axis=1) / counts[draws].sum(axis=1).clip(1)
        low, high = np.quantile(shares, [0.025, 0.975])
        forecast, result = said[inside].mean(), won[inside].mean()
        gap += abs(forecast - result) * inside.mean()
        print(f"  {inside.sum():9} {forecast:6.1%} {result:6.1%}  {low:.1%} to {high:.1%}")
    brier, blind = ((said - won) ** 2).mean(), ((0.25 - won) ** 2).mean()
    print(f"Mean gap {gap:.1%}. Brier score {brier:.4f}; always saying 25% scores {blind:.4f}.\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["planted", "calibration"])
    parser.add_argument("--agent", default="champion")
    parser.add_argument("--planted-games", type=int, default=8)
    parser.add_argument("--calibration-games", type=int, default=600)
    parser.add_argument("--offers-per-turn", type=int, default=3)
    parser.add_argument("--effort", type=float, default=1.0)
    chosen = parser.parse_args()
    agent = load_network(chosen.agent)
    if "planted" in chosen.parts:
        planted_moves(agent, chosen.planted_games, chosen.offers_per_turn, chosen.effort)
    if "calibration" in chosen.parts:
        calibration(agent, chosen.calibration_games, chosen.offers_per_turn)


if __name__ == "__main__":
    main()
