"""A contest's journal, from which it can go on. docs/formats.md has the format."""

import hashlib
import json
import os
import re
import threading
import time
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import filelock
import numpy as np

from katan_env.internal.engine import SEATS
from katan_env.support import Array, KatanError, checks
from katan_env.support.files import check_replaceable

from ..players.text import Reply
from .identity import Contest, has_changed
from .matches import RESULT, Block, Played
from .reply_cache import Line, Past, Place, digest

JOURNAL_VERSION = 2
_SIGNATURE = "katan_journal"
_FOLDER = Path("journals")
_LONGEST_LINE, _CHUNK = 2**26, 2**20
_SECONDS_BETWEEN_SYNCS = 1


def default_journal(contest: Contest, model: str, addresses: Any) -> Path:
    """Where the same contest will look again. Two endpoints may give one name to two models."""
    told_apart = json.dumps([_compared(contest), addresses], sort_keys=True)
    readable = re.sub(r"[^A-Za-z0-9.]+", "-", model)[-60:].strip("-.")
    _FOLDER.mkdir(exist_ok=True)
    return _FOLDER / f"{readable}-{hashlib.sha256(told_apart.encode()).hexdigest()[:12]}.jsonl"


@contextmanager
def open_journal(path: Path, contest: Contest, mended: bool = False) -> Iterator["Journal"]:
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
        journal = stack.enter_context(closing(Journal(path, file, contest)))
        journal.check_code(mended)
        yield journal


def _remove(lock: Path) -> None:
    with suppress(OSError):  # on Windows, the library does so as it lets go
        lock.unlink()


class Journal:
    def __init__(self, path: Path, file: BinaryIO, contest: Contest) -> None:
        self._path, self._file, self._contest = path, file, contest
        self._writing, self._synced_at = threading.Lock(), time.monotonic()
        self._replies = defaultdict[int, dict[Place, list[tuple[bytes, Reply]]]](dict)
        self._moves = defaultdict[int, Counter[Place]](Counter)
        self._games: dict[tuple[int, int], tuple[Array, str]] = {}  # by field and number
        self._replaced: dict[tuple[int, int], list[str]] = {}  # by field, for each finished block
        self._code = _code_of(contest)  # of the agents that played so far
        self._version = JOURNAL_VERSION
        self._length = 0  # of the whole lines, in bytes
        self._lead_in: bytes | None = b""  # what the next line needs before it, after those
        header = {_SIGNATURE: JOURNAL_VERSION, "contest": contest}
        self._read(_encoded(header))
        self._is_repeat = self._length > 0
        if not self._is_repeat:
            self._append(header)

    def _read(self, own_header: bytes) -> None:
        with self._path.open("rb") as file:
            line = file.readline(_LONGEST_LINE)
            if own_header.startswith(line) and not line.endswith(b"\n"):
                return
            self._check_header(line)
            self._keep_line(line)
            for number, line in enumerate(iter(partial(file.readline, _LONGEST_LINE), b""), 2):
                try:
                    if line.strip():
                        self._take(json.loads(line))
                except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
                    if not _is_last(line, file):
                        raise KatanError(f"line {number} of {self._path} is damaged") from None
                    return
                self._keep_line(line)

    def _keep_line(self, line: bytes) -> None:
        self._length += len(line)
        self._lead_in = b"" if line.endswith(b"\n") else b"\n"

    def _check_header(self, line: bytes) -> None:
        try:
            header = json.loads(line)
            version, theirs = header[_SIGNATURE], {"agents": [], **header.get("contest", {})}
            self._code, compared = _code_of(theirs), _compared(theirs, version)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise KatanError(f"{self._path} is not a journal; name a new file") from None
        if version not in (1, JOURNAL_VERSION):
            raise KatanError(f"{self._path}: a journal of version {version} needs a later katan")
        if difference := _difference("contest", compared, _compared(self._contest, version)):
            raise KatanError(
                f"{self._path} is the journal of another contest: {difference}; "
                "give the same command as before, or name a new file"
            )
        if version == 1:
            self._version, self._code = version, _code_of(self._contest)
            if any(self._code):
                reason = "is of release 3, and cannot tell whether your agents have changed since"
                warnings.warn(f"the journal {self._path} {reason}", stacklevel=2)

    def check_code(self, mended: bool) -> None:
        """A block that was not finished is played again, so only the others and replies matter."""
        agents, seated = self._contest["agents"], self._contest.get("fields", ())
        code = _code_of(self._contest)
        changed = [at for at, was in enumerate(self._code) if has_changed(was, code[at])]
        for at in () if mended else changed:
            used = {field for field, _ in self._replaced}
            used |= self._replies.keys() if "instructions" in agents[at] else set()
            if any(at in each for field, each in enumerate(seated) if field in used):
                raise KatanError(
                    f"the code or attributes of {agents[at]['name']} have changed since it played "
                    f"in the journal {self._path}. If it plays as before, as when you have only "
                    "mended a crash, add --mended (in Python, mended=True) to keep its games and "
                    "replies. Otherwise, name a new file as the journal"
                )
        if changed:
            self._lead_in = (self._lead_in or b"") + _encoded({"kind": "code", "code": code})

    def _take(self, line: Line) -> None:
        if line["kind"] == "code":
            self._code = [line["code"][agent] for agent in range(len(self._code))]
            return
        field, game = int(line["field"]), int(line["game"])
        match checks.one_of("kind", line["kind"], ("reply", "move", "game", "block")):
            case "reply":
                tokens = line["prompt_tokens"], line["completion_tokens"]
                reply = Reply(line["text"], line["flaw"], *tokens)
                kept = self._replies[field].setdefault((game, line["seat"]), [])
                kept.append((digest(line["prompt"], self._version == 1), reply))
            case "move":
                self._moves[field][game, line["seat"]] += 1
            case "game":
                result = np.zeros(1, RESULT)
                for name, values in _columns(result, len(line["agents"])):
                    values[0] = line[name]
                self._games[field, game] = result, str(line["record"])
            case "block":
                self._replaced[field, game] = list(map(str, line["replaced"]))

    def finished(self, block: Block, folder: Path | None) -> Played | None:
        """The block, if it need not be played again, as it must where records are missing."""
        field, numbers = block.field, block.first_game + np.arange(len(block.seeds))
        games = [self._games.get((field, number)) for number in numbers.tolist()]
        if (field, block.first_game) not in self._replaced or not all(games):
            return None
        results, saved = zip(*filter(None, games), strict=True)
        records = [str(folder / Path(path).name) if folder else "" for path in saved]
        if folder and not all(map(os.path.isfile, records)):
            return None
        replaced = self._replaced[field, block.first_game]
        return Played(np.concatenate(results), replaced, numbers, records, is_complete=True)

    def past(self, block: Block) -> Past:
        numbers = range(block.first_game, block.first_game + len(block.seeds))
        places = [(game, seat) for game in numbers for seat in range(SEATS)]
        replies, moves = self._replies[block.field], self._moves[block.field]
        return Past(
            {place: replies[place] for place in places if place in replies},
            Counter({place: moves[place] for place in places if place in moves}),
            self._is_repeat,
        )

    def write(self, field: int, line: Line) -> None:
        self._append({"kind": line["kind"], "field": field, **line})

    def write_games(self, block: Block, played: Played) -> None:
        field, first, results = block.field, block.first_game, played.results[:, None]
        for game, result, file in zip(played.games.tolist(), results, played.records, strict=True):
            known = self._games.get((field, game))
            if known and known[0] == result and file in ("", known[1]):
                continue
            lineup = block.lineups[game - first].tolist()
            line = {"kind": "game", "game": game, "seed": int(block.seeds[game - first])}
            line["agents"] = [self._contest["fields"][field][entrant] for entrant in lineup]
            line |= {name: values[0].tolist() for name, values in _columns(result, len(lineup))}
            self.write(field, line | {"record": file})
        if played.is_complete and (field, first) not in self._replaced:
            self.write(field, {"kind": "block", "game": first, "replaced": played.replaced})

    def _append(self, line: Line) -> None:
        data = _encoded(line)
        with self._writing:
            if self._file.closed:  # the reply of a thread that was given up
                return
            lead_in, self._lead_in = self._lead_in, self._lead_in or b""
            try:
                if lead_in is not None:
                    self._file.truncate(self._length)
                rest = data = (lead_in or b"") + data
                while rest:
                    rest = rest[self._file.write(rest) :]
                self._length, self._lead_in = self._length + len(data), None
                if time.monotonic() - self._synced_at > _SECONDS_BETWEEN_SYNCS:
                    os.fsync(self._file.fileno())
                    self._synced_at = time.monotonic()
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(self._path)) from None

    def close(self) -> None:
        with self._writing, self._file, suppress(OSError):
            os.fsync(self._file.fileno())


def _is_last(line: bytes, file: BinaryIO) -> bool:
    """Whether only its own rest follows, or the zeros that a crash can leave."""
    while line and not line.endswith(b"\n"):
        line = file.readline(_CHUNK)
    return not any(chunk.strip(b"\0 \t\r\n") for chunk in iter(partial(file.read, _CHUNK), b""))


def _encoded(line: Line) -> bytes:
    return json.dumps(line).encode() + b"\n"  # ASCII, so that no reader sees a second line in it


def _columns(result: Array, players: int) -> Iterator[tuple[str, Array]]:
    """Views of all the fields of one result, each with a value for the game, or for each seat."""
    for name in result.dtype.names or ():
        if (values := result[name]).dtype.names:
            yield from _columns(values, players)
        else:
            yield name, values[:, :players] if values.ndim > 1 else values


def _code_of(contest: Contest) -> list[str | None]:
    return [agent.get("code") for agent in contest["agents"]]


def _compared(contest: Contest, version: int = JOURNAL_VERSION) -> dict[str, Any]:
    """What must be the same. Version 1 knew an agent without weights or a model by name alone."""
    compared: dict[str, Any] = {"agents": len(contest["agents"])}
    for number, agent in enumerate(contest["agents"], 1):
        is_named = version == 1 and not agent.keys() & {"weights", "model"}
        left_out = {"code", "class" if version == 1 else "name", "class" if is_named else "name"}
        compared |= {f"agent {number}'s {key}": agent[key] for key in agent if key not in left_out}
    return compared | {key: value for key, value in contest.items() if key != "agents"}


def _difference(name: str, theirs: Any, ours: Any) -> str | None:
    if isinstance(theirs, dict) and isinstance(ours, dict):
        # An option that an older journal lacks was off.
        keys = [key for key in {**ours, **theirs} if key in theirs or ours[key]]
        parts = [(key, theirs.get(key), ours.get(key)) for key in keys]
    elif isinstance(theirs, list) and isinstance(ours, list) and len(theirs) == len(ours):
        parts = [(name, *pair) for pair in zip(theirs, ours, strict=True)]
    elif theirs != ours:
        return f"it has {checks.brief(theirs)} for {name}, and this has {checks.brief(ours)}"
    else:
        return None
    return next(filter(None, (_difference(*part) for part in parts)), None)
