"""Settings as people and sweeps write them, and defaults that stay defaults."""

import json
import random
import time
import tomllib

import numpy as np
import own_code
import pytest
import torch
from helpers import SHORT_RUN, TINY, make_position

import katan_agents
from katan_agents import TrainConfig
from katan_agents.cli import main
from katan_agents.networks.checkpoint import read_checkpoint
from katan_agents.training import memory
from katan_agents.training.config_file import read_settings
from katan_agents.training.folder import RunFolder
from katan_env import KatanError

BRIEF = "train --steps 1 --games 4 --rollout-steps 16 --evaluations 0 --threads 1"


def used(run):
    return read_checkpoint(run / "latest").info["config"]


def train(out, seeds=None, **settings):
    config = TrainConfig(**SHORT_RUN | {"steps": 1} | settings)
    return katan_agents.train(out, config, seeds=seeds, progress=False)


def test_a_reused_config_brings_back_only_what_was_given(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(f"{BRIEF} --entropy 0.04 --out first".split()) == 0
    assert main(["train", "--resume", "first", "--steps", "100"]) == 0
    file = tmp_path / "first/config.toml"
    assert tomllib.loads(file.read_text())["learning_rate"] == 0.005
    assert (
        main(["train", "--config", "first/config.toml", "--init", "champion", "--out", "next"]) == 0
    )
    found = used(tmp_path / "next")
    assert [found[it] for it in ("learning_rate", "entropy", "width")] == [0.0005, 0.04, 192]
    assert found["init"] == "champion-3"
    assert main(["train", "--resume", "next", "--init", "champion"]) == 0
    assert (
        main(["train", "--config", "first/config.toml", "--network", "board", "--out", "other"])
        == 0
    )
    assert used(tmp_path / "other")["keep_share"] == 0.33
    file.write_text(file.read_text().replace("learning_rate = 0.005", "learning_rate = 0.002"))
    assert read_settings(file)["learning_rate"] == 0.002


def test_a_run_from_positions_can_be_repeated_from_its_config(tmp_path):
    (tmp_path / "one.json").write_text(json.dumps(make_position(phase="setup", points_to_win=5)))
    first = train(tmp_path / "first", positions=tmp_path / "one.json")
    again = train(tmp_path / "again", **read_settings(first / "config.toml"))
    assert read_checkpoint(again).info["sha256"] == read_checkpoint(first).info["sha256"]


def test_a_sweeps_flags_are_taken(tmp_path):
    flags = "--learning_rate=2e-3 --subtract_luck=False --overlap=true --players=[2,3] --seed=1e1"
    flags += " --rules=['official'] --network_args={'width':64} --points_to_win=5.0"
    assert main([*BRIEF.split(), *flags.split(), f"--out={tmp_path}"]) == 0
    wanted = {"learning_rate": 0.002, "subtract_luck": False, "overlap": True, "players": [2, 3]}
    wanted |= {"seed": 10, "rules": ["official"], "width": 64, "points_to_win": [5]}
    assert wanted.items() <= used(tmp_path).items()


def test_a_whole_number_may_have_an_exponent_and_several_may_be_an_array():
    pool = {"opponents": ["greedy", "random"], "pool_share": 1}
    config = TrainConfig(
        steps=3e6, pool_weights=np.array([0.0, 1]), players=np.arange(2, 4), **pool
    )
    assert (repr(config.steps), config.pool_weights, config.players) == ("3000000", (0, 1), (2, 3))
    with pytest.raises(KatanError, match="steps must be an integer"):
        TrainConfig(steps=2.5)
    with pytest.raises(KatanError, match="needs a number above 0"):
        TrainConfig(pool_weights=(0, 0), **pool)


@pytest.mark.parametrize(
    "line", [r'positions = "data\new"', r'init = "C:\Users\me"', r'opponents = ["runs\best"]']
)
def test_a_windows_path_in_double_quotes_is_explained(tmp_path, line):
    (tmp_path / "a.toml").write_text(line)
    with pytest.raises(KatanError, match=r"line 1.*backslash.*single quotes"):
        read_settings(tmp_path / "a.toml")


def test_runs_that_start_in_one_second_get_a_folder_each(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(time, "strftime", lambda *_: "now")
    assert main([*BRIEF.split(), "--network", "nothing"]) == 2
    assert not any(tmp_path.iterdir())
    (tmp_path / "runs/now").mkdir(parents=True)  # by a job that has yet to write in it
    assert main(BRIEF.split()) == 0
    assert sorted(RunFolder(it).has_begun for it in (tmp_path / "runs").iterdir()) == [False, True]


def test_what_other_programs_leave_in_a_folder_does_not_make_it_full(tmp_path):
    (tmp_path / ".ipynb_checkpoints").mkdir()
    for name in (".DS_Store", "Thumbs.db"):
        (tmp_path / name).write_text("theirs")
    assert RunFolder(train(tmp_path)).has_begun
    assert (tmp_path / ".DS_Store").read_text() == "theirs"


def noisy(step):
    return step.rewards + np.random.normal(size=step.rewards.shape) + random.random()


@pytest.mark.usefixtures("forks")
def test_the_seed_covers_the_random_numbers_of_a_users_code(tmp_path):
    one, other = (train(tmp_path / name, reward=noisy, threads=2) for name in "ab")
    assert read_checkpoint(one).info["sha256"] == read_checkpoint(other).info["sha256"]


class Convolved(own_code.Small):
    def __init__(self, channels_last=False):
        super().__init__()
        self.convolution = torch.nn.Conv2d(3, 4, 3)
        self.to(memory_format=torch.channels_last if channels_last else torch.contiguous_format)

    def forward(self, observations, action_masks):
        logits, values = super().forward(observations, action_masks)
        planes = self.convolution(observations[:, :1200].float().reshape(-1, 3, 20, 20))
        return logits + planes.flatten(1)[:, :374] / 8, values


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_an_optimiser_steps_alike_whatever_a_weights_layout(tmp_path, optimizer):
    settings = {"network": Convolved, "optimizer": optimizer, "bfloat16": False, "minibatch": 9999}
    plain, last = (
        read_checkpoint(train(tmp_path / str(it), network_args={"channels_last": it}, **settings))
        for it in (False, True)
    )
    weights = plain.tensors["convolution.weight"]
    assert last.tensors["convolution.weight"] == pytest.approx(weights, abs=2e-5)


def test_a_later_seed_of_a_study_starts_from_what_the_first_one_read(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "usable_cores", lambda: 1)
    (position := tmp_path / "one.json").write_text(json.dumps(make_position(phase="setup")))
    rival, start = (train(tmp_path / name, width=TINY["width"]) for name in ("rival", "start"))
    files = {"positions": position, "opponents": rival, "pool_share": 0.5, "init": start}
    study = train(tmp_path / "study", [0], **files)
    position.write_text(json.dumps(make_position(phase="setup", seats=2)))
    katan_agents.resume(rival, steps=900, progress=False)
    katan_agents.resume(study, seeds=[1], progress=False)
    first, later = (RunFolder(study / f"seed-{it}").load_state().tensors for it in (0, 1))
    for name in ("positions", "opponent/0/seat.weight"):
        assert np.array_equal(first[name], later[name])
    katan_agents.resume(start, steps=900, progress=False)
    with pytest.raises(KatanError, match="start has changed since"):
        katan_agents.resume(study, seeds=[2], progress=False)
