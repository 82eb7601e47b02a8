"""Positions on one fixed board, and ways to play on."""

import csv
import json
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import numpy as np

from katan_env import Game, actions

ROOT = Path(__file__).parent.parent
SAMPLES = Path(__file__).parent / "samples"
RESOURCES = ("brick", "lumber", "wool", "grain", "ore")
BOARD = {
    "hexes": [
        *("grain 8", "ore 5", "wool 10"),
        *("brick 4", "lumber 11", "grain 3", "ore 6"),
        *("wool 9", "lumber 2", "desert", "brick 8", "wool 12"),
        *("lumber 6", "grain 10", "ore 4", "brick 11"),
        *("wool 3", "grain 9", "lumber 5"),
    ],
    "harbours": ["any", "ore", "wool", "any", "brick", "any", "lumber", "any", "grain"],
}
ROAD = {"brick": 1, "lumber": 1}
SETTLEMENT = {"brick": 1, "lumber": 1, "wool": 1, "grain": 1}
CITY = {"grain": 2, "ore": 3}
CARD = {"wool": 1, "grain": 1, "ore": 1}


def make_position(*players, seats=4, **keys):
    players = [*players, *[{}] * (seats - len(players))]
    return {"rules": "official", **BOARD, "phase": "main", "active": 0, "players": players, **keys}


def island(land):
    """A custom board with these hexes, the first a desert, and no harbour."""
    tiles = iter(["desert", *(each for each in BOARD["hexes"] if each != "desert")])
    hexes = [next(tiles) if hex_ in land else "sea" for hex_ in range(19)]
    return {"hexes": hexes, "harbours": {}, "custom": True}


def game_with(*players, moves=(), **keys):
    game = Game.from_position(make_position(*players, **keys), seed=0)
    for move in moves:
        game.play(move)
    return game


def trail(*corners):
    return [f"{near}-{far}" for near, far in pairwise(corners)]


def held(game, seat):
    return {name: count for name, count in game.hand(seat).items() if count}


_KINDS = np.array([actions.kind(action) for action in range(actions.SIZE)])


def pick(mask, random):
    """A random kind of move, then a move of it, so that offers do not crowd out the rest."""
    legal = np.flatnonzero(mask)
    kinds = _KINDS[legal]
    present = np.flatnonzero(np.bincount(kinds))
    alike = legal[kinds == present[random.integers(len(present))]]
    return int(alike[random.integers(len(alike))])


def with_seeded_actions(env):
    """PettingZoo's API tests sample without a seed, and a few random games reach the turn limit."""
    for seed, agent in enumerate(env.possible_agents):
        env.action_space(agent).seed(seed)
    return env


def random_play(seed, moves=10_000, **options):
    """Yields one game before each of its random moves."""
    game, random = Game(seed=seed, **{"offers_per_turn": 1, **options}), np.random.default_rng(seed)
    for _ in range(moves):
        yield game
        if game.actor is None:
            return
        game.step(pick(game.observe(game.actor)["action_mask"], random))


def played_game(seed, moves=10_000, **options):
    *_, game = random_play(seed, moves, **options)
    return game


def same_observations(one, other, seat):
    return all(
        np.array_equal(a, b)
        for a, b in zip(one.observe(seat).values(), other.observe(seat).values(), strict=True)
    )


def run_python(*arguments, **settings):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=280, **settings)


def katan_json(capsys, *arguments):
    from katan_agents.cli import main

    assert main([*map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def blocks_of(games, seed=0, purpose=None):
    """Those of one agent against three copies of another."""
    from katan_agents.evaluation import schedule

    deals = schedule.Deals(-(-games // 4), 4, seed, has_partners=False)
    lineups = schedule.one_against(1, deals)
    return schedule.make_blocks(lineups, games, deals, purpose or schedule.EVALUATION)


SHORT_RUN = {
    **{"steps": 3000, "threads": 1, "games": 8, "rollout_steps": 64, "minibatch": 128},
    **{"evaluations": 0, "evaluation_games": 8},
}
TINY = {**SHORT_RUN, "width": 64, "head_width": 32}


def logged(run):
    path = run / "progress.csv"
    return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []


@contextmanager
def training_process(*arguments, **settings):
    with subprocess.Popen(
        [sys.executable, ROOT / "train.py", *map(str, arguments)], **settings
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for_rollouts(run, count, process):
    deadline = time.monotonic() + 240
    while len(logged(run)) < count:
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.05)
