"""Records as arrays for imitation and offline reinforcement learning, in memory or on disk."""

import hashlib
import pickle
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from .. import actions
from ..encoding.encode import observe
from ..encoding.events import IS_DRAFT
from ..encoding.replay import fill_rows
from ..encoding.schema import ENCODING_VERSION, OBSERVATION, OBSERVATION_SIZE
from ..engine.action_ids import ACTIONS, KIND_OF
from ..engine.components import SEATS
from ..engine.house import HOUSE_SIZE
from ..engine.state import copy_states
from ..observation import has_large_deck, masked_space
from ..position import write_position
from ..rewards import seats_that_won, standings_of
from ..support import Array, FilePath, KatanError, WrongType, as_path, checks, require
from ..support.files import replacing
from .record import Record, played_out

VERSIONS = {"version": 3, "encoding_version": ENCODING_VERSION}
_COLUMNS = {
    "observations": (np.int8, (OBSERVATION_SIZE,)),
    "action_masks": (np.int8, (ACTIONS,)),
    "house": (np.int8, (HOUSE_SIZE,)),
    "actions": (np.int16, ()),
    "seats": (np.int8, ()),
    "agents": (np.int32, ()),
    "games": (np.int32, ()),
    "outcomes": (np.int8, ()),
    "final_points": (np.int8, ()),
    "rewards": (np.float32, ()),
    "next": (np.int64, ()),
    "terminated": (np.bool_, ()),
    "truncated": (np.bool_, ()),
}
Rows = dict[str, Array]
MINARI = "minari:"
_ROWS_IN_A_GROUP, _EPISODES_AT_ONCE = 4096, 64


class _Decisions(NamedTuple):
    """One game in a small part of the room that its rows take."""

    number: int
    start: bytes
    steps: Array
    is_row: Array
    names: dict[int, str]  # of the seats whose decisions are kept


def to_dataset(
    records: Iterable[Record], *, skip_forced: bool = True, agent: str | Sequence[str] | None = None
) -> dict[str, Array]:
    """Records as arrays, with a row of about 1.6 kB for each decision, in order of play.

    An offer without an id of its own has a row for each card, and one to propose it. A language
    model's fallbacks have none. Copies of a game are kept once, with a warning.

    Args:
        records: They are read one at a time, as from `map(Record.load, paths)`.
        skip_forced: Leave out the moves that had no alternative.
        agent: Keep only the decisions made under this name, or these. An unknown one is refused.
    """
    with tempfile.TemporaryFile() as scratch:
        dataset = Dataset(records, skip_forced, agent, scratch)
        data, first = dataset.empty(dataset.size), 0
        for rows, _ in dataset:
            for name, column in rows.items():
                data[name][first : first + len(column)] = column
            first += len(rows["actions"])
    return data | dataset.about


class Dataset:
    """Games that become rows one at a time, as often as is asked.

    A later record may change the rows of its earlier copy, so all wait in a scratch file.
    """

    def __init__(
        self, records: Iterable[Record], skip_forced: bool, agent: Any, scratch: IO[bytes]
    ) -> None:
        self._scratch, self._places = scratch, dict[bytes, int]()
        self._keep(records, checks.flag("skip_forced", skip_forced), agent)
        self.size = self.games = 0
        self.has_house = self.has_large_deck = False
        self.agents: dict[str, int] = {}
        for game in map(self._load, self._places.values()):
            rows, end = _observed(game)
            self.size += len(rows["seats"])
            self.games += len(rows["seats"]) > 0
            self.has_house |= bool(end["house"].any())
            self.has_large_deck |= bool(has_large_deck(end["house"][0]))
            for name in game.names.values():
                self.agents.setdefault(name, len(self.agents))
        about = {"agent_names": np.array(list(self.agents), str), **VERSIONS}
        self.about = {name: np.array(value) for name, value in about.items()}

    def _keep(self, records: Iterable[Record], skip_forced: bool, agent: Any) -> None:
        """The first copy of each game. A later one may add seats to keep."""
        wanted, seen, number = _as_names(agent), dict[str, None](), -1
        for number, record in enumerate(records):
            digest, game = _decisions(record, number, skip_forced)
            seen |= dict.fromkeys(game.names.values())
            names = {seat: it for seat, it in game.names.items() if it in wanted or not wanted}
            game = game._replace(names=names)
            if digest in self._places:  # a copy may have lost the marks of its fallbacks
                first = self._load(self._places[digest])
                game = first._replace(names=names | first.names, is_row=first.is_row & game.is_row)
            self._places[digest] = self._scratch.seek(0, 2)
            pickle.dump(game, self._scratch)
        for name in (name for name in wanted if name not in seen):
            if not any(seen):
                raise KatanError(f"these records name no agents, so none is {checks.brief(name)}")
            hint = checks.unknown("agent", name, filter(None, seen))
            raise KatanError(f"in these records: {hint}")
        if copies := number + 1 - len(self._places):
            message = f"dropped {copies} of {number + 1} records, as copies of other games"
            warnings.warn(message, stacklevel=4)

    def _load(self, place: int) -> _Decisions:
        self._scratch.seek(place)
        return pickle.load(self._scratch)  # type: ignore[no-any-return]

    def empty(self, count: int) -> Rows:
        return {name: it for name, it in _empty(count).items() if self.has_house or name != "house"}

    def __iter__(self) -> Iterator[tuple[Rows, Array]]:
        """Each game's rows, and the state in which it ended."""
        first = 0
        for game in map(self._load, self._places.values()):
            rows, end = _observed(game)
            seats, won = rows["seats"], seats_that_won(end)[0]
            following = np.full(len(seats), -1)
            for seat, name in game.names.items():
                own = np.flatnonzero(seats == seat)
                following[own[:-1]], rows["agents"][own] = first + own[1:], self.agents[name]
            rows["games"][:], rows["next"][:] = game.number, following
            rows["outcomes"][:] = np.where(won, 1, -1)[seats] * won.any()
            rows["final_points"][:] = standings_of(end, SEATS).points[0, seats]
            rows["terminated"][:] = (following < 0) & won.any()
            rows["truncated"][:] = (following < 0) & ~won.any()
            rows["rewards"][:] = rows["outcomes"] * rows["terminated"]
            first += len(seats)
            yield {name: rows[name] for name in self.empty(0)}, end


def _empty(count: int) -> Rows:
    return {name: np.empty((count, *shape), kind) for name, (kind, shape) in _COLUMNS.items()}


def _observed(game: _Decisions) -> tuple[Rows, Array]:
    """Rows with what a replay tells, and the state that it ends in."""
    states, rows = copy_states(game.start), _empty(int(game.is_row.sum()))
    seen = np.frombuffer(rows["observations"], OBSERVATION), rows["action_masks"], rows["house"]
    fill_rows(states, game.steps, game.is_row, (*seen, rows["seats"]))
    rows["actions"][:] = game.steps["action"][game.is_row]
    if not (is_kept := np.isin(rows["seats"], list(game.names))).all():
        rows = {name: column[is_kept] for name, column in rows.items()}
    return rows, states


def _as_names(agent: Any) -> list[str]:
    names = list(agent) if isinstance(agent, list | tuple) else [agent]
    if not (agent is None or (names and all(isinstance(name, str) for name in names))):
        raise WrongType(f"agent must be a name or a list of names, not {checks.brief(agent)}")
    return [] if agent is None else names


def _decisions(record: Record, number: int, skip_forced: bool) -> tuple[bytes, _Decisions]:
    """With a digest of the start and the moves, whatever the names and comments.

    A common offer is one decision, and any other is one for each card and one to propose it.
    """
    start, end, names = played_out(record)
    ends = ~IS_DRAFT[1 + KIND_OF[end.steps["action"]]]
    is_fallback = np.isin(ends.cumsum() - ends, record.fallbacks)
    is_row = ~((end.steps["is_forced"] & skip_forced) | is_fallback)
    digest = hashlib.sha256(repr(write_position(start[0])).encode() + end.told.tobytes())
    game = _Decisions(number, start.tobytes(), end.steps, is_row, dict(enumerate(names)))
    return digest.digest(), game


def save_dataset(
    records: Iterable[Record],
    path: FilePath,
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
