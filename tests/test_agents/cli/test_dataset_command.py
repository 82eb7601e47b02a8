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
