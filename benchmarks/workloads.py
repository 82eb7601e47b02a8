"""What users wait for, as a rival. It uses public names only, so any release can run it."""

import tempfile
import tracemalloc
from functools import cache
from pathlib import Path
from typing import Any

from turns import Stopwatch, serve

import katan_agents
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


def evaluation(games: int, records: bool, folder: str | None = None) -> dict[str, float]:
    """Seconds for a game between four `greedy`, in one process. `folder` keeps the records."""
    watch = Stopwatch()
    with tempfile.TemporaryDirectory() as scratch, watch:
        saving: dict[str, Any] = {"record_to": folder or scratch} if records else {}
        katan_agents.evaluate("greedy", "greedy", games=games, seed=0, processes=1, **saving)
    return watch.each(games)


def _load(folder: str, records: int) -> dict[str, Any]:
    paths = sorted(Path(folder).iterdir())[:records]
    return katan_env.to_dataset(map(katan_env.Record.load, paths))


def dataset(folder: str, records: int) -> dict[str, float]:
    """Seconds to load a record and turn it into rows."""
    watch = Stopwatch()
    with watch:
        _load(folder, records)
    return watch.each(records)


def dataset_memory(folder: str, records: int) -> dict[str, float]:
    """The most memory that it took at once, as a multiple of the arrays' size."""
    tracemalloc.start()
    size = sum(array.nbytes for array in _load(folder, records).values())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {"peak": peak / size}


if __name__ == "__main__":
    serve(batch, evaluation, dataset, dataset_memory)
