"""A batch of games, as a rival. It uses public names only, so any release can run it."""

from functools import cache
from typing import Any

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


if __name__ == "__main__":
    serve(batch)
