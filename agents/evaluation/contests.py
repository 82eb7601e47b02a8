"""Evaluations, tournaments and comparisons."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from katan_env.errors import KatanError
from katan_env.support import checks
from katan_env.support.files import as_path

from . import schedule
from .entrants import name_entrants
from .report import Report
from .running import MOST_GAMES, Outcome, play_contest
from .scoreboard import Comparison, Score, Scoreboard
from .studies import Study, named_study, trained_runs


def evaluate(agent: Any, against: Any = "greedy", games: int | None = None, **settings: Any) -> Any:
    """Seat one agent against copies of another, or against a list, which shares the other seats.

    That gives a `Report`. A list of agents, or a study, gives a `Scoreboard`: each agent, and each
    run of a study, plays the same `games` games. The settings are those of `tournament`, and
    `partner`: with `partners=True`, who sits opposite the agent, in place of a copy of itself.
    """
    if isinstance(agent, list | tuple) or named_study(agent):
        return _play_each(_as_list("evaluate", agent), against, games, Scoreboard, **settings)
    return _play_each([agent], against, games, lambda scores: scores[0].reports[0], **settings)


def compare(
    a: Any, b: Any, against: Any = "greedy", games: int | None = None, **settings: Any
) -> Comparison:
    """Evaluate two agents or studies in the same games, and say how much more often the first wins.

    Each plays `games` games. The settings are those of `tournament`; `names` goes a, b, opponents.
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
    rivals = _as_list("against", against)
    opponents = rivals if partner is None else [*rivals, partner]
    if isinstance(names, list | tuple) and len(names) == len(contenders):
        names = [*names, *name_entrants(opponents, None)]
    names = name_entrants([*contenders, *opponents], names)
    seated: list[tuple[int, Any, str]] = []
    studies: dict[int, Study] = {}
    for at, (contender, name) in enumerate(zip(contenders, names, strict=False)):
        if study := named_study(contender):
            studies[at] = trained_runs(as_path(study.core))
            for run in studies[at].runs.values():
                agent = str(study._replace(core=str(run.absolute())))
                seated.append((at, agent, f"{name.rstrip('/')}/{run.name}"))
        else:
            seated.append((at, contender, name))
    owners, agents, their_names = zip(*seated, strict=True)

    def score(at: int, reports: Sequence[Report]) -> Score:
        own = tuple(
            each if partner is None else replace(each, partner=each.agents[-1].name)
            for owner, each in zip(owners, reports, strict=True)
            if owner == at
        )
        runs, unfinished = studies.get(at, Study({}, ()))
        return Score(names[at], tuple(runs), own, unfinished)

    return play_contest(
        [*agents, *opponents],
        [[at, *range(len(agents), len(agents) + len(opponents))] for at in range(len(agents))],
        games,
        lambda deals: schedule.one_against(len(rivals), deals, partner is not None),
        lambda *reports: conclude([score(at, reports) for at in range(len(contenders))]),
        names=[*their_names, *names[len(contenders) :]],
        **settings,
    )


def tournament(
    agents: Sequence[Any], games: int | None = None, *, cross_play: bool = False, **settings: Any
) -> Report:
    """Play agents against each other, rotating the seats on every board.

    If an agent fails or Ctrl-C is pressed, the error's `report` has the games that had finished.

    Args:
        agents: What `load` takes, `"alphabeta"`, agents, or functions of the observation.
        games: How many in all: 1,000, but a contest with an `llm:` model must state it.
        cross_play: With `partners=True`, every two agents are a team, and not only two copies.
        settings: `seed` (0); `names`; `processes` (1) on this machine, or `workers` on Ray with its
            `ray_address` and `ray_wait` (300 seconds); `progress` (False); `move_timeout`, in
            seconds; `max_turns`; `record_to`; `positions`; `journal`, which an `llm:` model has
            unless it is False; `mended`; and the options of `Game`, with `offers_per_turn` 3 unless
            given. Only the seed, the positions and the options affect results.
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
