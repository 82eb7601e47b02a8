"""How often the 95% intervals of `evaluate` and `compare` hold the truth, in simulated studies.

python benchmarks/interval_coverage.py [TRIALS]
"""

import sys
from typing import Any, NamedTuple

import numpy as np
from tabulate import tabulate

from katan_agents.evaluation.intervals import difference_interval, mean_interval


class Side(NamedTuple):
    """A way of training, whose runs' true win rates have this mean and standard deviation."""

    seeds: int
    rate: float
    spread: float = 0.0


def play(random: np.random.Generator, sides: list[Side], games: int, alike: float) -> list:
    """Each side's wins, by run and board.

    A board favours every run or none, and in the share `alike` of games, runs have the same luck.
    """
    boards = games // 4
    favour, shared = random.uniform(0.4, 1.6, (boards, 1)), random.random((boards, 4))
    wins = []
    for seeds, rate, spread in sides:
        rates = random.normal(rate, spread, (seeds, 1, 1))
        own, is_own = random.random((2, seeds, boards, 4))
        wins.append((np.where(is_own < alike, shared, own) < rates * favour).sum(axis=2))
    return wins


def coverage(sides: list[Side], trials: int, games: int = 1000, alike: float = 0.3) -> float:
    """Of one side's mean, or of the difference of two."""
    random, held = np.random.default_rng(0), 0
    truth = sides[0].rate - sum(side.rate for side in sides[1:])
    interval: Any = mean_interval if len(sides) == 1 else difference_interval
    for _ in range(trials):
        low, high = interval(*play(random, sides, games, alike), np.full(games // 4, 4))
        held += low <= truth <= high
    return held / trials


def main(trials: int = 2000) -> None:
    spreads = [(0, 0), (0.01, 0.01), (0.05, 0.05), (0.05, 0.01), (0.01, 0.05)]
    counts = [(2, 2), (3, 3), (5, 5), (10, 10), (2, 3), (3, 5), (2, 10), (3, 10), (5, 10)]
    rows = []
    for n, m in counts:
        shares = [coverage([Side(n, 0.35, a), Side(m, 0.3, b)], trials) for a, b in spreads]
        rows.append([f"{n} and {m}", *shares])
    for title, others in (("and an agent", [Side(1, 0.3)]), ("alone", [])):
        for n in (2, 3, 5, 10):
            shares = [coverage([Side(n, 0.35, a), *others], trials) for a, _ in spreads[:3]]
            rows.append([f"{n} {title}", *shares])
    heads = ["Seeds", *(f"{100 * a:.0f} and {100 * b:.0f} points" for a, b in spreads)]
    print(tabulate(rows, heads, "pipe", floatfmt=".1%"), end="\n\n")
    pairs = [
        (0.3, 0.25, 0.7),
        (0.5, 0.25, 0),
        (0.3, 0.25, 0.95),
        (0.25, 0.25, 0.3),
        (0.05, 0.02, 0),
    ]
    rows = [
        [games, *(coverage([Side(1, a), Side(1, b)], trials, games, it) for a, b, it in pairs)]
        for games in (100, 1000)
    ]
    heads = ["Games of two agents", *(f"{a:.0%}, {b:.0%}, {it:.0%} alike" for a, b, it in pairs)]
    print(tabulate(rows, heads, "pipe", floatfmt=".1%"))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
