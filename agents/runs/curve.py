"""A run's strength against its training time."""

import io
from pathlib import Path
from typing import Any

from katan_env.errors import KatanError
from katan_env.support.extras import require
from katan_env.support.files import write_atomically

from ..evaluation.contests import tournament
from ..evaluation.report import Report
from ..networks.checkpoint import InvalidCheckpoint, as_trained, read_checkpoint
from ..registry import agent_for
from .folder import history_of

_ANCHOR = "greedy"
_GAMES_PER_CHECKPOINT = 250


def rate_run(run: Path, plot: Path, **settings: Any) -> tuple[Report, dict[str, float]]:
    """Play a run's checkpoints against each other and `greedy`. Also returns each one's minutes."""
    figure = require("matplotlib.figure", "render").Figure(figsize=(9, 3.6), layout="constrained")
    kinds = figure.canvas.get_supported_filetypes()
    if plot.suffix[1:].lower() not in kinds or not plot.parent.is_dir():
        raise KatanError(
            f"the plot needs an existing folder and an ending such as .png, not {plot}"
        )
    checkpoints = {path.stem: read_checkpoint(path) for path in history_of(run)}
    if not checkpoints:
        raise InvalidCheckpoint(f"{run} is not a run: it holds no checkpoints")
    minutes = {name: checkpoint.info["seconds"] / 60 for name, checkpoint in checkpoints.items()}
    agents = [agent_for(as_trained(*checkpoint, str(run))) for checkpoint in checkpoints.values()]
    settings = {"games": _GAMES_PER_CHECKPOINT * len(agents), **settings}
    report = tournament([*agents, _ANCHOR], names=[*checkpoints, _ANCHOR], **settings)
    _draw(figure, list(minutes.values()), report)
    picture = io.BytesIO()
    figure.savefig(picture, format=plot.suffix[1:].lower(), dpi=130)
    write_atomically(plot, picture.getvalue())
    return report, minutes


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
