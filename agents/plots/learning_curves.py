"""What runs and studies logged, and a run's strength, against decisions or time."""

import csv
import io
import math
import warnings
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from katan_env.internal.games import OPTIONS, SWITCHES
from katan_env.support import Array, FilePath, KatanError, as_path, checks
from katan_env.support.files import numbered

from ..evaluation.contests import tournament
from ..evaluation.entrants import name_entrants
from ..evaluation.intervals import reach_over_seeds, wilson_interval
from ..evaluation.report import Report
from ..evaluation.studies import check_seeds, latest_header, seed_folders
from ..networks.checkpoint import Checkpoint, as_trained
from ..players.names import AgentName
from ..registry import agent_for
from . import figures
from .figures import Curve, Panel

RATING = "eval/win_rate"
AXES = {
    "decisions": ("time/steps", 1e6, "Decisions (millions)"),
    "time": ("time/seconds", 60, "Minutes of training"),
}
BANDS = ("interval", "range")
_GAMES = "eval/games"
_LOG = "progress.csv"
_FAR_SHORTER = 0.8
_USUAL_TABLE = {
    **{name: option.default for name, option in OPTIONS.items()},
    **{"rules": None, "board": "shuffled", "positions": "", **dict.fromkeys(SWITCHES)},
}
_ALL_RATED = ("rules", "offers_per_turn")  # of another option, only the commonest value is
_ANCHOR = "greedy"
_GAMES_PER_CHECKPOINT = 250
MAKER = "katan tournament"  # in the metadata of a PNG, by which we know our own


class _Logged(NamedTuple):
    x: Array
    y: Array
    games: Array  # NaN where the log does not say


def plot(
    runs: FilePath | Sequence[FilePath],
    out: FilePath | None = None,
    *,
    by: str = "decisions",
    names: Sequence[str] | None = None,
    column: str = RATING,
    band: str = "interval",
) -> Any:
    """Draw a curve for each run or study, and return the matplotlib figure. Needs the render extra.

    Args:
        runs: Their folders. They may still be training.
        out: A .png, .svg or .pdf file to save.
        by: "decisions" or "time".
        names: For the legend, in place of the folders' names.
        column: Which column of progress.csv to draw.
        band: Around a study's mean: its 95% "interval", or the "range" of its seeds.
    """
    x_column, unit, x_label = AXES[checks.one_of("axis", by, AXES)]
    checks.one_of("band", band, BANDS)
    paths = [as_path(each) for each in (runs if isinstance(runs, list | tuple) else [runs])]
    if not paths:
        raise KatanError("a plot needs at least one run")
    names = name_entrants(paths, names)
    if out is not None:
        figures.check_format(as_path(out))
    is_rating = str(column).startswith(RATING)
    logs = [_logs_of(path, x_column, column) for path in paths]
    tables = [_rated_at(next(iter(each))) if is_rating else [] for each in logs]
    shared = set.intersection(*map(set, tables))
    curves, labels = [], []
    for path, name, table, of_runs in zip(paths, names, tables, logs, strict=True):
        curve = _curve(path, list(of_runs.values()), band, is_rating)
        scaled = (np.clip(each, 0, 1) * 100 if is_rating else each for each in curve[1:])
        curves.append(Curve(curve.x / unit, *scaled))
        seeds = f"{len(of_runs)} seed{'s' * (len(of_runs) > 1)}" * (path not in of_runs)
        about = ", ".join(filter(None, [seeds, *(each for each in table if each not in shared)]))
        labels.append(f"{name} ({about})" if about else name)
    y_label = " ".join(["Win rate", *shared.intersection(tables[0][:1]), "(%)"])
    figure = figures.draw([Panel(y_label if is_rating else column, curves)], x_label, labels)
    if is_rating:
        figure.axes[0].set_ylim(bottom=0)
    if out is not None:
        figures.save(figure, as_path(out))
    return figure


def _logs_of(path: Path, x_column: str, column: str) -> dict[Path, _Logged]:
    if not (seeds := seed_folders(path)) and not (path / _LOG).is_file():
        raise KatanError(f"{path} is neither a run nor a study: it has no progress.csv, or seed-N")
    logs = {run: _read(run / _LOG, x_column, column) for run in seeds or [path]}
    # A seed that failed at once has at most the evaluation of its start.
    found = {run: log for run, log in logs.items() if len(log.x) and (log.x[-1] or not seeds)}
    if not found:
        hint = "; it needs evaluations above 0, or plot another column" * (column == RATING)
        raise KatanError(f"{path} has not logged any {column}{hint}")
    for run in (run for run in logs if run not in found):
        warnings.warn(f"{run} has not logged any {column}, and is left out", stacklevel=2)
    check_seeds(found, may_differ=("steps", "minutes"))
    return found


def _read(path: Path, x_column: str, column: str) -> _Logged:
    text = path.read_text("utf-8-sig", errors="replace") if path.is_file() else ""
    rows = csv.DictReader(io.StringIO(text[: text.rfind("\n") + 1]))  # a run may be writing one
    try:
        for name in (x_column, column) if rows.fieldnames else ():
            checks.one_of("column", name, rows.fieldnames or ())
        table = [
            [float(row[x_column]), float(row[column]), float(row.get(_GAMES) or math.nan)]
            for row in rows
            if row[column]
        ]
    except (ValueError, TypeError, csv.Error) as error:
        raise KatanError(f"{path}, line {rows.line_num}: {error}") from None
    return _Logged(*np.reshape(table, (-1, 3)).T)


def _rated_at(run: Path) -> list[str]:
    """In words, the opponent of a run's evaluations, and then each option of their games."""
    if not (config := latest_header(run).get("config")):
        return []
    words = [f"against {AgentName.parse(config['evaluation_opponent']).pinned()}"]
    for name, usual in _USUAL_TABLE.items():
        given = config.get(name)
        values = given if isinstance(given, list) else [usual if given is None else given]
        rated = values if name in _ALL_RATED else [max(values, key=values.count)]
        if rated not in ([None], [""]):
            words.append(f"{name} {'/'.join(sorted(set(map(_in_brief, rated))))}")
    return words


def _in_brief(value: Any) -> str:
    """A board of the user's own has no name."""
    return f"{zlib.crc32(str(value).encode()):08x}" if isinstance(value, dict) else str(value)


def _curve(path: Path, logs: list[_Logged], band: str, is_rating: bool) -> Curve:
    x = _shared_places(path, logs)
    by_seed = np.array([np.interp(x, log.x, log.y) for log in logs])
    mean, games = by_seed.mean(axis=0), np.sum([np.interp(x, it.x, it.games) for it in logs], 0)
    low, high = np.full((2, len(x)), np.nan)
    for at in np.flatnonzero((games > 0) & is_rating):
        low[at], high[at] = wilson_interval(np.clip(mean[at], 0, 1), games[at])
    if len(logs) == 1:
        if is_rating and np.isnan(low).any():
            reason = "does not say how many games some evaluations had, so they have no band"
            warnings.warn(f"the log of {path} {reason}", stacklevel=2)
        return Curve(x, mean, low, high)
    if band == "range":
        return Curve(x, mean, by_seed.min(axis=0), by_seed.max(axis=0))
    # Seeds that agree by chance must not claim more than their games can tell.
    reach = np.array([reach_over_seeds(each) for each in by_seed.T])
    return Curve(x, mean, np.fmin(low, mean - reach), np.fmax(high, mean + reach))


def _shared_places(path: Path, logs: list[_Logged]) -> Array:
    """Only where every seed has got to. A mean of fewer would jump as they drop out."""
    shortest, start = min(logs, key=lambda log: log.x[-1]), max(log.x[0] for log in logs)
    if shortest.x[-1] < _FAR_SHORTER * max(log.x[-1] for log in logs):
        warnings.warn(f"the curve of {path} ends where its shortest seed does", stacklevel=2)
    return np.unique(shortest.x.clip(start, shortest.x[-1]))


def default_plot(run: Path) -> Path:
    """strength.png, or the next name if the file of that name is not a plot of ours."""
    return next(filter(_is_free_or_ours, numbered(run / "strength.png")))


def _is_free_or_ours(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return not (path.is_symlink() or path.exists())
    return f"Software\0{MAKER}".encode() in path.read_bytes()


def rate_run(run: Path, checkpoints: Mapping[str, Checkpoint], **settings: Any) -> Report:
    """Play a run's checkpoints, by their names, against each other and `greedy`."""
    agents = [agent_for(as_trained(*checkpoint, str(run))) for checkpoint in checkpoints.values()]
    settings = {"games": _GAMES_PER_CHECKPOINT * len(agents), **settings}
    return tournament([*agents, f"builtin:{_ANCHOR}"], names=[*checkpoints, _ANCHOR], **settings)


def draw_strength(minutes: list[float], report: Report) -> Any:
    *rated, anchor = report.agents
    ratings, sigmas = np.array([(agent.rating, agent.rating_sigma) for agent in rated]).T
    by_rating = Curve(minutes, ratings, ratings - sigmas, ratings + sigmas)
    by_wins = Curve(minutes, *100 * np.array([(it.win_rate, *it.interval) for it in rated]).T)
    panels = [
        Panel("OpenSkill rating (± σ)", [by_rating], anchor.rating),
        Panel("Win rate (%, with 95% interval)", [by_wins], 100 * anchor.win_rate),
    ]
    return figures.draw(panels, "Minutes of training", ["checkpoints", anchor.name])
