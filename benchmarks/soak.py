"""Play very many random games over all tables and rules, checking invariants at every move.

    python benchmarks/soak.py [--games 1000000] [--checked-games 10000] [--processes N]

A second, smaller round runs with Numba's bounds checks on, and seats our agents as well.
"""

import argparse
import itertools
import multiprocessing
import os
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
import psutil
from invariants import FAULTS, first_fault, pick_eagerly
from oracles import misplaced_moves, random_island, random_terms, wrong_ending

import katan_agents
from katan_env import Game, GameBatch, observation
from katan_env.engine.house import HOUSE_RULES
from katan_env.options import SWITCHES
from katan_env.support.machine import usable_cores

LONGEST_TURN = 5000  # moves; a game whose turn outlasts this is stuck
MOST_GROWTH_MB = 20
_CHECK_EVERY = 50  # steps between the checks that are made from Python
_ASKED = np.array([0, 161, 322])  # of the tables with house rules, those that the slow oracle sees
_GAMES_WITH_ONE_SEED = 100_000  # the next seed draws other house rules
_NUMBERS = ("dice_deck", "friendly_robber")


def every_table(seed: int) -> list[Game]:
    """All table sizes and settings of the switches, each with several sets of limits."""
    random = np.random.default_rng(seed)
    limits = [(0, 10, 7), (3, 10, 7), (None, 7, 7), (1, 5, 0), (0, 12, 95)]
    return [
        Game(
            players,
            seed=int(random.integers(2**63)),
            offers_per_turn=offers,
            points_to_win=points,
            hand_limit=hand_limit,
            **dict(zip(SWITCHES, switches, strict=True)),  # type: ignore[arg-type]
        )
        for players in (2, 3, 4)
        for switches in itertools.product((False, True), repeat=len(SWITCHES))
        for offers, points, hand_limit in limits
    ]


def house_tables(seed: int) -> list[Game]:
    """Each house rule off, low or anywhere in its range, on all kinds of island."""
    random, games = np.random.default_rng(seed), []
    for players, rules, index in itertools.product((2, 3, 4), ("katan", "official"), range(80)):
        board = (None, "small" if players < 4 else None, random_island(random, players))[
            min(index % 4, 2)
        ]
        house: dict[str, Any] = {
            name: int(random.choice([0, 1, 2, int(random.integers(column.high + 1)), column.high]))
            for name, column in HOUSE_RULES.items()
            if name in _NUMBERS
        }
        house |= random_terms(random, players)
        house |= {"offers_per_turn": index % 3, "points_to_win": 7}
        games.append(Game(players, rules, seed=int(random.integers(2**63)), board=board, **house))
    return games


def soak(games: int, seed: int) -> Counter[str]:
    """Raises at the first fault. Returns counts, and the growth of memory after the first tenth."""
    tables, with_house = every_table(seed), house_tables(seed)
    batch = GameBatch(
        tables + with_house, skip_forced=False, observations=False, max_decisions=10**9
    )
    states, stream = batch._arrays.states, np.array([seed], np.uint64)
    actions, tally = np.zeros(len(batch), np.int64), Counter[str]()
    is_large = observation.has_large_deck(states["house"])[:, None]
    highs = np.where(is_large, observation.space(large_deck=True).high, observation.HIGH)
    turns_before, settled_memory = np.full((2, len(batch)), -1), 0
    for step in itertools.count(1):
        pick_eagerly(states, stream, actions)
        batch.step(actions)
        game, fault = first_fault(states, actions)
        if fault:
            raise AssertionError(f"{FAULTS[fault]}: {batch.game(game).position()}")
        tally["won"] += int(batch.terminated.sum())
        tally["truncated"] += int(batch.truncated.sum())
        if step % _CHECK_EVERY:
            continue
        for game in np.flatnonzero(batch.terminated).tolist():
            if wrong_ending(end := batch.game(game, final=True), batch.rewards[game]):
                raise AssertionError(f"the oracle differs on who has won: {end.position()}")
        if (batch.observe(batch.actors).view(np.uint8) > highs).any():
            raise AssertionError("an observation leaves its space")
        if not batch.action_masks.any(axis=1).all():
            raise AssertionError("a mask is empty")
        for game in (len(tables) + (step // _CHECK_EVERY + _ASKED) % len(with_house)).tolist():
            if wrong := misplaced_moves(batch.game(game)):
                raise AssertionError(
                    f"the oracle differs on {wrong}: {batch.game(game).position()}"
                )
        if step % LONGEST_TURN == 0:
            turns = np.stack([states["seed"], states["turns"]])
            if (turns == turns_before).all(axis=0).any():
                raise AssertionError("a game is stuck")
            turns_before = turns
        ended = tally["won"] + tally["truncated"]
        if not settled_memory and ended >= games / 10:
            settled_memory = psutil.Process().memory_info().rss
        if ended >= games:
            break
    tally["moves"] = step * len(batch)
    tally["grown_kb"] = max(psutil.Process().memory_info().rss - settled_memory, 0) // 1024
    if tally["grown_kb"] > 1024 * MOST_GROWTH_MB:
        raise AssertionError(f"memory grew by {tally['grown_kb']} KB")
    return tally


def soak_with_agents(games: int, seed: int) -> Counter[str]:
    tally = soak(games, seed)
    for players in (2, 3, 4):
        agents = ["champion", "greedy", "haggler", "random"]
        tally["agent_games"] += katan_agents.tournament(
            agents, max(games // 50, 4), players=players, seed=seed
        ).games
    house: dict[str, Any] = {**dict.fromkeys(_NUMBERS, 2), "players": 3}
    for board in ("small", random_island(np.random.default_rng(seed), 3)):
        tally["agent_games"] += katan_agents.tournament(
            agents, max(games // 50, 4), seed=seed, board=board, **house
        ).games
    for index in range(max(games // 200, 2)):
        terms = random_terms(np.random.default_rng([seed, index]), 4)
        tally["agent_games"] += katan_agents.tournament(agents, 4, seed=seed, **terms).games
    for options in ({}, {**house, "board": "small"}, terms):
        tally["agent_games"] += katan_agents.evaluate(
            "search", "champion", 1, seed=seed, points_to_win=6, **options
        ).games
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--games", type=int, default=1_000_000)
    parser.add_argument("--checked-games", type=int, default=10_000)
    parser.add_argument("--processes", type=int, default=usable_cores())
    parser.add_argument("--seed", type=int, default=0)
    chosen = parser.parse_args()
    rounds = [
        ("0", soak, chosen.games, chosen.processes),
        ("1", soak_with_agents, chosen.checked_games, 1),
    ]
    for bounds_checks, play, games, processes in rounds:
        if not games:
            continue
        os.environ["NUMBA_BOUNDSCHECK"] = bounds_checks  # for the processes started next
        started, first_seed = time.perf_counter(), chosen.seed + 1000 * int(bounds_checks)
        with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
            parts = max(processes, -(-games // _GAMES_WITH_ONE_SEED))
            seeds, total = range(first_seed, first_seed + parts), Counter[str]()
            for tally in pool.map(play, [-(-games // parts)] * parts, seeds):
                grown = max(total["grown_kb"], tally["grown_kb"])
                total.update(tally)
                total["grown_kb"] = grown
                counts = ", ".join(f"{key} {count:,}" for key, count in total.items())
                seconds = time.perf_counter() - started
                print(
                    f"bounds checks {bounds_checks}: no fault; {counts}; {seconds:.0f} s",
                    flush=True,
                )


if __name__ == "__main__":
    main()
