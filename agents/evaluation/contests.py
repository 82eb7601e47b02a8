"""Evaluations and tournaments."""

import multiprocessing
import signal
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
from tqdm import tqdm

from katan_env import Game
from katan_env.errors import KatanError, WrongType
from katan_env.internal.games import states_of
from katan_env.options import ENVIRONMENT_OFFERS, write_options
from katan_env.support import checks
from katan_env.support.arrays import Array

from ..agent import Agent, BatchAgent
from ..cluster import Workers
from ..players.outside import as_agent
from ..registry import load
from . import alphabeta, schedule
from .matches import Block, BlockRunner, Played
from .report import Report, summarise

_MOST_GAMES = 10**7


def evaluate(agent: Any, against: Any = "greedy", games: int = 1000, **settings: Any) -> Report:
    """Seat one agent against copies of another. The settings are those of `tournament`."""
    return _contest(
        [agent, against],
        games,
        lambda deals, players, _: schedule.one_against_copies(deals, players),
        **settings,
    )


def tournament(agents: Sequence[Any], games: int = 1000, **settings: Any) -> Report:
    """Play agents against each other, rotating the seats on every board.

    Args:
        agents: What `load` takes, `"alphabeta"`, agents, or functions of the observation.
        games: How many in all.
        settings: `seed` (0); `names`; `processes` (1) on this machine, or `workers` on Ray with
            its `ray_address`; `progress` (False); `max_turns`; `record_to`; and the options of
            `Game`, with `offers_per_turn` 3 unless given. Only the seed and options affect results.
    """
    if isinstance(agents, str) or not isinstance(agents, Sequence) or len(agents) < 2:
        raise KatanError("a tournament needs a list of at least two agents")
    if checks.integer("games", games, 1, _MOST_GAMES) < len(agents):
        raise KatanError(f"{len(agents)} agents need at least as many games, not {games}")
    return _contest(
        agents, games, lambda *shape: schedule.balanced(len(agents), *shape), **settings
    )


def _contest(
    agents: Sequence[Any],
    games: int,
    line_up: Callable[[int, int, int], Array],
    *,
    seed: int = 0,
    names: Sequence[str] | None = None,
    processes: int = 1,
    workers: int = 0,
    ray_address: str = "",
    progress: bool = False,
    max_turns: int = 1000,
    record_to: str | PathLike[str] | None = None,
    **options: Any,
) -> Report:
    games, seed = checks.integer("games", games, 1, _MOST_GAMES), checks.integer("seed", seed, 0)
    processes = checks.integer("processes", processes, 1, 4096)
    if not checks.integer("workers", workers, 0, 4096) and ray_address:
        raise KatanError("ray_address needs workers: say how many")
    options = {"offers_per_turn": ENVIRONMENT_OFFERS, **options}
    sample = Game(seed=0, **options)
    names = _distinct([_name_of(agent) for agent in agents] if names is None else names)
    if len(names) != len(agents):
        raise WrongType(f"expected {len(agents)} names, not {len(names)}")
    entrants = [_enter(agent, options) for agent in agents]
    runner = BlockRunner(entrants, names, options, {"max_turns": max_turns, "record_to": record_to})
    lineups = line_up(-(-games // sample.players), sample.players, seed)
    blocks = schedule.make_blocks(lineups, games, seed, schedule.EVALUATION)
    played: dict[int, Played] = {}
    with tqdm(total=games, unit="game", disable=not progress, mininterval=0.5) as bar:
        for index, outcome in _play_all(runner, blocks, processes, workers, ray_address):
            played[index] = outcome
            bar.update(len(outcome.results))
    in_order = [played[index] for index in range(len(blocks))]
    results = np.concatenate([outcome.results for outcome in in_order])
    outsiders = [entrant == "alphabeta" for entrant in entrants]
    return Report(
        agents=summarise(names, outsiders, np.concatenate([b.lineups for b in blocks]), results),
        games=games,
        truncated=int((results["winner"] < 0).sum()),
        turns=float(results["turns"].mean()),
        seed=seed,
        options={"players": sample.players, **write_options(states_of(sample)[0])},
        replaced_moves=[move for outcome in in_order for move in outcome.replaced],
    )


def _name_of(agent: Any) -> str:
    if isinstance(agent, str | PathLike):
        return str(agent)
    return str(getattr(agent, "__name__", type(agent).__name__))


def _distinct(names: Sequence[str]) -> list[str]:
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return distinct


def _enter(agent: Any, options: dict[str, Any]) -> Agent | str:
    """Checkpoints are read once, here, and travel whole. A user's class travels by its name."""
    if isinstance(agent, str) and agent == "alphabeta":
        alphabeta.import_fastcatan()
        alphabeta.check_options(options)
        return agent
    if not isinstance(agent, str | PathLike):
        return as_agent(agent)
    loaded = load(agent, 0)
    is_ours = isinstance(loaded, BatchAgent) and type(loaded).__module__.startswith("katan_agents.")
    return loaded if is_ours else str(agent)


def _play_all(
    runner: BlockRunner, blocks: list[Block], processes: int, workers: int, ray_address: str
) -> Iterator[tuple[int, Played]]:
    if workers:
        with closing(Workers([lambda: runner] * workers, ray_address)) as cluster:
            yield from cluster.map("play", blocks)
    elif processes == 1 or len(blocks) == 1:
        yield from enumerate(map(runner.play, blocks))
    else:
        yield from _play_in_processes(runner, blocks, processes)


def _play_in_processes(
    runner: BlockRunner, blocks: list[Block], processes: int
) -> Iterator[tuple[int, Played]]:
    # The start of one game here compiles for all the processes.
    rehearsal = replace(runner, batch_options={"max_turns": 1})
    rehearsal.play(Block(blocks[0].seeds[:1], blocks[0].lineups[:1], 0))
    pool = ProcessPoolExecutor(
        min(processes, len(blocks)),
        multiprocessing.get_context("spawn"),
        initializer=signal.signal,  # so that Ctrl-C ends them without a traceback each
        initargs=(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        futures = {pool.submit(runner.play, block): index for index, block in enumerate(blocks)}
        for future in as_completed(futures):
            yield futures[future], future.result()
    except BrokenProcessPool:
        raise KatanError(
            "a process that played games died; a script that asks for several processes "
            "must do so under if __name__ == '__main__'"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)
