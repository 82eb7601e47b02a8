import numpy as np
import pytest

import katan_agents
from katan_env import Game, GameBatch, KatanError, observation
from katan_env.observation import Hex, scaled, tensors


def test_scaling_divides_each_value_by_its_highest():
    seen = Game(seed=0).observe(0)
    numbers = tensors(seen).hexes[:, Hex.NUMBER]
    assert np.allclose(tensors(scaled(seen)).hexes[:, Hex.NUMBER], numbers / 12)
    assert observation.space(scaled=True).contains(scaled(seen))
    assert (scaled(observation.HIGH) == 1).all()


def test_a_torch_tensor_is_scaled_to_the_same_values():
    import torch

    rows = GameBatch(3, seed=0).observations
    for given in (torch.tensor(rows), torch.tensor(rows).float()):
        assert scaled(given).dtype == torch.float32
        assert np.array_equal(scaled(given).numpy(), scaled(rows))
        assert np.array_equal(given.numpy(), rows)


def test_an_agent_refuses_a_scaled_observation_rather_than_cut_it():
    game, agent = Game(seed=0), katan_agents.load("greedy", seed=0)
    seen = game.observe(game.actor)
    assert seen["action_mask"][agent.act({**seen, "observation": seen["observation"] * 1.0})]
    with pytest.raises(KatanError, match="before scaling"):
        agent.act({**seen, "observation": scaled(seen)})
