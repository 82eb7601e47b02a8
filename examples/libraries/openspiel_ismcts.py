"""OpenSpiel's information-set search against a random player. Needs the openspiel extra."""

import sys

import numpy as np
import pyspiel
from open_spiel.python.algorithms.ismcts import ISMCTSBot
from open_spiel.python.algorithms.mcts import RandomRolloutEvaluator
from open_spiel.python.bots.uniform_random import UniformRandomBot

import katan_env.openspiel  # noqa: F401  (registers the game)

simulations, random = int(sys.argv[1]) if sys.argv[1:] else 100, np.random.RandomState(0)
game = pyspiel.load_game("python_katan", {"players": 2, "points_to_win": 3, "offers_per_turn": 0})
evaluator = RandomRolloutEvaluator(random_state=random)
searcher = ISMCTSBot(game, evaluator, 1.0, simulations, random_state=random)
state, bots = game.new_initial_state(), [searcher, UniformRandomBot(1, random)]
while not state.is_terminal():
    if state.is_chance_node():
        outcomes, odds = zip(*state.chance_outcomes(), strict=True)
        state.apply_action(random.choice(outcomes, p=odds))
    else:
        state.apply_action(bots[state.current_player()].step(state))
print(state, f"returns {state.returns()}", sep="\n")
