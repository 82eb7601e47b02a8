"""Rewards and next states, and the files that hold them."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from helpers import SAMPLES

from katan_agents.cli import main
from katan_env import KatanError, Record, save_dataset, to_dataset

GAME = replace(Record.load(SAMPLES / "record-v1.katan"), names=("=ann", "bob", "007", "λ"))
UNFINISHED = replace(GAME, moves=GAME.moves[:100])
PARTNERS = Record.load(SAMPLES / "record-v4.katan")
RECORDS = [UNFINISHED, GAME, PARTNERS]


@pytest.fixture
def minari(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    return pytest.importorskip("minari")


@pytest.mark.parametrize("agent", [None, "007"])
def test_next_leads_through_a_seats_decisions_to_how_its_game_ended(agent):
    data = to_dataset(RECORDS, agent=agent)
    for game, seat in set(zip(data["games"].tolist(), data["seats"].tolist(), strict=True)):
        rows = np.flatnonzero((data["games"] == game) & (data["seats"] == seat))
        winners, before = RECORDS[game].game().winners, [0] * (len(rows) - 1)
        reward = (1 if seat in winners else -1) * bool(winners)
        assert data["next"][rows].tolist() == [*rows[1:], -1]
        assert data["rewards"][rows].tolist() == [*before, reward]
        assert data["terminated"][rows].tolist() == [*before, bool(winners)]
        assert data["truncated"][rows].tolist() == [*before, not winners]
        assert set(data["outcomes"][rows]) == {reward}


def test_both_partners_are_paid():
    data = to_dataset([PARTNERS])
    assert sorted(data["rewards"][data["terminated"]]) == [-1, -1, 1, 1]


@pytest.mark.parametrize("records", [RECORDS, []])
def test_parquet_holds_the_same_rows_with_names_as_text(tmp_path, records):
    parquet, data = pytest.importorskip("pyarrow.parquet"), to_dataset(records)
    assert save_dataset(records, tmp_path / "d.parquet") == (len(data["next"]), len(records))
    table = parquet.read_table(tmp_path / "d.parquet")
    data["agents"] = data.pop("agent_names")[data["agents"]]
    about = {name.encode(): b"%d" % data.pop(name) for name in ("version", "encoding_version")}
    assert table.to_pydict() == {name: column.tolist() for name, column in data.items()}
    assert table.schema.metadata == about


def test_minari_loads_and_samples_an_episode_for_each_seat(minari, tmp_path):
    for index, record in enumerate(RECORDS):
        record.save(tmp_path / f"{index}.katan")
    assert main(["dataset", str(tmp_path), "--out", "minari:katan/few-v0"]) == 0
    dataset, data = minari.load_dataset("katan/few-v0"), to_dataset(RECORDS)
    assert (dataset.total_episodes, dataset.total_steps) == (12, len(data["next"]))
    assert list(minari.list_local_datasets()) == ["katan/few-v0"]
    for episode in dataset.sample_episodes(12):
        (about,) = dataset.storage.get_episode_metadata([episode.id])
        rows = (data["games"] == about["game"]) & (data["seats"] == about["seat"])
        last = {name: each[-1] for name, each in episode.observations.items()}
        end = RECORDS[about["game"]].game().observe(about["seat"])
        assert about["agent"] == data["agent_names"][data["agents"][rows][0]]
        assert np.array_equal(episode.observations["observation"][:-1], data["observations"][rows])
        assert np.array_equal(last["observation"], end["observation"])
        assert last in dataset.observation_space
        found = episode.actions, episode.rewards, episode.terminations, episode.truncations
        for name, column in zip(
            ("actions", "rewards", "terminated", "truncated"), found, strict=True
        ):
            assert np.array_equal(column, data[name][rows])


def test_a_minari_dataset_is_never_replaced_or_left_half_made(minari, monkeypatch):
    save_dataset([GAME], "minari:kept-v0")
    for name, reason in (("kept-v0", "already"), ("../x-v0", "a name like"), ("x", "a name like")):
        with pytest.raises(KatanError, match=reason):
            save_dataset([UNFINISHED], f"minari:{name}")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("katan_env.records.dataset.observe", lambda *_: 1 / 0)
        save_dataset([GAME], "minari:broken-v0")
    assert list(minari.list_local_datasets()) == ["kept-v0"]
    assert minari.load_dataset("kept-v0")[0].terminations[-1]


def test_another_kind_of_file_is_refused(tmp_path):
    with pytest.raises(KatanError, match=r"\.npz or \.parquet"):
        save_dataset([GAME], tmp_path / "games.katan")


def test_writing_more_games_takes_no_more_memory(tmp_path):
    peaks = []
    for count in (3, 3, 30):
        tracemalloc.start()
        shorter = (replace(GAME, moves=GAME.moves[: 100 - cut]) for cut in range(count))
        save_dataset(shorter, tmp_path / "d.npz")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]
