"""A dataset on disk, for NumPy, for Arrow or for Minari. Only a few games are ever in memory."""

import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from .. import actions
from ..encoding.encode import observe
from ..observation import masked_space
from ..support import Array, KatanError, as_path, require
from ..support.files import replacing
from .dataset import VERSIONS, Dataset, Rows
from .record import Record

MINARI = "minari:"
_ROWS_IN_A_GROUP, _EPISODES_AT_ONCE = 4096, 64


def save_dataset(
    records: Iterable[Record],
    path: str | PathLike[str],
    *,
    skip_forced: bool = True,
    agent: str | Sequence[str] | None = None,
) -> tuple[int, int]:
    """Write what `to_dataset` gives to a `.npz` or `.parquet` file, or to `minari:NAME-v0`.

    Only a few games are in memory at once. Parquet holds the names themselves in `agents`. Minari
    gets an episode for each seat of each game, with `game`, `seat` and `agent` as its metadata, and
    its datasets are never replaced. Both need the data extra. Returns (decisions, games).
    """
    path = as_path(path)
    if path.as_posix().startswith(MINARI):
        _minari_folder(path)  # refuses a bad or taken name before any record is read
        write = _write_minari
    elif path.suffix.lower() == ".parquet":
        require("pyarrow", "data")
        write = _write_parquet
    elif path.suffix.lower() == ".npz":
        write = _write_npz
    else:
        raise KatanError(f"a dataset is a .npz or .parquet file, or minari:NAME-v0, not {path}")
    with tempfile.TemporaryFile() as scratch:
        write(dataset := Dataset(records, skip_forced, agent, scratch), path)
    return dataset.size, dataset.games


def _write_npz(dataset: Dataset, path: Path) -> None:
    """`np.savez` wants whole arrays. A zip takes one member at a time, so each has its own pass."""
    with replacing(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, empty in dataset.empty(0).items():
            header = np.lib.format.header_data_from_array_1_0(empty)
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                shape = dataset.size, *empty.shape[1:]
                np.lib.format.write_array_header_1_0(member, header | {"shape": shape})
                member.writelines(rows[name].tobytes() for rows, _ in dataset)
        for name, array in dataset.about.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array)


def _write_parquet(dataset: Dataset, path: Path) -> None:
    names = np.array(list(dataset.agents), object)
    parts = (rows | {"agents": names[rows["agents"]]} for rows, _ in dataset)
    about = {name: str(version) for name, version in VERSIONS.items()}
    write_parquet(path, dataset.empty(0) | {"agents": names[:0]}, parts, about)


def write_parquet(path: Path, empty: Rows, parts: Iterable[Rows], about: Any = None) -> None:
    """Objects are text, and a row of several numbers is a list of fixed size."""
    arrow, parquet = require("pyarrow", "data"), require("pyarrow.parquet", "data")

    def column(values: Array) -> Any:
        flat = arrow.array(values.ravel(), arrow.string() if values.dtype == object else None)
        is_flat = values.ndim == 1
        return flat if is_flat else arrow.FixedSizeListArray.from_arrays(flat, values.shape[1])

    def table(rows: Rows) -> Any:
        return arrow.table({name: column(each) for name, each in rows.items()}, metadata=about)

    schema = (group := table(empty)).schema
    with replacing(path) as file, parquet.ParquetWriter(file, schema, compression="zstd") as out:
        for rows in parts:
            if len(group := arrow.concat_tables([group, table(rows)])) >= _ROWS_IN_A_GROUP:
                out.write_table(group)
                group = table(empty)
        out.write_table(group)


def _minari_folder(path: Path) -> Path:
    minari, name = require("minari", "data"), path.as_posix().removeprefix(MINARI)
    try:
        minari.dataset.minari_dataset.parse_dataset_id(name)
    except (TypeError, ValueError):
        raise KatanError(f"a Minari dataset has a name like katan/games-v0, not {name}") from None
    if (folder := Path(minari.storage.get_dataset_path(name))).exists():
        raise KatanError(f"Minari has a dataset {name} already, in {folder}: give a new version")
    return folder


def _write_minari(dataset: Dataset, path: Path) -> None:
    minari, folder = require("minari", "data"), _minari_folder(path)
    space = masked_space(house=dataset.has_house, large_deck=dataset.has_large_deck)
    name, episodes = path.as_posix().removeprefix(MINARI), _episodes(dataset)
    try:
        with warnings.catch_warnings(action="ignore"):  # that it has no author, link or environment
            storage = minari.create_dataset_from_buffers(
                name, [], observation_space=space, action_space=actions.space(), data_format="hdf5"
            ).storage
        storage.update_metadata(VERSIONS)
        while some := list(islice(episodes, _EPISODES_AT_ONCE)):  # HDF5's caches grow while open
            first = storage.total_episodes
            storage.update_episodes(minari.data_collector.EpisodeBuffer(**it) for it, _ in some)
            storage.update_episode_metadata((it for _, it in some), range(first, first + len(some)))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def _episodes(dataset: Dataset) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """One for each seat of each game, and its labels. Its last observation shows the game's end."""
    names, idle = list(dataset.agents), np.isin(range(actions.SIZE), actions.ids(actions.Kind.END))
    for game, end in dataset:
        for seat in np.unique(game["seats"]).tolist():
            rows = {name: column[game["seats"] == seat] for name, column in game.items()}
            last = observe(end, np.array([0]), np.array([seat]))
            seen = {
                "observation": np.vstack([rows["observations"], last]),
                "action_mask": np.vstack([rows["action_masks"], idle]),
                **({"house": np.vstack([rows["house"], end["house"]])} if "house" in rows else {}),
            }
            steps = {"actions": rows["actions"].astype(np.int64), "rewards": rows["rewards"]}
            steps |= {"terminations": rows["terminated"], "truncations": rows["truncated"]}
            labels = {"game": rows["games"][0], "seat": seat, "agent": names[rows["agents"][0]]}
            yield {"observations": seen, **steps}, labels
