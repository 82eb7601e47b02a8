"""`katan evaluate`, `katan compare` and `katan tournament`."""

import json
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from katan_env.errors import KatanError
from katan_env.support.files import write_atomically
from katan_env.support.machine import usable_cores

from ..cluster import WAIT_SECONDS
from ..evaluation import contests
from ..evaluation.comparison import Comparison
from ..evaluation.report import Report
from ..evaluation.running import check_writable
from ..evaluation.tables import as_csv
from ..runs import curve
from .arguments import AGENT_HELP, add_command, add_game_options

_AGENT_HELP = f"{AGENT_HELP}; also 'module:Class(name=value)', sb3:PATH or alphabeta"


def add_commands(commands: Any) -> None:
    one = add_command(commands, "evaluate", evaluate)
    one.add_argument("agent", nargs="?", help=_AGENT_HELP)
    two = add_command(commands, "compare", compare)
    two.add_argument("a", metavar="A", help=_AGENT_HELP)
    two.add_argument("b", metavar="B", help="the same")
    for parser in (one, two):
        parser.add_argument(
            "--against",
            nargs="+",
            action="extend",
            metavar="AGENT",
            help="one agent for all the other seats, or several that share them (greedy)",
        )
    many = add_command(commands, "tournament", tournament)
    many.add_argument("agents", nargs="+", metavar="agent", help=_AGENT_HELP)
    many.add_argument("--plot", type=Path, help="where a run's plot goes (RUN/strength.png)")
    for parser, games in (
        (one, "(1000)"),
        (two, "for each of the two (1000)"),
        (many, "(1000; for a run, 250 a checkpoint)"),
    ):
        parser.add_argument("--games", type=int, help=games)
        _add_settings(parser)


def _add_settings(parser: Any) -> None:
    add = parser.add_argument
    add("--seed", type=int, help="(0)")
    add_game_options(parser, offers="3")
    add("--max-turns", type=int, help="truncate games here (1000)")
    add("--move-timeout", type=float, metavar="SECONDS", help="stop if your agent takes longer")
    add("--results", type=Path, metavar="FILE.csv", help="save a row for each seat of each game")
    add("--record-to", type=Path, metavar="FOLDER", help="save every game")
    add("--processes", type=int, help="on this machine (one a core)")
    add("--workers", type=int, help="play on this many Ray actors instead")
    add("--ray-address", help="a Ray cluster to join")
    add("--ray-wait", type=float, metavar="SECONDS", help=f"for its cores ({WAIT_SECONDS})")
    parser.set_defaults(processes=usable_cores(), progress=True)
    forms = parser.add_mutually_exclusive_group()
    for form in ("json", "csv"):
        forms.add_argument(f"--{form}", dest="form", action="store_const", const=form)


def evaluate(form: str = "table", results: Path | None = None, **settings: Any) -> None:
    """Seat one agent against copies of another, or against a mix."""
    if "agent" not in settings:
        if len(settings.get("against", ())) < 2:
            raise KatanError("name the agent to evaluate, as in: katan evaluate champion")
        settings["agent"] = settings["against"].pop()  # as in: evaluate --against random greedy

    def headline(report: Report) -> dict[str, Any]:
        figures, (_, *opponents) = asdict(report.agents[0]), (a.name for a in report.agents)
        against = opponents if len(opponents) > 1 else opponents[0]
        return {"agent": figures.pop("name"), "against": against, **figures}

    _play_and_show(lambda: contests.evaluate(**settings), form, results, headline)


def compare(form: str = "table", results: Path | None = None, **settings: Any) -> None:
    """Say which of two agents wins more, on the same boards and dice."""
    _play_and_show(lambda: contests.compare(**settings), form, results, lambda _: {})


def tournament(
    agents: list[str],
    form: str = "table",
    results: Path | None = None,
    plot: Path | None = None,
    **settings: Any,
) -> None:
    """Play agents against each other, and rate them.

    Given only a run's folder, it rates its checkpoints and plots strength against training time.
    """
    extra: dict[str, Any] = {}

    def rate_run() -> Report:
        path = plot or Path(agents[0]) / "strength.png"
        _check_output(path)
        report, extra["training_minutes"] = curve.rate_run(Path(agents[0]), path, **settings)
        print(f"The plot is {path}", file=sys.stderr)
        return report

    if len(agents) == 1 and Path(agents[0]).is_dir():
        _play_and_show(rate_run, form, results, lambda _: extra)
    elif plot:
        raise KatanError("--plot is for one run's folder, given alone")
    else:
        _play_and_show(lambda: contests.tournament(agents, **settings), form, results, lambda _: {})


def _play_and_show(
    play: Callable[[], Report | Comparison],
    form: str,
    results: Path | None,
    more_json: Callable[[Any], dict[str, Any]],
) -> None:
    def show(outcome: Report | Comparison) -> None:
        try:
            if results:
                columns = outcome.results
                rows = zip(*columns.values(), strict=True)
                write_atomically(results, as_csv(columns, rows).encode(errors="replace"))
        finally:
            _print(outcome, form, more_json(outcome))

    if results:
        _check_output(results)
    with _stopping_on_sigterm(), warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: print(f"warning: {message}", file=sys.stderr)  # type: ignore[assignment]
        try:
            outcome = play()
        except BaseException as error:
            if isinstance(finished := getattr(error, "report", None), Report | Comparison):
                print(f"partial results: {finished.games} games had finished", file=sys.stderr)
                show(finished)
            raise
    show(outcome)


def _check_output(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise KatanError(f"cannot write {path}: it exists, and is not a plain file")
    if not path.parent.is_dir():
        raise KatanError(f"cannot write {path}: it needs an existing folder")
    check_writable(path.parent)


class _Terminated(BaseException):
    """Not a `SystemExit`, which would pass for an agent's own."""


@contextmanager
def _stopping_on_sigterm() -> Iterator[None]:
    """As on Ctrl-C, the workers are ended and the finished games are shown."""

    def stop(*_: Any) -> None:
        raise _Terminated

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    except _Terminated:
        sys.exit(128 + signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, before)


def _print(outcome: Report | Comparison, form: str, extra: dict[str, Any]) -> None:
    for report in outcome.reports if isinstance(outcome, Comparison) else [outcome]:
        for move in report.replaced_moves:
            print(f"replaced a move of alphabeta: {move}", file=sys.stderr)
    if form == "json":
        print(json.dumps(extra | outcome.to_dict()))
    else:
        print(outcome.to_csv().rstrip("\n") if form == "csv" else outcome)
