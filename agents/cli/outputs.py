"""The files that a command is told to write. They are checked before the work begins."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from katan_env.errors import KatanError
from katan_env.support.files import as_path, check_replaceable, write_atomically, write_new

from ..evaluation.report import Report
from ..evaluation.running import check_writable
from ..evaluation.scoreboard import Scoreboard
from ..evaluation.tables import results_as_csv
from ..plots.figures import check_format
from .terminal import say

_OUTPUTS = ("results", "plot", "out", "journal")
_INPUTS = ("file", "records", "board", "agent", "agents", "a", "b", "against")
_STARTS_OF_RESULTS = (b"game,board,", b"contender,game,")


def check_apart(chosen: Mapping[str, Any]) -> None:
    """No output may be an input, or another output, under any name."""
    given = (chosen.get(key, []) for key in _INPUTS)
    inputs = (as_path(it) for each in given for it in (each if isinstance(each, list) else [each]))
    taken = {_identity(path): "an input" for path in inputs if os.path.isfile(path)}
    for key in filter(chosen.get, _OUTPUTS):
        if (identity := _identity(chosen[key])) in taken:
            raise KatanError(f"--{key} cannot write {chosen[key]}: it is also {taken[identity]}")
        taken[identity] = f"named by --{key}"


def _identity(path: Path) -> object:
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else os.path.realpath(path)


def check_output(path: Path) -> None:
    check_replaceable(path)
    check_writable(Path(os.path.realpath(path)).parent)


def check_plot(path: Path) -> None:
    check_format(path)
    check_output(path)


def check_results(path: Path) -> None:
    """A slip of the hand must not put a table in place of a checkpoint or a program."""
    check_output(path)
    if path.exists() and path.stat().st_size and path.suffix.lower() != ".csv":
        with path.open("rb") as file:
            if not file.read(64).startswith(_STARTS_OF_RESULTS):
                raise KatanError(f"cannot write {path}: it exists, and is not a .csv file")


def save_results(path: Path, outcome: Report | Scoreboard) -> None:
    """Those of a contest that was cut short are marked, and replace nothing."""
    columns = outcome.results
    if outcome.partial:
        columns = {**columns, "partial": [1] * len(columns["game"])}
    data = results_as_csv(columns).encode(errors="replace")
    if outcome.partial:
        say(f"Their rows are in {write_new(path.with_stem(f'{path.stem}-partial'), data)}")
    else:
        check_results(path)  # it may have become the contest's journal
        write_atomically(path, data)
