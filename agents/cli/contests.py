"""`katan evaluate` and `katan tournament`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from katan_env.errors import KatanError
from katan_env.support.machine import usable_cores

from ..evaluation import contests
from ..evaluation.report import Report
from ..runs import curve
from .arguments import AGENT_HELP, add_command, add_game_options


def add_commands(commands: Any) -> None:
    one = add_command(commands, "evaluate", evaluate)
    one.add_argument("agent", help=AGENT_HELP)
    one.add_argument("--against", help="the same, or alphabeta (greedy)")
    many = add_command(commands, "tournament", tournament)
    many.add_argument("agents", nargs="+", metavar="agent", help=f"{AGENT_HELP}, or alphabeta")
    many.add_argument("--plot", type=Path, help="where a run's plot goes (RUN/strength.png)")
    for parser in (one, many):
        parser.add_argument("--games", type=int, help="(1000; for a run, 250 a checkpoint)")
        parser.add_argument("--seed", type=int, help="(0)")
        add_game_options(parser, offers="3")
        parser.add_argument("--max-turns", type=int, help="truncate games here (1000)")
        parser.add_argument("--record-to", type=Path, metavar="FOLDER", help="save every game")
        parser.add_argument("--processes", type=int, help="on this machine (one a core)")
        parser.add_argument("--workers", type=int, help="play on this many Ray actors instead")
        parser.add_argument("--ray-address", help="a Ray cluster to join")
        parser.set_defaults(processes=usable_cores(), progress=True)
        forms = parser.add_mutually_exclusive_group()
        for form in ("json", "csv"):
            forms.add_argument(f"--{form}", dest="form", action="store_const", const=form)


def evaluate(form: str = "table", **settings: Any) -> None:
    """Seat one agent against copies of another."""
    report = contests.evaluate(**settings)
    agent, opponent = report.agents
    headline = asdict(agent)
    _print(report, form, {"agent": headline.pop("name"), "against": opponent.name, **headline})


def tournament(
    agents: list[str], form: str = "table", plot: Path | None = None, **settings: Any
) -> None:
    """Play agents against each other, and rate them.

    Given only a run's folder, it rates its checkpoints and plots strength against training time.
    """
    if len(agents) == 1 and Path(agents[0]).is_dir():
        plot = plot or Path(agents[0]) / "strength.png"
        report, minutes = curve.rate_run(Path(agents[0]), plot, **settings)
        print(f"The plot is {plot}", file=sys.stderr)
        _print(report, form, {"training_minutes": minutes})
    elif plot:
        raise KatanError("--plot is for one run's folder, given alone")
    else:
        _print(contests.tournament(agents, **settings), form, {})


def _print(report: Report, form: str, extra: dict[str, Any]) -> None:
    for move in report.replaced_moves:
        print(f"replaced a move of alphabeta: {move}", file=sys.stderr)
    if form == "json":
        print(json.dumps(extra | report.to_dict()))
    else:
        print(report.to_csv().rstrip("\n") if form == "csv" else report)
