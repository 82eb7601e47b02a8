"""Masked PPO in TorchRL, on `Katan-v1`. Needs the torchrl extra."""

import sys

import torch
from tensordict.nn import TensorDictModule
from torchrl.collectors import Collector
from torchrl.data import Binary
from torchrl.envs import DTypeCastTransform, GymEnv, default_info_dict_reader
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from katan_env import actions, observation

env = GymEnv("Katan-v1", categorical_action_encoding=True, offers_per_turn=0, points_to_win=5)
mask_spec = {"action_mask": Binary(actions.SIZE, dtype=torch.int8)}
env.set_info_dict_reader(default_info_dict_reader(["action_mask"], mask_spec))
# Gymnasium's masks are int8, and TorchRL's are bool.
env = env.append_transform(DTypeCastTransform(torch.int8, torch.bool, in_keys=["action_mask"]))
env.set_seed(0)

actor = ProbabilisticActor(
    TensorDictModule(MLP(observation.SIZE, actions.SIZE, 1, 128), "observation", "logits"),
    in_keys={"logits": "logits", "mask": "action_mask"},
    distribution_class=MaskedCategorical,
    return_log_prob=True,
)
critic = ValueOperator(MLP(observation.SIZE, 1, 1, 128))
advantage, ppo = GAE(gamma=0.999, lmbda=0.95, value_network=critic), ClipPPOLoss(actor, critic)
optimiser = torch.optim.Adam(ppo.parameters(), 3e-4)

frames = int(sys.argv[1]) if sys.argv[1:] else 25_600
for batch in Collector(env, actor, frames_per_batch=256, total_frames=frames):
    with torch.no_grad():
        advantage(batch)
    losses = ppo(batch)
    loss = losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    print(f"{batch['next', 'done'].sum()} games ended, loss {loss.item():.3f}")
