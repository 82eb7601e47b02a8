"""`katan dataset` and `events`, which turn records into tables."""

import codecs
import csv
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

from tqdm import tqdm

import katan_env
from katan_env import Record, save_dataset
from katan_env.internal.text import MINARI, Rows, table_of, write_parquet
from katan_env.support import KatanError, as_path
from katan_env.support.files import files_in, replacing

from ..evaluation.tables import inert
from .arguments import add_command
from .outputs import chatter_on_stderr, check_output, say


def add_commands(commands: Any) -> None:
    arrays = add_command(commands, "dataset", dataset)
    table = add_command(commands, "events", events)
    outputs = {arrays: ".npz, .parquet or minari:NAME-v0", table: ".parquet or .csv"}
    for parser, kinds in outputs.items():
        parser.add_argument("records", nargs="+", type=as_path, help=".katan files, or folders")
        parser.add_argument("--out", type=as_path, required=True, help=f"what to write: {kinds}")
    arrays.add_argument("--keep-forced", action="store_true", help="keep moves that had no choice")
    meaning = "keep only the decisions made under these names in the records"
    arrays.add_argument("--agent", nargs="+", action="extend", metavar="NAME", help=meaning)


def _loaded(paths: list[Path]) -> Iterator[Record]:
    files = [f for path in paths for f in (files_in(path, ".katan") if path.is_dir() else [path])]
    if not files:
        raise KatanError(f"{paths[0]} holds no .katan file")
    yield from map(Record.load, tqdm(files, unit="game"))


def dataset(
    records: list[Path], out: Path, keep_forced: bool = False, agent: list[str] | None = None
) -> None:
    """Turn records into arrays of observations, masks, actions and rewards."""
    if not str(out).startswith(MINARI):
        check_output(out)
    with chatter_on_stderr():
        rows, games = save_dataset(_loaded(records), out, skip_forced=not keep_forced, agent=agent)
    say(f"{out} holds {rows} decisions from {games} games")


def events(records: list[Path], out: Path) -> None:
    """Turn records into a table with a row for each move and each remark."""
    if not (write := {".parquet": write_parquet, ".csv": _write_csv}.get(out.suffix.lower())):
        raise KatanError(f"--out must end in .parquet or .csv, not {out.name}")
    check_output(out)
    write(out, katan_env.events([]), map(table_of, _loaded(records), count()))


def _write_csv(path: Path, empty: Rows, parts: Iterable[Rows]) -> None:
    with replacing(path) as file:
        writer = csv.writer(codecs.getwriter("utf-8")(file), lineterminator="\n")
        writer.writerow(empty)
        for rows in parts:
            cells = (map(inert, it) if it.dtype == object else it.tolist() for it in rows.values())
            writer.writerows(zip(*cells, strict=True))
