"""What a callback changes takes effect everywhere and is saved, or is refused."""

import numpy as np
import own_code
import pytest
import torch
from helpers import SHORT_RUN, logged
from stable_baselines3.common.callbacks import BaseCallback

import katan_agents
from katan_agents import TrainConfig
from katan_agents.algorithms import PPO
from katan_env import KatanError

BONUS = {"win": 0.0}


class Gated(own_code.Small):
    shared = 1.0

    def __init__(self):
        super().__init__()
        self.gate, self._weights, self.table = 0.0, {"a": 1}, np.ones(3)
        self.scale = torch.nn.Buffer(torch.ones(()), persistent=False)

    def forward(self, observations, action_masks):
        logits, values = super().forward(observations, action_masks)
        return logits * self.gate, values * self.shared

    def losses(self, output, truth):
        return {"gate": 0 * output.values + self.gate * self._weights["a"]}


class Weighted(PPO):
    weight = 1.0

    def loss(self, output, batch):
        return super().loss(output, batch) | {"weight": 0 * output.values + self.weight}


def with_bonus(step):
    return step.rewards * (1 + BONUS["win"])


def train(folder, change, **settings):
    def callback(found, _):
        change(found["self"])
        return True

    usual = {"network": Gated, "algorithm": Weighted, "steps": 600}
    config = TrainConfig(**SHORT_RUN | usual | settings)
    return katan_agents.train(folder, config, progress=False, callback=callback)


@pytest.mark.usefixtures("forks")
def test_plain_values_reach_every_process_the_checkpoint_and_a_resumed_run(tmp_path):
    def change(model):
        model.policy.gate, model.policy._weights["a"], model.algorithm.weight = (
            2.0,
            3,
            np.float32(4),
        )

    run = train(tmp_path, change, threads=2, pool_share=0.5, pool_every=1)
    katan_agents.resume(run, steps=1500, threads=1, progress=False)
    for row in logged(run):
        assert (float(row["train/gate"]), float(row["train/weight"])) == pytest.approx((6, 4))
    assert katan_agents.load(run).network.gate == 2


def test_a_change_of_weights_as_training_ends_is_in_the_checkpoint(tmp_path):
    class Pruning(BaseCallback):
        def _on_step(self):
            return True

        def _on_training_end(self):
            self.model.policy.policy.weight.data[:5] = 0

    config = TrainConfig(**SHORT_RUN | {"steps": 1500}, network=own_code.Small, averaging=1)
    run = katan_agents.train(tmp_path, config, progress=False, callback=Pruning())
    assert katan_agents.load(run).network.policy.weight.any(dim=1).sum() == 374 - 5


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda model: setattr(model, "learning_rate", 1e-9), "cannot set model.learning_rate"),
        (lambda model: setattr(model, "ent_coef", 0), "cannot set model.ent_coef"),
        (lambda model: model.policy.table.fill(2), "changed model.policy.table"),
        (lambda model: model.policy.scale.fill_(2), "changed model.policy.scale"),
        (lambda model: setattr(model.policy, "value", torch.nn.Linear(8, 1)), "model.policy.value"),
        (lambda model: setattr(Gated, "shared", 2.0), "a checkpoint cannot hold"),
    ],
)
def test_a_change_that_could_not_be_kept_is_refused(tmp_path, monkeypatch, change, reason):
    monkeypatch.setattr(Gated, "shared", 1.0)
    with pytest.raises(KatanError, match=reason):
        train(tmp_path, change)
    monkeypatch.setattr(Gated, "shared", 1.0)
    assert katan_agents.load(tmp_path / "latest").network.gate == 0


@pytest.mark.usefixtures("forks")
def test_a_change_of_a_global_needs_a_single_process(tmp_path, monkeypatch):
    monkeypatch.setitem(BONUS, "win", 0.0)

    def change(_):
        BONUS["win"] += 0.1

    assert logged(train(tmp_path / "one", change, reward=with_bonus, steps=1))
    with pytest.raises(KatanError, match=r"with_bonus reads.*threads=1"):
        train(tmp_path / "two", change, reward=with_bonus, threads=2)
