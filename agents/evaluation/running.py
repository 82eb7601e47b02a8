"""Running a contest: checking its settings, having its blocks played, and keeping the results."""

import json
import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypeVar

from tqdm import tqdm

from katan_env import Game
from katan_env.internal.games import ENVIRONMENT_OFFERS, POINTS_FROM_BUILDINGS, name_of, unwrapped
from katan_env.support import Array, FilePath, KatanError, as_path, checks

from ..parallel.cluster import WAIT_SECONDS
from ..parallel.processes import Process
from ..players.chat import ChatModel
from . import schedule
from .entrants import at_commits, enter, is_on_hub, name_entrants
from .identity import checksum, identity_of, note_effects_of_play
from .journal import default_journal, open_journal
from .ledger import Ledger
from .matches import BlockRunner
from .processes import play_here, play_in_processes, play_on_ray
from .starts import board_of, contest_starts, options_of, read_positions

MOST_GAMES, _USUAL_GAMES = 10**7, 1000
_DEFAULTS: dict[str, Any] = {"offers_per_turn": ENVIRONMENT_OFFERS}
_LONGEST_WAIT = 10**6  # seconds
_POINTS_THAT_STALL, _POINTS_THAT_STALL_A_DUEL = 15, 17

Outcome = TypeVar("Outcome")


def play_contest(
    agents: Sequence[Any],
    fields: Sequence[Sequence[int]],
    games: int | None,
    line_up: Callable[[schedule.Deals], Array],
    conclude: Callable[..., Outcome],
    *,
    seed: int = 0,
    names: Sequence[str] | None = None,
    processes: int = 1,
    workers: int = 0,
    ray_address: str = "",
    ray_wait: float = WAIT_SECONDS,
    spare: list[Process] | None = None,
    progress: bool | str = False,
    move_timeout: float | None = None,
    max_turns: int = 1000,
    record_to: FilePath | None = None,
    journal: FilePath | Literal[False] | None = None,
    mended: bool = False,
    positions: FilePath | None = None,
    **options: Any,
) -> Outcome:
    """Each field, a choice of agents, plays the same games. `conclude` gets a report of each.

    `spare` is from `spare_processes`. Text for `progress` labels the bar.
    """
    is_stated = games is not None
    games = checks.integer("games", games if is_stated else _USUAL_GAMES, 1, MOST_GAMES)
    mended = checks.flag("mended", mended)
    seed = checks.integer("seed", checks.seed_from_text(seed), 0)
    processes = checks.integer("processes", processes, 1, 4096)
    if not checks.integer("workers", workers, 0, 4096) and ray_address:
        raise KatanError("ray_address needs workers: say how many")
    ray_wait = checks.number("ray_wait", ray_wait, 0, _LONGEST_WAIT)
    if move_timeout is not None:
        move_timeout = checks.number("move_timeout", move_timeout, 0.001, _LONGEST_WAIT)
    max_turns = checks.integer("max_turns", max_turns, 1, 10**9)
    batch_options = {"max_turns": max_turns, "record_to": record_to}
    typed = {} if positions is None else read_positions(positions)
    starts = contest_starts(typed, options, _DEFAULTS, seed, games, max_turns)
    options = _DEFAULTS | options
    sample, *_ = samples = starts or [Game(seed=0, **options)]
    options["players"] = sample.players
    # Positions may differ in their options, and a report states only what holds for all.
    first, *rest = map(options_of, samples)
    agreed = {key: it for key, it in first.items() if all(each.get(key, 0) == it for each in rest)}
    if isinstance(board := options.get("board"), str):
        agreed["board"] = board
    if positions is not None:
        agreed["positions"] = str(positions)
    deals = schedule.Deals(-(-games // sample.players), sample.players, seed, "partners" in agreed)
    blocks = schedule.make_blocks(line_up(deals), games, deals, schedule.EVALUATION)
    names = name_entrants(agents := at_commits(agents), names)
    revisions = {name: it for name, it in zip(names, agents, strict=True) if is_on_hub(it)}
    entrants = [enter(agent, name, samples) for agent, name in zip(agents, names, strict=True)]
    models = [each for each in map(unwrapped, entrants) if isinstance(each, ChatModel)]
    if models and not is_stated:
        raise KatanError(
            f"{name_of(models[0])} may cost money, and one game takes hundreds of thousands of "
            "tokens: say how many games to play, as in --games 4, or in Python games=4"
        )
    if record_to is not None and not ray_address:  # a cluster writes to its own disks
        check_writable(as_path(record_to))
    warn_of_stalling(max(options_of(each)["points_to_win"] for each in samples), sample.players)
    everyone = BlockRunner(entrants, names, options, batch_options, move_timeout, starts)
    runners = [
        replace(everyone, entrants=[entrants[at] for at in each], names=[names[at] for at in each])
        for each in fields
    ]
    keeping = ExitStack()
    kept = None
    if journal is not False and (journal is not None or models):
        settings = {"games": games, "seed": seed, "max_turns": max_turns, **agreed}
        if options.get("board") is not None:
            settings["board"] = board_of(sample)
        if starts:
            settings["positions"] = checksum(json.dumps(it.position()).encode() for it in starts)
        contest = identity_of(everyone, fields, blocks, **settings)
        if workers and any("instructions" in agent for agent in contest["agents"]):
            raise KatanError(
                "a Ray worker hands over nothing before the end of its block, so a journal could "
                "lose a language model's replies: play without workers, or with --no-journal"
            )
        if journal is None:
            addresses = [os.environ.get("OPENAI_BASE_URL"), *(it._address[0] for it in models)]
            journal = default_journal(contest, models[0].model, addresses)
            news = "Going on from" if journal.exists() else "The replies are kept in"
            print(f"{news} the journal {journal}", file=sys.stderr)
        kept = keeping.enter_context(open_journal(as_path(journal), contest, mended))
        keeping.callback(note_effects_of_play, entrants, contest)
    label, total = progress if isinstance(progress, str) else None, games * len(runners)
    bar = tqdm(desc=label, total=total, unit="game", disable=not progress, mininterval=0.5)
    ledger = Ledger(runners, blocks, bar, kept)
    try:
        with keeping, bar:  # closing the bar can fail too, if the terminal has gone
            ledger.open_budgets(workers)
            ledger.catch_up(None if record_to is None else as_path(record_to))
            if workers and ledger.left:
                play_on_ray(ledger, workers, ray_address, ray_wait)
            elif count := everyone.processes_for(len(ledger.left), processes):
                play_in_processes(ledger, count, spare)
            else:
                play_here(ledger)
    except BaseException as error:
        reports = ledger.reports(seed, agreed, revisions)
        error.report = conclude(*reports) if reports else None  # type: ignore[attr-defined]
        if reports:
            error.add_note(f"This error's `report` has the {reports[0].games} finished games.")
        raise
    return conclude(*ledger.reports(seed, agreed, revisions))


def check_writable(folder: Path) -> None:
    """It is made if it is new."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except (FileExistsError, NotADirectoryError):
        raise KatanError(f"cannot write in {folder}: that path has a file, not a folder") from None
    except OSError as error:
        raise OSError(error.errno, f"{error.strerror}, so cannot write in", str(folder)) from None


def warn_of_stalling(points_to_win: int, players: int) -> None:
    if points_to_win >= (_POINTS_THAT_STALL_A_DUEL if players == 2 else _POINTS_THAT_STALL):
        warnings.warn(
            f"with points_to_win {points_to_win}, many games may run to the turn limit, and nobody "
            f"wins those: a player's buildings give at most {POINTS_FROM_BUILDINGS} points, and "
            "the awards and victory point cards that must make up the rest may lie with the others",
            stacklevel=4,
        )
