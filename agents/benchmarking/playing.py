"""`benchmark`: an evaluation for each scenario of the suite."""

import copy
from os import PathLike
from typing import Any

from katan_env import __version__
from katan_env.internal.games import name_of, unwrapped
from katan_env.support import KatanError, WrongType, as_path, checks

from ..evaluation.alphabeta import CannotPlay
from ..evaluation.contests import evaluate
from ..evaluation.entrants import ALPHABETA, Entrant, at_commits, enter, name_entrants, runs_of
from ..evaluation.identity import checksum, weights_sha256
from ..evaluation.processes import spare_processes
from ..evaluation.scoreboard import Score, wins_by_board
from ..networks.checkpoint import read_checkpoint
from ..players.chat import ChatModel
from ..players.names import AgentName
from ..registry import path_of
from . import suite
from .result import BenchmarkResult, ScenarioResult

_HOW_TO_PLAY = (  # none of these changes a game
    *("processes", "workers", "ray_address", "ray_wait", "progress"),
    *("move_timeout", "record_to", "journal", "mended"),
)


def benchmark(agent: Any, *, quick: bool = False, **settings: Any) -> BenchmarkResult:
    """Play the suite `katan-1`: 2,400 fixed games in each of six scenarios.

    Args:
        agent: An agent or a study, as for `evaluate`. An `llm:` model needs a `token_budget`,
            which covers the whole suite.
        quick: Play only a tenth of the games.
        **settings: As for `tournament`: `processes`, `workers`, `ray_address`, `ray_wait`,
            `progress`, `move_timeout`, `record_to`, `journal` and `mended`. Each scenario has a
            journal of its own, whose name ends in the scenario's.

    Raises:
        KatanError: The agent cannot be loaded, or a setting is wrong. If it fails in a scenario,
            or cannot play it, the others are still played, and the result says why it has no score.
    """
    for key in sorted(settings.keys() - _HOW_TO_PLAY):
        raise WrongType(f"the suite is fixed: {checks.unknown('setting', key, _HOW_TO_PLAY)}")
    quick = checks.flag("quick", quick)
    (agent,) = at_commits([agent])
    (name,) = name_entrants([agent], None)
    runs, study = runs_of(agent, name)
    # Loaded once, so that all scenarios meet the same weights, even of a run that is training.
    entrants = {each: _with_budget(enter(run, each, ())) for each, run in runs.items()}
    digests = list(map(_sha256, runs.values(), entrants.values()))
    of_study = checksum((str(each).encode() for each in digests), None)
    about = {
        "name": name,
        "sha256": of_study if study.runs else digests[0],
        "sees_all_cards": ALPHABETA in entrants.values(),
        "seeds": list(study.runs),
        "unfinished": list(study.unfinished),
    }
    games = suite.games(quick)
    with spare_processes() as spare:
        rows = [_play(each, entrants, games, spare=spare, **settings) for each in suite.SCENARIOS]
    return BenchmarkResult(suite.SUITE, quick, __version__, about, rows)


def _with_budget(entrant: Entrant) -> Entrant:
    if not isinstance(model := unwrapped(entrant), ChatModel):
        return entrant
    if model.token_budget is None:
        raise KatanError(
            f"{name_of(model)} may cost money, and even a quick benchmark takes hundreds of "
            f"millions of tokens: give it a limit, as in {name_of(model)}(token_budget=5e8)"
        )
    return copy.copy(entrant)  # since it will carry its tokens over


def _sha256(agent: Any, entrant: Entrant) -> str | None:
    """A checkpoint's own, which stays the same when a later release pads its weights."""
    if not (in_memory := weights_sha256(unwrapped(entrant))):
        return None
    if isinstance(agent, PathLike):
        agent = str(as_path(agent).absolute())
    if not isinstance(agent, str) or (name := AgentName.parse(agent).pinned()).is_code:
        return in_memory
    return str(read_checkpoint(path_of(name.core)).info["sha256"])


def _play(name: str, entrants: dict[str, Entrant], games: int, **settings: Any) -> ScenarioResult:
    if settings.get("journal"):
        file = as_path(settings["journal"])
        settings["journal"] = file.with_stem(f"{file.stem}-{name}")
    if settings.get("progress"):
        settings["progress"] = name
    agents, settings = list(entrants.values()), settings | suite.SCENARIOS[name].settings()
    try:
        board = evaluate(agents, games=games, names=list(entrants), **settings)
    except KatanError as error:
        if not (hasattr(error, "report") or isinstance(error, CannotPlay)):
            raise  # before the first game, so it is the call that is wrong
        return ScenarioResult(name, 0, (), failure=str(error))
    finally:
        if isinstance(model := unwrapped(agents[0]), ChatModel):
            model._carry_over()
    score = Score(name, (), board.reports)
    wins = tuple("".join(f"{count:.0f}" for count in run) for run in wins_by_board(score)[0])
    return ScenarioResult(name, games, wins, score.truncated, score.fallbacks)
