"""The gradient of a memory is that of backpropagation through time, and it reaches far back."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

import own_code  # noqa: E402
from rollouts import collect, fresh  # noqa: E402

from katan_agents import TrainConfig  # noqa: E402
from katan_agents.algorithms import PPO, Algorithm  # noqa: E402
from katan_agents.networks import rows as packed  # noqa: E402
from katan_agents.parallel.shared_memory import ProcessGroup  # noqa: E402
from katan_agents.training.learner import Learner, Update  # noqa: E402
from katan_agents.training.preparation import with_defaults  # noqa: E402


class Valuing(Algorithm):
    def loss(self, output, batch):
        return {"square": output.values.square()}


class Holding(own_code.Recalling):
    def __init__(self):
        super().__init__()
        self.cell.bias_hh.data[16:32] = 3  # it forgets slowly, so that far steps matter


@pytest.mark.parametrize("minibatches", [1, 5])
def test_the_minibatches_add_up_to_the_gradient_of_the_unrolled_network(minibatches, monkeypatch):
    played = collect([fresh(Holding)], 3, rollout_steps=200, keep_share=0.7)
    (policy,), (samples,), config = (
        played.worker.policies,
        played.samples,
        played.worker._task.config,
    )
    learner, found = (
        Learner(config, policy, Valuing(), {"square": "Valuing.loss"}, ProcessGroup()),
        [],
    )
    monkeypatch.setattr(learner, "_step", lambda _: found.append(learner._gradient + 0) or found[0])
    learner.learn(samples, Update(minibatches, 0.0, 0.0, False), np.random.default_rng(0))

    columns, loss = samples.decisions.columns, 0
    memory = torch.tensor(columns["memory"][samples.sequences[:, 0]])
    for step, weights in zip(samples.sequences.T, torch.tensor(samples.weights.T), strict=True):
        rows = torch.tensor(columns["rows"][step])
        output = policy.network(packed.observations_in(rows), packed.masks_in(rows), memory=memory)
        memory, loss = output.memory, loss + weights @ output.values.square()
    wanted = torch.autograd.grad(loss, list(policy.network.parameters()))
    assert np.count_nonzero(samples.weights, axis=1).max() > 40
    torch.testing.assert_close(
        sum(found), torch.cat([*map(torch.ravel, wanted)]), rtol=1e-3, atol=1e-3
    )


def test_by_default_a_seats_rollout_and_its_gradient_span_twice_30_decisions():
    policy = collect([fresh(Holding)], 1, rollout_steps=8).worker.policies[0]
    config = with_defaults(TrainConfig(), policy, PPO)
    assert min(config.memory_steps, config.rollout_steps // 4) >= 60
