import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import katan_agents
from katan_env import IllegalMove, KatanError, SingleSeatEnv
from katan_env.observation import Player, tensors

QUICK = {"offers_per_turn": 0, "points_to_win": 4}


def first_legal(observation):
    return np.flatnonzero(observation["action_mask"])[0]


def finish(env, agent):
    seen, total = env.reset(seed=0)[0], 0
    while True:
        action = agent({"observation": seen, "action_mask": env.unwrapped.action_masks()})
        seen, reward, terminated, truncated, info = env.step(action)
        total += reward
        if terminated or truncated:
            return seen, total, terminated, info


@pytest.mark.parametrize("opponents", [None, "greedy"])
def test_gymnasiums_check_passes(opponents):
    opponents = opponents and katan_agents.load(opponents)
    check_env(
        gymnasium.make("katan_env:Katan-v1", on_illegal="replace", opponents=opponents).unwrapped
    )


def test_the_learner_is_paid_for_a_game_that_a_rival_ends():
    rivals = [None, katan_agents.load("greedy"), first_legal]
    env = gymnasium.make("Katan-v1", opponents=rivals, seat=1, offers_per_turn=0)
    seen, total, terminated, info = finish(env, lambda o: np.flatnonzero(o["action_mask"])[-1])
    assert (total, terminated, info["winner"], info["is_success"]) == (-1, True, 3, False)
    assert tensors(seen).players[:, Player.WINNER].tolist() == [0, 0, 1, 0]
    with pytest.raises(KatanError, match="reset"):
        env.step(0)


def test_a_winning_learner_is_paid_with_its_shaping():
    _, total, _, info = finish(
        SingleSeatEnv(shaping=0.5, scaled=False), katan_agents.load("greedy", seed=0)
    )
    assert (total, info["is_success"]) == (1 + 0.5 * info["points"], True)


def test_wrong_opponents_are_named():
    with pytest.raises(KatanError, match=r"katan_agents.load\('greedy'\)"):
        SingleSeatEnv(opponents="greedy")
    with pytest.raises(KatanError, match="need 3 opponents"):
        SingleSeatEnv(opponents=[None])
    with pytest.raises(IllegalMove, match="an opponent chose an illegal move"):
        finish(SingleSeatEnv(opponents=lambda observation: 373), first_legal)


def test_an_illegal_action_is_explained_and_changes_nothing():
    env = SingleSeatEnv()
    with pytest.raises(KatanError, match="reset"):
        env.step(0)
    env.reset(seed=0)
    before = env.game.position()
    with pytest.raises(IllegalMove, match=r"^action 181 \(end\) is illegal"):
        env.step(181)
    assert env.game.position() == before


def test_the_learner_sees_its_game_and_no_later_step_overwrites_that():
    env = SingleSeatEnv(seat=2, scaled=False, **QUICK)
    (seen, info), kept = env.reset(seed=5), []
    while True:
        game = env.game
        kept.append((seen, game.observe(2)["observation"]))
        if game.actor is None:
            break
        assert info["points"] == game.public_points(2)
        assert np.array_equal(info["action_mask"], game.observe(2)["action_mask"])
        seen, *_, info = env.step(info["action_mask"].argmax())
    assert (info["points"], info["winner"]) == (game.points(2), game.winner)
    assert all(np.array_equal(*pair) for pair in kept)


def test_gymnasiums_vector_wrappers_work():
    games = gymnasium.make_vec("Katan-v1", 4, on_illegal="replace", **QUICK)
    games = gymnasium.wrappers.vector.DictInfoToList(
        gymnasium.wrappers.vector.RecordEpisodeStatistics(games)
    )
    games.reset(seed=0)
    games.action_space.seed(0)
    infos = [info for _ in range(150) for info in games.step(games.action_space.sample())[4]]
    assert {info["episode"]["r"] for info in infos if "episode" in info} == {-1, 1}
    assert any(info["illegal_action"] for info in infos)


def test_a_seed_keeps_giving_the_same_games():
    games = gymnasium.make_vec("Katan-v1", 3, max_turns=12, shaping=1.0, scaled=False)
    games.reset(seed=0)
    returns = 0
    for _ in range(60):
        seen, rewards, *_ = games.step(games.action_masks().argmax(axis=1))
        returns += rewards
    assert (returns.tolist(), seen.sum(axis=1).tolist()) == ([4.0, 4.0, 4.0], [471, 470, 486])
