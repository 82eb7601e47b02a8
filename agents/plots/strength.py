"""A run's strength against its training time."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from katan_env.support.files import numbered

from ..evaluation.contests import tournament
from ..evaluation.report import Report
from ..networks.checkpoint import Checkpoint, as_trained
from ..registry import agent_for
from .figures import Curve, Panel, draw

_ANCHOR = "greedy"
_GAMES_PER_CHECKPOINT = 250
MAKER = "katan tournament"  # in the metadata of a PNG, by which we know our own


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
    return draw(panels, "Minutes of training", ["checkpoints", anchor.name])
