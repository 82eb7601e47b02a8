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
            of those, which all play the same games. A study's unfinished seeds count only if no
            seed has finished.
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

    Each board, with its dice, is played once for each rotation of the seats. Of the settings, only
    the seed, the positions, `max_turns` and the options affect the results.

    | Setting | Meaning |
    |---|---|
    | `seed`, `names`, `progress` | 0; what to call the agents; whether to show a bar |
    | Options of `Game` | `offers_per_turn` is 3 unless given |
    | `max_turns` | 1,000. Nobody wins a game that reaches it, as many may with 15 points to win |
    | `positions` | A folder of positions for one number of players, which the deals take in turn |
    | `record_to` | A folder in which to save every game |
    | `processes` | 1. Each plays blocks of 48 games, or up to 512 with a deterministic torch \
    network, on one torch thread unless `OMP_NUM_THREADS` is set. An object is pickled for them, \
    while each makes its own `module:Class` |
    | `workers`, `ray_address`, `ray_wait` | Play on Ray instead, after at most 300 seconds' wait \
    for cores. There, a signal loses the unfinished blocks |
    | `move_timeout` | Seconds for one call of your agent or a torch network. A hang in compiled \
    code is stopped only for a `module:Class`, or with `processes` above 1, and never on Ray |
    | `journal` | A file from which the same call goes on, without paying for a reply twice. An \
    `llm:` model has one in `journals/` unless this is False. It knows an agent by its weights, \
    settings, attributes and code, but not by comments, libraries or the files that it reads. \
    Names, and how the games are run, may change. On Ray it takes no language model |
    | `mended` | Keep the journal's games and replies, though your code has changed |

    Args:
        agents: What `load` takes, `"alphabeta"`, agents, or functions of the observation.
        games: How many in all: 1,000, but a contest with an `llm:` model must state it.
        cross_play: With `partners=True`, every two agents are a team, and not only two copies.
        **settings: See the table.

    Raises:
        KatanError: Also if an agent raises, exits or breaks a rule; its own error is `__cause__`.
            Then, as on Ctrl-C, `error.report` has the finished games, or is None. Short games
            finish first, so such a report is biased. The commands print it, and `--results
            NAME.csv` saves its rows as NAME-partial.csv.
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
