"""A run's strength against its training time."""

import io
from pathlib import Path
from typing import Any

from katan_env.errors import KatanError
from katan_env.support.extras import require
from katan_env.support.files import numbered, write_atomically

from ..evaluation.contests import tournament
from ..evaluation.report import Report
from ..networks.checkpoint import InvalidCheckpoint, as_trained, read_checkpoint
from ..registry import agent_for
from .folder import history_of

_ANCHOR = "greedy"
_GAMES_PER_CHECKPOINT = 250
_MAKER = "katan tournament"  # in the metadata of a PNG, by which we know our own


def default_plot(run: Path) -> Path:
    """strength.png, or the next name if the file of that name is not a plot of ours."""
    return next(filter(_is_free_or_ours, numbered(run / "strength.png")))


def _is_free_or_ours(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return not (path.is_symlink() or path.exists())
    return f"Software\0{_MAKER}".encode() in path.read_bytes()


def _new_figure() -> Any:
    return require("matplotlib.figure", "render").Figure(figsize=(9, 3.6), layout="constrained")


def check_plot(plot: Path) -> None:
    if plot.suffix[1:].lower() not in _new_figure().canvas.get_supported_filetypes():
        raise KatanError(f"the plot needs an ending such as .png, not {plot}")


def rate_run(run: Path, **settings: Any) -> tuple[Report, dict[str, float]]:
    """Play a run's checkpoints against each other and `greedy`. Also returns each one's minutes."""
    checkpoints = {path.stem: read_checkpoint(path) for path in history_of(run)}
    if not checkpoints:
        raise InvalidCheckpoint(f"{run} is not a run: it holds no checkpoints")
    minutes = {name: checkpoint.info["seconds"] / 60 for name, checkpoint in checkpoints.items()}
    agents = [agent_for(as_trained(*checkpoint, str(run))) for checkpoint in checkpoints.values()]
    settings = {"games": _GAMES_PER_CHECKPOINT * len(agents), **settings}
    report = tournament([*agents, f"builtin:{_ANCHOR}"], names=[*checkpoints, _ANCHOR], **settings)
    return report, minutes


def save_plot(plot: Path, minutes: list[float], report: Report) -> None:
    figure, picture, kind = _new_figure(), io.BytesIO(), plot.suffix[1:].lower()
    _draw(figure, minutes, report)
    mark = {"metadata": {"Software": _MAKER}} if kind == "png" else {}
    figure.savefig(picture, format=kind, dpi=130, **mark)
    write_atomically(plot, picture.getvalue())


def _draw(figure: Any, minutes: list[float], report: Report) -> None:
    *rated, anchor = report.agents
    by_rating, by_wins = figure.subplots(1, 2)
    by_rating.errorbar(
        minutes, [a.rating for a in rated], [a.rating_sigma for a in rated], marker="o"
    )
    by_rating.set_ylabel("OpenSkill rating (± σ)")
    by_wins.plot(minutes, [100 * agent.win_rate for agent in rated], marker="o")
    by_wins.fill_between(
        minutes, *([100 * a.interval[end] for a in rated] for end in (0, 1)), alpha=0.2
    )
    by_wins.set_ylabel("wins in this tournament (%, with 95% interval)")
    for axes, level in ((by_rating, anchor.rating), (by_wins, 100 * anchor.win_rate)):
        axes.axhline(level, color="grey", linestyle="--", label=anchor.name)
        axes.set_xlabel("minutes of training")
        axes.legend(loc="lower right")
