"""Returns by game and seat, luck, and the choice of decisions to learn from."""

from itertools import pairwise

import numpy as np
import own_code
import pytest

from katan_agents import TrainConfig, chain_advantages
from katan_agents.ppo import collector
from katan_agents.ppo.buffer import select
from katan_agents.ppo.collector import Collector, Task
from katan_agents.ppo.returns import NO_DECISION, Steps, lambda_returns
from katan_agents.registry import find_trained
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
    rewards = np.zeros((3, 1, 1, 4), np.float32)
    rewards[1:, 0, 0, :3] = (1, 2, 3), (4, 5, 6)
    returns, _ = lambda_returns(steps, rewards, np.zeros((2, 1, 4), np.float32), 1.0)
    assert returns[:, 0].tolist() == [[1, 2, 3, 0], [6, 4, 5, 0]]


@pytest.mark.parametrize(
    ("actors", "reason"), [([0, 3], "seats from 0 to 2"), ([0.0, 1.0], "actors must be")]
)
def test_wrong_arrays_are_refused(actors, reason):
    with pytest.raises(KatanError, match=reason):
        one_game(actors, [0, 0], {})


def appraisals(monkeypatch, games, **settings):
    """What the champion's rollout hands to `appraise`."""
    champion, seen, appraise = find_trained("champion-1"), [], collector.appraise

    def spy(config, steps, outcomes, values):
        luck = outcomes.luck if outcomes.luck is None else outcomes.luck.copy()
        seen.extend([config, steps, outcomes._replace(luck=luck), values])
        return appraise(config, steps, outcomes, values)

    monkeypatch.setattr(collector, "appraise", spy)
    task = Task(
        TrainConfig(offers_per_turn=0, **settings), champion.architecture, settings.get("reward")
    )
    Collector(task, games, [0]).collect([champion.tensors], [])
    return appraise, *seen


def test_luck_is_nothing_on_average_and_taking_it_out_leaves_less_noise(monkeypatch):
    appraise, config, steps, outcomes, values = appraisals(monkeypatch, 48, rollout_steps=512)
    luck = outcomes.luck.transpose(2, 0, 1, 3).sum(axis=3).reshape(len(outcomes.luck[0, 0]), -1)
    assert (np.abs(luck.sum(axis=1)) < 4 * np.sqrt(np.square(luck).sum(axis=1))).all()
    noisy, _, is_known = appraise(config, steps, outcomes._replace(luck=None), values)
    calm, targets, _ = appraise(config, steps, outcomes, values)
    assert calm[is_known].var() < 0.8 * noisy[is_known].var()
    assert targets[:, 0].sum(axis=1) == pytest.approx(1, abs=1e-3)


def test_a_users_reward_is_credited_to_the_seat_that_it_names(monkeypatch):
    reward = own_code.seat_0_is_paid_for_seat_1s_moves
    settings = {"players": 2, "reward": reward, "value_lambda": 0.0, "rollout_steps": 60}
    appraise, config, steps, outcomes, values = appraisals(monkeypatch, 1, **settings)
    _, targets, is_known = appraise(config, steps, outcomes, np.zeros_like(values))
    actors, times = steps.actors[:, 0], np.flatnonzero(steps.decisions[:, 0] >= 0)
    own = times[actors[times] == 0]
    paid = [np.sum(actors[start:stop] == 1) for start, stop in pairwise(own)]
    assert targets[actors[times] == 0, 1, 0][:-1].tolist() == paid
    assert sum(paid) > 10
    assert not targets[is_known & (actors[times] == 1), 1, 0].any()


def test_the_decisions_kept_are_the_telling_ones_and_their_weights_undo_the_choice():
    random = np.random.default_rng(0)
    advantages, log_chances = random.normal(size=100_000), -random.exponential(0.5, 100_000)
    kept, weights = select(advantages, log_chances, 0.25, random)
    assert len(kept) == pytest.approx(25_000, rel=0.03)
    assert np.abs(advantages[kept]).mean() > 1.25 * np.abs(advantages).mean()
    for column in (np.ones(100_000), np.abs(advantages), log_chances):
        assert weights @ column[kept] == pytest.approx(column.sum(), rel=0.02)
