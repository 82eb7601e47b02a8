"""What a user's algorithm is given, what is kept of it, and how its mistakes are told."""

import copy

import numpy as np
import own_code
import pytest
import torch
from helpers import SHORT_RUN, TINY, logged

import katan_agents
from katan_agents import TrainConfig
from katan_agents.algorithms import PPO, Algorithm
from katan_agents.cli import main
from katan_agents.networks.checkpoint import read_checkpoint
from katan_agents.training.folder import RunFolder
from katan_env import KatanError, observation
from katan_env.observation import Own


def train(folder, algorithm, usual=TINY, **settings):
    config = TrainConfig(**usual | {"steps": 900} | settings, algorithm=algorithm)
    return katan_agents.train(folder, config, progress=False)


class Unchanged(PPO):
    pass


def test_a_subclass_of_ppo_that_changes_nothing_gives_the_same_weights(tmp_path):
    ours, theirs = (train(tmp_path / str(i), it) for i, it in enumerate(("ppo", Unchanged)))
    assert read_checkpoint(ours).info["sha256"] == read_checkpoint(theirs).info["sha256"]
    assert 0 < float(logged(theirs)[-1]["train/explained_variance"]) <= 1


class Checking(Algorithm):
    """Each of its losses is 0 only if a decision's parts belong together."""

    def targets(self, rollout):
        assert rollout.action_masks[np.arange(len(rollout)), rollout.actions].all()
        rollout.log("rows", len(rollout))
        return {
            "seen": torch.tensor(rollout.observations),
            "then": rollout.values.astype(np.float64),
            "unknown": rollout.truncated,
            "late": lambda rows: rollout.actions[rows],
            "again": rollout.evaluate(self.network).log_probs,
        }

    def loss(self, output, batch):
        hand = observation.tensors(batch.observations).own[:, Own.HAND.span]
        probabilities = output.log_probs.exp()
        assert output.log_probs.isfinite().all() and len(output.hidden) == len(batch)
        batch.log("deck", batch.house[:, observation.House.DICE_DECK])
        batch.log("drift", (probabilities - batch.again.exp()).abs().sum(dim=1))
        return {
            "seen": (batch.seen != batch.observations).sum(dim=1) + (batch.late != batch.actions),
            "truth": (batch.truth.hands[:, 0] - hand).abs().sum(dim=1) + batch.unknown,
            "values": (output.values - batch.then).abs() + (probabilities.sum(dim=1) - 1).abs(),
            "ratio": (output.log_prob - batch.old_log_prob).abs(),
            "chosen": (output.log_probs.gather(1, batch.actions[:, None])[:, 0] - output.log_prob),
            "illegal": (probabilities * ~batch.action_masks).sum(dim=1),
        }


class Remembering(own_code.Recalling):
    def forward(self, observations, action_masks, memory):
        return super().forward(observations, action_masks, memory)._replace(hidden=memory)


@pytest.mark.parametrize("network", ["scorer-2", "board", Remembering])
def test_an_algorithm_gets_each_decision_whole_whatever_the_network(tmp_path, network):
    settings = {"learning_rate": 0, "bfloat16": False, "dice_deck": 24, "offers_per_turn": 0}
    (row,) = logged(train(tmp_path, Checking, SHORT_RUN, network=network, steps=1, **settings))
    for name in ("seen", "truth", "values", "ratio", "chosen", "illegal", "drift"):
        assert abs(float(row[f"train/{name}"])) < 1e-3, name
    assert (float(row["train/deck"]), "train/policy_loss" in row) == (24, False)
    assert int(row["time/steps"]) < float(row["train/rows"]) <= 8 * 64


class Holding(PPO):
    """It has a target network, a count, and a number of its own to learn."""

    def __init__(self, goal=1.0):
        super().__init__()
        self.target, self.rollouts, self.goal = copy.deepcopy(self.network), 0, goal
        self.level = torch.nn.Parameter(torch.zeros(()))

    def targets(self, rollout):
        self.rollouts += 1
        if self.rollouts == 2:
            self.target.load_state_dict(self.network.state_dict())
        return super().targets(rollout)

    def loss(self, output, batch):
        old = self.target(batch.observations, batch.action_masks, house=batch.house)[1]
        batch.log("rollouts", 0 * batch.actions + self.rollouts)
        own = (output.values - old).square() + (self.level - self.goal).square()
        return super().loss(output, batch) | {"own": own}


def assert_is_held(run, goal):
    saved = RunFolder(run).load_state().tensors
    assert [float(row["train/rollouts"]) for row in logged(run)] == pytest.approx(
        np.arange(len(logged(run))) + 1
    )
    assert saved["learner/0/algorithm/level"] * goal > 0.005
    return saved["learner/0/algorithm/target.policy.weight"]


@pytest.mark.slow
@pytest.mark.usefixtures("forks")
def test_what_an_algorithm_holds_is_in_every_process_and_comes_back_on_resuming(tmp_path):
    settings = {"network": own_code.Small, "algorithm_args": {"goal": -1}, "threads": 2}
    target = assert_is_held(run := train(tmp_path, Holding, SHORT_RUN, **settings), -1)
    start = read_checkpoint(min(run.glob("checkpoints/*.json"))).tensors["policy.weight"]
    katan_agents.resume(run, steps=1800, threads=1, progress=False)
    assert np.array_equal(target, assert_is_held(run, -1))  # no gradient has moved it
    assert not np.array_equal(target, start)


class Impatient(PPO):
    def should_stop(self, metrics):
        return np.random.random() < 0.3  # each process draws its own


@pytest.mark.usefixtures("forks")
def test_an_update_stops_at_its_kl_and_all_processes_stop_together(tmp_path):
    def steps(name, algorithm, **settings):
        usual = {"epochs": 8, "steps": 1, "learning_rate_schedule": "constant"}
        run = train(tmp_path / name, algorithm, **usual, **settings)
        return int(logged(run)[0]["train/gradient_steps"])

    assert steps("whole", "ppo") == 8 * 3
    assert 1 < steps("limited", "ppo", target_kl=1e-5) < 8
    assert 0 < steps("apart", Impatient, threads=2) < 16


def test_the_command_takes_an_algorithm_from_a_file_and_its_arguments(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "constant_loss.py").write_text(
        "from katan_agents.algorithms import PPO\n"
        "class Mine(PPO):\n"
        "    def __init__(self, weight=0.1):\n"
        "        super().__init__()\n"
        "        self.weight = weight\n"
        "    def loss(self, output, batch):\n"
        "        return super().loss(output, batch) | {'mine': 0 * output.values + self.weight}\n"
    )
    (tmp_path / "a.toml").write_text(TrainConfig(**TINY | {"steps": 1}).to_toml())
    flags = (
        "--algorithm constant_loss.py:Mine --algorithm-args weight=0.2 --config a.toml --out run"
    )
    assert main(["train", *flags.split()]) == 0
    assert float(logged(tmp_path / "run")[0]["train/mine"]) == pytest.approx(0.2)


def faulty(base=PPO, targets=None, loss=None, **members):
    """PPO with these further targets or losses."""
    if targets:
        members["targets"] = lambda self, it: base.targets(self, it) | targets(self, it)
    if loss:
        members["loss"] = lambda self, out, batch: base.loss(self, out, batch) | loss(out, batch)
    return type("Faulty", (base,), members)


def makes_a_layer(self, rollout):
    self.late = torch.nn.Linear(1, 1)
    return {}


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        (faulty(loss=lambda out, _: {"a": out.values.mean()}), r"'a' of Faulty.loss .* not \(\)"),
        (faulty(loss=lambda out, _: {"a": out.log_probs}), r"'a' of Faulty.loss .*, 374\)"),
        (faulty(loss=lambda out, _: {"a": 1.0}), "'a' of Faulty.loss .* not float"),
        (faulty(loss=lambda out, _: {"a": out.values / 0}), "'a' of Faulty.loss must be finite"),
        (faulty(loss=lambda out, _: {"a": (0 * out.values).sqrt()}), "gradient of Faulty.loss"),
        (faulty(loss=lambda out, batch: {"a": batch.mine}), "Faulty.loss failed.*has no mine"),
        (faulty(loss=lambda out, _: {"learning_rate": out.values}), "does not use already"),
        (faulty(targets=lambda _, it: {"a": it.values[1:]}), "'a' of Faulty.targets .* a row for"),
        (faulty(targets=lambda _, it: {"a": lambda rows: it.values}), "'a' of Faulty.targets"),
        (faulty(targets=lambda _, it: {"a": 1}), "'a' of Faulty.targets .* a row for"),
        (faulty(targets=lambda _, it: {"actions": it.values}), "Faulty.targets needs a name"),
        (faulty(targets=lambda _, it: {"a": 1 / 0}), "Faulty.targets failed.*ZeroDivisionError"),
        (faulty(targets=makes_a_layer), "must make late.bias in its constructor"),
        (type("Faulty", (PPO,), {"loss": lambda _, out: {}}), r"loss\(self, output, batch\)"),
        (type("Faulty", (PPO,), {"loss": lambda _, out, batch: out.values}), "return a dict"),
        (type("Faulty", (PPO,), {"targets": lambda _, it: None}), "targets must return a dict"),
        (faulty(Algorithm), "Faulty.loss must return at least one loss"),
        (faulty(__init__=lambda self, size: None), "cannot make Faulty.*'size'"),
        (faulty(defaults={"minibach": 8}), "did you mean 'minibatch'"),
        (own_code.Small, "not a subclass of katan_agents.algorithms.Algorithm"),
    ],
)
def test_a_mistake_gets_one_line_before_a_folder_is_made(tmp_path, monkeypatch, kind, reason):
    monkeypatch.setattr(own_code, "Faulty", kind, raising=False)
    with pytest.raises(KatanError, match=reason) as caught:
        train(tmp_path / "run", "own_code:Faulty")
    assert "\n" not in str(caught.value)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("algorithm", "settings", "reason"),
    [
        ("mdd", {}, "did you mean 'mmd'"),
        ("distill", {}, "needs a teacher"),
        ("distill", {"teacher": "gready"}, "did you mean 'greedy'"),
        ("mmd", {"algorithm_args": {"reference": "movin"}}, "unknown agent 'movin'"),
        (Checking, {"teacher": "greedy"}, "does not load its teacher"),
    ],
)
def test_a_setting_that_the_algorithm_cannot_use_is_refused(tmp_path, algorithm, settings, reason):
    with pytest.raises(KatanError, match=reason):
        train(tmp_path / "run", algorithm, **settings)
