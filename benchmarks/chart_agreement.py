"""Whether the replay chart agrees with the table of moves, in the last two rounds of games.

python benchmarks/chart_agreement.py [--games 17] [--agent champion]

The agent plays all four seats. The chart knows every card, and the table only what the deciding
seat can see. So the chart is also drawn for deals that fit what the seat can see, and averaged.
"""

import argparse
import time
from typing import Any, NamedTuple

import numpy as np

from katan_agents import analyse
from katan_agents.analysis.decisions import Analyst, Decision
from katan_agents.analysis.replay import whole_move
from katan_agents.registry import load_network
from katan_agents.web.review import Review
from katan_env import Game, Record
from katan_env.support.arrays import Array

POSITIONS, LAST_TURNS = 12, 8  # of each game
WORLDS = 512  # as for the table's leading moves
DEALS, EFFORT_FOR_A_DEAL = 12, 0.01
FAR = 0.1


class Position(NamedTuple):
    """Chances of the seat that decides, and the variances of their sampling."""

    chart: float
    table: float
    table_variance: float
    dealt: float
    dealt_variance: float
    has_won: bool


def self_play(agent: Any, seed: int) -> Record:
    game = Game(seed=seed, offers_per_turn=3)
    while game.actor is not None:
        game.play(whole_move(game, agent.act(game.observe(game.actor)), agent.act))
    return Record.of(game)


def table_chances(game: Game, analyst: Analyst) -> Array:
    """In each world, after the network's favourite move, or after a sure win that it misses."""
    decision = Decision(game, analyst)
    trial = decision.trial(decision.musts[-1:], analyst.draw_seeds(WORLDS))
    return np.asarray(analyst.lookahead.try_plans([trial])[0].chances[0, :, 0])


def dealt_chances(game: Game, agent: Any) -> Array:
    """In each deal, the chart's figure. The seat that decides is seat 0 there."""
    chances, seen = [], game.observe(game.actor or 0)
    for seed in range(DEALS):
        deal = Game.from_observation(seen, seed=seed)
        deal.play(whole_move(deal, agent.act(deal.observe(0)), agent.act))
        found: Any = analyse(Record.of(deal), agent, effort=EFFORT_FOR_A_DEAL, seed=seed)
        chances.append(found.win_chances[0][0])
    return np.array(chances)


def measure_game(name: str, seed: int) -> tuple[list[Position], float]:
    """Also returns the CPU seconds that the chart took."""
    record = self_play(agent := load_network(name), seed)
    began = time.process_time()
    chart = Review(record, "", name).overview()["chances"]
    seconds = time.process_time() - began
    *games, end = (game.copy() for game in record.replay())
    late = [index for index, game in enumerate(games) if game.turns > end.turns - LAST_TURNS]
    positions, analyst = [], Analyst(agent, seed)
    for index in np.random.default_rng(seed).permutation(late)[:POSITIONS]:
        game = games[index]
        samples = table_chances(game, analyst), dealt_chances(game, agent)
        table, dealt = ((each.mean(), each.var(ddof=1) / len(each)) for each in samples)
        positions.append(
            Position(chart[index][game.actor], *table, *dealt, game.actor == end.winner)
        )
    return positions, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agent", default="champion")
    parser.add_argument("--games", type=int, default=17)
    chosen = parser.parse_args()
    games = [measure_game(chosen.agent, 3000 + number) for number in range(chosen.games)]
    positions = [position for found, _ in games for position in found]
    chart, table, table_variance, dealt, dealt_variance, has_won = np.transpose(positions)
    print(f"{len(positions)} positions. The gap between the table and the chart:")
    for title, gaps in (("in the seat's deals", dealt - table), ("with true cards", chart - table)):
        gaps = abs(gaps)
        print(
            f"  {title}: mean {gaps.mean():.1%}, largest {gaps.max():.1%}, "
            f"over {FAR:.0%} in {(gaps > FAR).sum()}"
        )
    margins = 1.96 * np.sqrt(table_variance + dealt_variance)
    print(
        f"In the seat's deals, {(abs(dealt - table) <= margins).mean():.0%} are within their "
        f"95% margin, which is {margins.mean():.1%} on average."
    )
    for title, said in (("chart", chart), ("table", table)):
        print(f"Brier score of the {title}: {((said - has_won) ** 2).mean():.3f}")
    print(f"CPU seconds for a chart: {np.median([seconds for _, seconds in games]):.1f}")


if __name__ == "__main__":
    main()
