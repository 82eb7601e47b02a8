"""Weights & Biases, offline, and Optuna."""

import importlib.util
import re
import shutil

import pytest
from helpers import ROOT, SAMPLES, logged, run_python


@pytest.mark.skipif(not importlib.util.find_spec("wandb"), reason="wandb is not installed")
def test_a_runs_log_and_a_studys_reach_wandb(tmp_path, monkeypatch):
    """In a process of its own, since wandb patches TensorBoard."""
    section = (ROOT / "docs" / "studies.md").read_text().split("## Weights & Biases")[1]
    code = "".join(re.findall(r"```py\n(.*?)```", section, re.DOTALL))
    assert code.count("wandb.init(") == code.count('mode="offline"') == 2
    for name in ("CONFIG", "CACHE", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / name))
    shutil.copytree(SAMPLES / "run-v2", tmp_path / "runs" / "plain" / "seed-0")
    short = "steps=1000, games=8, threads=1, evaluations=1, evaluation_games=4"
    done = run_python("-c", code.replace("steps=5_000_000", short), cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    files = sorted(tmp_path.glob("wandb/offline-run-*/*.wandb"))
    for file, run in zip(files, ("watched", "plain/seed-0"), strict=True):
        stored, last = file.read_bytes(), logged(tmp_path / "runs" / run)[-1]
        assert all(name.encode() in stored for name, text in last.items() if text)
        assert last["time/steps"].encode() in stored


def test_optuna_sweeps_two_settings_and_goes_on_later(run_example, tmp_path):
    pytest.importorskip("optuna")
    arguments = ["--trials", 1, "--steps", 1, "--games", 4, "--threads", 1, "--out", tmp_path]
    for _ in range(2):
        printed, variables = run_example("optuna_sweep.py", *arguments)
    assert "katan train --learning-rate" in printed
    for trial in variables["sweep"].trials:
        settings = (tmp_path / f"trial-{trial.number}" / "config.toml").read_text()
        assert all(f"\n{name} = {value}\n" in settings for name, value in trial.params.items())
    assert (trial.number, len(trial.params)) == (1, 2)
