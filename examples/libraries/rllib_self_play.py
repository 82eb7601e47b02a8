"""Masked self-play in RLlib, with one policy in every seat. Needs the rllib extra."""

import sys
from typing import Any

from katan_agents.parallel.cluster import import_ray, without_dashboard

ray = import_ray(address="")  # first, since it sets what Ray reads on import: stay on this machine

# ruff: noqa: E402
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.env.wrappers.pettingzoo_env import PettingZooEnv
from ray.tune.registry import register_env
from torch import nn

import katan_env


class MaskedModule(TorchRLModule, ValueFunctionAPI):
    def setup(self) -> None:
        self.body = nn.Sequential(nn.Linear(katan_env.observation.SIZE, 256), nn.ReLU())
        self.policy, self.value = nn.Linear(256, katan_env.actions.SIZE), nn.Linear(256, 1)

    def _embed(self, batch: dict[str, Any]) -> Any:
        return self.body(batch[Columns.OBS]["observation"])

    def _forward(self, batch: dict[str, Any], **_: Any) -> dict[str, Any]:
        is_illegal = batch[Columns.OBS]["action_mask"] == 0
        return {
            Columns.ACTION_DIST_INPUTS: self.policy(self._embed(batch)).masked_fill(
                is_illegal, -1e9
            )
        }

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> Any:
        return self.value(self._embed(batch)).squeeze(-1)


def make_env(_: Any) -> PettingZooEnv:
    # RLlib's own check of the environment steps actions without regard to the mask.
    env = katan_env.env(scaled=True, offers_per_turn=0, points_to_win=6, on_illegal="replace")
    return PettingZooEnv(env)


if __name__ == "__main__":
    with without_dashboard():  # that process would ask the cloud providers' metadata addresses
        ray.init("local", include_dashboard=False)
    register_env("katan", make_env)
    algorithm = (
        PPOConfig()
        .environment("katan")
        .env_runners(num_env_runners=0, batch_mode="complete_episodes")
        .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
        .rl_module(rl_module_spec=RLModuleSpec(module_class=MaskedModule))
        .training(train_batch_size_per_learner=2000, minibatch_size=256, num_epochs=1, gamma=0.999)
        .build_algo()
    )
    for iteration in range(int(sys.argv[1]) if sys.argv[1:] else 20):
        result = algorithm.train()
        loss, length = (
            result["learners"]["shared"]["total_loss"],
            result["env_runners"]["episode_len_mean"],
        )
        print(f"iteration {iteration}: loss {loss:.3f}, {length:.0f} decisions a game")
    algorithm.stop()
    ray.shutdown()
