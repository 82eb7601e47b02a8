import math

import numpy as np
import pytest

pytest.importorskip("tianshou", reason="the tianshou extra is not installed")


def test_the_tianshou_example_learns_from_whole_games_of_legal_moves(run_example):
    _, variables = run_example("tianshou_dqn.py", 1)
    assert np.sort(variables["games"].returns).tolist() == [[-1, 1]] * 4
    steps, _ = variables["buffer"].sample(0)
    assert steps.obs.mask[np.arange(len(steps)), steps.act].all()
    assert set(steps.obs.agent_id) == {"player_0", "player_1"}
    assert 0 < variables["loss"] < math.inf
