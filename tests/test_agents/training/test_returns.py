"""Returns by game and seat, luck, and the choice of decisions to learn from."""

from itertools import pairwise

import numpy as np
import own_code
import pytest
from rollouts import collect, fresh, novice

from katan_agents import chain_advantages
from katan_agents.registry import find_trained
from katan_agents.returns import NO_DECISION, Steps, chain, lambda_returns, until_next
from katan_agents.training import collector
from katan_agents.training.samples import select
from katan_env import KatanError, observation
from katan_env.observation import Player


def one_game(actors, values, rewards, ending="terminated", **settings):
    """`rewards` maps a step to what it pays the three seats."""
    paid, ends = np.zeros((len(actors), 1, 3)), {}
    for step, each in rewards.items():
        paid[step, 0] = each
    for name in ("terminated", "truncated"):
        ends[name] = (np.arange(len(actors))[:, None] == len(actors) - 1) & (ending == name)
    found = chain_advantages(np.c_[actors], np.c_[values], paid, **ends, **settings)
    return [array[:, 0].tolist() for array in found]


def test_when_one_seat_wins_the_others_get_their_own_returns():
    _, returns, is_known = one_game([0, 1, 2, 0, 0, 1, 2], [0] * 7, {6: (-1, -2, 1)}, gae_lambda=1)
    assert (returns, all(is_known)) == ([-1, -2, 1, -1, -1, -2, 1], True)


def test_a_decision_looks_to_the_same_seats_next_one_and_not_the_next_row():
    values = [0.1, 0.3, 0.4, 0.8]
    advantages, returns, _ = one_game([0, 1, 0, 1], values, {3: (0, 1, 0)}, gae_lambda=0.5)
    assert returns == pytest.approx([0.2, 0.9, 0, 1])
    assert advantages == pytest.approx([0.1, 0.6, -0.4, 0.2])


def test_a_reward_in_a_rivals_step_goes_to_the_seats_last_decision_before_it():
    rewards = {1: (5, 0, 0), 2: (0, 7, 0), 3: (2, 0, 0)}
    _, returns, _ = one_game([0, 1, 0, 1], [0] * 4, rewards, gae_lambda=1, gamma=0.5)
    assert returns == [5 + 0.5 * 2, 7, 2, 0]


@pytest.mark.parametrize("ending", ["truncated", "rollout over"])
def test_an_unfinished_game_is_valued_by_each_seats_last_estimate(ending):
    _, returns, is_known = one_game([0, 1, 0, 1], [0, 0, 0.4, 0.8], {}, ending, gae_lambda=1)
    assert is_known == [True, True, False, False]
    assert returns[:2] == pytest.approx([0.4, 0.8])


def test_returns_do_not_cross_games_and_list_the_seats_clockwise_from_the_decider():
    ended = np.c_[[False, True, True]]
    steps = Steps(np.c_[[0, NO_DECISION, 1]], np.c_[[0, 1, 2]], ended, ended & False, np.array([3]))
    rewards = np.zeros((3, 1, 4), np.float32)
    rewards[1:, 0, :3] = (1, 2, 3), (4, 5, 6)
    paid = until_next(steps, chains := chain(steps, 2), rewards, 4)
    returns = lambda_returns(chains.next, chains.terminated, paid, np.zeros((2, 4)), 1.0, 1.0)
    assert returns.tolist() == [[1, 2, 3, 0], [6, 4, 5, 0]]


@pytest.mark.parametrize(
    ("actors", "reason"), [([0, 3], "seats from 0 to 2"), ([0.0, 1.0], "actors must be")]
)
def test_wrong_arrays_are_refused(actors, reason):
    with pytest.raises(KatanError, match=reason):
        one_game(actors, [0, 0], {})


def champions_rollout(monkeypatch, games, **settings):
    """Also what happened at each step, before it was put down to decisions."""
    seen, play = [], collector.Collector._play

    def spy(self):
        steps, outcomes = play(self)
        luck = outcomes.luck if outcomes.luck is None else outcomes.luck.copy()
        seen.extend([steps, outcomes._replace(luck=luck)])
        return steps, outcomes

    monkeypatch.setattr(collector.Collector, "_play", spy)
    return collect([find_trained("champion-1")], games, offers_per_turn=0, **settings), *seen


def test_luck_is_nothing_on_average_and_taking_it_out_leaves_less_noise(monkeypatch):
    played, _, outcomes = champions_rollout(monkeypatch, 48, rollout_steps=512)
    luck = outcomes.luck.sum(axis=2).reshape(-1, outcomes.luck.shape[3])
    assert (np.abs(luck.sum(axis=0)) < 4 * np.sqrt(np.square(luck).sum(axis=0))).all()
    rollout, columns = played.rollout, played.samples[0].decisions.columns
    noisy, calm = (
        (rollout.lambda_returns(paid, rollout.values, 0.7) - rollout.values)[~rollout.truncated]
        for paid in (rollout.rewards, rollout.rewards - rollout.luck)
    )
    assert calm.var() < 0.8 * noisy.var()
    assert abs(calm.mean()) < 0.003  # its values count only the points that are still to be paid
    assert columns["target/wins"].sum(axis=1) == pytest.approx(1, abs=1e-3)


def test_a_users_reward_is_credited_to_the_seat_that_it_names(monkeypatch):
    reward = own_code.seat_0_is_paid_for_seat_1s_moves
    played, steps, outcomes = champions_rollout(
        monkeypatch, 1, reward=reward, players=2, rollout_steps=60
    )
    actors, rollout = steps.actors[:, 0], played.rollout
    times = np.flatnonzero(np.diff(outcomes.counts[:, 0], prepend=0))
    paid = [np.sum(actors[a:b] == 1) for a, b in pairwise(times[actors[times] == 0])]
    assert rollout.rewards[actors[times] == 0][:-1].tolist() == paid
    assert sum(paid) > 10
    assert not rollout.rewards[actors[times] == 1].any()


def test_gamma_discounts_from_one_decision_of_a_seat_to_its_next(monkeypatch):
    settings = {"players": 2, "value_lambda": 1.0, "point_reward": 0, "subtract_luck": False}
    played, _, _ = champions_rollout(
        monkeypatch, 1, gamma=0.9, points_to_win=4, rollout_steps=200, **settings
    )
    rollout, columns = played.rollout, played.samples[0].decisions.columns
    own = np.flatnonzero(rollout.episodes == rollout.episodes[rollout.rewards.argmax()])
    assert columns["target/returns"][own] == pytest.approx(0.9 ** np.arange(len(own))[::-1], 1e-4)
    assert columns["target/wins"][own, 0] == pytest.approx(1)  # a chance is never discounted


@pytest.mark.parametrize("start", [novice(2, 64, 32), fresh(own_code.Small)], ids=["ours", "own"])
def test_every_network_is_paid_for_its_win_and_for_points_as_they_come(start):
    rollout = collect([start], 8, players=2, points_to_win=3, rollout_steps=300).rollout
    points = observation.tensors(rollout.observations).players[:, 0, Player.PUBLIC_POINTS]
    goes_on = rollout.next >= 0
    gained = (points[rollout.next] - points)[goes_on]
    assert rollout.rewards[goes_on] == pytest.approx(0.03 * gained, abs=1e-6)
    assert gained.any()
    assert set(rollout.rewards[rollout.terminated].round().tolist()) == {0, 1}
    assert (rollout.episodes[rollout.next] == rollout.episodes)[goes_on].all()
    assert (goes_on.astype(int) + rollout.terminated + rollout.truncated == 1).all()


def test_the_decisions_kept_are_the_telling_ones_and_their_weights_undo_the_choice():
    random = np.random.default_rng(0)
    interest, other = np.abs(random.normal(size=100_000)), random.exponential(0.5, 100_000)
    kept, weights = select(interest, 0.25, random)
    assert len(kept) == pytest.approx(25_000, rel=0.03)
    assert interest[kept].mean() > 1.25 * interest.mean()
    for column in (np.ones(100_000), interest, other):
        assert weights @ column[kept] == pytest.approx(column.sum(), rel=0.02)
