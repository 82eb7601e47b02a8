"""A checkpoint plays as the network that was saved, or not at all."""

import json

import numpy as np
import pytest
import torch
from helpers import SHORT_RUN
from own_code import Small

import katan_agents
from katan_agents import InvalidCheckpoint, TrainConfig
from katan_agents.networks.checkpoint import read_checkpoint, write_tensors
from katan_env import KatanError


class Tempered(Small):
    def __init__(self, heat=1.0):
        super().__init__()
        self.heat = heat

    def forward(self, observations, action_masks):
        logits, values = super().forward(observations, action_masks)
        return logits / self.heat, values


def change_the_class(monkeypatch):
    monkeypatch.setattr(Tempered, "forward", Small.forward)


def test_a_checkpoint_keeps_the_arguments_and_what_was_set_since(tmp_path):
    network, path = Tempered(0.5).train(), tmp_path / "mine.safetensors"
    network.banned, network.policy.note = (3, [np.int64(4)], {"a": -np.inf}), "it's\n"
    katan_agents.save_network(network, path)
    assert read_checkpoint(path).info["network_args"] == {"heat": 0.5}
    loaded = katan_agents.load(path).network
    assert (loaded.heat, loaded.policy.note, network.training) == (0.5, "it's\n", True)
    assert loaded.banned == (3, [4], {"a": -np.inf})


def test_saving_refuses_a_network_that_would_come_back_as_another(tmp_path):
    network, path = Tempered(), tmp_path / "mine.safetensors"
    network.heat = torch.tensor(0.5)
    with pytest.raises(KatanError, match="answers differently"):
        katan_agents.save_network(network, path)
    with pytest.raises(KatanError, match=r"arguments of \S+Tempered must be what JSON can hold"):
        katan_agents.save_network(Tempered(torch.tensor(1.0)), path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "text", ["{'.forward': '1'}", "{'.a': 'open(1)'}", "{'no.a': '1'}", "[", "1"]
)
def test_saved_attributes_can_only_be_plain_values_of_the_networks_own(tmp_path, text):
    katan_agents.save_network(Small(), path := tmp_path / "mine.safetensors")
    tensors, info = read_checkpoint(path)
    tensors[".attributes"] = np.frombuffer(text.encode(), np.uint8)
    write_tensors(path, "katan-checkpoint", tensors, info)
    with pytest.raises(InvalidCheckpoint, match="attributes do not fit"):
        katan_agents.load(path)


def test_a_class_that_has_changed_is_refused_unless_no_answers_were_stored(tmp_path, monkeypatch):
    katan_agents.save_network(Tempered(heat=0.5), path := tmp_path / "mine.safetensors", heat=0.5)
    change_the_class(monkeypatch)
    with pytest.raises(InvalidCheckpoint, match="its code has changed"):
        katan_agents.load(path)
    with pytest.raises(InvalidCheckpoint, match="its code has changed"):
        katan_agents.train(tmp_path / "run", TrainConfig(init=path))
    tensors, info = read_checkpoint(path)
    del info["answers"]
    write_tensors(path, "katan-checkpoint", tensors, info)
    assert katan_agents.load(path)


def test_a_run_does_not_resume_with_a_class_that_has_changed(tmp_path, monkeypatch):
    config = TrainConfig(**SHORT_RUN | {"steps": 1}, network=Tempered, network_args={"heat": 0.5})
    run = katan_agents.train(tmp_path, config, progress=False)
    change_the_class(monkeypatch)
    with pytest.raises(InvalidCheckpoint, match="its code has changed"):
        katan_agents.resume(run, steps=1000)


@pytest.mark.parametrize("text", ['{"my": "settings"}', "[1]", "not JSON", ""])
def test_saving_spares_a_json_file_that_is_not_ours_and_renews_one_that_is(tmp_path, text):
    (mine := tmp_path / "model.json").write_text(text)
    katan_agents.save_network(Small(), tmp_path / "model.safetensors")
    assert mine.read_text() == text
    for width in (4, 5):
        katan_agents.save_network(Small(width), tmp_path / "other.safetensors", width=width)
    assert json.loads((tmp_path / "other.json").read_text())["network_args"] == {"width": 5}


def test_a_class_from_another_script_says_what_to_do(tmp_path):
    katan_agents.save_network(Small(), path := tmp_path / "mine.safetensors")
    tensors, info = read_checkpoint(path)
    write_tensors(path, "katan-checkpoint", tensors, info | {"network": "__main__:Mine"})
    with pytest.raises(InvalidCheckpoint, match="Mine was defined in the script or notebook"):
        katan_agents.load(path)


def test_weights_that_a_checkpoint_lacks_start_fresh_and_the_others_are_its_own(tmp_path, capsys):
    katan_agents.save_network(small := Small(), path := tmp_path / "small.safetensors")
    config = TrainConfig(**SHORT_RUN | {"steps": 1}, network=WithExtra, init=path)
    run = katan_agents.train(tmp_path / "run", config, progress=False)
    first = read_checkpoint(min(run.glob("checkpoints/*.safetensors"))).tensors
    assert "fresh: extra" in capsys.readouterr().err
    assert np.array_equal(first["policy.weight"], small.policy.weight.detach())


class WithExtra(Small):
    def __init__(self):
        super().__init__()
        self.extra = torch.nn.Parameter(torch.ones(3))
