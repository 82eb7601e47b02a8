"""A study trains a run for each seed, and stops and resumes as a whole."""

import json
import re
import shlex
import shutil
import signal
import sys
import types
from dataclasses import replace

import numpy as np
import own_code
import psutil
import pytest
from helpers import (
    BOARD,
    ROOT,
    SAMPLES,
    SHORT_RUN,
    TINY,
    logged,
    training_process,
    wait_for_rollouts,
)

import katan_agents
from katan_agents import TrainConfig
from katan_agents.cli import main
from katan_agents.networks.checkpoint import read_checkpoint
from katan_agents.training import memory
from katan_agents.training import run as training
from katan_agents.training import study as studies
from katan_agents.training.folder import RunFolder
from katan_env import KatanError, __version__

BRIEF = TrainConfig(**{**TINY, "steps": 600})


@pytest.fixture
def cores(monkeypatch):
    def have(count, gigabytes=64):
        room = types.SimpleNamespace(total=gigabytes * 2**30, available=gigabytes * 2**30)
        monkeypatch.setattr(memory, "usable_cores", lambda: count)
        monkeypatch.setattr(memory, "usable_memory", lambda: room)

    have(1)
    return have


def assert_same_run(one, other):
    one, other = (RunFolder(run).load_state() for run in (one, other))
    assert one.info["config"] == other.info["config"]
    assert all(np.array_equal(one.tensors[name], other.tensors[name]) for name in one.tensors)


@pytest.mark.slow
@pytest.mark.usefixtures("forks")
def test_side_by_side_each_seed_is_the_run_that_it_would_be_alone(
    tmp_path, cores, monkeypatch, capsys
):
    """The network is a script's, and reads a global that the script has changed."""
    cores(2)
    kind = type("Mine", (own_code.ConstantLoss,), {"__module__": "__main__"})
    monkeypatch.setattr(sys.modules["__main__"], "Mine", kind, raising=False)
    monkeypatch.setattr(own_code, "CONSTANT", 3.0)
    settings = {**SHORT_RUN, "steps": 600, "threads": 0}
    config = TrainConfig(**settings, network=kind, reward=own_code.cards_pay)
    with monkeypatch.context() as patch:
        patch.setattr(training, "train", None)  # so it cannot have run in this process
        study = katan_agents.train(tmp_path / "study", config, seeds=[5, 1])
    assert "2 seeds: 100%" in capsys.readouterr().err
    assert sorted(path.name for path in study.iterdir()) == ["seed-1", "seed-5"]
    alone = katan_agents.train(tmp_path / "alone", replace(config, seed=5, threads=1))
    assert_same_run(study / "seed-5", alone)
    assert float(logged(study / "seed-1")[0]["train/constant"]) == pytest.approx(3)


@pytest.mark.usefixtures("forks")
def test_code_that_cannot_be_pickled_takes_turns(tmp_path, cores, monkeypatch, capsys):
    cores(2)
    monkeypatch.setattr(own_code, "CONSTANT", own_code.Locked())
    config = TrainConfig(**{**SHORT_RUN, "steps": 1}, network=own_code.ConstantLoss)
    study = katan_agents.train(tmp_path, config, seeds=[0, 1], progress=False)
    assert "one seed at a time" in capsys.readouterr().err
    assert [len(logged(run)) for run in study.iterdir()] == [1, 1]


@pytest.mark.parametrize(
    ("count", "gigabytes", "settings", "threads", "at_once"),
    [
        (2, 64, {}, 1, 2),
        (16, 64, {}, 5, 3),
        (64, 64, {}, 8, 7),
        (16, 4, {}, 1, 3),
        (8, 64, {"threads": 4}, 4, 2),
        (8, 64, {"threads": 16}, 16, 1),
        (8, 8, {"games": 16384}, 2, 1),
        (8, 64, {"device": "cuda"}, 8, 1),
    ],
)
def test_three_seeds_share_the_machine(cores, count, gigabytes, settings, threads, at_once):
    cores(count, gigabytes)
    config = TrainConfig(**settings)
    assert memory.threads_for_each(config, 3) == threads
    assert memory.runs_at_once(replace(config, threads=threads)) == at_once


def test_a_failure_is_named_spares_the_others_and_is_resumed(tmp_path, cores, monkeypatch):
    real = studies._train

    def fail_once(run, config, progress):
        if config.seed == 1:
            raise FloatingPointError("the loss is not finite")
        real(run, config, progress)

    with monkeypatch.context() as patch:
        patch.setattr(studies, "_train", fail_once)
        with pytest.raises(KatanError, match=r"seed-1 failed .*not finite.*2 of 3 seeds"):
            katan_agents.train(tmp_path / "study", BRIEF, seeds=range(3), progress=False)
    with pytest.raises(KatanError, match="learning_rate cannot change"):
        katan_agents.resume(tmp_path / "study", learning_rate=0.1)
    assert not any((tmp_path / "study" / "seed-1").iterdir())
    before = logged(tmp_path / "study" / "seed-0")
    study = katan_agents.resume(tmp_path / "study", progress=False)
    assert logged(study / "seed-0") == before
    assert_same_run(study / "seed-1", katan_agents.train(tmp_path / "one", replace(BRIEF, seed=1)))


def test_a_new_length_reaches_seeds_that_a_stop_kept_waiting(tmp_path, cores, monkeypatch):
    katan_agents.train(tmp_path, BRIEF, seeds=[0, 1], progress=False)
    before = logged(tmp_path / "seed-1")
    steps = int(before[-1]["time/steps"]) + 1
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(studies, "_train", lambda *_: signal.raise_signal(signal.SIGINT))
        katan_agents.resume(tmp_path, steps=steps, device="not kept")
    assert main(["train", "--resume", str(tmp_path), "--seeds", "1", "7"]) == 0
    assert logged(tmp_path / "seed-1")[:-1] == before
    added = read_checkpoint(tmp_path / "seed-7").info
    assert (added["config"]["seed"], added["config"]["steps"]) == (7, steps)
    assert added["package_version"] == __version__
    assert RunFolder(tmp_path / "seed-7").load_state().info["package_version"] == __version__


@pytest.mark.slow
@pytest.mark.skipif(memory.usable_cores() < 2, reason="seeds would take turns")
def test_a_study_survives_a_kill_and_a_signal_saves_every_seed(tmp_path):
    study, settings = tmp_path / "study", tmp_path / "settings.toml"
    settings.write_text(TrainConfig(**{**TINY, "steps": 10**9, "save_seconds": 60}).to_toml())
    runs = [study / f"seed-{seed}" for seed in (0, 1)]

    def wait_for_both(process, count):
        for run in runs:
            wait_for_rollouts(run, count, process)
        return psutil.Process(process.pid).children(recursive=True)

    with training_process("--config", settings, "--seeds", 0, 1, "--out", study) as process:
        children = wait_for_both(process, 2)
    _, alive = psutil.wait_procs(children, timeout=3)
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
    for run in runs:
        (run / "progress.csv").unlink()
    with training_process("--resume", study) as process:
        first, *_ = wait_for_both(process, 2)
        for each in (first, process):  # a terminal tells all, and `kill` only the parent
            each.send_signal(signal.SIGINT)
        assert process.wait(120) == 130
    for run in runs:
        assert RunFolder(run).load_state().info["rollouts"] == len(logged(run)) >= 2


def test_a_study_never_chooses_code(tmp_path, cores):
    run = shutil.copytree(SAMPLES / "run-v2", tmp_path / "seed-0")
    (tmp_path / "seed-1").mkdir()
    saved = RunFolder(run).load_state()
    saved.info["config"]["reward"] = "json:loads"
    RunFolder(run).save_state(*saved)
    (run / "config.toml").unlink()
    with pytest.raises(KatanError, match="json:loads is code"):
        katan_agents.resume(tmp_path)
    assert not any((tmp_path / "seed-1").iterdir())


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("--seeds 0 0 --out new/a", "given twice"),
        ("--seeds -1 --out new/a", "at least 0"),
        ("--seeds 0,1 --out new/a", "must be an integer"),
        ("--seeds 0 1 --seed 2 --out new/a", "not both"),
        ("--seeds 0 1 --init nobody --out new/a", "unknown agent 'nobody'"),
        ("--seeds 1 --out study", "already holds a study"),
        ("--seeds 0 --out .", "is not empty"),
        ("--seeds 0 --out study/seed-0", "already holds a run"),
        ("--seeds 1 --resume study/seed-0", "is not a study"),
        ("--resume unbegun", "start it again"),
    ],
)
def test_a_mistake_changes_nothing(arguments, reason, tmp_path, cores, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(SAMPLES / "run-v2", "study/seed-0")
    (tmp_path / "unbegun" / "seed-0").mkdir(parents=True)
    before = set(tmp_path.rglob("*"))
    assert main(["train", *arguments.split()]) == 2
    assert reason in capsys.readouterr().err
    assert set(tmp_path.rglob("*")) == before


def test_a_network_may_be_named_by_its_file_and_a_path_is_not_garbled(tmp_path, capsys):
    (settings := tmp_path / "settings.toml").write_text(TrainConfig(**SHORT_RUN).to_toml())
    flags = ["train", "--config", str(settings), "--steps", "1", "--out", str(tmp_path / "run")]
    flags += ["--network", f"{own_code.__file__}:Small"]
    assert main([*flags, "--network-args", r"note='runs\new'"]) == 2
    assert "would stand for another character" in capsys.readouterr().err
    assert main(flags) == 0
    assert read_checkpoint(tmp_path / "run").info["network"] == "own_code:Small"


def test_seeds_are_a_list_and_share_no_callback(tmp_path):
    with pytest.raises(KatanError, match=r"such as \[0, 1, 2\]"):
        katan_agents.train(tmp_path, seeds=3)
    with pytest.raises(KatanError, match="serves one run"):
        katan_agents.train(tmp_path, seeds=[0], callback=print)


def test_the_suggested_command_plays_by_the_runs_rules(tmp_path, capsys):
    (board := tmp_path / "board.json").write_text(json.dumps(BOARD))
    (settings := tmp_path / "settings.toml").write_text(BRIEF.to_toml())
    rules = "--players 3 --rules official --offers-per-turn unlimited --points-to-win 5"
    rules += " --hand-limit 4 --no-robber-on-desert"
    files = ["--config", settings, "--board", board, "--out", tmp_path / "my run"]
    assert main(["train", *rules.split(), *map(str, files)]) == 0
    suggested = shlex.split(capsys.readouterr().err.split("Try: katan ")[1])
    by_hand = ["evaluate", str(tmp_path / "my run"), *rules.split(), "--board", str(board)]
    for command in (suggested, by_hand):
        assert main([*command, "--games", "3", "--processes", "1", "--json"]) == 0
    first, second = capsys.readouterr().out.splitlines()
    assert first == second


@pytest.mark.slow
def test_the_manuals_commands_and_program_run(tmp_path, cores, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text = (ROOT / "docs" / "studies.md").read_text()
    brief = {**TINY, "steps": 8, "rollout_steps": 16, "evaluations": 1, "evaluation_games": 4}
    (tmp_path / "brief.toml").write_text(TrainConfig(**brief).to_toml())
    for line in re.findall("^katan (.*)", text, re.MULTILINE):
        words = shlex.split(line.replace("--steps 5000000", "--config brief.toml"))
        few = ["--games", "4", "--processes", "1"] * (words[0] in ("compare", "evaluate"))
        assert main([*words, *few]) == 0, line
    program = re.findall(r"```py\n(.*?)```", text, re.DOTALL)[0]
    exec(program.replace("steps=5_000_000", "**brief").replace("=1000", "=4"), {"brief": brief})
    assert re.search(r"runs/plain +& +5 &", capsys.readouterr().out)
    assert {"curves.pdf", "curves.png"} <= {path.name for path in tmp_path.iterdir()}
