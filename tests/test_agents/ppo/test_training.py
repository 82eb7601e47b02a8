import csv
import json
import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import SHORT_RUN, TINY, run_python

import katan_agents
from katan_agents import TrainConfig
from katan_agents.cli import main
from katan_agents.networks.architecture import Architecture, Trained
from katan_agents.networks.checkpoint import read_checkpoint
from katan_agents.networks.modules import build, tensors_of
from katan_agents.ppo import losses, optimizers
from katan_agents.ppo.buffer import Decisions
from katan_agents.ppo.collector import Collector, Task
from katan_agents.registry import find_trained
from katan_agents.runs.config import read_settings
from katan_agents.scorer.weights import Shape
from katan_env import KatanError

CPU = torch.device("cpu")


def novice(*shape):
    architecture, noise = Architecture.of_scorer(Shape(*shape)), np.random.default_rng(0)
    fresh = tensors_of(build(architecture, 0)).items()
    return Trained(
        architecture,
        {
            name: array + 0.03 * noise.standard_normal(array.shape, np.float32)
            for name, array in fresh
        },
    )


def collect(learners, games, pool=(), seed=0, **settings):
    task = Task(
        TrainConfig(keep_share=1, learners=len(learners), **settings), learners[0].architecture
    )
    return Collector(task, games, [seed]).collect([each.tensors for each in learners], pool)


@pytest.fixture
def in_float32(monkeypatch):
    monkeypatch.setattr(losses, "fast_dtype", lambda _: torch.float32)


@pytest.mark.parametrize("name", ["champion-1", "champion", (1, 64, 32), (2, 192, 96)], ids=str)
def test_the_forward_passes_with_and_without_torch_are_equal(name, monkeypatch):
    trained = find_trained(name) if isinstance(name, str) else novice(*name)

    def keep_forecasts(settings, steps, outcomes, values):
        return np.ones(len(values), np.float32), values, np.ones(len(values), bool)

    monkeypatch.setattr("katan_agents.ppo.collector.appraise", keep_forecasts)
    parts = [
        collect([trained], 6, seed=seed, players=(2, 3, 4), rollout_steps=200).kept[0]
        for seed in range(2)
    ]
    made = Decisions.join(parts).shuffled(np.random.default_rng(0)).share(1, 2)
    owners = np.repeat(np.arange(len(made.counts)), made.counts)
    with torch.no_grad():
        outputs = trained.module()(
            losses.Inputs(*map(torch.tensor, (*made.inputs, made.candidates, owners)))
        )
    chosen = np.cumsum(made.counts) - made.counts + made.choices
    assert made.log_chances.std() > 0.3
    np.testing.assert_allclose(outputs.log_chances[chosen], made.log_chances, atol=1e-3)
    np.testing.assert_allclose(outputs.log_wins.exp(), made.targets[:, 0], atol=1e-4)
    np.testing.assert_allclose(outputs.bonuses, made.targets[:, 1], atol=1e-4)


def test_the_models_gradient_matches_a_finite_difference(in_float32):
    trained = novice(2, 64, 32)
    model, made = trained.module(), collect([trained], 4).kept[0].share(0, 4)
    bias = model["query"].bias

    def loss():
        return losses.summed_metrics(model, made, 10.0, CPU)[0]

    (gradient,) = torch.autograd.grad(loss(), bias)
    with torch.no_grad():
        bias += 1e-3 * gradient / gradient.norm()
        above = loss()
        bias -= 2e-3 * gradient / gradient.norm()
        assert float(above - loss()) / 2e-3 == pytest.approx(float(gradient.norm()), rel=0.05)


def test_decisions_of_an_older_policy_are_weighted_as_the_present_ones(in_float32):
    old, new = novice(1, 128, 128), find_trained("champion-1").module()
    made = collect([old], 16, offers_per_turn=0).kept[0]
    caught_up = losses.caught_up(new, made, CPU)
    ratios = np.exp(caught_up.log_chances - made.log_chances)
    assert ratios.std() > 0.5
    assert caught_up.weights == pytest.approx(np.minimum(ratios, np.e), rel=1e-4)
    assert losses.summed_metrics(new, caught_up, 0.2, CPU)[4] == 0  # nothing is clipped yet


def test_our_muon_steps_as_torchs_does():
    torch.manual_seed(0)
    start, gradients = torch.randn(24, 16), torch.randn(3, 24, 16)
    ours, theirs = (torch.nn.Parameter(start.clone()) for _ in range(2))
    like_ours = {"momentum": 0.9, "adjust_lr_fn": "match_rms_adamw"}
    steppers = optimizers.Muon([ours], 0.1, 0.2), torch.optim.Muon([theirs], 0.1, 0.2, **like_ours)
    for gradient in gradients:
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        for stepper in steppers:
            stepper.step()
    assert (ours - theirs).norm() < 0.05 * (theirs - start).norm()


def test_learning_happens(tmp_path):
    table = {"offers_per_turn": 0, "points_to_win": 6}
    config = TrainConfig(**{**TINY, **table, "steps": 120_000, "games": 64, "minibatch": 512})
    run = katan_agents.train(tmp_path, config, progress=False)
    first, last = (
        katan_agents.evaluate(path, "random", 200, seed=1, **table).agents[0].win_rate
        for path in (min(run.glob("checkpoints/*.safetensors")), run)
    )
    assert first < 0.6
    assert last > 0.85


def weights_of(run):
    return read_checkpoint(run / "latest.safetensors").info["sha256"]


def test_the_same_seed_and_threads_give_the_same_weights_and_leave_global_generators_alone(
    tmp_path,
):
    before = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    config = TrainConfig(**{**TINY, "threads": 2})
    runs = [
        katan_agents.train(tmp_path / str(i), replace(config, seed=seed), progress=False)
        for i, seed in enumerate((1, 1, 2))
    ]
    assert weights_of(runs[0]) == weights_of(runs[1]) != weights_of(runs[2])
    assert (
        random.getstate(),
        np.random.get_state()[1].tolist(),
        torch.get_rng_state().tolist(),
    ) == before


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
        "--players",
        "2",
        "3",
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
    kept = collect([sure, unsure], 8, players=4).kept
    evenly = [np.isclose(each.log_chances, -np.log(each.counts)) for each in kept]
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


def test_the_pool_plays_its_seats_and_its_decisions_are_not_learned_from():
    settings = {"pool_share": 1, "players": 4, "offers_per_turn": 0, "rollout_steps": 1500}
    weak, strong = (
        collect([novice(1, 64, 32)], 8, [pool], **settings)
        for pool in ("random", find_trained("champion-1"))
    )
    assert strong.played[0] < 0.35 * 8 * 1500
    assert strong.game_turns.mean() < 0.6 * weak.game_turns.mean()


def test_a_misspelt_setting_is_our_error_and_a_type_error():
    with pytest.raises(KatanError, match="did you mean 'learning_rate'") as caught:
        TrainConfig(learning_rat=1)
    assert isinstance(caught.value, TypeError)
    assert hash(TrainConfig(seed=np.int64(1), players=[3])) == hash(TrainConfig(seed=1, players=3))


def test_help_survives_a_pipe_that_cannot_hold_its_letters(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    result = run_python("-m", "katan_agents", "train", "--help", encoding="cp1252")
    assert (result.returncode, "--gae-lambda" in result.stdout) == (0, True)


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
        ("opponents = ['alphabeta']\npool_share = 0.5", "for measuring"),
        ("device = 'cuda:99'", "CUDA devices"),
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


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("network", ["scorer-2", "board"])
def test_the_learner_runs_on_a_gpu_and_resumes_on_a_cpu(tmp_path, network):
    config = TrainConfig(**SHORT_RUN, network=network, device="cuda")
    run = katan_agents.train(tmp_path, config, progress=False)
    before = weights_of(run)
    assert weights_of(katan_agents.resume(run, device="cpu", steps=2 * TINY["steps"])) != before
