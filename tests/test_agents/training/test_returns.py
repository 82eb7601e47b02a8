"""Returns by game and seat, luck, and the choice of decisions to learn from."""

from itertools import pairwise

import numpy as np
import own_code
import pytest
from rollouts import collect

from katan_agents import chain_advantages
from katan_agents.registry import find_trained
from katan_agents.training import collect as collecting
from katan_agents.training.advantages import find_targets
from katan_agents.training.lessons import select
from katan_agents.training.returns import NO_DECISION, Steps, lambda_returns
from katan_env import KatanError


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
    returns, _ = lambda_returns(steps, rewards, np.zeros((2, 4), np.float32), 1.0)
    assert returns.tolist() == [[1, 2, 3, 0], [6, 4, 5, 0]]


@pytest.mark.parametrize(
    ("actors", "reason"), [([0, 3], "seats from 0 to 2"), ([0.0, 1.0], "actors must be")]
)
def test_wrong_arrays_are_refused(actors, reason):
    with pytest.raises(KatanError, match=reason):
        one_game(actors, [0, 0], {})


def what_happened(monkeypatch, games, **settings):
    """What the champion's rollout hands to `find_targets`."""
    seen = []

    def spy(task, steps, outcomes, played, pays_at_end):
        luck = outcomes.luck if outcomes.luck is None else outcomes.luck.copy()
        seen.extend([task, steps, outcomes._replace(luck=luck), *played])
        return find_targets(task, steps, outcomes, played, pays_at_end)

    monkeypatch.setattr(collecting, "find_targets", spy)
    collect([find_trained("champion-1")], games, offers_per_turn=0, **settings)
    return seen


def test_luck_is_nothing_on_average_and_taking_it_out_leaves_less_noise(monkeypatch):
    task, steps, outcomes, played = what_happened(monkeypatch, 48, rollout_steps=512)
    luck = outcomes.luck.sum(axis=2).reshape(-1, outcomes.luck.shape[3])
    assert (np.abs(luck.sum(axis=0)) < 4 * np.sqrt(np.square(luck).sum(axis=0))).all()
    (noisy,) = find_targets(task, steps, outcomes._replace(luck=None), [played], True)
    (calm,) = find_targets(task, steps, outcomes, [played], True)
    assert calm.advantages[calm.is_known].var() < 0.8 * noisy.advantages[calm.is_known].var()
    assert calm.wins.sum(axis=1) == pytest.approx(1, abs=1e-3)
    assert calm.returns == pytest.approx(task.worth.of(calm.wins, calm.bonuses)[:, 0], abs=1e-4)


def test_a_users_reward_is_credited_to_the_seat_that_it_names(monkeypatch):
    settings = {"players": 2, "value_lambda": 0.0, "rollout_steps": 60, "subtract_luck": False}
    task, steps, outcomes, played = what_happened(
        monkeypatch, 1, reward=own_code.seat_0_is_paid_for_seat_1s_moves, **settings
    )
    played = played._replace(values=0 * played.values, bonuses=0 * played.bonuses)
    (targets,) = find_targets(task, steps, outcomes, [played], False)
    actors, times = steps.actors[:, 0], np.flatnonzero(steps.decisions[:, 0] >= 0)
    own = times[actors[times] == 0]
    paid = [np.sum(actors[start:stop] == 1) for start, stop in pairwise(own)]
    assert targets.returns[actors[times] == 0][:-1].tolist() == paid
    assert targets.bonuses[actors[times] == 0, 0][:-1] == pytest.approx(paid, abs=1e-5)
    assert sum(paid) > 10
    assert not targets.returns[targets.is_known & (actors[times] == 1)].any()


def test_gamma_discounts_from_one_decision_of_a_seat_to_its_next(monkeypatch):
    settings = {"players": 2, "value_lambda": 1.0, "point_reward": 0, "subtract_luck": False}
    task, steps, outcomes, played = what_happened(
        monkeypatch, 1, gamma=0.9, points_to_win=4, rollout_steps=200, **settings
    )
    (targets,) = find_targets(task, steps, outcomes, [played], False)
    end = steps.terminated[:, 0].argmax()
    own = steps.decisions[: end + 1][steps.actors[: end + 1] == outcomes.winners[end]]
    own = own[own >= 0]
    assert targets.returns[own] == pytest.approx(0.9 ** np.arange(len(own))[::-1], rel=1e-4)
    assert targets.wins[own, 0] == pytest.approx(1)  # a chance of winning is never discounted


def test_the_decisions_kept_are_the_telling_ones_and_their_weights_undo_the_choice():
    random = np.random.default_rng(0)
    interest, other = np.abs(random.normal(size=100_000)), random.exponential(0.5, 100_000)
    kept, weights = select(interest, 0.25, random)
    assert len(kept) == pytest.approx(25_000, rel=0.03)
    assert interest[kept].mean() > 1.25 * interest.mean()
    for column in (np.ones(100_000), interest, other):
        assert weights @ column[kept] == pytest.approx(column.sum(), rel=0.02)
