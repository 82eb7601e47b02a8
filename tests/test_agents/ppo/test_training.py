import csv
import json
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import TINY
from sb3_contrib import MaskablePPO

import katan_agents
from katan_agents import TrainConfig
from katan_agents.cli import main
from katan_agents.networks.checkpoint import load_checkpoint
from katan_agents.networks.scorer.model import Model
from katan_agents.ppo.algorithm import SelfPlayPPO
from katan_agents.ppo.collector import Collector
from katan_agents.ppo.returns import NOT_KEPT, STEP, chain_returns
from katan_agents.ppo.settings import read_settings
from katan_agents.registry import load_tensors
from katan_env import KatanError


def returns_of(actors, winner, decay=1.0, guesses=None, has_ended=True):
    """For one game of three: each decision's return, and whether it is known."""
    steps = np.zeros((len(actors), 1), STEP)
    steps["actor"][:, 0], steps["decision"][:, 0] = actors, range(len(actors))
    steps[-1] = (steps["decision"][-1, 0], actors[-1], 3, winner, has_ended, (0.2, 0.5, 1.0, 0))
    forecasts = np.zeros((len(actors), 2, 4), np.float32)
    forecasts[:, 0, 0] = guesses or 0
    returns, is_known = np.empty_like(forecasts), np.empty(len(actors), bool)
    chain_returns(steps, forecasts, decay, returns, is_known)
    return returns, is_known.tolist()


def test_when_one_seat_wins_the_others_get_their_own_returns():
    returns, is_known = returns_of([0, 1, 2, 0, 0, 1, 2], winner=2)
    assert all(is_known)
    assert returns[:, 0, 0].tolist() == [0, 0, 1, 0, 0, 0, 1]
    assert returns[:, 1, 0].tolist() == pytest.approx([0.2, 0.5, 1, 0.2, 0.2, 0.5, 1])
    assert returns[1, 0].tolist() == [0, 1, 0, 0]  # seen from seat 1, the next seat wins


def test_a_decision_looks_to_the_same_seats_next_one_and_not_the_next_row():
    returns, _ = returns_of([0, 1, 0, 1], winner=1, decay=0.5, guesses=[0.1, 0.3, 0.4, 0.8])
    assert returns[:, 0, 0].tolist() == pytest.approx([0.2, 0.9, 0, 1])


@pytest.mark.parametrize("has_ended", [True, False], ids=["truncated", "rollout over"])
def test_an_unfinished_game_is_valued_by_each_seats_last_estimate(has_ended):
    returns, is_known = returns_of([0, 1, 0, 1], -1, guesses=[0, 0, 0.4, 0.8], has_ended=has_ended)
    assert is_known == [True, True, False, False]
    assert returns[:2, 0, 0].tolist() == pytest.approx([0.4, 0.8])


def test_returns_do_not_cross_from_one_game_to_the_next():
    steps = np.zeros((3, 1), STEP)
    steps[:, 0] = [(0, 0, 0, 0, False, 0), (NOT_KEPT, 1, 2, 1, True, 0), (1, 0, 2, 0, True, 0)]
    forecasts, returns = np.zeros((2, 2, 2, 4), np.float32)
    chain_returns(steps, forecasts, 1.0, returns, np.empty(2, bool))
    assert returns[:, 0, 0].tolist() == [0, 1]


@pytest.mark.parametrize("widths", [None, (64, 32), (192, 96)], ids=["champion", "narrow", "odd"])
def test_the_forward_passes_with_and_without_torch_are_equal(widths):
    config = TrainConfig(players=(2, 3, 4), rollout_steps=200)
    with ThreadPoolExecutor(1) as threads:
        ppo = SelfPlayPPO(config, threads, {})
    torch.manual_seed(0)
    model = Model(*widths or (config.width, config.head_width))
    if widths:
        model.load_arrays(
            {
                name: array + 0.03 * torch.randn(array.shape).numpy()
                for name, array in model.arrays().items()
            }
        )
    else:
        model.load_arrays(load_tensors("champion"))
    buffer = ppo.rollout_buffer
    buffer.fill([Collector(config, 6, [part]).collect([model.arrays()], []) for part in range(2)])
    samples = buffer._get_samples(np.arange(len(buffer.decisions))[::-1].copy())
    with torch.no_grad():
        outputs = model(samples.inputs)
    forecasts = buffer.decisions["forecast"][::-1]
    assert isinstance(ppo, MaskablePPO)
    assert samples.log_chances.std() > 0.3
    np.testing.assert_allclose(outputs.log_chances[samples.chosen], samples.log_chances, atol=1e-3)
    np.testing.assert_allclose(outputs.log_wins.exp(), forecasts[:, 0], atol=1e-4)
    np.testing.assert_allclose(outputs.points, forecasts[:, 1], atol=1e-4)


def test_the_models_gradient_matches_a_finite_difference():
    config = TrainConfig(**TINY)
    with ThreadPoolExecutor(1) as threads:
        ppo = SelfPlayPPO(config, threads, {})
    model, buffer = ppo.learners[0].model, ppo.rollout_buffer
    buffer.fill([Collector(config, 4, [0]).collect([model.arrays()], [])])
    samples, bias = buffer._get_samples(np.arange(64)), model.layers["query"].bias

    def loss():
        return model(samples.inputs).log_chances[samples.chosen].sum()

    (gradient,) = torch.autograd.grad(loss(), bias)
    with torch.no_grad():
        bias += 1e-3 * gradient / gradient.norm()
        above = loss()
        bias -= 2e-3 * gradient / gradient.norm()
        assert float(above - loss()) / 2e-3 == pytest.approx(float(gradient.norm()), rel=0.05)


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
    return load_checkpoint(run / "latest.safetensors").info["sha256"]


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
    assert load_checkpoint(run).info == load_checkpoint(run / "best.json").info


def test_separate_learners_learn_from_their_own_seats(tmp_path):
    config = TrainConfig(**{**TINY, "learners": 2, "players": 4})
    run = katan_agents.train(tmp_path, config, progress=False)
    for folder in (run, run / "learner-1"):
        history = [
            load_checkpoint(path).info["sha256"]
            for path in sorted(folder.glob("checkpoints/*.json"))
        ]
        assert history[0] != history[-1]
    assert weights_of(run) != weights_of(run / "learner-1")

    sure = load_tensors("champion")
    unsure = {name: np.zeros_like(array) for name, array in sure.items()}
    experience = Collector(config, 8, [0]).collect([sure, unsure], [])
    points = experience.decisions["forecast"][:, 1, 0]
    assert (points[experience.learners == 0] != 0).all()
    assert (points[experience.learners == 1] == 0).all()
    assert min(np.bincount(experience.learners + 1)[1:]) > 50


def test_the_pool_plays_its_seats_and_its_decisions_are_not_learned_from():
    config = TrainConfig(pool_share=1, players=4, offers_per_turn=0, rollout_steps=1500)
    novice = Model(64, 32).arrays()
    weak, strong = (
        Collector(config, 8, [0]).collect([novice], [pool])
        for pool in ("random", load_tensors("champion"))
    )
    assert len(strong.decisions) < 0.35 * 8 * 1500
    assert strong.game_turns.mean() < 0.6 * weak.game_turns.mean()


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
def test_the_learner_runs_on_a_gpu_and_resumes_on_a_cpu(tmp_path):
    run = katan_agents.train(tmp_path, TrainConfig(**TINY, device="cuda"), progress=False)
    before = weights_of(run)
    assert weights_of(katan_agents.resume(run, device="cpu", steps=2 * TINY["steps"])) != before
