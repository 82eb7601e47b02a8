import pytest

import katan_env

envs = pytest.importorskip("torchrl.envs", reason="the torchrl extra is not installed")
pytestmark = pytest.mark.filterwarnings("ignore:PettingZoo in TorchRL is tested")


def test_the_torchrl_example_collects_legal_moves_across_games(run_example):
    _, variables = run_example("torchrl_ppo.py", 256)
    batch = variables["batch"]
    assert batch["action_mask"].gather(1, batch["action"][:, None]).all()
    assert batch["next", "action_mask"].any(dim=1).all()
    assert batch["next", "reward"][batch["next", "done"]].abs().tolist()[:1] == [1]
    assert variables["loss"].isfinite()


def test_gym_env_builds_and_keeps_to_its_specs():
    env = envs.GymEnv("Katan-v1", categorical_action_encoding=True, on_illegal="replace")
    envs.check_env_specs(env)
    assert env.rollout(5)["observation"].shape == (5, katan_env.observation.SIZE)


@pytest.mark.parametrize("make", [katan_env.env, katan_env.parallel_env])
def test_the_pettingzoo_wrapper_plays_a_game_by_its_masks(make):
    game = make(players=2, offers_per_turn=0, points_to_win=3)
    env = envs.PettingZooWrapper(game, use_mask=True, categorical_actions=True, seed=0)
    last = env.rollout(3000)[-1]["next"]
    rewards = [reward for group in env.group_map for reward in last[group, "reward"].flatten()]
    assert rewards == [1 if seat == game.game.winner else -1 for seat in range(2)]
    assert last["terminated"].item()
