"""What a command writes: to the terminal, and to files, which are checked before it begins."""

import json
import os
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any, TextIO

from katan_env.support import KatanError, as_path, write_atomically
from katan_env.support.files import check_replaceable, write_new

from ..evaluation.report import Report
from ..evaluation.running import check_writable
from ..evaluation.scoreboard import Scoreboard
from ..evaluation.tables import results_as_csv
from ..plots.figures import check_format

_OUTPUTS = ("results", "plot", "out", "journal")
_INPUTS = ("file", "records", "board", "agent", "agents", "a", "b", "against")
_STARTS_OF_RESULTS = (b"game,board,", b"contender,game,")
_STDOUT, _STDERR = 1, 2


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
    mark = {"partial": [1] * len(columns["game"])} if outcome.partial else {}
    data = results_as_csv(columns | mark).encode(errors="replace")
    if outcome.partial:
        say(f"Their rows are in {write_new(path.with_stem(f'{path.stem}-partial'), data)}")
    else:
        check_results(path)  # it may have become the contest's journal
        write_atomically(path, data)


def in_form(outcome: Any, form: str, **more_json: Any) -> str:
    if form == "json":
        return json.dumps(more_json | outcome.to_dict())
    return str(outcome) if form == "table" else getattr(outcome, f"to_{form}")().rstrip("\n")


def say(text: object, stream: TextIO | None = None) -> None:
    """Print, by default to standard error. That nobody is left to read it is no failure."""
    stream = stream or sys.stderr
    try:
        print(text, file=stream, flush=True)
    except OSError:
        with open(os.devnull, "wb") as nowhere:  # or Python fails as it flushes the rest at exit
            os.dup2(nowhere.fileno(), stream.fileno())


@contextmanager
def chatter_on_stderr() -> Iterator[None]:
    """Keep standard output for the result, whatever users' code and its processes print.

    A warning takes one plain line meanwhile.
    """
    sys.stdout.flush()
    output = os.dup(_STDOUT)
    try:
        os.dup2(_STDERR, _STDOUT)
        with redirect_stdout(sys.stderr), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: say(f"warning: {message}")  # type: ignore[assignment]
            yield
    finally:
        with suppress(OSError):
            sys.stdout.flush()
        os.dup2(output, _STDOUT)
        os.close(output)
