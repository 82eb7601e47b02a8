import gymnasium
import numpy as np
import pytest
from helpers import make_position
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import katan_agents
from katan_agents.sb3 import KatanVecEnv
from katan_env import Game, KatanError
from katan_env.observation import House, Own, tensors

QUICK = {"offers_per_turn": 0, "points_to_win": 4}


def step(games):
    return games.step(games.action_masks().argmax(axis=1))


def test_stock_maskable_ppo_learns_on_the_environment_as_written():
    model = MaskablePPO("MlpPolicy", gymnasium.make("katan_env:Katan-v1"), n_steps=64, n_epochs=1)
    before = model.policy.parameters_to_vector()
    assert not np.array_equal(model.learn(128).policy.parameters_to_vector(), before)


def test_the_native_vec_env_serves_maskable_ppo_and_its_evaluation():
    games = KatanVecEnv(8, opponents=katan_agents.load("greedy"), **QUICK)
    model = MaskablePPO("MlpPolicy", games, n_steps=64, n_epochs=1, seed=0).learn(512)
    assert {episode["r"] for episode in model.ep_info_buffer} <= {-1, 1}
    assert len(model.ep_info_buffer) >= 8
    assert evaluate_policy(model, games, 8, warn=False)[0] < 0


def test_the_native_vec_env_flags_truncation_with_the_last_observation():
    games, dones = KatanVecEnv(2, scaled=False, max_turns=2), [False]
    games.seed(0)
    games.reset()
    while not dones[0]:
        rows, _, dones, infos = games.step(
            np.stack(games.env_method("action_masks")).argmax(axis=1)
        )
    assert infos[0]["TimeLimit.truncated"]
    assert tensors(infos[0]["terminal_observation"]).own[Own.POINTS] >= 2
    assert tensors(rows[0]).own[Own.POINTS] == 0


def test_normalised_observations_reach_the_buffer_uncut():
    games = VecNormalize(KatanVecEnv(2, max_episode_steps=5))
    model = MaskablePPO("MlpPolicy", games, n_steps=32, n_epochs=1)
    stored = model.learn(64).rollout_buffer.observations
    assert stored.dtype == np.float32
    assert (stored != stored.round()).mean() > 0.2


def test_it_plays_the_games_of_sb3s_own_vec_env():
    ours = KatanVecEnv(2, **QUICK)
    theirs = make_vec_env("Katan-v1", 2, seed=4, env_kwargs=QUICK)
    ours.seed(4)
    assert np.array_equal(ours.reset(), theirs.reset())
    endings = 0
    while endings < 2:
        actions = ours.action_masks().argmax(axis=1)
        (*results, infos), (*expected, expected_infos) = ours.step(actions), theirs.step(actions)
        for info in (*infos, *expected_infos):
            info.pop("episode", None)
        np.testing.assert_equal((results, infos), (expected, list(expected_infos)))
        endings += results[2].sum()


def test_the_last_observation_is_scaled_like_the_others():
    games = KatanVecEnv(1, max_episode_steps=1)
    games.reset()
    (info,) = step(games)[3]
    assert games.observation_space.contains(info["terminal_observation"])
    assert info["TimeLimit.truncated"]


def test_opponents_are_set_for_the_chosen_games_through_wrappers():
    boards = set()

    def rival(seen):
        boards.add(tensors(seen).hexes[:, :6].tobytes())
        return seen["action_mask"].argmax()

    games = KatanVecEnv(3, scaled=False)
    rows = games.reset()
    VecNormalize(games).set_attr("opponents", [rival, None, rival], indices=[1])
    for _ in range(5):
        step(games)
    assert boards == {tensors(rows[1]).hexes[:, :6].tobytes()}
    assert games.get_attr("opponents") == [None, [rival, None, rival], None]
    with pytest.raises(KatanError, match="only opponents can be set"):
        games.set_attr("shaping", 0.1)
    with pytest.raises(KatanError, match="index must be"):
        games.set_attr("opponents", None, indices=[1, 3])
    assert games.get_attr("opponents", 1) == [[rival, None, rival]]


def test_sb3s_own_vec_env_reaches_the_opponents_through_its_wrappers():
    games, rival = make_vec_env("Katan-v1", 2), katan_agents.load("greedy")
    games.env_method("set_wrapper_attr", "opponents", rival, indices=[1])
    assert games.get_attr("opponents") == [None, rival]


def test_a_method_acts_on_the_chosen_games_only():
    games = KatanVecEnv(2, scaled=False, max_episode_steps=4)
    games.reset()
    for _ in range(3):
        step(games)
    before = games.get_attr("game", 1)[0].position()
    ((seen, info),) = games.env_method("reset", seed=7, indices=[0])
    first, second = games.get_attr("game")
    assert (second.position(), info["points"]) == (before, 0)
    assert first.position()["hexes"] == Game(seed=7).position()["hexes"]
    assert np.array_equal(seen, first.observe(0)["observation"])
    assert np.array_equal(games.env_method("action_masks", indices=1), games.action_masks()[1:])
    lengths = [
        info["episode"]["l"] for _ in range(4) for info in step(games)[3] if "episode" in info
    ]
    assert lengths == [4, 4]
    assert not games.has_attr("nothing")


def test_each_game_takes_its_own_position():
    games = KatanVecEnv(2, scaled=False, render_mode="rgb_array")
    games.set_options([{}, {"position": make_position({"hand": {"ore": 4}})}])
    assert tensors(games.reset()).own[:, Own.HAND.span].sum(axis=1).tolist() == [0, 4]
    assert games.render().size == 2 * games.get_attr("game")[0].image(0).size


def test_the_infos_hold_the_house_to_a_games_last_step():
    games, dones = KatanVecEnv(2, dice_deck=24, max_turns=1), [False]
    games.reset()
    while not any(dones):
        _, _, dones, infos = games.step(games.action_masks().argmax(axis=1))
        assert [info["house"][House.DICE_DECK] for info in infos] == [24, 24]
