"""`soft-ppo`, `mmd`, `distill`, `ppo` with a teacher, and the example of Q-learning."""

import shutil
import sys
from types import SimpleNamespace

import numpy as np
import own_code
import pytest
import torch
from helpers import ROOT, SAMPLES, SHORT_RUN, TINY, logged
from rollouts import collect, fresh, make_worker, novice, play

import katan_agents
from katan_agents import TrainConfig
from katan_agents.algorithms import PPO, SoftPPO
from katan_agents.algorithms.teacher import Teacher
from katan_agents.training.folder import RunFolder
from katan_env import KatanError

sys.path.append(str(ROOT / "examples/training"))
from q_learning import QLambda

PLAIN = {"offers_per_turn": 0, "points_to_win": 6}


def train(folder, usual=TINY, **settings):
    return katan_agents.train(folder, TrainConfig(**usual | settings), progress=False)


def column(run, name):
    return np.array([float(row[f"train/{name}"]) for row in logged(run)])


@pytest.mark.parametrize("start", [novice(3, 64, 32), fresh(own_code.Small)], ids=["ours", "own"])
def test_a_rollout_has_the_log_probability_of_the_likeliest_move(start):
    played = collect([start], 4, offers_per_turn=0)
    rollout, network = played.rollout, played.worker.policies[0].network
    wanted = rollout.evaluate(network).log_probs.amax(dim=1).numpy()
    assert rollout.best_log_prob == pytest.approx(wanted, abs=0.02)
    assert 0.1 < np.mean(rollout.best_log_prob > rollout.log_prob + 1e-4) < 1


def test_soft_ppo_gives_back_what_exploring_cost_and_nothing_else():
    rollout = collect([novice(2, 64, 32)], 8, points_to_win=4, offers_per_turn=0).rollout

    def targets(kind, entropy, gae_lambda=0):
        algorithm = kind()
        algorithm.config = TrainConfig(entropy=entropy, gae_lambda=gae_lambda)
        return algorithm.targets(rollout)

    plain, cold, warm = targets(PPO, 0.1), targets(SoftPPO, 0), targets(SoftPPO, 0.1)
    known = ~rollout.truncated
    assert np.array_equal(cold["returns"], plain["returns"])
    assert np.array_equal(warm["returns"], plain["returns"])  # or endless games would pay
    shift = targets(SoftPPO, 0.1, 0.5)["advantages"] - targets(SoftPPO, 0, 0.5)["advantages"]
    has_next = known & (rollout.next >= 0) & known[rollout.next]
    costs = (rollout.best_log_prob - rollout.log_prob)[rollout.next]
    assert np.corrcoef(shift[has_next], costs[has_next])[0, 1] > 0.5
    # A move's own cost stays in its advantage, or nothing would be learned from it.
    assert warm["advantages"][known] == pytest.approx(cold["advantages"][known], abs=1e-3)
    assert abs(warm["advantages"][known].mean()) < 1e-4
    assert 0.3 < warm["advantages"][known].std() < 1.5


def test_soft_ppo_would_rather_win_now_than_be_sure_to_win_later():
    rollout = collect([novice(2, 64, 32)], 8, points_to_win=4, offers_per_turn=0).rollout
    rollout.luck[:] = 0
    rollout.values = rollout.lambda_returns(rollout.rewards, rollout.values, 1)  # it foresees all
    algorithm = SoftPPO()
    algorithm.config = TrainConfig(entropy=0, gae_lambda=0)
    advantages, wins = algorithm.targets(rollout)["advantages"], rollout.rewards > 0.9
    assert advantages[wins].min() > advantages[~wins & ~rollout.truncated].max() + 0.1


def soft_ppo_losses(values, **settings):
    """Its entropy bonus and its share of a teacher's loss, at decisions with these three values."""
    rollout = collect([novice(2, 64, 32)], 2, offers_per_turn=0).rollout
    rollout.values[:3] = values
    algorithm = SoftPPO()
    algorithm.config = TrainConfig(entropy=0.1, teacher="greedy", teacher_weight=1, **settings)
    algorithm._teacher = Teacher(katan_agents.load("greedy"))
    decided = torch.tensor(algorithm.targets(rollout)["decided"][:3])
    zeros, teacher = torch.zeros(3), torch.zeros(3, 378)
    teacher[:, 0] = teacher[:, -1] = 1
    output = SimpleNamespace(log_prob=zeros, values=zeros, entropy=zeros + 1)
    output.logits, output.win_logits = torch.zeros(3, 374), torch.zeros(3, 4)
    batch = SimpleNamespace(old_log_prob=zeros, advantages=zeros, returns=zeros, log=print)
    vars(batch).update(wins=torch.zeros(3, 4), progress=zeros[0], teacher=teacher, decided=decided)
    losses = algorithm.loss(output, batch)
    return (-losses["entropy_loss"]).tolist(), (losses["teacher_loss"] / np.log(374)).tolist()


def test_where_a_game_is_decided_soft_ppo_copies_a_teachers_moves_and_does_not_explore():
    bonus, taught = soft_ppo_losses([0, 0.4, 1])
    assert bonus == pytest.approx([0, 0.1, 0], abs=0.001)
    assert taught == pytest.approx([1, 0, 1], abs=0.01)


@pytest.mark.parametrize("values", [[-1, 0, 1], [0, 3, 10]])
def test_soft_ppo_does_not_read_a_reward_functions_values_as_win_probabilities(values):
    bonus, taught = soft_ppo_losses(values, reward="mine:reward")
    assert bonus == pytest.approx([0.1] * 3)
    assert taught == pytest.approx([1] * 3, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("reference", ["uniform", "moving", "champion-1"])
def test_mmd_keeps_the_learner_nearer_to_its_reference_than_ppo_does(tmp_path, reference):
    free, held = (
        train(
            tmp_path / str(weight),
            algorithm="mmd",
            algorithm_args={"reference": reference, "weight": weight, "rate": 0.01},
            **PLAIN | {"entropy": 0, "minibatch": 32, "learning_rate": 0.02, "keep_share": 1},
            steps=1500,
        )
        for weight in (0, 5)
    )
    assert 0 < column(held, "reference_kl")[-1] < 0.7 * column(free, "reference_kl")[-1] < 7
    assert column(held, "reference_loss") == pytest.approx(5 * column(held, "reference_kl"), 1e-3)


def test_a_moving_reference_trails_the_learner_and_comes_back_on_resuming(tmp_path):
    arguments = {"algorithm": "mmd", "algorithm_args": {"rate": 0.25}, "steps": 1}
    before = RunFolder(run := train(tmp_path, **arguments)).load_state().tensors
    katan_agents.resume(run, steps=int(logged(run)[0]["time/steps"]) + 1, progress=False)
    old, learner = (before[f"learner/0/{it}seat.weight"] for it in ("algorithm/moving.", "model/"))
    new = RunFolder(run).load_state().tensors["learner/0/algorithm/moving.seat.weight"]
    assert new == pytest.approx(0.75 * old + 0.25 * learner, abs=1e-6)
    assert not np.allclose(old, learner)


@pytest.mark.slow
@pytest.mark.parametrize("teacher", ["champion-1", "greedy"])
def test_a_learner_comes_to_choose_as_its_teacher_does(tmp_path, teacher):
    sizes = {"steps": 12_000, "rollout_steps": 256, "learning_rate": 0.02}
    run = train(tmp_path, algorithm="distill", teacher=teacher, **sizes, **PLAIN)
    agreement = column(run, "teacher_agreement")
    assert agreement[-1] > max(agreement[0] + 0.1, 0.65)
    assert "train/policy_loss" not in logged(run)[0]


@pytest.mark.usefixtures("forks")
def test_with_ppo_a_teacher_fades_and_the_run_keeps_its_weights(tmp_path):
    teacher = shutil.copy(SAMPLES / "run-v2" / "latest.safetensors", tmp_path)
    settings = {"teacher": teacher, "network": own_code.Small, "steps": 2500, "threads": 2}
    settings["teacher_fade"] = 0.5
    losses = column(run := train(tmp_path / "run", SHORT_RUN, **settings), "teacher_loss")
    assert losses[0] > losses[1] > 0 == losses[-2] == losses[-1]
    (tmp_path / "latest.safetensors").unlink()
    katan_agents.resume(run, steps=7000, threads=1, progress=False)
    assert column(run, "teacher_loss")[len(losses)] > 0


class Counting:
    """Each player takes its first legal action and its last in turn."""

    def __init__(self):
        self.count = 0

    def new_game(self):
        return Counting()

    def act(self, seen):
        self.count += 1
        return int(np.flatnonzero(seen["action_mask"])[-(self.count % 2)])


def test_a_teacher_with_a_memory_follows_each_seat_across_rollouts():
    worker, counts = make_worker([novice(2, 64, 32)], 2, rollout_steps=24), {}
    teacher = Teacher(katan_agents.load(f"{__name__}:Counting"))
    for _ in range(3):
        rollout = play(worker).rollout
        chosen = teacher.opinions(rollout).argmax(axis=1)
        for episode, mask, action in zip(
            rollout.episodes, rollout.action_masks, chosen, strict=True
        ):
            counts[episode] = counts.get(episode, 0) + 1
            assert action == np.flatnonzero(mask)[-(counts[episode] % 2)]


class Cheat:
    def act(self, seen):
        return int(seen["action_mask"].argmin())


def test_a_teacher_that_breaks_the_rules_is_refused(tmp_path):
    with pytest.raises(KatanError, match="Cheat cannot teach: it chose an illegal action"):
        train(tmp_path / "run", teacher=f"{__name__}:Cheat")


@pytest.mark.slow
def test_the_example_of_q_learning_learns(tmp_path):
    run = train(tmp_path, algorithm=QLambda, steps=35_000, games=64, minibatch=512, **PLAIN)
    first, last = (
        katan_agents.evaluate(path, "random", 100, seed=1, **PLAIN).agents[0].win_rate
        for path in (min(run.glob("checkpoints/*.safetensors")), run)
    )
    assert first < 0.6
    assert last > 0.8
    assert len((ROOT / "examples/training" / "q_learning.py").read_text().splitlines()) < 80
