import csv
import json
import random
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import SHORT_RUN, TINY, logged, run_python
from rollouts import collect, make_worker, novice, play
from stable_baselines3.common.callbacks import BaseCallback

import katan_agents
from katan_agents import TrainConfig
from katan_agents.algorithms import PPO, Batch, optimizers
from katan_agents.cli import main
from katan_agents.networks.checkpoint import read_checkpoint
from katan_agents.registry import CHAMPIONS, find_trained
from katan_agents.training.config import SETTINGS, documentation
from katan_agents.training.config_file import read_settings
from katan_agents.training.folder import RunFolder
from katan_agents.training.samples import Samples
from katan_env import KatanError
from katan_env.internal.games import OPTIONS, SWITCHES


def evaluated(played, samples):
    columns, candidates = samples.decisions.take(samples.sequences.T.ravel())
    arrays = {**columns, **candidates, "progress": 0.0}
    tensors = {name: torch.tensor(array) for name, array in arrays.items()}
    return played.worker.policies[0].evaluate_actions(tensors), Batch(tensors)


@pytest.mark.parametrize(
    "name", ["champion-1", "champion-2", (1, 64, 32), (2, 192, 96), (3, 64, 32)], ids=str
)
def test_the_forward_passes_with_and_without_torch_are_equal(name):
    trained = find_trained(name) if isinstance(name, str) else novice(*name)
    rollouts = [
        collect([trained], 6, seed=seed, players=(2, 3, 4), rollout_steps=200) for seed in range(2)
    ]
    parts = [each.samples[0].compact() for each in rollouts]
    with torch.no_grad():
        samples = Samples.join(parts, np.random.default_rng(0)).share(1, 2)
        output, batch = evaluated(rollouts[0], samples)
    assert batch.old_log_prob.std() > 0.3
    np.testing.assert_allclose(output.log_prob, batch.old_log_prob, atol=1e-3)
    np.testing.assert_allclose(output.values, batch.values, atol=1e-4)
    agent = rollouts[0].worker.policies[0]
    chances = agent.analyse_batch(
        batch.observations, batch.action_masks * ~batch.forced[:, None]
    ).win_chances
    np.testing.assert_allclose(output.win_logits.softmax(dim=1), chances, atol=1e-4)


def test_the_scorers_gradient_matches_a_finite_difference():
    played = collect([novice(2, 64, 32)], 4, clip_range=10)
    bias, ppo = played.worker.policies[0].network.query.bias, played.worker.algorithms[0]

    def policy_loss():
        return ppo.loss(*evaluated(played, played.samples[0].share(0, 4)))["policy_loss"].sum()

    (gradient,) = torch.autograd.grad(policy_loss(), bias)
    with torch.no_grad():
        bias += 1e-3 * gradient / gradient.norm()
        above = policy_loss()
        bias -= 2e-3 * gradient / gradient.norm()
        slope = float(above - policy_loss()) / 2e-3
    assert slope == pytest.approx(float(gradient.norm()), rel=0.05)


def test_a_choice_that_has_moved_past_the_clip_range_is_pushed_no_further():
    ratios = torch.tensor([1.3, 1.1, 0.7, 0.7, 0.9, 1.3])
    new, zeros, ppo = ratios.log().requires_grad_(), torch.zeros(6), PPO()
    ppo.config = TrainConfig(entropy=0)
    batch = Batch(dict.fromkeys(["rows", "actions", "log_prob", "progress"], zeros))
    batch.advantages, batch.returns = torch.tensor([1.0, 1, 1, -1, -1, -1]), zeros
    output = SimpleNamespace(log_prob=new, entropy=zeros, values=zeros, win_logits=None)
    (gradient,) = torch.autograd.grad(ppo.loss(output, batch)["policy_loss"].sum(), new)
    assert gradient.tolist() == pytest.approx([0, -1.1, -0.7, 0, 0.9, 1.3])
    assert batch._metrics["clip_fraction"].sum() == 4


def test_decisions_of_an_older_policy_are_weighted_as_the_present_ones():
    worker, _, (samples,) = played = collect([novice(1, 128, 128)], 16, offers_per_turn=0)
    worker.policies[0].load_weights(find_trained("champion-1").tensors)
    caught_up = worker.learners[0].caught_up(samples)
    old, new = (it.decisions.columns["log_prob"][it.sequences] for it in (samples, caught_up))
    assert np.exp(new - old).std() > 0.5
    assert caught_up.weights == pytest.approx(np.minimum(np.exp(new - old), np.e), rel=1e-4)
    output, batch = evaluated(played, caught_up)
    worker.algorithms[0].loss(output, batch)
    assert not batch._metrics["clip_fraction"].any()  # nothing is clipped yet


class Weights(BaseCallback):
    """Notes the weights before each rollout and at the end."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def _on_step(self):
        return True

    def _on_rollout_start(self):
        self.seen.append(torch.nn.utils.parameters_to_vector(self.model.policy.parameters()).data)

    _on_training_end = _on_rollout_start


def test_a_checkpoint_holds_the_average_of_the_recent_weights(tmp_path):
    config, weights = TrainConfig(**TINY, averaging=0.5), Weights()
    run = katan_agents.train(tmp_path, config, progress=False, callback=weights)
    average = weights.seen[0]
    for rollouts, each in enumerate(weights.seen[1:], 1):
        average = average.lerp(each, 1 / max(0.5 * rollouts, 1))
    saved = torch.nn.utils.parameters_to_vector(katan_agents.load(run).network.parameters())
    assert saved.allclose(average, atol=1e-6)
    assert not saved.allclose(weights.seen[-1], atol=1e-4)


def test_a_gradient_is_cut_to_the_length_that_is_allowed(tmp_path):
    plain = {"optimizer": "sgd", "weight_decay": 0, "learning_rate_schedule": "constant"}
    one_step = {"steps": 1, "minibatch": 10**6, "learning_rate": 1.0, "max_grad_norm": 0.01}
    config, weights = TrainConfig(**TINY | plain | one_step), Weights()
    katan_agents.train(tmp_path, config, progress=False, callback=weights)
    assert float((weights.seen[1] - weights.seen[0]).norm()) == pytest.approx(0.01, rel=1e-3)


@pytest.mark.parametrize(
    ("schedule", "fallen"),
    [("constant", lambda done: 0), ("cosine", lambda done: np.sin(np.pi * done / 2) ** 2)],
)
def test_the_learning_rate_follows_its_schedule(tmp_path, schedule, fallen):
    config = TrainConfig(**TINY | {"steps": 1500}, learning_rate_schedule=schedule)
    for row in logged(katan_agents.train(tmp_path, config, progress=False)):
        wanted = 0.005 * (1 - 0.98 * fallen(min(int(row["time/steps"]) / 1500, 1)))
        assert float(row["train/learning_rate"]) == pytest.approx(wanted, rel=1e-4)


def test_starting_weights_are_rated_and_stay_the_best_if_training_spoils_them(tmp_path):
    settings = {"evaluations": 1, "evaluation_games": 40, "learning_rate": 0.3, "steps": 1000}
    config = TrainConfig(**SHORT_RUN | settings, init="champion-1", points_to_win=6)
    first, *_, last = logged(run := katan_agents.train(tmp_path, config, progress=False))
    assert float(first["eval/win_rate"]) > float(last["eval/win_rate"])
    assert first["time/steps"] == "0"
    best, start = read_checkpoint(run).tensors, read_checkpoint(CHAMPIONS["champion-1"]).tensors
    assert start.keys() <= best.keys()
    for name, tensor in best.items():  # the layer that reads house rules is new, and starts at 0
        assert (tensor == start.get(name, 0)).all(), name


def test_going_on_from_trained_weights_takes_small_steps_by_default(tmp_path):
    config = TrainConfig(**SHORT_RUN | {"steps": 1}, init="champion-1")
    used = (
        RunFolder(katan_agents.train(tmp_path, config, progress=False)).load_state().info["config"]
    )
    assert (used["learning_rate"], used["entropy"]) == (0.0005, config.final_entropy)


def test_our_muon_steps_as_torchs_does():
    torch.manual_seed(0)
    start, gradients = torch.randn(24, 16), torch.randn(3, 24, 16)
    ours, theirs = (torch.nn.Parameter(start.clone()) for _ in range(2))
    like_ours = {"momentum": 0.9, "adjust_lr_fn": "match_rms_adamw"}
    steppers = (
        optimizers.Muon([ours], 0.1, 0.2, torch.float32),
        torch.optim.Muon([theirs], 0.1, 0.2, **like_ours),
    )
    for gradient in gradients:
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        for stepper in steppers:
            stepper.step()
    assert (ours - theirs).norm() < 0.05 * (theirs - start).norm()


def test_learning_happens(tmp_path):
    table = {"offers_per_turn": 0, "points_to_win": 6}
    config = TrainConfig(**{**TINY, **table, "steps": 40_000, "games": 64, "minibatch": 512})
    run = katan_agents.train(tmp_path, config, progress=False)
    first, last = (
        katan_agents.evaluate(path, "random", 100, seed=1, **table).agents[0].win_rate
        for path in (min(run.glob("checkpoints/*.safetensors")), run)
    )
    assert first < 0.6
    assert last > 0.85


def weights_of(run):
    return read_checkpoint(run / "latest.safetensors").info["sha256"]


@pytest.mark.usefixtures("forks")
def test_the_same_seed_and_threads_give_the_same_weights_and_leave_global_generators_alone(
    tmp_path,
):
    def generators():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    before, config = generators(), TrainConfig(**TINY | {"threads": 2, "steps": 900})
    runs = [
        katan_agents.train(tmp_path / str(i), replace(config, seed=seed), progress=False)
        for i, seed in enumerate((1, 1, 2))
    ]
    assert weights_of(runs[0]) == weights_of(runs[1]) != weights_of(runs[2])
    assert generators() == before
    # Each process steps some of the weights, and the saved run must hold the state of them all.
    saved = RunFolder(runs[0]).load_state().tensors
    stepped = {name.split("/")[3] for name in saved if "/optimizer/" in name}
    assert stepped == read_checkpoint(runs[0]).tensors.keys()


def test_the_command_takes_a_file_and_flags_and_leaves_logs_and_checkpoints(tmp_path, capsys):
    settings, run = tmp_path / "settings.toml", tmp_path / "run"
    settings.write_text(TrainConfig(**TINY).to_toml())
    flags = [
        "--minutes",
        "0.02",
        "--evaluations",
        "3",
        "--evaluation-opponent",
        "random",
        *("--players", "2", "3", "--threads", "2"),
    ]
    assert main(["train", "--config", str(settings), "--out", str(run), *flags]) == 0
    assert "100%" in capsys.readouterr().err
    used = TrainConfig(**read_settings(run / "config.toml"))
    assert (used.width, used.players, used.steps) == (TINY["width"], (2, 3), 0)
    rows = list(csv.DictReader((run / "progress.csv").read_text().splitlines()))
    rates = [float(row["eval/win_rate"]) for row in rows if row["eval/win_rate"]]
    assert float(rows[-1]["time/seconds"]) >= 1.2
    assert json.loads((run / "best.json").read_text())["win_rate"] == pytest.approx(max(rates))
    assert json.loads((run / "latest.json").read_text())["steps"] == int(rows[-1]["time/steps"])
    assert read_checkpoint(run).info == read_checkpoint(run / "best.json").info


def test_separate_learners_learn_from_their_own_seats(tmp_path):
    config = TrainConfig(**{**TINY, "learners": 2, "players": 4})
    run = katan_agents.train(tmp_path, config, progress=False)
    for folder in (run, run / "learner-1"):
        history = [
            read_checkpoint(path).info["sha256"]
            for path in sorted(folder.glob("checkpoints/*.json"))
        ]
        assert history[0] != history[-1]
    assert weights_of(run) != weights_of(run / "learner-1")

    sure = find_trained("champion-1")
    unsure = sure._replace(
        tensors={name: np.zeros_like(array) for name, array in sure.tensors.items()}
    )
    kept = [
        each.compact().decisions.columns for each in collect([sure, unsure], 8, players=4).samples
    ]
    evenly = [np.isclose(each["log_prob"], -np.log(each["count"])) for each in kept]
    assert evenly[0].mean() < 0.8
    assert evenly[1].all()
    assert min(map(len, evenly)) > 50


@pytest.mark.parametrize("learners", [3, 4])
def test_more_learners_than_seats_train_beside_a_pool(tmp_path, learners):
    settings = {"learners": learners, "players": (2, 3, 4), "pool_share": 0.3, "steps": 1000}
    run = katan_agents.train(tmp_path, TrainConfig(**TINY | settings), progress=False)
    for folder in (run, *(run / f"learner-{index}" for index in range(1, learners))):
        untrained = read_checkpoint(min(folder.glob("checkpoints/*.json")))
        assert weights_of(folder) != untrained.info["sha256"]


def test_a_misspelt_setting_is_our_error_and_a_type_error():
    with pytest.raises(KatanError, match="did you mean 'learning_rate'") as caught:
        TrainConfig(learning_rat=1)
    assert isinstance(caught.value, TypeError)
    assert hash(TrainConfig(seed=np.int64(1), players=[3])) == hash(TrainConfig(seed=1, players=3))


def test_help_survives_a_pipe_that_cannot_hold_its_letters(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    result = run_python("-m", "katan_agents", "train", "--help", encoding="cp1252")
    assert (result.returncode, "--gae-lambda" in result.stdout) == (0, True)


def test_help_opens_with_a_dozen_settings_and_explains_every_one(capsys):
    with pytest.raises(SystemExit):
        main(["train", "--help"])
    _, _, _, first, *others = (text := capsys.readouterr().out).split("\n\n")
    assert (first.count("\n  --"), len(others) > 5) == (12, True)
    assert [name for name, _, _ in documentation()] == list(SETTINGS)
    assert all(f"  --{name.replace('_', '-')}" in text for name in SETTINGS)


def test_every_option_of_the_game_is_a_setting_with_the_games_default():
    config, mixed = TrainConfig(), ("players", "offers_per_turn")
    assert all(getattr(config, name) is None for name in SWITCHES)
    for name, option in OPTIONS.items():
        assert name in mixed or getattr(config, name) == (option.default,)


def test_a_configuration_reads_the_same_however_it_is_typed(tmp_path):
    path = tmp_path / "settings.toml"
    path.write_bytes(
        "\ufeff# mine\r\n\r\n  Learning-Rate   = 0.01  # fast\r\n"
        "RULES = [\u201cOfficial\u201d]\r\nplayers = 3\r\n".encode()
    )
    assert TrainConfig(**read_settings(path)) == TrainConfig(
        learning_rate=0.01, rules=("official",), players=(3,)
    )


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("seed = 1\nminuts = 3", "line 2: .*did you mean 'minutes'"),
        ("seed = 1\n\ngames = 0", "line 3: games must be"),
        ("seed = 1\nminutes = soon", "line 2"),
        ("width = 100", "multiple of 64"),
        ("minutes = nan", "finite"),
        ("opponents = ['greedy']", "pool_share"),
        ("opponents = ['alphabeta']\npool_share = 0.5", "plays only in evaluate and tournament"),
        ("device = 'cuda:99'", "device cuda:99 cannot be used"),
        ("device = 'abacus'", "device abacus cannot be used"),
        ("evaluation_opponent = 'nobody'", "unknown agent"),
    ],
)
def test_a_wrong_configuration_says_why_and_creates_nothing(tmp_path, text, reason):
    (tmp_path / "settings.toml").write_text(text)
    with pytest.raises(KatanError, match=reason):
        katan_agents.train(
            tmp_path / "run", TrainConfig(**read_settings(tmp_path / "settings.toml"))
        )
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("others_pace", "steps"), [(1.0, 60), (0.5, 80), (0.0, 90), (9.0, 31)])
def test_a_collector_plays_more_steps_beside_a_slower_one_within_limits(others_pace, steps):
    own = iter(range(1, 1000))
    group = SimpleNamespace(count_step=lambda: next(own) * (1 + others_pace) / 2)
    worker = make_worker([novice(1, 64, 32)], 4, rollout_steps=60, group=group)
    for _ in range(2):
        _, summary, (samples,) = play(worker)
        assert (len(summary.dones), len(samples.sequences)) == (steps, summary.played[0])
