"""Whether `katan analyse` can be trusted: planted moves, calibration and time.

python benchmarks/analysis_quality.py [planted] [calibration] [--agent champion]

The agent plays every seat, four players under the default rules, and then analyses its own games.
"""

import argparse
import time
from collections import defaultdict
from typing import Any

import numpy as np

from katan_agents.analysis.chart import draw_chart
from katan_agents.analysis.decisions import Analyst, Decision
from katan_agents.analysis.games import decisions_by_seat, find_mistakes
from katan_agents.analysis.replay import Replay, whole_move
from katan_agents.registry import load_network
from katan_env import Game, GameBatch, Record
from katan_env.support.arrays import Array

PLANTED = 3  # in each game, all in one seat
LEAST_CHOICES = 3  # a random move among fewer is too often a good one
PLANTING_ODDS = 0.15
MOST_ROUNDS = 1000
POSITIONS, WORLDS = 4, 16  # for each game of the calibration
CHART_EFFORT = 0.1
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


def played_out_cost(
    analyst: Analyst, replay: Replay, index: int, better: str, worlds: int
) -> Array:
    """For each world, the wins lost by the move, with no estimate: games are played to the end."""
    moves, seeds = [better, replay.choice(index) or ""], analyst.draw_seeds(worlds)
    trial = Decision(replay.games[index], analyst).trial(moves, seeds)
    wins = analyst.lookahead.try_plans([trial], rounds=MOST_ROUNDS)[0].chances[:, :, 0]
    return np.asarray(wins[0] - wins[1])


def planted_moves(agent: Any, seeds: range, offers: int, effort: float, worlds: int) -> None:
    """Seats are analysed one by one, so only the one with the planted moves need be."""
    referee, seconds, tops, leading = Analyst(agent, 1), [], 0, 0
    costs: dict[str, list[tuple[float, Array]]] = defaultdict(list)
    for seed in seeds:
        game, planted = self_play(agent, seed, offers, victim := seed % 4)
        replay, analyst, began = Replay(Record.of(game)), Analyst(agent, 0), time.process_time()
        decisions = decisions_by_seat(replay, analyst, effort)[victim]
        mistakes, _ = find_mistakes(replay, decisions, analyst, effort)
        seconds.append(time.process_time() - began)
        tops += any(mistake.index in planted for mistake in mistakes[:1])
        leading += sum(mistake.index in planted for mistake in mistakes[:PLANTED])
        for mistake in mistakes[:1] if worlds else ():
            lost = played_out_cost(referee, replay, mistake.index, mistake.better, worlds)
            costs["planted" if mistake.index in planted else "its own"].append((mistake.cost, lost))
        listed = (
            f"{100 * m.cost:.1f}+-{100 * m.margin:.1f}{'*' * (m.index in planted)}"
            for m in mistakes
        )
        print(f"game {seed}, {len(planted)} planted (*), costs: {' '.join(listed)}", flush=True)
    print(f"A planted move heads its seat's list in {tops} of {len(seeds)} games.")
    print(f"{leading} planted moves are among their seat's first {PLANTED}.")
    print(
        f"{'The first of a list':22} count  mean cost listed  and played out, with a 95% interval"
    )
    for kind, pairs in sorted(costs.items()):
        said, lost = (np.array(column) for column in zip(*pairs, strict=True))
        margin = 1.96 * lost.std() / np.sqrt(lost.size)
        print(f"{kind:22} {len(pairs):5} {said.mean():17.1%} {lost.mean():8.1%} +- {margin:.1%}")
    print(f"CPU seconds a seat: {np.mean(seconds):.0f} on average, {max(seconds):.0f} at most.\n")


def drawn_decisions(agent: Any, games: int, offers: int) -> list[tuple[list[Any], int]]:
    """For each game, some of its positions with the move made there; and its winner."""
    batch = GameBatch(games, seed=10**6, restart=False, offers_per_turn=offers)
    random, winners, steps = np.random.default_rng(0), np.full(games, -1), 0
    drawn: list[list[Any]] = [[None] * POSITIONS for _ in range(games)]
    while (is_on := batch.actors >= 0).any():
        actions, steps = np.zeros(games, np.int64), steps + 1
        actions[is_on] = agent.act_batch(batch.observations[is_on], batch.action_masks[is_on])
        # In the end, each of a game's decisions is as likely as any other to hold a place.
        is_taken = is_on[:, None] & (random.random((games, POSITIONS)) < 1 / steps)
        for row, place in np.argwhere(is_taken):
            drawn[row][place] = (at := batch.game(row)), at.move_name(actions[row])
        batch.step(actions, where=is_on)
        winners[is_on] = batch.winners[is_on]
    return list(zip(drawn, winners.tolist(), strict=True))


def calibration(agent: Any, games: int, offers: int) -> None:
    analyst, moves, charts, waiting = Analyst(agent, 0), [], [], []
    for chosen, winner in drawn_decisions(agent, games, offers):
        trials = [
            Decision(at, analyst).trial([move], analyst.draw_seeds(WORLDS)) for at, move in chosen
        ]
        chances = [each.chances[0, :, 0].mean() for each in analyst.lookahead.try_plans(trials)]
        moves.append(
            [(chance, at.actor == winner) for (at, _), chance in zip(chosen, chances, strict=True)]
        )
        replays = (Replay(Record(at.position(), ())) for at, _ in chosen)
        chart = [draw_chart(each, analyst, CHART_EFFORT).win_chances[0] for each in replays]
        charts.append([(row[seat], seat == winner) for row in chart for seat in range(4)])
        if agent.judges_waiting:
            views = [(at, seat) for at, _ in chosen for seat in range(4) if seat != at.actor]
            said = (agent.analyse(at.observe(seat)).win_chances[0] for at, seat in views)
            waiting.append(
                [(it, seat == winner) for it, (_, seat) in zip(said, views, strict=True)]
            )
    if waiting:
        print_calibration("The network's forecast for a seat that waits", np.array(waiting))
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
    parser.add_argument("--first-seed", type=int, default=0, help="of the planted games")
    parser.add_argument("--worlds-played-out", type=int, default=100)
    parser.add_argument("--calibration-games", type=int, default=600)
    parser.add_argument("--offers-per-turn", type=int, default=3)
    parser.add_argument("--effort", type=float, default=1.0)
    chosen = parser.parse_args()
    agent = load_network(chosen.agent)
    if "planted" in chosen.parts:
        seeds = range(chosen.first_seed, chosen.first_seed + chosen.planted_games)
        planted_moves(agent, seeds, chosen.offers_per_turn, chosen.effort, chosen.worlds_played_out)
    if "calibration" in chosen.parts:
        calibration(agent, chosen.calibration_games, chosen.offers_per_turn)


if __name__ == "__main__":
    main()
