"""Masked DQN in Tianshou, against a random player. Needs the tianshou extra."""

import sys

from tianshou.algorithm import DQN, MARLRandomDiscreteMaskedOffPolicyAlgorithm
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.multiagent.marl import MultiAgentOffPolicyAlgorithm
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, CollectStats, VectorReplayBuffer
from tianshou.env import DummyVectorEnv, PettingZooEnv
from tianshou.utils.net.common import Net
from tianshou.utils.torch_utils import policy_within_training_step

import katan_env


def make_env() -> PettingZooEnv:
    return PettingZooEnv(katan_env.env(players=2, scaled=True, offers_per_turn=0, points_to_win=4))


env = make_env()
network = Net(
    state_shape=katan_env.observation.SIZE, action_shape=katan_env.actions.SIZE, hidden_sizes=[128]
)
policy = DiscreteQLearningPolicy(model=network, action_space=env.action_space, eps_training=0.3)
learner = DQN(policy=policy, optim=AdamOptimizerFactory(lr=3e-4), n_step_return_horizon=5)
rival = MARLRandomDiscreteMaskedOffPolicyAlgorithm(env.action_space)
table = MultiAgentOffPolicyAlgorithm(algorithms=[learner, rival], env=env)

buffer = VectorReplayBuffer(10_000, 4)
envs = DummyVectorEnv([make_env] * 4)
collector = Collector[CollectStats](table, envs, buffer, exploration_noise=True)
for _ in range(int(sys.argv[1]) if sys.argv[1:] else 100):
    with policy_within_training_step(table.policy):
        games = collector.collect(n_episode=4, reset_before_collect=True)
        loss = table.update(buffer, 256).get_loss_stats_dict()["player_0/loss"]
    print(f"returns {games.returns[:, 0].tolist()}, loss {loss:.3f}")
