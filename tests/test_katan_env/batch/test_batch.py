import pickle

import numpy as np
import pytest
from helpers import BOARD, game_with

import katan_env
from katan_env import Game, GameBatch, IllegalMove, KatanError

OUTPUTS = (
    "observations",
    "action_masks",
    "actors",
    "rewards",
    "terminated",
    "truncated",
    "winners",
)
QUICK = {"offers_per_turn": 0, "points_to_win": 4}


def outputs(batch):
    return [getattr(batch, name).tolist() for name in OUTPUTS]


def cities_pay(transition):
    return transition.rewards + transition.after.cities - transition.before.cities


@pytest.mark.parametrize(
    "options",
    [
        {**QUICK, "shaping": 0.1},
        {**QUICK, "players": 2, "skip_forced": False, "rules": "official"},
        {**QUICK, "players": 3, "reward": cities_pay},
        {"max_turns": 8},
    ],
    ids=["shaping", "forced moves asked", "own reward", "truncated"],
)
def test_a_batch_gives_the_results_of_the_aec_environment_game_after_game(options):
    batch, env = GameBatch(3, seed=1, **options), katan_env.env(**options)
    env.reset(seed=int(batch.seeds[1]))
    endings = 0
    while endings < 3:
        seen = env.last()[0]
        assert env.agent_selection == f"player_{batch.actors[1]}"
        assert np.array_equal(seen["observation"], batch.observations[1])
        assert np.array_equal(seen["action_mask"], batch.action_masks[1])
        actions = batch.random_actions()
        batch.step(actions)
        env.step(actions[1])
        assert list(env.rewards.values()) == batch.rewards[1].tolist()
        assert env.terminations["player_0"] == batch.terminated[1]
        assert env.truncations["player_0"] == batch.truncated[1]
        if batch.terminated[1] or batch.truncated[1]:
            assert batch.game(1, final=True).position() == env.game.position()
            assert np.array_equal(
                batch.observe(1, final=True)[1], env.observe("player_1")["observation"]
            )
            env.reset()
            endings += 1


@pytest.mark.parametrize(("games", "threads"), [(200, 2), (5, 3)])
def test_threads_play_the_same_games(games, threads):
    alone, shared = (GameBatch(games, seed=2, threads=count, **QUICK) for count in (1, threads))
    for _ in range(400):
        shared._crew._steps_alone = min(shared._crew._steps_alone, shared._crew._seconds_alone == 0)
        for batch in (alone, shared):
            batch.step(batch.random_actions())
    assert shared._crew._board[0] > 390  # the steps that were shared
    assert outputs(alone) == outputs(shared)


def test_random_actions_are_uniform_over_the_legal_ones():
    batch = GameBatch(1, seed=0)
    counts = np.bincount([batch.random_actions()[0] for _ in range(5400)])
    assert len(counts) == 54
    assert ((counts - 100) ** 2 / 100).sum() < 90.6  # the 99.9% point of chi squared


@pytest.mark.parametrize(
    ("actions", "reason"),
    [
        ([0, 181, 0], r"game 1: action 181 \(end\) is illegal: seat \d must place"),
        ([0, 0, 374], "game 2: an action must be from 0 to 373"),
        ([0, -1, 0], "game 1: an action must be from 0 to 373"),
        ([0, 0], r"shape \(3,\)"),
        ([0.0, 0.0, 0.0], "must be integers"),
        (None, "must be integers"),
    ],
)
def test_a_bad_action_changes_no_game(actions, reason):
    batch = GameBatch(3, seed=0)
    before = outputs(batch)
    with pytest.raises(KatanError, match=reason):
        batch.step(actions)
    assert outputs(batch) == before


@pytest.mark.parametrize(
    "reward", [lambda t: [1, 2], lambda t: t.rewards * np.nan, lambda t: 1 / 0]
)
def test_a_failing_reward_function_changes_no_game(reward):
    batch = GameBatch(3, seed=0, reward=reward)
    before = outputs(batch), batch.game(0).position()
    with pytest.raises((KatanError, ZeroDivisionError)):
        batch.step([0, 0, 0])
    assert (outputs(batch), batch.game(0).position()) == before


def test_a_reward_function_sees_how_a_game_ended_not_its_successor():
    winner = game_with({"settlements": [0, 2], "hand": {"grain": 2, "ore": 3}}, points_to_win=3)
    batch = GameBatch([winner], reward=cities_pay)
    batch.step([54])
    assert batch.rewards.tolist() == [[2, -1, -1, -1]]
    assert batch.game(0).phase == "setup"


def test_where_steps_only_some_games():
    batch = GameBatch(2, seed=0)
    batch.step([0, 999], where=np.array([True, False]))
    assert [batch.game(index).phase for index in range(2)] == ["setup-road", "setup"]
    with pytest.raises(IllegalMove):
        batch.step([0, 0], where=np.array([True, False]))


def test_given_games_keep_their_own_options_and_board_across_restarts():
    batch = GameBatch([Game(2, board=BOARD, seed=0), Game(3, "official", seed=0)], max_decisions=5)
    first_board = batch.game(1).position()["hexes"]
    for _ in range(7):
        batch.step(batch.random_actions())
    small, large = batch.game(0).position(), batch.game(1).position()
    assert (len(small["players"]), small["hexes"]) == (2, BOARD["hexes"])
    assert (large["rules"], batch.rewards.shape) == ("official", (2, 3))
    assert large["hexes"] != first_board


def test_without_restart_a_finished_game_stays_finished():
    batch, wins = GameBatch(8, seed=0, restart=False, **QUICK), 0
    while (batch.actors >= 0).any():
        batch.step(batch.random_actions())
        wins += batch.terminated.sum()
    assert (wins, batch.action_masks.any()) == (8, False)
    assert all(batch.game(index).winner is not None for index in range(8))


def test_observations_can_be_switched_off_and_still_be_asked_for():
    blind, seeing = GameBatch(4, seed=0, observations=False), GameBatch(4, seed=0)
    assert np.array_equal(blind.observe(blind.actors), seeing.observations)
    with pytest.raises(KatanError, match="observations=False"):
        blind.observations  # noqa: B018
    with pytest.raises(KatanError, match="seats must be"):
        blind.observe(4)


def test_a_batch_pickles():
    batch = GameBatch(16, seed=0, threads=2, **QUICK)
    twin = pickle.loads(pickle.dumps(batch))
    for _ in range(200):
        for each in (batch, twin):
            each.step(each.random_actions())
    assert outputs(twin) == outputs(batch)
