"""Record games of an agent against itself, each on a board of its own.

python record_games.py champion-1 --games 1000 --seed 1 --out games
"""

import argparse

import katan_agents
import katan_env

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("agent")
parser.add_argument("--games", type=int, default=1000)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--out", default="games")
chosen = parser.parse_args()

agent = katan_agents.load(chosen.agent, seed=chosen.seed)
batch = katan_env.GameBatch(
    chosen.games, seed=chosen.seed, restart=False, record_to=chosen.out, offers_per_turn=0
)
actions = batch.random_actions()
while (is_live := batch.actors >= 0).any():
    actions[is_live] = agent.act_batch(batch.observations[is_live], batch.action_masks[is_live])
    batch.step(actions, is_live)
