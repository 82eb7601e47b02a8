"""A benchmark's result, and the paired comparison of two. Every figure follows from the wins."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from katan_env.support import Array, FilePath, KatanError, WrongType, checks, files, refused_as

from ..evaluation.intervals import Interval, difference_interval, mean_interval, stratified
from ..evaluation.report import rate_cells
from ..evaluation.scoreboard import notes_on_seeds, verdict
from ..evaluation.tables import Printable, Rows, one_line
from ..players.names import is_checkpoint
from ..plots import figures
from . import suite

_ROWS = (*suite.SCENARIOS, "score")  # of a table or a figure
_EVENS = [scenario.even for scenario in suite.SCENARIOS.values()]
_EVENS.append(sum(_EVENS) / len(_EVENS))
# What is read of a saved result. Its win rates and intervals are for other readers.
_SIGNATURE = {"format": "katan-benchmark", "format_version": 1}
_WHOLE = {"suite": str, "quick": bool, "version": str, "agent": dict, "scenarios": list}
_AGENT: dict[str, Any] = {"name": str, "sha256": str | None, "sees_all_cards": bool}
_AGENT |= {"seeds": list, "unfinished": list}
_ROW: dict[str, Any] = {"name": str, "games": int, "wins": list, "truncated": int}
_ROW |= {"fallbacks": int, "failure": str | None}


@dataclass(frozen=True)
class ScenarioResult:
    """One row of a `BenchmarkResult`.

    Attributes:
        name: The scenario's.
        games: For each run of a study, or for the agent. 0 after a failure.
        wins: For each run, a digit for each board: how many of the games on it were won.
        truncated: Games that ran into the turn limit. Nobody wins those.
        fallbacks: Decisions at which a `TextAgent` named no legal move.
        failure: Why it has no games, or None.
    """

    name: str
    games: int
    wins: tuple[str, ...]
    truncated: int = 0
    fallbacks: int = 0
    failure: str | None = None

    @property
    def win_rate(self) -> float | None:
        """From 0 to 1, or None after a failure."""
        return _mean([self])[0]

    @property
    def interval(self) -> Interval | None:
        """95%, as that of a `Score`."""
        return _mean([self])[1]

    def _by_board(self) -> tuple[Array, Array]:
        digits = np.array([np.frombuffer(run.encode(), np.uint8) for run in self.wins], int)
        return digits - ord("0"), np.full(digits.shape[1], suite.SCENARIOS[self.name].players)


def _mean(rows: Sequence[ScenarioResult]) -> tuple[Any, Any]:
    if not all(row.games for row in rows):
        return None, None
    strata = [row._by_board() for row in rows]
    rate = sum(int(wins.sum()) for wins, _ in strata) / sum(it.games * len(it.wins) for it in rows)
    return rate, mean_interval(*stratified(strata))


def _lead(rows: Sequence[ScenarioResult], others: Sequence[ScenarioResult]) -> dict[str, Any]:
    if not all(row.games for row in (*rows, *others)):
        return {"difference": None, "interval": None}
    sides = (stratified([row._by_board() for row in side]) for side in (rows, others))
    (wins, games), (other_wins, _) = sides
    interval = difference_interval(wins, other_wins, games)
    return {"difference": _mean(rows)[0] - _mean(others)[0], "interval": interval}


@dataclass(frozen=True)
class BenchmarkResult(Printable):
    """What `benchmark` found. It prints as a table.

    Attributes:
        suite: `katan-1`.
        quick: Whether it has only a tenth of the games.
        version: The release that played them.
        agent: `name`, with a champion's number or the Hub's commit; `sha256` of its weights, or
            None; `sees_all_cards`; and a study's `seeds`, with those that are `unfinished`.
        scenarios: A row for each.
    """

    suite: str
    quick: bool
    version: str
    agent: dict[str, Any]
    scenarios: list[ScenarioResult]

    @property
    def score(self) -> float | None:
        """The mean of the scenarios' win rates, from 0 to 1. None if one of them has none."""
        return _mean(self.scenarios)[0]

    @property
    def interval(self) -> Interval | None:
        """95%. It covers the luck of the games, and the spread between a study's seeds."""
        return _mean(self.scenarios)[1]

    def compare(self, other: "BenchmarkResult") -> "BenchmarkComparison":
        """This result less another, board by board. Both must be quick, or neither."""
        if not isinstance(other, BenchmarkResult):
            raise WrongType(f"expected a BenchmarkResult, not {checks.brief(other)}")
        if self.quick != other.quick:
            raise KatanError("only one of the two results is quick, so they have different games")
        return BenchmarkComparison((self, other))

    def plot(self, out: FilePath | None = None) -> Any:
        """A matplotlib figure, saved if `out` is a .png, .svg or .pdf. Needs the render extra."""
        return _plot([self], out)

    def to_dict(self) -> dict[str, Any]:
        """All of it, as `--json` prints it."""
        whole = ("suite", "quick", "version", "agent", "score", "interval")
        rows = [
            {"name": row.name, "win_rate": row.win_rate, "interval": row.interval, **vars(row)}
            for row in self.scenarios
        ]
        return {**_SIGNATURE, **{key: getattr(self, key) for key in whole}, "scenarios": rows}

    def save(self, path: FilePath) -> None:
        """Write it as JSON, whole or not at all."""
        files.write_atomically(path, f"{json.dumps(self.to_dict(), indent=2)}\n".encode())

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read what `save` or `--json` wrote. Any other file raises `KatanError`."""
        with refused_as(KatanError, f"{path}: "):
            if not (stored := _parsed(files.read_text_file(path))):
                raise KatanError("not a benchmark result, as `katan benchmark --json` prints")
            for key, ours in (_SIGNATURE | {"suite": suite.SUITE}).items():
                if stored.get(key) != ours:
                    theirs = checks.brief(stored.get(key))
                    raise KatanError(f"its {key} is {theirs}, which this release cannot read")
            whole = _fields(stored, _WHOLE)
            agent = _fields(whole["agent"], _AGENT)
            rows = [_fields(row, _ROW) for row in whole["scenarios"]]
            if [row["name"] for row in rows] != list(suite.SCENARIOS):
                raise KatanError(f"it is damaged: its scenarios are not those of {suite.SUITE}")
            games, runs = suite.games(whole["quick"]), len(agent["seeds"]) or 1
            scenarios = [_checked_row(row, games, runs) for row in rows]
        return cls(whole["suite"], whole["quick"], whole["version"], agent, scenarios)

    def _parts(self) -> list[str | Rows]:
        rows = [
            {"scenario": name, **_rate_cells(each), "even": f"{even:.0%}"}
            for name, each, even in zip(_ROWS, self._groups(), _EVENS, strict=True)
        ]
        if any(row.fallbacks for row in self.scenarios):  # a table is copied without its notes
            for cells, each in zip(rows, self._groups(), strict=True):
                cells["fallbacks"] = str(sum(row.fallbacks for row in each))
        rows[-1]["scenario"] += " (quick)" * self.quick + "*" * self.agent["sees_all_cards"]
        return [f"{self._label()} on {self._title()}", rows, "\n".join(self._notes())]

    def _groups(self) -> list[list[ScenarioResult]]:
        """What each row of its table is the mean of."""
        return [*([row] for row in self.scenarios), self.scenarios]

    def _label(self) -> str:
        return one_line(self.agent["name"]) + "*" * self.agent["sees_all_cards"]

    def _title(self) -> str:
        games = f"{suite.games(self.quick):,} games in each scenario"
        return f"{self.suite} ({'QUICK, only ' * self.quick}{games})"

    def _notes(self) -> Iterator[str]:
        name, about = one_line(self.agent["name"]), self.agent
        weights = f", with weights of SHA-256 {about['sha256']}" * bool(about["sha256"])
        yield f"{name} played in katan_env {self.version}{weights}."
        yield from notes_on_seeds(name, about["seeds"], about["unfinished"])
        for row in self.scenarios:
            if not row.games:
                yield f"{name} has no score, because of {row.name}: {one_line(str(row.failure))}"
            for count, what in ((row.truncated, "truncated games"), (row.fallbacks, "fallbacks")):
                yield from [f"{name} had {count} {what} in {row.name}."] * bool(count)
        yield from ["* sees all cards"] * about["sees_all_cards"]


@dataclass(frozen=True)
class BenchmarkComparison(Printable):
    """Two results of the same games, with their paired differences. It prints as a table."""

    results: tuple[BenchmarkResult, BenchmarkResult]
    """The first, and the second, which is subtracted from it."""

    @property
    def difference(self) -> float | None:
        """Of the scores. None unless both have one."""
        return self._overall()["difference"]

    @property
    def interval(self) -> Interval | None:
        """95%, from the differences board by board, and the spread between a study's seeds."""
        return self._overall()["interval"]

    @property
    def scenarios(self) -> list[dict[str, Any]]:
        """For each, its `name`, `difference` and `interval`."""
        pairs = zip(*(each.scenarios for each in self.results), strict=True)
        return [{"name": row.name, **_lead([row], [other])} for row, other in pairs]

    def plot(self, out: FilePath | None = None) -> Any:
        """As that of a result, with both."""
        return _plot(self.results, out)

    def to_dict(self) -> dict[str, Any]:
        """All of it, as `--json` prints it."""
        results = [each.to_dict() for each in self.results]
        return {**self._overall(), "scenarios": self.scenarios, "results": results}

    def _overall(self) -> dict[str, Any]:
        return _lead(*(each.scenarios for each in self.results))

    def _parts(self) -> list[str | Rows]:
        first, second = self.results
        names, rows = [first._label(), second._label()], []
        for name, *sides in zip(_ROWS, first._groups(), second._groups(), strict=True):
            a, b = (_rate_cells(side)["win rate"] for side in sides)
            rows.append({"scenario": name, "A": a, "B": b, **_lead_cells(**_lead(*sides))})
        rows[-1]["scenario"] += " (quick)" * first.quick
        finding = ""
        if self.difference is not None and self.interval:
            has_seeds = any(len(each.agent["seeds"]) > 1 for each in self.results)
            finding = verdict(names, self.difference, self.interval, has_seeds, "on this suite")
        notes = "\n".join(dict.fromkeys([*first._notes(), *second._notes()]))
        return ["A is {} and B is {}, on {}".format(*names, first._title()), rows, finding, notes]


def _lead_cells(difference: float, interval: Interval | None) -> dict[str, str]:
    if not interval:
        return {"A less B": "-", "95% interval": "-"}
    lead, low, high = (f"{100 * each:+.1f}" for each in (difference, *interval))
    return {"A less B": lead, "95% interval": f"{low} to {high}"}


def _rate_cells(rows: Sequence[ScenarioResult]) -> dict[str, str]:
    rate, interval = _mean(rows)
    return rate_cells(rate, interval) if interval else {"win rate": "-", "95% interval": "-"}


def _plot(results: Sequence[BenchmarkResult], out: FilePath | None) -> Any:
    curves, names = [], []
    for result in results:
        means = map(_mean, result._groups())
        points = 100 * np.array([(rate, *it) if it else [np.nan] * 3 for rate, it in means])
        curves.append(figures.Curve(np.arange(len(points)), *points.T))
        marks = ["sees all cards"] * result.agent["sees_all_cards"]
        marks += ["no score"] * (result.score is None)
        names.append(", ".join([result.agent["name"], *marks]))
    panel = figures.Panel("Win rate (%, with 95% interval)", curves, 100 * np.array(_EVENS))
    figure = figures.draw_rows(results[0]._title(), _ROWS, panel, [*names, "even"])
    if out is not None:
        figures.check_format(path := files.as_path(out))
        figures.save(figure, path, "katan benchmark")
    return figure


def is_result_file(name: str) -> bool:
    """A checkpoint's JSON copy names an agent. Any other .json file can only be a result."""
    if not (name.lower().endswith(".json") and os.path.isfile(path := files.as_path(name))):
        return False
    return not is_checkpoint(name) or bool(_parsed(files.read_text_file(path)))


def _parsed(text: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError, AttributeError):
        if (stored := json.loads(text)).get("format") == _SIGNATURE["format"]:
            return dict(stored)
    return {}


def _fields(stored: Any, kinds: dict[str, Any]) -> dict[str, Any]:
    for key, kind in kinds.items():
        if not (isinstance(stored, dict) and isinstance(stored.get(key, ...), kind)):
            raise KatanError(f"it is damaged: its {key} is missing, or of the wrong type")
    return {key: stored[key] for key in kinds}


def _checked_row(row: dict[str, Any], games: int, runs: int) -> ScenarioResult:
    players = suite.SCENARIOS[row["name"]].players
    digits = re.compile(f"[0-{players}]{{{games // players}}}")
    is_sound = all(isinstance(run, str) and digits.fullmatch(run) for run in row["wins"])
    expected = (games, runs) if row["failure"] is None else (0, 0)
    if not is_sound or (row["games"], len(row["wins"])) != expected:
        raise KatanError(f"it is damaged: the wins in {row['name']} do not fit its games")
    row["wins"] = tuple(row["wins"])
    return ScenarioResult(**row)
