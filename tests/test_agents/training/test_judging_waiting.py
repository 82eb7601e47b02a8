"""A network that `judges_waiting` also learns where its seat has no choice."""

import sys

import numpy as np
import own_code
import pytest
import torch
from helpers import ROOT, SHORT_RUN, logged, played_game
from rollouts import collect, fresh, novice

import katan_agents
from katan_agents import TrainConfig
from katan_agents.algorithms.teacher import Teacher
from katan_agents.networks import rows as packed
from katan_agents.networks.modules import has_compiled_twin
from katan_agents.nn import Output, Scorer
from katan_agents.registry import agent_for
from katan_agents.training import collector
from katan_env import KatanError, actions
from katan_env.observation import Own, tensors

sys.path.append(str(ROOT / "examples/training"))
from q_learning import QLambda

END = actions.ids(actions.Kind.END)[0]


class Counting(own_code.Small):
    """Its memory counts its seat's choices, and its value shows that count."""

    judges_waiting, memory_size, reads, events_length = True, 1, ("events",), 4

    def forward(self, observations, action_masks, memory, events):
        logits, _ = super().forward(observations, action_masks)
        return Output(logits, memory[:, 0], logits[:, :4], memory + 1)


class Waiting(Scorer):
    judges_waiting = True


@pytest.fixture(scope="module")
def rollout():
    return collect([novice(3, 64, 32)], 4, rollout_steps=140).rollout


def test_a_scorer_3_judges_each_game_every_32nd_step_with_end_as_its_only_action(rollout):
    assert 4 * 4 < rollout.forced.sum() <= 4 * 5  # but not by a seat that is composing an offer
    assert set(rollout.action_masks[rollout.forced].nonzero()[1]) == {END}
    assert not rollout.log_prob[rollout.forced].any()
    assert (rollout.forced & ~rollout.truncated).any()


def test_other_networks_only_ever_see_choices():
    for start in (novice(2, 64, 32), fresh(own_code.Small)):
        assert not collect([start], 4, rollout_steps=70).rollout.forced.any()


def test_a_glance_shows_a_seat_its_own_view_and_changes_neither_game_nor_memory(monkeypatch):
    wanted, glance = {}, collector.Collector._glance

    def spy(self):
        batch, first = self._batch, self._actors[0].count
        before = batch.observations.copy(), batch.action_masks.copy(), batch.actors.copy()
        games = [batch.game(index) for index in range(len(batch))]
        for index, seat in enumerate((seats := glance(self)).tolist()):
            wanted[first + index] = games[index].observe(seat, 4), seat == games[index].actor
        np.testing.assert_equal((batch.observations, batch.action_masks, batch.actors), before)
        return seats

    begin = collector.GameBatch
    monkeypatch.setattr(
        collector, "GameBatch", lambda *it, **more: begin(*it, **more, history=True)
    )
    monkeypatch.setattr(collector.Collector, "_glance", spy)
    rollout = collect([fresh(Counting)], 4, rollout_steps=200).rollout
    hands = packed.truth_in(torch.tensor(rollout._decisions.columns["rows"])).hands[:, 0]
    assert np.array_equal(hands, tensors(rollout.observations).own[:, Own.HAND.span])
    assert {decides for _, decides in wanted.values()} == {True, False}
    for row, (seen, _) in wanted.items():
        assert np.array_equal(rollout.observations[row], seen["observation"])
        assert np.array_equal(rollout.events[row], seen["events"])
    goes_on = rollout.next >= 0
    assert ((rollout.values[rollout.next] - rollout.values) == ~rollout.forced)[goes_on].all()


CALLS = []


def always_paying(step):
    CALLS.append(step)
    return step.rewards + 1


def test_a_glance_calls_no_reward_function_and_pays_a_callback_nothing():
    CALLS.clear()
    summary = collect([novice(3, 64, 32)], 2, rollout_steps=40, reward=always_paying).summary
    assert len(CALLS) == 38
    assert np.flatnonzero(summary.rewards[:, 0] == 0).tolist() == [1, 33]
    assert not summary.dones.any()


class Strict:
    def new_game(self):
        return self

    def act(self, seen):
        assert seen["action_mask"].sum() > 1
        return int(seen["action_mask"].argmax())


@pytest.mark.parametrize(
    "name", ["greedy", "champion-2", "search:champion-2(simulations=18)", f"{__name__}:Strict"]
)
def test_a_teacher_has_no_opinion_of_a_seat_that_waits(rollout, name):
    rows = np.union1d(np.flatnonzero(rollout.forced), np.arange(8))
    opinions = Teacher(katan_agents.load(name)).opinions(rollout)
    opinions = opinions(rows) if callable(opinions) else opinions[rows]
    assert opinions[:, : actions.SIZE].sum(axis=1) == pytest.approx(1, abs=1e-4)
    assert set(opinions[rollout.forced[rows]].nonzero()[1]) == {END}


def test_a_teacher_that_judges_waiting_teaches_its_win_chances_there(rollout):
    rows, agent = np.flatnonzero(rollout.forced), agent_for(novice(3, 64, 32))
    moves, chances = np.split(Teacher(agent).opinions(rollout)(rows), [actions.SIZE], axis=1)
    assert np.array_equal(moves, rollout.action_masks[rows])
    wanted = agent.analyse_batch(rollout.observations[rows], 0 * moves).win_chances
    assert chances == pytest.approx(wanted)


@pytest.mark.parametrize(
    "settings",
    [
        {"algorithm": "distill", "teacher": "greedy"},
        {"algorithm": "mmd", "teacher": "champion-2"},
        {"algorithm": "mmd", "algorithm_args": {"reference": "champion-2"}},
        {"algorithm": "mmd", "algorithm_args": {"reference": "uniform"}},
        {"algorithm": QLambda},
        {"algorithm": "soft-ppo", "network": Waiting, "pool_share": 0.5, "opponents": "greedy"},
    ],
    ids=str,
)
def test_every_algorithm_learns_from_such_rows(tmp_path, settings):
    usual = {"network": "scorer-3", "width": 64, "head_width": 32, "steps": 1, "keep_share": 1}
    run = katan_agents.train(tmp_path, TrainConfig(**SHORT_RUN | usual | settings), progress=False)
    (row,) = logged(run)
    assert all(abs(float(it)) < 1e3 for name, it in row.items() if name.startswith("train/"))
    seen = (game := played_game(0, 40)).observe((game.actor + 1) % 4)
    found = katan_agents.load(run).analyse(seen)
    assert (found.probabilities.any(), found.win_chances.sum()) == (False, pytest.approx(1))


def test_a_network_that_never_judged_a_waiting_seat_refuses_to():
    seen = (game := played_game(0, 40)).observe((game.actor + 1) % 4)
    with pytest.raises(KatanError, match="mask is empty"):
        katan_agents.load("champion-2").analyse(seen)


def test_a_scorer_that_is_told_to_judge_waiting_plays_in_torch():
    assert not has_compiled_twin(Waiting(64, 32))
    assert has_compiled_twin(Waiting(64, 32, features_version=3))
