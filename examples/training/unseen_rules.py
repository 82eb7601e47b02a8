"""Win rates under prices and decks that a run has never met.

python unseen_rules.py MIXED_RUN OTHER_AGENT [--games 100]
"""

import argparse

import numpy as np

import katan_agents

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("agents", nargs=2, help="a run with held_out above 0, and an agent to compare")
parser.add_argument("--games", type=int, default=100, help="under each of 20 rule sets")
chosen = parser.parse_args()

rates = []
for index, rules in enumerate(katan_agents.held_out_rules(chosen.agents[0], 20)):
    board = katan_agents.evaluate(
        chosen.agents, "greedy", chosen.games, seed=2026 + index, offers_per_turn=0, **rules
    )
    rates.append([score.win_rate for score in board.scores])

# A rule set is the unit, so an interval covers the choice of rules as well as the games' luck.
mixed, other = np.transpose(rates)
for name, shares in (*zip(chosen.agents, (mixed, other), strict=True), ("gap", mixed - other)):
    mean, reach = shares.mean(), 2.093 * shares.std(ddof=1) / np.sqrt(20)  # Student's t
    print(f"{name}: {mean:.1%}, 95% interval {mean - reach:.1%} to {mean + reach:.1%}")
