"""What goes into a paper: `katan benchmark`, `card` and `plot`, and `compare` of saved results."""

import shlex
from pathlib import Path
from typing import Any

from katan_env.support import KatanError, as_path

from ..benchmarking import playing
from ..benchmarking.card import write_card
from ..benchmarking.result import BenchmarkComparison, BenchmarkResult, is_result_file
from ..parallel.signals import stopping_on_signals
from ..plots import learning_curves
from .arguments import CONTENDER_HELP, add_command, add_forms, add_ways_to_play
from .outputs import chatter_on_stderr, check_output, check_plot, in_form, say


def add_commands(commands: Any) -> None:
    scored = add_command(commands, "benchmark", benchmark)
    scored.add_argument("agent", help=f"{CONTENDER_HELP}; a study; or a saved result, to show it")
    scored.add_argument("--plot", type=as_path, metavar="FILE", help="draw it: .png, .svg or .pdf")
    add_forms(scored, "json", "markdown", "latex")
    packed = add_command(commands, "card", card)
    add = packed.add_argument
    add("run", help="a run's folder, or a checkpoint")
    add("--out", type=as_path, metavar="FOLDER", help="a new or empty one (card)")
    add("--repo", metavar="OWNER/REPO", help="where it will go, for the line that loads it")
    add("--result", type=as_path, metavar="FILE.json", help="its saved result, not to play again")
    packed.set_defaults(out=Path("card"), repo="OWNER/REPO")
    for parser in (scored, packed):
        parser.add_argument("--quick", action="store_true", help="play a tenth of the games")
        add_ways_to_play(parser)

    add = add_command(commands, "plot", plot_curves).add_argument
    add("runs", nargs="+", metavar="RUN", help="a run's folder, or a study's")
    add("--out", type=as_path, required=True, help="the .png, .svg or .pdf file to write")
    add("--by", choices=learning_curves.AXES, help="(decisions)")
    add("--names", nargs="+", metavar="NAME", help="for the legend, one for each folder")
    add("--column", help=f"of progress.csv ({learning_curves.RATING})")
    meaning = "the 95%% interval of a study's mean, or its lowest to its highest seed (interval)"
    add("--band", choices=learning_curves.BANDS, help=meaning)


def benchmark(agent: str, form: str = "table", plot: Path | None = None, **settings: Any) -> None:
    """Score an agent or a study on the suite katan-1.

    With --json > FILE.json, the result is kept, for katan compare and katan card.
    """
    if plot:
        check_plot(plot)
    if is_result_file(agent):
        _refuse_play(settings)
        return _show(BenchmarkResult.load(agent), form, plot)
    with stopping_on_signals(), chatter_on_stderr():
        result = playing.benchmark(agent, **settings)
    _show(result, form, plot)
    if failed := [row for row in result.scenarios if not row.games]:
        raise KatanError(f"no score, because of {failed[0].name}: {failed[0].failure}")


def compare_results(
    a: str, b: str, form: str = "table", plot: Path | None = None, **settings: Any
) -> None:
    if not (is_result_file(a) and is_result_file(b)):
        agent = b if is_result_file(a) else a
        raise KatanError(f"a saved result is compared with another, and {agent} is none")
    if form == "csv":
        raise KatanError("saved results print as --json, --markdown or --latex")
    _refuse_play(settings)
    if plot:
        check_plot(plot)
    _show(BenchmarkResult.load(a).compare(BenchmarkResult.load(b)), form, plot)


def card(run: str, out: Path, repo: str, result: Path | None = None, **settings: Any) -> None:
    """Write a folder for hf upload: a checkpoint, and a model card with its benchmark result."""
    if result:
        _refuse_play(settings)
    with stopping_on_signals(), chatter_on_stderr():
        write_card(run, out, repo, BenchmarkResult.load(result) if result else None, **settings)
    say(f"To publish it, run: hf upload {repo} {shlex.quote(str(out))} .")


def plot_curves(out: Path, **settings: Any) -> None:
    """Draw learning curves, with bands."""
    check_output(out)
    with chatter_on_stderr():
        learning_curves.plot(out=out, **settings)
    say(f"The plot is {out}")


def _refuse_play(settings: dict[str, Any]) -> None:
    for key in sorted(settings.keys() - {"processes", "progress"}):  # those are always given
        raise KatanError(f"a saved result is not played again: leave out --{key.replace('_', '-')}")


def _show(outcome: BenchmarkResult | BenchmarkComparison, form: str, plot: Path | None) -> None:
    print(in_form(outcome, form))
    if plot:
        outcome.plot(plot)
        say(f"The plot is {plot}")
