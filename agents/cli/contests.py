"""`katan evaluate`, `katan compare` and `katan tournament`."""

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from katan_env.support import KatanError, as_path

from ..benchmarking.result import is_result_file
from ..evaluation import contests
from ..evaluation.report import Report
from ..evaluation.scoreboard import Scoreboard
from ..networks.checkpoint import InvalidCheckpoint, read_checkpoint
from ..parallel.signals import stopping_on_signals
from ..plots import figures, learning_curves
from ..training.folder import history_of
from .arguments import CONTENDER_HELP, add_command, add_forms, add_game_options, add_ways_to_play
from .outputs import chatter_on_stderr, check_plot, check_results, in_form, save_results, say
from .results import compare_results


def add_commands(commands: Any) -> None:
    one = add_command(commands, "evaluate", evaluate)
    one.add_argument("agents", nargs="*", metavar="agent", help=f"{CONTENDER_HELP}; or a study")
    two = add_command(commands, "compare", compare)
    two.add_argument("a", metavar="A", help=f"{CONTENDER_HELP}; a study; or a saved result")
    two.add_argument("b", metavar="B", help="the same")
    two.add_argument("--plot", type=as_path, metavar="FILE", help="draw two saved results")
    for parser in (one, two):
        meaning = "one agent for all the other seats, or several that share them (greedy)"
        parser.add_argument("--against", nargs="+", action="extend", metavar="AGENT", help=meaning)
        meaning = "with --partners, who sits opposite the agent (a copy of it)"
        parser.add_argument("--partner", metavar="AGENT", help=meaning)
    many = add_command(commands, "tournament", tournament)
    many.add_argument("agents", nargs="+", metavar="agent", help=CONTENDER_HELP)
    meaning = "with --partners, team every two agents up, and not only two copies"
    many.add_argument("--cross-play", action="store_true", help=meaning)
    many.add_argument("--plot", type=as_path, help="where a run's plot goes (RUN/strength.png)")
    for parser, games in (
        (one, "for each agent, and each seed of a study (1000)"),
        (two, "for each of the two, and each seed of a study (1000)"),
        (many, "(1000; for a run, 250 a checkpoint)"),
    ):
        add = parser.add_argument
        add("--games", type=int, help=f"{games}; needed for an llm: model")
        add("--names", nargs="+", metavar="NAME", help="what to call the agents")
        add("--seed", type=int, help="(0)")
        add_game_options(parser, offers="3")
        add("--positions", metavar="FOLDER", help="start the games from these .json positions")
        add("--max-turns", type=int, help="truncate games here (1000)")
        add("--results", type=as_path, metavar="FILE.csv", help="save a row for each seat and game")
        add_ways_to_play(parser)
        add_forms(parser, "json", "csv", "markdown", "latex")


def evaluate(agents: Sequence[str] = (), **settings: Any) -> None:
    """Seat an agent against copies of another, or against a mix.

    Several agents, or the seeds of a study, each play the same games, and share one table.
    """
    if not agents:
        raise KatanError("name the agent first, as in: katan evaluate champion --against greedy")
    _play_and_show(partial(contests.evaluate, agents if len(agents) > 1 else agents[0]), **settings)


def compare(a: str, b: str, **settings: Any) -> None:
    """Say which of two agents or studies wins more, on the same boards and dice.

    Given two .json results of katan benchmark, it compares those, without playing.
    """
    if is_result_file(a) or is_result_file(b):
        compare_results(a, b, **settings)
    elif "plot" in settings:
        raise KatanError("--plot is for two saved results of katan benchmark")
    else:
        _play_and_show(partial(contests.compare, a, b), **settings)


def tournament(agents: list[str], plot: Path | None = None, **settings: Any) -> None:
    """Play agents against each other, and rate them.

    Given only a run's folder, it rates its checkpoints and plots strength against training time.
    """
    if len(agents) == 1 and as_path(agents[0]).is_dir():
        _rate_run(as_path(agents[0]), plot, settings)
    elif plot:
        raise KatanError("--plot is for one run's folder, given alone")
    else:
        _play_and_show(partial(contests.tournament, agents), **settings)


def _rate_run(run: Path, plot: Path | None, settings: dict[str, Any]) -> None:
    if "names" in settings:
        raise KatanError("a run's checkpoints are named by their steps; leave out --names")
    check_plot(plot := plot or learning_curves.default_plot(run))
    if not (checkpoints := {path.stem: read_checkpoint(path) for path in history_of(run)}):
        raise InvalidCheckpoint(f"{run} is not a run: it holds no checkpoints")
    minutes = {name: checkpoint.info["seconds"] / 60 for name, checkpoint in checkpoints.items()}
    play = partial(learning_curves.rate_run, run, checkpoints)
    report = _play_and_show(play, more_json={"training_minutes": minutes}, **settings)
    figure = learning_curves.draw_strength(list(minutes.values()), report)
    figures.save(figure, plot, learning_curves.MAKER)
    say(f"The plot is {plot}")


def _play_and_show(
    play: Callable[..., Any],
    form: str = "table",
    results: Path | None = None,
    more_json: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Any:
    """Whatever stops the contest, the games that had finished are saved, and then shown."""
    if results:
        check_results(results)
    outcome = None
    with stopping_on_signals():
        try:
            with chatter_on_stderr():
                outcome = play(**settings)
            if results:
                save_results(results, outcome)
        except BaseException as error:
            outcome = outcome or getattr(error, "report", None)
            if isinstance(outcome, Report | Scoreboard):
                say(f"{outcome.games} games had finished")
                try:
                    if results:
                        save_results(results, outcome)
                finally:
                    say(_shown(outcome, form, more_json), sys.stdout)
            raise
    print(_shown(outcome, form, more_json))
    return outcome


def _shown(outcome: Report | Scoreboard, form: str, more_json: Mapping[str, Any] | None) -> str:
    for report in outcome.reports if isinstance(outcome, Scoreboard) else [outcome]:
        for move in report.replaced_moves:
            say(f"replaced a move of alphabeta: {move}")
    return in_form(outcome, form, **more_json or {})
