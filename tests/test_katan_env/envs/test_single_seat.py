import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import katan_agents
from katan_env import IllegalMove, KatanError, SingleSeatEnv
from katan_env.observation import Player, tensors

pytestmark = pytest.mark.filterwarnings("ignore:.*Katan-v0 is out of date")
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
        gymnasium.make("katan_env:Katan-v0", on_illegal="replace", opponents=opponents).unwrapped
    )


def test_the_learner_is_paid_for_a_game_that_a_rival_ends():
    rivals = [None, katan_agents.load("greedy"), first_legal]
    env = gymnasium.make("Katan-v0", opponents=rivals, seat=1, offers_per_turn=0)
    seen, total, terminated, info = finish(env, lambda o: np.flatnonzero(o["action_mask"])[-1])
    assert (total, terminated, info["winner"], info["is_success"]) == (-1, True, 3, False)
    assert tensors(seen).players[:, Player.WINNER].tolist() == [0, 0, 1, 0]
    with pytest.raises(KatanError, match="reset"):
        env.step(0)


def test_a_winning_learner_is_paid_with_its_shaping():
    _, total, _, info = finish(SingleSeatEnv(shaping=0.5), katan_agents.load("greedy", seed=0))
    assert (total, info["is_success"]) == (1 + 0.5 * info["points"], True)


def test_wrong_opponents_are_named():
    with pytest.raises(KatanError, match=r"katan_agents.load\('greedy'\)"):
        SingleSeatEnv(opponents="greedy")
    with pytest.raises(KatanError, match="need 3 opponents"):
        SingleSeatEnv(opponents=[None])
    with pytest.raises(IllegalMove, match="an opponent chose an illegal move"):
        finish(SingleSeatEnv(opponents=lambda observation: 373), first_legal)


@pytest.mark.parametrize(
    "options", [{**QUICK, "shaping": 0.5}, {"max_turns": 6}], ids=["won", "truncated"]
)
def test_the_vector_environment_plays_as_single_ones_do(options):
    many = gymnasium.make_vec("Katan-v0", 3, opponents=first_legal, seat=2, **options)
    assert type(many).__name__ == "SingleSeatVectorEnv"
    one = SingleSeatEnv(opponents=first_legal, seat=2, **options)
    rows, _ = many.reset(seed=5)
    seen, _ = one.reset(seed=int(many._batch.seeds[1]))
    endings = 0
    while endings < 3:
        assert np.array_equal(rows[1], seen)
        actions, earlier = many.action_masks().argmax(axis=1), rows
        rows, rewards, terminated, truncated, infos = many.step(actions)
        seen, *result, info = one.step(actions[1])
        assert [rewards[1], terminated[1], truncated[1]] == result
        assert not np.shares_memory(rows, earlier)
        if any(result[1:]):
            assert np.array_equal(infos["final_obs"][1], seen)
            assert {key: infos["final_info"][key][1] for key in info} == info
            seen, endings = one.reset()[0], endings + 1
    assert many.observation_space.contains(rows)


def test_gymnasiums_vector_wrappers_work():
    games = gymnasium.make_vec("Katan-v0", 4, on_illegal="replace", **QUICK)
    games = gymnasium.wrappers.vector.DictInfoToList(
        gymnasium.wrappers.vector.RecordEpisodeStatistics(games)
    )
    games.reset(seed=0)
    games.action_space.seed(0)
    infos = [info for _ in range(150) for info in games.step(games.action_space.sample())[4]]
    assert {info["episode"]["r"] for info in infos if "episode" in info} == {-1, 1}
    assert any(info["illegal_action"] for info in infos)


def test_a_seed_gives_the_games_that_it_gave_in_the_first_release():
    games, returns = gymnasium.make_vec("Katan-v0", 3, max_turns=12, shaping=1.0), 0
    games.reset(seed=0)
    for _ in range(60):
        seen, rewards, *_ = games.step(games.action_masks().argmax(axis=1))
        returns += rewards
    assert (returns.tolist(), seen.sum(axis=1).tolist()) == ([4.0, 4.0, 4.0], [458, 488, 462])
