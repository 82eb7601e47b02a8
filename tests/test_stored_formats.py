"""Files saved by each release still open, whole. Never regenerate a sample: add one per version."""

import json
import shutil

import numpy as np
import pytest
from helpers import SAMPLES, logged

import katan_agents
import katan_env
from katan_agents.networks import checkpoint
from katan_agents.networks.checkpoint import read_checkpoint
from katan_agents.nn import Scorer
from katan_env import Game, Record

DATASET = np.load(SAMPLES / "dataset-v1.npz")


def test_record_version_1():
    record = Record.load(SAMPLES / "record-v1.katan")
    game = record.game()
    assert (len(record.moves), record.names[0], game.winner, game.turns) == (481, "champion", 2, 61)


def test_position_version_1():
    path = SAMPLES / "position-v1.json"
    assert (json.loads(path.read_text()) | {"version": 2}).items() <= Game.from_position(
        katan_env.load_position(path)
    ).position().items()


def test_dataset_and_encoding_version_1():
    arrays = katan_env.to_dataset([Record.load(SAMPLES / "record-v1.katan")])
    assert DATASET["version"] == 1
    assert all(np.array_equal(arrays[name], DATASET[name]) for name in set(DATASET) - {"version"})


def test_dataset_version_2():
    arrays = katan_env.to_dataset([Record.load(SAMPLES / "record-v1.katan")], agent="champion")
    with np.load(SAMPLES / "dataset-v2.npz") as saved:
        assert (saved["version"], saved["agent_names"].tolist()) == (2, ["champion"])
        assert all(np.array_equal(arrays[name], saved[name]) for name in set(saved) - {"version"})


def test_dataset_version_2_with_the_narrower_house():
    arrays, agent = (
        katan_env.to_dataset([opening_of("record-v3.katan")]),
        katan_agents.load("champion"),
    )
    with np.load(SAMPLES / "dataset-v2-house.npz") as saved:
        assert np.array_equal(np.pad(saved["house"], [(0, 0), (0, 16)]), arrays["house"])
        old, new = (
            agent.analyse_batch(it["observations"], it["action_masks"], it["house"])
            for it in (saved, arrays)
        )
    assert np.array_equal(old.probabilities, new.probabilities)


def opening_of(name):
    record = Record.load(SAMPLES / name)
    return Record(record.position, record.moves[:40], record.names)


def test_dataset_version_3():
    arrays = katan_env.to_dataset([Record.load(SAMPLES / "record-v4.katan")])
    with np.load(SAMPLES / "dataset-v3.npz") as saved:
        assert (saved["version"], saved["rewards"].clip(0).sum()) == (3, 2)
        assert all(np.array_equal(arrays[name], saved[name]) for name in set(saved) - {"version"})


@pytest.mark.parametrize("version", [1, 2])
def test_checkpoint_and_features(version):
    agent = katan_agents.load(SAMPLES / f"run-v{version}" / "latest.safetensors")
    pairs = zip(DATASET["observations"], DATASET["action_masks"], DATASET["actions"], strict=True)
    opinions = []
    for seen, mask, action in pairs:
        found = agent.analyse({"observation": seen, "action_mask": mask})
        opinions.append([found.probabilities[action], found.win_chances[0]])
    errors = np.abs(opinions - np.load(SAMPLES / f"opinions-v{version}.npy"))
    # On another processor, a feature may now and then round the other way.
    assert errors.max() < 0.02
    assert np.median(errors) < 1e-4


@pytest.mark.parametrize("name", ["run-v1", "run-v2", "run-v2-board", "run-v3-board", "run-v4-mmd"])
def test_a_run_resumes(tmp_path, name):
    run = shutil.copytree(SAMPLES / name, tmp_path / "run")
    before = logged(run)
    katan_agents.resume(run, steps=int(before[-1]["time/steps"]) + 1, progress=False)
    assert logged(run)[:-1] == [dict.fromkeys(logged(run)[0], "") | row for row in before]


def test_the_first_board_network_keeps_its_opinions():
    agent = katan_agents.load(SAMPLES / "run-v2-board")
    probabilities = agent.analyse_batch(
        DATASET["observations"], DATASET["action_masks"]
    ).probabilities
    chosen = probabilities[np.arange(len(probabilities)), DATASET["actions"]]
    np.testing.assert_allclose(chosen, np.load(SAMPLES / "opinions-v2-board.npy"), atol=1e-5)


def test_a_checkpoint_of_version_3_gives_the_answers_that_it_recorded():
    assert len(read_checkpoint(SAMPLES / "run-v3-board").info["answers"]) == 8
    assert katan_agents.load(SAMPLES / "run-v3-board").network  # which loading checks


class Subclass(Scorer):
    def forward(self, observations, action_masks, house):
        return super().forward(observations, action_masks, house=house)


def test_a_subclass_of_scorer_from_version_3_keeps_the_width_that_it_had(tmp_path, monkeypatch):
    path = tmp_path / "old.safetensors"
    katan_agents.save_network(Subclass(width=192, head_width=128), path, width=192, head_width=128)
    tensors, info = read_checkpoint(path)
    del info["usual_shape"]  # version 3 named no sizes that were the defaults
    monkeypatch.setattr(checkpoint, "VERSION", 3)
    checkpoint.write_tensors(path, info["format"], tensors, info | {"network_args": {}})
    monkeypatch.undo()
    assert (katan_agents.load(path).network.width, Subclass().width) == (192, 128)


def test_position_version_3():
    position = katan_env.load_position(SAMPLES / "position-v3.json")
    assert Game.from_position(position).position() == position
    assert (position["friendly_robber"], position["dice_deck"], position["custom"]) == (2, 24, True)


def test_record_version_3_with_house_rules():
    path = SAMPLES / "record-v3.katan"
    record = Record.load(path)
    assert record.dumps() == path.read_text()
    assert record.game().winner is not None
    stored = katan_env.load_position(SAMPLES / "position-v3.json")
    assert list(record.replay())[100].position() == stored


def test_position_and_record_version_4():
    path = SAMPLES / "record-v4.katan"
    record, position = Record.load(path), katan_env.load_position(SAMPLES / "position-v4.json")
    assert record.dumps() == path.read_text()
    assert list(record.replay())[100].position() == position
    assert (position["costs"], position["no_robber"]) == ({"city": {"grain": 2, "ore": 2}}, True)
    assert len(record.game().winners) == 2
