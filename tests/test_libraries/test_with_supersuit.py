import numpy as np
import pytest
from pettingzoo.test import parallel_api_test

import katan_env

supersuit = pytest.importorskip("supersuit", reason="the supersuit extra is not installed")
SIZE = katan_env.observation.SIZE


@pytest.mark.parametrize(
    ("name", "arguments", "shape"),
    [
        ("dtype_v0", [np.float64], (SIZE,)),
        ("flatten_v0", [], (SIZE,)),
        ("reshape_v0", [(3, SIZE // 3)], (3, SIZE // 3)),
        ("normalize_obs_v0", [-1, 1], (SIZE,)),
        ("frame_stack_v1", [3], (3 * SIZE,)),
        ("agent_indicator_v0", [], (SIZE + 4,)),
        ("pad_observations_v0", [], (SIZE,)),
        ("delay_observations_v0", [1], (SIZE,)),
        ("max_observation_v0", [2], (SIZE,)),
    ],
)
def test_an_observation_wrapper_keeps_the_masks_through_a_whole_game(name, arguments, shape):
    env = getattr(supersuit, name)(katan_env.parallel_env(max_turns=4), *arguments)
    seen = env.reset(seed=0)[0]["player_1"]
    assert seen.shape == shape
    assert env.observation_space("player_1").contains(seen)
    parallel_api_test(env, num_cycles=10_000)  # it samples from the masks
    assert env.unwrapped.game.turns == 4


def test_the_seats_of_several_games_make_one_vector_environment():
    games = supersuit.pettingzoo_env_to_vec_env_v1(katan_env.parallel_env(max_turns=1))
    games = supersuit.concat_vec_envs_v1(games, 2, base_class="gymnasium")
    (seen, infos), endings = games.reset(seed=0), 0
    for _ in range(100):
        seen, _, _, truncated, infos = games.step([info["action_mask"].argmax() for info in infos])
        endings += int(truncated.sum())
    assert seen.shape == (8, SIZE)
    assert endings >= 16


def test_a_stack_of_wrappers_plays_a_game_to_its_end():
    env = katan_env.parallel_env(players=3, offers_per_turn=0, points_to_win=5)
    env = supersuit.normalize_obs_v0(env, env_min=-1, env_max=1)
    env = supersuit.frame_stack_v1(supersuit.agent_indicator_v0(env), 2)
    observations, infos = env.reset(seed=0)
    for seat, agent in enumerate(env.agents):
        env.action_space(agent).seed(seat)
    while env.agents:
        actions = {it: env.action_space(it).sample(infos[it]["action_mask"]) for it in env.agents}
        observations, rewards, _, _, infos = env.step(actions)
    assert sorted(rewards.values()) == [-1, -1, 1]
    assert observations["player_0"].shape == (2 * (SIZE + 3),)
