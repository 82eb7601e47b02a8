"""Evaluations, tournaments and comparisons."""

from collections.abc import Sequence
from typing import Any

from katan_env.errors import KatanError
from katan_env.support import checks

from . import schedule
from .comparison import Comparison, compare_reports
from .report import Report
from .running import MOST_GAMES, play_contest


def evaluate(agent: Any, against: Any = "greedy", games: int = 1000, **settings: Any) -> Report:
    """Seat one agent against copies of another, or against a list, which shares the other seats.

    The settings are those of `tournament`.
    """
    opponents = _as_list(against)
    return play_contest(
        [agent, *opponents],
        [range(1 + len(opponents))],
        games,
        lambda *shape: schedule.one_against_mix(len(opponents), *shape),
        lambda report: report,
        **settings,
    )


def compare(
    a: Any, b: Any, against: Any = "greedy", games: int = 1000, **settings: Any
) -> Comparison:
    """Evaluate two agents in the same games, and say how much more often the first wins.

    Each plays `games` games. The settings are those of `tournament`; `names` goes a, b, opponents.
    """
    opponents = _as_list(against)
    return play_contest(
        [a, b, *opponents],
        [[contender, *range(2, 2 + len(opponents))] for contender in (0, 1)],
        games,
        lambda *shape: schedule.one_against_mix(len(opponents), *shape),
        compare_reports,
        **settings,
    )


def tournament(agents: Sequence[Any], games: int = 1000, **settings: Any) -> Report:
    """Play agents against each other, rotating the seats on every board.

    If an agent fails or Ctrl-C is pressed, the error's `report` has the games that had finished.

    Args:
        agents: What `load` takes, `"alphabeta"`, agents, or functions of the observation.
        games: How many in all.
        settings: `seed` (0); `names`; `processes` (1) on this machine, or `workers` on Ray with
            its `ray_address` and `ray_wait` (300 seconds); `progress` (False); `move_timeout`, in
            seconds; `max_turns`; `record_to`; and the options of `Game`, with `offers_per_turn` 3
            unless given. Only the seed and options affect results.
    """
    if isinstance(agents, str) or not isinstance(agents, Sequence) or len(agents) < 2:
        raise KatanError("a tournament needs a list of at least two agents")
    if checks.integer("games", games, 1, MOST_GAMES) < len(agents):
        raise KatanError(f"{len(agents)} agents need at least as many games, not {games}")
    return play_contest(
        agents,
        [range(len(agents))],
        games,
        lambda *shape: schedule.balanced(len(agents), *shape),
        lambda report: report,
        **settings,
    )


def _as_list(against: Any) -> list[Any]:
    opponents = list(against) if isinstance(against, list | tuple) else [against]
    if not opponents:
        raise KatanError("against needs at least one agent")
    return opponents
