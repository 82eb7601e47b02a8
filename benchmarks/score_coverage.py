"""How often the benchmark's 95% intervals hold the truth, in simulated results.

python benchmarks/score_coverage.py [TRIALS]
"""

import sys
from typing import NamedTuple

import numpy as np
from tabulate import tabulate

from katan_agents import BenchmarkResult, ScenarioResult
from katan_agents.benchmarking import suite

WEAK = (0.005, 0.0, 0.01, 0.02, 0.05, 0.01)
GREEDY = (0.1, 0.03, 0.15, 0.2, 0.15, 0.25)
CHAMPION = (0.3, 0.3, 0.6, 0.55, 0.45, 0.55)


class Side(NamedTuple):
    """True win rates by scenario. A study's seeds lie around those with this relative spread."""

    rates: tuple[float, ...]
    seeds: int = 1
    spread: float = 0.0


def play(random: np.random.Generator, sides: list[Side], quick: bool) -> list[BenchmarkResult]:
    """A board favours every run or none, and in 30% of games all runs have the same luck.

    A seed is better or worse throughout, and has talents of its own in each scenario.
    """
    games, rows = suite.games(quick), [list[ScenarioResult]() for _ in sides]
    talents = [random.normal(1, side.spread, (side.seeds, 1, 1)) for side in sides]
    for at, (name, scenario) in enumerate(suite.SCENARIOS.items()):
        shape = games // scenario.players, scenario.players
        favour, shared = random.uniform(-0.6, 0.6, (shape[0], 1)), random.random(shape)
        for side, talent, own_rows in zip(sides, talents, rows, strict=True):
            rates = side.rates[at] * (talent + random.normal(0, side.spread, talent.shape))
            rates = rates + favour * np.minimum(rates, 1 - rates)
            own, is_own = random.random((2, side.seeds, *shape))
            wins = (np.where(is_own < 0.3, shared, own) < rates).sum(axis=2, dtype=np.uint8)
            digits = tuple(run.tobytes().decode() for run in wins + ord("0"))
            own_rows.append(ScenarioResult(name, games, digits))
    return [BenchmarkResult(suite.SUITE, quick, "", {}, each) for each in rows]


def coverage(sides: list[Side], trials: int, quick: bool) -> float:
    """Of one side's score, or of the difference of two."""
    random, held = np.random.default_rng(0), 0
    truth = np.mean(sides[0].rates) - sum(np.mean(side.rates) for side in sides[1:])
    for _ in range(trials):
        first, *others = play(random, sides, quick)
        low, high = (first.compare(*others) if others else first).interval or (1, 0)
        held += bool(low <= truth <= high)
    return held / trials


CASES = {
    "An agent that seldom wins": [Side(WEAK)],
    "One like greedy": [Side(GREEDY)],
    "One like a champion": [Side(CHAMPION)],
    "Three seeds that are alike": [Side(CHAMPION, 3)],
    "Three seeds that differ by 10%": [Side(CHAMPION, 3, 0.1)],
    "Two unlike agents, compared": [Side(CHAMPION), Side(GREEDY)],
    "Two equal agents, compared": [Side(CHAMPION), Side(CHAMPION)],
    "Three seeds against an agent": [Side(CHAMPION, 3, 0.1), Side(GREEDY)],
    "Three seeds against five": [Side(CHAMPION, 3, 0.1), Side(GREEDY, 5, 0.1)],
}


def main(trials: int = 2000) -> None:
    rows = [
        [case, *(coverage(sides, trials, quick) for quick in (False, True))]
        for case, sides in CASES.items()
    ]
    print(tabulate(rows, ["Case", "Full", "Quick"], "pipe", floatfmt=".1%"))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
