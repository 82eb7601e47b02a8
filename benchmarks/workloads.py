"""Batches and environments, as a rival. It uses public names only, so any release can run it."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import gymnasium
import numpy as np
from turns import Stopwatch, serve

import katan_env

WARM_UP = 1500  # steps, after which a batch's games are at all stages
LIKE_FOR_LIKE: dict[str, Any] = {"rules": "official", "offers_per_turn": 0, "skip_forced": False}


@cache
def _warm_batch(games: int, **options: Any) -> katan_env.GameBatch:
    played = katan_env.GameBatch(games, seed=0, **options)
    for _ in range(WARM_UP):
        played.step(played.random_actions())
    return played


def batch(games: int, steps: int, **options: Any) -> dict[str, float]:
    """Seconds for one game's step. Moves are chosen outside the clock."""
    played, watch = _warm_batch(games, **options), Stopwatch()
    for _ in range(steps):
        actions = played.random_actions()
        with watch:
            played.step(actions)
    return watch.each(games * steps)


def aec_steps(env: Any) -> Iterator[None]:
    """The usual loop of PettingZoo, with random legal moves, for game after game."""
    random = np.random.default_rng(0)
    env.reset(seed=0)
    while True:
        for _ in env.agent_iter():
            observation, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                env.step(None)
            else:
                legal = np.flatnonzero(observation["action_mask"])
                env.step(legal[random.integers(len(legal))])
                yield
        env.reset()


def single_steps(rivals: str = "random", **options: Any) -> Iterator[None]:
    """One `Katan-v1`, against its own random rivals or a function that plays as they do."""
    random = np.random.default_rng(0)

    def pick(seen: dict[str, Any]) -> Any:
        legal = seen["action_mask"].nonzero()[0]
        return legal[int(random.random() * len(legal))]

    env = gymnasium.make("Katan-v1", opponents=pick if rivals == "function" else None, **options)
    _, info = env.reset(seed=0)
    while True:
        _, _, terminated, truncated, info = env.step(pick(info))
        if terminated or truncated:
            _, info = env.reset()
        yield


@cache
def _loop(kind: str, **options: Any) -> Iterator[None]:
    steps = aec_steps(katan_env.env(**options)) if kind == "aec" else single_steps(kind, **options)
    next(steps)
    return steps


def environment(kind: str, steps: int, **options: Any) -> dict[str, float]:
    """Seconds for a step of `aec`, or of `Katan-v1` against `random` or a `function`."""
    loop, watch = _loop(kind, **options), Stopwatch()
    with watch:
        for _ in range(steps):
            next(loop)
    return watch.each(steps)


if __name__ == "__main__":
    serve(batch, environment)
