"""`katan plot`."""

from pathlib import Path
from typing import Any

from katan_env.support import as_path

from ..plots import learning_curves
from .arguments import add_command
from .outputs import chatter_on_stderr, check_output, say


def add_commands(commands: Any) -> None:
    add = add_command(commands, "plot", plot).add_argument
    add("runs", nargs="+", metavar="RUN", help="a run's folder, or a study's")
    add("--out", type=as_path, required=True, help="the .png, .svg or .pdf file to write")
    add("--by", choices=learning_curves.AXES, help="(decisions)")
    add("--names", nargs="+", metavar="NAME", help="for the legend, one for each folder")
    add("--column", help=f"of progress.csv ({learning_curves.RATING})")
    meaning = "the 95%% interval of a study's mean, or its lowest to its highest seed (interval)"
    add("--band", choices=learning_curves.BANDS, help=meaning)


def plot(out: Path, **settings: Any) -> None:
    """Draw learning curves, with bands."""
    check_output(out)
    with chatter_on_stderr():
        learning_curves.plot(out=out, **settings)
    say(f"The plot is {out}")
