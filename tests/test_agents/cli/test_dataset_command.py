import shutil

import numpy as np
from helpers import SAMPLES

from katan_agents.cli import main
from katan_env import Record, to_dataset

SAMPLE = SAMPLES / "record-v1.katan"


def test_the_file_holds_just_the_datasets_arrays(tmp_path):
    assert main(["dataset", str(SAMPLE), "--out", str(tmp_path / "games.npz")]) == 0
    arrays = to_dataset([Record.load(SAMPLE)])
    with np.load(tmp_path / "games.npz") as saved:
        assert saved.files == list(arrays)
        assert all(np.array_equal(saved[name], array) for name, array in arrays.items())


def test_the_decisions_of_one_agent_can_be_picked(tmp_path):
    out = tmp_path / "games.npz"
    assert main(["dataset", str(SAMPLE), "--agent", "champion", "--out", str(out)]) == 0
    with np.load(out) as saved:
        assert (set(saved["seats"]), saved["agent_names"].tolist()) == ({0}, ["champion"])


def test_copies_are_counted_and_the_systems_own_files_are_passed_over(tmp_path, capsys):
    for name in ("game.katan", "COPY.KATAN"):
        shutil.copy(SAMPLE, tmp_path / name)
    (tmp_path / "._game.katan").write_bytes(b"\0\5\26\7")
    assert main(["dataset", str(tmp_path), "--out", str(tmp_path / "games.npz")]) == 0
    said = capsys.readouterr().err
    assert "dropped 1 of 2 records" in said
    assert "from 1 games" in said
