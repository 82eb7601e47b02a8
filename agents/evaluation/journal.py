"""A contest's journal, from which it can go on. docs/language_models.md has the format."""

import json
import os
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import fields
from pathlib import Path
from typing import Any, BinaryIO

import filelock
import numpy as np

from katan_env.errors import KatanError
from katan_env.internal.engine import SEATS
from katan_env.support import checks
from katan_env.support.arrays import Array
from katan_env.support.files import check_replaceable

from ..players.text import Reply
from .matches import Block, Played
from .notebook import Line, Past, Place, digest
from .tally import RESULT

JOURNAL_VERSION = 1
_SIGNATURE = "katan_journal"
_LONGEST_HEADER = 2**26
_SECONDS_BETWEEN_SYNCS = 1


@contextmanager
def open_journal(path: Path, contest: Mapping[str, Any]) -> Iterator["Journal"]:
    """Nothing in the file changes before there is something new to add to it."""
    check_replaceable(path)
    if path.suffix.lower() == ".csv":  # which results would replace
        raise KatanError(f"a journal is JSON Lines, not CSV: name it {path.stem}.jsonl")
    real = Path(os.path.realpath(path))
    lock = real.with_name(f".{real.name}.lock")
    with ExitStack() as stack:
        file = stack.enter_context(path.open("ab", buffering=0))
        try:
            stack.enter_context(filelock.FileLock(lock, timeout=0))
        except filelock.Timeout:
            raise KatanError(f"another contest is using the journal {path}") from None
        stack.callback(_remove, lock)
        journal = Journal(path, file, contest)
        stack.callback(journal.close)
        yield journal


def _remove(lock: Path) -> None:
    with suppress(OSError):  # on Windows, the library does so as it lets go
        lock.unlink()


class Journal:
    """A field is a choice of the agents, as each of the two in a comparison is."""

    def __init__(self, path: Path, file: BinaryIO, contest: Mapping[str, Any]) -> None:
        self._path, self._file, self._contest = path, file, contest
        self._writing, self._synced_at = threading.Lock(), time.monotonic()
        self._replies = defaultdict[int, dict[Place, list[tuple[bytes, Reply]]]](dict)
        self._moves = defaultdict[int, Counter[Place]](Counter)
        self._games: dict[tuple[int, int], tuple[Array, str]] = {}  # by field and number
        self._replaced: dict[tuple[int, int], list[str]] = {}  # by field, for each finished block
        self._length = 0  # of the whole lines, in bytes
        self._mending: bytes | None = b""  # what the next line needs before it, after those
        header = {_SIGNATURE: JOURNAL_VERSION, "contest": contest}
        self._read(_encoded(header))
        self._is_repeat = self._length > 0
        if not self._is_repeat:
            self._append(header)

    def _read(self, own_header: bytes) -> None:
        with self._path.open("rb") as file:
            line = file.readline(_LONGEST_HEADER)
            if own_header.startswith(line) and not line.endswith(b"\n"):
                return
            self._check_header(line)
            self._keep_line(line)
            for number, line in enumerate(file, 2):
                try:
                    if line.strip():
                        self._take(json.loads(line))
                except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
                    if line.endswith(b"\n") and file.read(1024).strip():
                        raise KatanError(f"line {number} of {self._path} is damaged") from None
                    return
                self._keep_line(line)

    def _keep_line(self, line: bytes) -> None:
        self._length += len(line)
        self._mending = b"" if line.endswith(b"\n") else b"\n"

    def _check_header(self, line: bytes) -> None:
        try:
            header = json.loads(line)
            version, theirs = header[_SIGNATURE], dict(header.get("contest", {}))
        except (ValueError, LookupError, TypeError, RecursionError):
            raise KatanError(f"{self._path} is not a journal; name a new file") from None
        if version != JOURNAL_VERSION:
            raise KatanError(f"{self._path}: a journal of version {version} needs a later katan")
        if difference := _difference("contest", theirs, self._contest):
            raise KatanError(
                f"{self._path} is the journal of another contest: {difference}; "
                "give the same command as before, or name a new file"
            )

    def _take(self, line: Line) -> None:
        field, game = int(line["field"]), int(line["game"])
        match checks.one_of("kind", line["kind"], ("reply", "move", "game", "block")):
            case "reply":
                reply = Reply(*(line[each.name] for each in fields(Reply)))
                kept = self._replies[field].setdefault((game, line["seat"]), [])
                kept.append((digest(line["prompt"]), reply))
            case "move":
                self._moves[field][game, line["seat"]] += 1
            case "game":
                self._games[field, game] = _result_of(line), str(line["record"])
            case "block":
                self._replaced[field, game] = list(map(str, line["replaced"]))

    def finished(self, field: int, block: Block, folder: Path | None) -> Played | None:
        """The block, if it need not be played again, as it must where records are missing."""
        numbers = block.first_game + np.arange(len(block.seeds))
        games = [self._games.get((field, number)) for number in numbers.tolist()]
        if (field, block.first_game) not in self._replaced or not all(games):
            return None
        results, saved = zip(*filter(None, games), strict=True)
        records = [str(folder / Path(path).name) if folder else "" for path in saved]
        if folder and not all(map(os.path.isfile, records)):
            return None
        replaced = self._replaced[field, block.first_game]
        return Played(np.concatenate(results), replaced, numbers, records, is_complete=True)

    def past(self, field: int, block: Block) -> Past:
        numbers = range(block.first_game, block.first_game + len(block.seeds))
        places = [(game, seat) for game in numbers for seat in range(SEATS)]
        replies, moves = self._replies[field], self._moves[field]
        return Past(
            {place: replies[place] for place in places if place in replies},
            Counter({place: moves[place] for place in places if place in moves}),
            self._is_repeat,
        )

    def write(self, field: int, line: Line) -> None:
        self._append({"kind": line["kind"], "field": field, **line})

    def write_games(self, field: int, block: Block, played: Played) -> None:
        for row, (game, record) in enumerate(
            zip(played.games.tolist(), played.records, strict=True)
        ):
            result, known = played.results[row : row + 1], self._games.get((field, game))
            if known and known[0] == result and record in ("", known[1]):
                continue
            lineup = block.lineups[game - block.first_game].tolist()
            line = {
                **{"kind": "game", "game": game, "seed": int(block.seeds[game - block.first_game])},
                "agents": [self._contest["fields"][field][entrant] for entrant in lineup],
                **{name: values[0].tolist() for name, values in _columns(result, len(lineup))},
                "record": record,
            }
            self.write(field, line)
        if played.is_complete and (field, block.first_game) not in self._replaced:
            self.write(
                field, {"kind": "block", "game": block.first_game, "replaced": played.replaced}
            )

    def _append(self, line: Line) -> None:
        data = _encoded(line)
        with self._writing:
            if self._file.closed:  # the reply of a thread that was given up
                return
            mending, self._mending = self._mending, self._mending or b""
            try:
                if mending is not None:
                    self._file.truncate(self._length)
                rest = data = (mending or b"") + data
                while rest:
                    rest = rest[self._file.write(rest) :]
                self._length, self._mending = self._length + len(data), None
                if time.monotonic() - self._synced_at > _SECONDS_BETWEEN_SYNCS:
                    os.fsync(self._file.fileno())
                    self._synced_at = time.monotonic()
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(self._path)) from None

    def close(self) -> None:
        with self._writing, self._file, suppress(OSError):
            os.fsync(self._file.fileno())


def _encoded(line: Line) -> bytes:
    return json.dumps(line).encode() + b"\n"  # ASCII, so that no reader sees a second line in it


def _columns(result: Array, players: int) -> Iterator[tuple[str, Array]]:
    """Views of all the fields of one result, each with a value for the game, or for each seat."""
    for name in result.dtype.names or ():
        if (values := result[name]).dtype.names:
            yield from _columns(values, players)
        else:
            yield name, values[:, :players] if values.ndim > 1 else values


def _result_of(line: Line) -> Array:
    result = np.zeros(1, RESULT)
    for name, values in _columns(result, len(line["agents"])):
        values[0] = line[name]
    return result


def _difference(name: str, theirs: Any, ours: Any) -> str | None:
    if isinstance(theirs, dict) and isinstance(ours, dict):
        name = f"{ours['name']}'s " if "name" in ours and theirs.get("name") == ours["name"] else ""
        # An option that an older journal lacks was off.
        keys = [key for key in {**ours, **theirs} if key in theirs or ours[key]]
        parts = [(name + key, theirs.get(key), ours.get(key)) for key in keys]
    elif isinstance(theirs, list) and isinstance(ours, list) and len(theirs) == len(ours):
        parts = [(name, *pair) for pair in zip(theirs, ours, strict=True)]
    elif theirs != ours:
        return f"it has {checks.brief(theirs)} for {name}, and this has {checks.brief(ours)}"
    else:
        return None
    return next(filter(None, (_difference(*part) for part in parts)), None)
