"""Evaluations, tournaments and comparisons."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from katan_env.support import KatanError, checks

from . import schedule
from .entrants import at_commits, name_entrants, runs_of
from .report import Report
from .running import MOST_GAMES, Outcome, play_contest
from .scoreboard import Comparison, Score, Scoreboard
from .studies import named_study


def evaluate(agent: Any, against: Any = "greedy", games: int | None = None, **settings: Any) -> Any:
    """Measure an agent's win rate against fixed opponents.

    Args:
        agent: What `tournament` seats; or a study, whose runs each play all the games; or a list
            of those, which all play the same games.
        against: An agent for all other seats, or a list, which shares them equally and takes turns
            to sit out. A study cannot be an opponent.
        games: For each agent or run: 1,000, but a contest with an `llm:` model must state it.
        **settings: Those of `tournament`, and `partner`: with `partners=True`, who sits opposite
            the agent in place of a copy of it. `names` may go on to the opponents and the partner.

    Returns:
        A `Report`, whose first agent is this one. For a list or a study, a `Scoreboard`.
    """
    if isinstance(agent, list | tuple) or named_study(agent):
        return _play_each(_as_list("evaluate", agent), against, games, Scoreboard, **settings)
    return _play_each([agent], against, games, lambda scores: scores[0].reports[0], **settings)


def compare(
    a: Any, b: Any, against: Any = "greedy", games: int | None = None, **settings: Any
) -> Comparison:
    """Evaluate two agents or studies on the same boards and dice, for a paired difference.

    The arguments are those of `evaluate`. Each of the two plays `games` games.
    """
    return _play_each([a, b], against, games, Comparison, **settings)


def _play_each(
    contenders: Sequence[Any],
    against: Any,
    games: int | None,
    conclude: Callable[[list[Score]], Outcome],
    /,
    names: Sequence[str] | None = None,
    partner: Any = None,
    **settings: Any,
) -> Outcome:
    """`names` may leave out the opponents, and the partner, who comes last."""
    contenders, rivals = at_commits(contenders), _as_list("against", against)
    opponents = at_commits(rivals if partner is None else [*rivals, partner])
    if isinstance(names, list | tuple) and len(names) == len(contenders):
        names = [*names, *name_entrants(opponents, None)]
    names = name_entrants([*contenders, *opponents], names)
    entries = list(map(runs_of, contenders, names))
    their_names, agents = zip(*(run for runs, _ in entries for run in runs.items()), strict=True)

    def scores(reports: Sequence[Report]) -> list[Score]:
        left = (replace(it, partner=None if partner is None else names[-1]) for it in reports)
        return [
            Score(name, tuple(study.runs), tuple(islice(left, len(runs))), study.unfinished)
            for name, (runs, study) in zip(names, entries, strict=False)
        ]

    return play_contest(
        [*agents, *opponents],
        [[at, *range(len(agents), len(agents) + len(opponents))] for at in range(len(agents))],
        games,
        lambda deals: schedule.one_against(len(rivals), deals, partner is not None),
        lambda *reports: conclude(scores(reports)),
        names=[*their_names, *names[len(contenders) :]],
        **settings,
    )


def tournament(
    agents: Sequence[Any], games: int | None = None, *, cross_play: bool = False, **settings: Any
) -> Report:
    """Play agents against each other, with equal numbers of seats, and rate them.

    Args:
        agents: What `load` takes, `"alphabeta"`, agents, or functions of the observation.
        games: How many in all: 1,000, but a contest with an `llm:` model must state it.
        cross_play: With `partners=True`, every two agents are a team, and not only two copies.
        **settings: The options of `Game`, and `seed`, `names`, `progress`, `max_turns`,
            `positions`, `record_to`, `processes`, `workers`, `ray_address`, `ray_wait`,
            `move_timeout`, `journal` and `mended`. docs/evaluation.md#settings explains them.

    Raises:
        KatanError: Also if an agent raises, exits or breaks a rule; its own error is `__cause__`.
            Then, as on Ctrl-C, `error.report` has the finished games, a biased sample, or is None.
    """
    if isinstance(agents, str) or not isinstance(agents, Sequence) or len(agents) < 2:
        raise KatanError("a tournament needs a list of at least two agents")
    if games is not None and checks.integer("games", games, 1, MOST_GAMES) < len(agents):
        raise KatanError(f"{len(agents)} agents need at least as many games, not {games}")
    line_up = partial(schedule.all_against_all, len(agents), checks.flag("cross_play", cross_play))
    return play_contest(agents, [range(len(agents))], games, line_up, lambda it: it, **settings)


def _as_list(what: str, given: Any) -> list[Any]:
    agents = list(given) if isinstance(given, list | tuple) else [given]
    if not agents:
        raise KatanError(f"{what} needs at least one agent")
    return agents
